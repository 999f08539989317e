//! The transforms and products modulo 3329. A product of any a with a constant is at most
//! q/2 + |a|·q/2¹⁶ in magnitude, so seven forward layers stay below 5.6·q.

use core::arch::aarch64::*;

use lattisign_core_simd::N;
use lattisign_core_simd::kyber::field::{self, Factor, Q, Q_INVERSE, RECIPROCAL};
use lattisign_core_simd::kyber::{Multiplier, NttPoly, Poly};

use crate::memory::{cast, load, store};
use crate::transform::{self, Factors, Field, Vector, layer, load_column, store_column};

const PAIRS: usize = N / 2;

struct MlKem;

impl Field<PAIRS> for MlKem {
    const FORWARD: &Factors<PAIRS> = &factors(&field::FORWARD);
    const INVERSE: &Factors<PAIRS> = &factors(&field::INVERSE);

    #[inline(always)]
    fn add(a: Vector, b: Vector) -> Vector {
        cast(neon!(vaddq_s16(cast(a), cast(b))))
    }

    #[inline(always)]
    fn subtract(a: Vector, b: Vector) -> Vector {
        cast(neon!(vsubq_s16(cast(a), cast(b))))
    }

    #[inline(always)]
    fn multiply(a: Vector, value: Vector, quotient: Vector) -> Vector {
        cast(neon!(vmlsq_n_s16(
            vmulq_s16(cast(a), cast(value)),
            vqrdmulhq_s16(cast(a), cast(quotient)),
            Q
        )))
    }

    /// The result is at most 0.66·q in magnitude.
    #[inline(always)]
    fn shrink(a: Vector) -> Vector {
        cast(neon!(vmlsq_n_s16(cast(a), vqrdmulhq_n_s16(cast(a), RECIPROCAL), Q)))
    }

    /// Reduces any value to \[0, q).
    #[inline(always)]
    fn finish_forward(a: Vector) -> Vector {
        let a: uint16x8_t = cast(Self::shrink(a));
        cast(neon!(vminq_u16(a, vaddq_u16(a, vdupq_n_u16(Q as u16)))))
    }
}

/// The constant itself and its quotient, each in both halves of an element.
const fn with_quotient(factor: Factor) -> [i32; 2] {
    let (q, half) = (Q as i32, Q as i32 / 2);
    let value = (factor.times(1) as i32 + half).rem_euclid(q) - half;
    let quotient = ((value << 15) + half).div_euclid(q);
    [value << 16 | value & 0xffff, quotient << 16 | quotient & 0xffff]
}

const fn factors(table: &[Factor; PAIRS]) -> Factors<PAIRS> {
    let (mut all, mut i) = ([[0; 2]; PAIRS], 0);
    while i < PAIRS {
        all[i] = with_quotient(table[i]);
        i += 1;
    }
    Factors::new(all)
}

pub(super) fn forward(poly: &Poly, out: &mut NttPoly) {
    transform::forward::<MlKem, PAIRS, _>(&poly.0, &mut out.0);
}

pub(super) fn prepare(poly: &NttPoly, out: &mut Multiplier) {
    /// Each pair's factors: the scale, and the scaled root.
    static PAIR_FACTORS: [i16; N] = {
        let (mut factors, mut i) = ([field::SCALE.value; N], 0);
        while i < PAIRS {
            factors[2 * i + 1] = field::SCALED_ROOTS[i].value;
            i += 1;
        }
        factors
    };
    for at in (0..N).step_by(8) {
        let pairs = load(&poly.0[at..]);
        store(montgomery(pairs, load(&PAIR_FACTORS[at..])), &mut out.even[at..]);
        store(
            neon!(montgomery(vrev32q_s16(pairs), vdupq_n_s16(field::SCALE.value))),
            &mut out.odd[at..],
        );
    }
}

/// Computes [`Factor::times`], bit for bit.
#[inline(always)]
fn montgomery(a: int16x8_t, factor: int16x8_t) -> int16x8_t {
    neon! {
        let multiple = vmulq_s16(a, vmulq_n_s16(factor, Q_INVERSE));
        vhsubq_s16(vqdmulhq_s16(a, factor), vqdmulhq_n_s16(multiple, Q))
    }
}

pub(super) fn add_row_product(row: &[NttPoly], column: &[Multiplier], sum: &mut Poly) {
    let mut values = [0_i16; N];
    for at in (0..N).step_by(16) {
        store(products(row, column, at), &mut values[at..]);
    }
    transform::inverse::<MlKem, PAIRS, _>(
        &mut values,
        #[inline(always)]
        |mut v, column, _| {
            layer::<MlKem, PAIRS, false>(&mut v, 4, 1);
            let out = &mut sum.0[8 * column..];
            for (value, old) in v.iter_mut().zip(load_column(out, N / 8)) {
                *value = MlKem::finish_forward(MlKem::add(*value, old));
            }
            store_column(v, out, N / 8);
        },
    );
}

pub(super) fn add_transformed_row_product(
    row: &[NttPoly],
    column: &[Multiplier],
    sum: &mut NttPoly,
) {
    let [value, quotient] =
        const { with_quotient(field::UNSCALE) }.map(|word| neon!(vdupq_n_s32(word)));
    for at in (0..N).step_by(16) {
        for (i, product) in products(row, column, at).into_iter().enumerate() {
            let out = &mut sum.0[at + 8 * i..];
            store(
                MlKem::finish_forward(MlKem::add(
                    load(out),
                    MlKem::multiply(product, value, quotient),
                )),
                out,
            );
        }
    }
}

/// Computes sixteen entries of Σ `row[j]` ∘ `column[j]`, which are below 2,550 in magnitude.
#[inline(always)]
fn products(row: &[NttPoly], column: &[Multiplier], at: usize) -> [Vector; 2] {
    neon! {
        let split = |values: &[i16]| {
            let [a, b] = load(&values[at..]);
            [vuzp1q_s16(a, b), vuzp2q_s16(a, b)]
        };
        let mut sums = [[vdupq_n_s32(0); 2]; 2];
        for (a, b) in row.iter().zip(column) {
            let a = split(&a.0);
            for ([low, high], b) in sums.iter_mut().zip([split(&b.even), split(&b.odd)]) {
                for i in 0..2 {
                    *low = vmlal_s16(*low, vget_low_s16(a[i]), vget_low_s16(b[i]));
                    *high = vmlal_high_s16(*high, a[i], b[i]);
                }
            }
        }
        let [even, odd] = sums.map(|[low, high]| {
            let multiple = vmulq_n_s16(vuzp1q_s16(cast(low), cast(high)), Q_INVERSE);
            let (low, high) = (vmlsl_n_s16(low, vget_low_s16(multiple), Q), vmlsl_high_n_s16(high, multiple, Q));
            vuzp2q_s16(cast(low), cast(high))
        });
        cast([vzip1q_s16(even, odd), vzip2q_s16(even, odd)])
    }
}
