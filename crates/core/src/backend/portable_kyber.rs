//! The kernels of ML-KEM and Kyber for any processor.
//!
//! The arithmetic uses wrapping operations even where it cannot overflow, so that a build with
//! overflow checks does not branch on a coefficient.

use std::hint::black_box;

use lattisign_core_simd::N;
use lattisign_core_simd::kyber::field::{
    FORWARD, INVERSE, Q, Q_INVERSE, RECIPROCAL, SCALE, SCALED_ROOTS, UNSCALE, high_product,
};
use lattisign_core_simd::kyber::{Kernels, Multiplier, NttPoly, Poly};

pub(super) struct Portable;

impl Kernels for Portable {
    fn ntt(&self, poly: &Poly, out: &mut NttPoly) {
        out.0 = poly.0;
        // Each layer adds less than 0.75·q.
        forward_layer::<128>(&mut out.0);
        forward_layer::<64>(&mut out.0);
        forward_layer::<32>(&mut out.0);
        forward_layer::<16>(&mut out.0);
        forward_layer::<8>(&mut out.0);
        forward_layer::<4>(&mut out.0);
        forward_layer::<2>(&mut out.0);
        out.0.iter_mut().for_each(|x| *x = canonical(*x));
    }

    fn prepare(&self, poly: &NttPoly, out: &mut Multiplier) {
        for (i, (&[b0, b1], root)) in poly.0.as_chunks().0.iter().zip(&SCALED_ROOTS).enumerate() {
            (out.even[2 * i], out.even[2 * i + 1]) = (SCALE.times(b0), root.times(b1));
            (out.odd[2 * i], out.odd[2 * i + 1]) = (SCALE.times(b1), SCALE.times(b0));
        }
    }

    fn add_row_product(&self, row: &[NttPoly], column: &[Multiplier], sum: &mut Poly) {
        // The values are below 2,550 here and after each reduction. Three layers raise that to
        // 20,400 at most.
        let mut x = products(row, column);
        inverse_layer::<2>(&mut x);
        inverse_layer::<4>(&mut x);
        inverse_layer::<8>(&mut x);
        x.iter_mut().for_each(|x| *x = reduce(*x));
        inverse_layer::<16>(&mut x);
        inverse_layer::<32>(&mut x);
        inverse_layer::<64>(&mut x);
        x.iter_mut().for_each(|x| *x = reduce(*x));
        inverse_layer::<128>(&mut x);
        sum.0.iter_mut().zip(&x).for_each(|(sum, &x)| *sum = canonical(sum.wrapping_add(x)));
    }

    fn add_transformed_row_product(
        &self,
        row: &[NttPoly],
        column: &[Multiplier],
        sum: &mut NttPoly,
    ) {
        for (sum, &x) in sum.0.iter_mut().zip(&products(row, column)) {
            *sum = canonical(sum.wrapping_add(UNSCALE.times(x)));
        }
    }

    fn pack(&self, poly: &NttPoly, out: &mut [u8; NttPoly::BYTES]) {
        write_fields::<12>(&poly.0, out);
    }

    fn unpack(&self, bytes: &[u8; NttPoly::BYTES], out: &mut NttPoly) {
        read_fields::<12>(bytes, &mut out.0);
    }

    fn compress(&self, bits: usize, poly: &Poly, out: &mut [u8]) {
        // This reciprocal is too large by less than 2¹²/q, so the quotient is exact for dividends
        // below 2²³.
        const ONE_OVER_Q: u64 = (1u64 << 35).div_ceil(Q as u64);
        let mut fields = poly.0;
        for x in &mut fields {
            let dividend = (u32::from(*x as u16) << bits).wrapping_add(Q as u32 / 2);
            *x = (u64::from(dividend).wrapping_mul(ONE_OVER_Q) >> 35) as i16 & ((1 << bits) - 1);
        }
        match bits {
            1 => write_fields::<1>(&fields, out),
            4 => write_fields::<4>(&fields, out),
            5 => write_fields::<5>(&fields, out),
            10 => write_fields::<10>(&fields, out),
            _ => write_fields::<11>(&fields, out),
        }
    }

    fn decompress(&self, bits: usize, bytes: &[u8], out: &mut Poly) {
        match bits {
            1 => read_fields::<1>(bytes, &mut out.0),
            4 => read_fields::<4>(bytes, &mut out.0),
            5 => read_fields::<5>(bytes, &mut out.0),
            10 => read_fields::<10>(bytes, &mut out.0),
            _ => read_fields::<11>(bytes, &mut out.0),
        }
        // `black_box` hides that a field may be a single bit, which the compiler could turn into a
        // branch.
        for y in &mut black_box(out).0 {
            *y =
                (i32::from(*y).wrapping_mul(Q.into()).wrapping_add(1 << (bits - 1)) >> bits) as i16;
        }
    }

    fn sample_uniform(&self, bytes: &[u8], out: &mut NttPoly, mut filled: usize) -> usize {
        for &[a, b, c] in bytes.as_chunks().0 {
            let group = u32::from_le_bytes([a, b, c, 0]);
            for candidate in [group as i16 & 0xfff, (group >> 12) as i16] {
                let Some(entry) = out.0.get_mut(filled) else { return N };
                *entry = candidate;
                filled += usize::from(candidate < Q);
            }
        }
        filled
    }

    fn sample_noise(&self, eta: usize, bytes: &[u8], out: &mut Poly) {
        match eta {
            2 => read_fields::<4>(bytes, &mut out.0),
            _ => read_fields::<6>(bytes, &mut out.0),
        }
        let ones = |three_bits: i16| {
            three_bits.wrapping_sub(three_bits >> 1).wrapping_sub(three_bits >> 2)
        };
        out.0
            .iter_mut()
            .for_each(|x| *x = ones(*x & ((1 << eta) - 1)).wrapping_sub(ones(*x >> eta)));
    }
}

fn forward_layer<const DISTANCE: usize>(x: &mut [i16; N]) {
    for (block, factor) in x.chunks_exact_mut(2 * DISTANCE).zip(&FORWARD[N / 2 / DISTANCE..]) {
        let (first, second) = block.split_at_mut(DISTANCE);
        for (u, v) in first.iter_mut().zip(second) {
            let product = factor.times(*v);
            (*u, *v) = (u.wrapping_add(product), u.wrapping_sub(product));
        }
    }
}

fn inverse_layer<const DISTANCE: usize>(x: &mut [i16; N]) {
    for (block, factor) in x.chunks_exact_mut(2 * DISTANCE).zip(&INVERSE[N / 2 / DISTANCE..]) {
        let (first, second) = block.split_at_mut(DISTANCE);
        for (u, v) in first.iter_mut().zip(second) {
            (*u, *v) = (u.wrapping_add(*v), factor.times(u.wrapping_sub(*v)));
        }
    }
}

/// Computes Σ `row[j]` ∘ `column[j]`. The result is at most 8·4095·1769/2¹⁶ + 1665 < 2,550 in
/// magnitude.
fn products(row: &[NttPoly], column: &[Multiplier]) -> [i16; N] {
    let (mut even, mut odd) = ([0; N / 2], [0; N / 2]);
    for (a, b) in row.iter().zip(column) {
        add_dot_products(&a.0, &b.even, &mut even);
        add_dot_products(&a.0, &b.odd, &mut odd);
    }
    let montgomery = |sum: i32| {
        ((sum >> 16) as i16).wrapping_sub(high_product((sum as i16).wrapping_mul(Q_INVERSE), Q))
    };
    let mut out = [0; N];
    for (pair, (&even, &odd)) in out.as_chunks_mut().0.iter_mut().zip(even.iter().zip(&odd)) {
        *pair = [montgomery(even), montgomery(odd)];
    }
    out
}

fn add_dot_products(a: &[i16; N], b: &[i16; N], sums: &mut [i32; N / 2]) {
    for (i, sum) in sums.iter_mut().enumerate() {
        let product = |n: usize| i32::from(a[n]).wrapping_mul(b[n].into());
        *sum = sum.wrapping_add(product(2 * i).wrapping_add(product(2 * i + 1)));
    }
}

/// Reduces any value to at most 0.66·q in magnitude.
fn reduce(x: i16) -> i16 {
    let quotient = high_product(x, 4 * RECIPROCAL).wrapping_add(1) >> 1;
    x.wrapping_sub(quotient.wrapping_mul(Q))
}

/// Reduces any value to \[0, q).
fn canonical(x: i16) -> i16 {
    let x = reduce(x);
    x.wrapping_add(x >> 15 & Q)
}

fn write_fields<const BITS: usize>(fields: &[i16; N], out: &mut [u8]) {
    let groups = out[..32 * BITS].as_chunks_mut::<BITS>().0;
    for (bytes, eight) in groups.iter_mut().zip(fields.as_chunks::<8>().0) {
        let joined =
            eight.iter().rev().fold(0, |high, &field| high << BITS | u128::from(field as u16));
        bytes.copy_from_slice(&joined.to_le_bytes()[..BITS]);
    }
}

fn read_fields<const BITS: usize>(bytes: &[u8], fields: &mut [i16; N]) {
    let groups = bytes[..32 * BITS].as_chunks::<BITS>().0;
    for (bytes, eight) in groups.iter().zip(fields.as_chunks_mut::<8>().0) {
        let mut joined = [0; 16];
        joined[..BITS].copy_from_slice(bytes);
        for (i, field) in eight.iter_mut().enumerate() {
            *field = (u128::from_le_bytes(joined) >> (i * BITS)) as i16 & ((1 << BITS) - 1);
        }
    }
}
