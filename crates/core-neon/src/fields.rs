//! Bit fields, and moving chosen lanes to the front.

use core::arch::aarch64::*;

use crate::memory::{cast, load};

/// Reads four fields of at most 24 bits. The first begins `first_bit` bits into `bytes`, which is
/// 16 long at least. A lane's bits above its field, and fields past the end, are arbitrary.
#[inline(always)]
fn read_four<const BITS: usize>(bytes: &[u8], at: usize, first_bit: usize) -> uint32x4_t {
    let start = at.min(bytes.len() - 16);
    let bit = |lane: usize| first_bit + lane * BITS;
    let sources: [u8; 16] = core::array::from_fn(|byte| (bit(byte / 4) / 8 + byte % 4) as u8);
    let shifts: [i32; 4] = core::array::from_fn(|lane| -((bit(lane) % 8) as i32));
    neon! {
        let sources = vaddq_u8(cast(sources), vdupq_n_u8((at - start) as u8));
        let lanes: uint32x4_t = cast(vqtbl1q_u8(load(&bytes[start..]), sources));
        if BITS.is_multiple_of(8) { lanes } else { vshlq_u32(lanes, cast(shifts)) }
    }
}

/// Reads eight fields from byte `at` on, as [`read_four`] does.
#[inline(always)]
pub(crate) fn read<const BITS: usize>(bytes: &[u8], at: usize) -> [uint32x4_t; 2] {
    // Eight short fields come from one load.
    let skipped = if BITS <= 16 { 0 } else { BITS / 2 };
    [
        read_four::<BITS>(bytes, at, 0),
        read_four::<BITS>(bytes, at + skipped, 4 * BITS - 8 * skipped),
    ]
}

/// Writes eight fields of at most 20 bits, and nothing past them.
#[inline(always)]
pub(crate) fn write<const BITS: usize>(fields: [uint32x4_t; 2], out: &mut [u8]) {
    let [first, second] = fields.map(|four| {
        let pairs: uint64x2_t = cast(four);
        let [low, high]: [u64; 2] = neon! {
            let upper = vshlq_u64(vshrq_n_u64::<32>(pairs), vdupq_n_s64(BITS as i64));
            cast(vorrq_u64(vandq_u64(pairs, vdupq_n_u64(u32::MAX.into())), upper))
        };
        u128::from(low) | u128::from(high) << (2 * BITS)
    });
    if BITS <= 16 {
        out[..BITS].copy_from_slice(&(first | second << (4 * BITS)).to_le_bytes()[..BITS]);
    } else {
        out[..BITS / 2].copy_from_slice(&first.to_le_bytes()[..BITS / 2]);
        out[BITS / 2..BITS].copy_from_slice(&second.to_le_bytes()[..BITS / 2]);
    }
}

/// For each choice of eight lanes, their numbers in order.
pub(crate) static CHOSEN_LANES: [[u8; 8]; 256] = {
    let (mut table, mut choice) = ([[0; 8]; 256], 0);
    while choice < 256 {
        let (mut rest, mut count) = (choice as u8, 0);
        while rest != 0 {
            table[choice][count] = rest.trailing_zeros() as u8;
            (rest, count) = (rest & (rest - 1), count + 1);
        }
        choice += 1;
    }
    table
};

/// Turns eight lanes of all ones or all zeros into one bit each.
#[inline(always)]
pub(crate) fn bits_of(mask: uint16x8_t) -> usize {
    neon!(vaddvq_u16(vandq_u16(mask, cast([1_u16, 2, 4, 8, 16, 32, 64, 128])))).into()
}
