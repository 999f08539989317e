//! Packing, compressing and sampling.

use core::arch::aarch64::*;

use lattisign_core_simd::N;
use lattisign_core_simd::kyber::field::Q;
use lattisign_core_simd::kyber::{MAX_UNIFORM_BYTES, NttPoly, Poly};

use crate::fields::{self, CHOSEN_LANES, bits_of};
use crate::memory::{cast, load, store};

#[inline(always)]
fn read_eight<const BITS: usize>(bytes: &[u8], at: usize) -> uint16x8_t {
    let [low, high] = fields::read::<BITS>(bytes, at);
    neon!(vandq_u16(vuzp1q_u16(cast(low), cast(high)), vdupq_n_u16((1 << BITS) - 1)))
}

#[inline(always)]
pub(super) fn read<const BITS: usize>(
    bytes: &[u8],
    out: &mut [i16; N],
    convert: impl Fn(uint16x8_t) -> uint16x8_t,
) {
    for (group, out) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        store(convert(read_eight::<BITS>(&bytes[..32 * BITS], group * BITS)), out);
    }
}

/// `convert` gets four values at a time, and gives their fields.
#[inline(always)]
pub(super) fn write<const BITS: usize>(
    values: &[i16; N],
    out: &mut [u8],
    convert: impl Fn(uint32x4_t) -> uint32x4_t,
) {
    for (eight, out) in
        values.as_chunks::<8>().0.iter().zip(out[..32 * BITS].as_chunks_mut::<BITS>().0)
    {
        let eight = load(eight);
        let halves = neon!([vmovl_u16(vget_low_u16(eight)), vmovl_high_u16(eight)]);
        fields::write::<BITS>(halves.map(&convert), out);
    }
}

pub(super) fn compress<const BITS: usize>(poly: &Poly, out: &mut [u8]) {
    // The product is too large by less than 2⁻¹⁶, and x·2ᵇ/q is never that close to a half.
    let reciprocal = const { (1_u64 << (31 + BITS)).div_ceil(Q as u64) as i32 };
    write::<BITS>(&poly.0, out, |values| {
        neon!(vandq_u32(
            cast(vqrdmulhq_n_s32(cast(values), reciprocal)),
            vdupq_n_u32((1 << BITS) - 1)
        ))
    });
}

pub(super) fn decompress<const BITS: usize>(bytes: &[u8], out: &mut Poly) {
    read::<BITS>(bytes, &mut out.0, |fields| {
        cast(neon!(vqrdmulhq_n_s16(cast(vshlq_u16(fields, vdupq_n_s16(15 - BITS as i16))), Q)))
    });
}

/// Each field has 2η `BITS`.
pub(super) fn sample_noise<const BITS: usize>(bytes: &[u8], out: &mut Poly) {
    read::<BITS>(bytes, &mut out.0, |fields| {
        neon! {
            let ones = |bits: uint16x8_t| cast(vcntq_u8(cast(bits)));
            let positive = vandq_u16(fields, vdupq_n_u16((1 << (BITS / 2)) - 1));
            vsubq_u16(ones(positive), ones(veorq_u16(fields, positive)))
        }
    });
}

pub(super) fn sample_uniform(bytes: &[u8], out: &mut NttPoly, filled: usize) -> usize {
    let (mut kept, mut count) = ([0_i16; MAX_UNIFORM_BYTES * 2 / 3 + 8], 0);
    for group in bytes.as_chunks::<24>().0 {
        for candidates in [read_eight::<12>(group, 0), read_eight::<12>(group, 12)] {
            neon! {
                let keep = bits_of(vcltq_u16(candidates, vdupq_n_u16(Q as u16))) % 256;
                // Lane i is the bytes 2i and 2i + 1.
                let sources = vmlaq_n_u16(vdupq_n_u16(0x0100), vmovl_u8(cast(CHOSEN_LANES[keep])), 0x0202);
                store(vqtbl1q_u8(cast(candidates), cast(sources)), &mut kept[count..]);
                count += keep.count_ones() as usize;
            }
        }
    }
    let count = count.min(N - filled);
    out.0[filled..][..count].copy_from_slice(&kept[..count]);
    filled + count
}
