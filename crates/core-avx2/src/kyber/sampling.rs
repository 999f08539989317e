//! Rejection sampling for the matrix, and binomial sampling for the noise.

use core::arch::x86_64::*;

use lattisign_core_simd::N;
use lattisign_core_simd::kyber::field::Q;
use lattisign_core_simd::kyber::{MAX_UNIFORM_BYTES, NttPoly, Poly};

use super::encoding::{map_fields, read_fields};
use super::lanes::{broadcast_half, halves, load_half};
use crate::compress::KEPT_LANES;

#[target_feature(enable = "avx2,popcnt")]
pub(super) fn uniform(bytes: &[u8], out: &mut NttPoly, filled: usize) -> usize {
    let rest = &mut out.0[filled..];
    if bytes.len() / 3 * 2 <= rest.len() {
        return filled + below_q(bytes, rest);
    }
    // Sampling into a buffer and copying is faster than a loop whose end the processor cannot
    // predict.
    let mut buffer = [0; MAX_UNIFORM_BYTES / 3 * 2];
    let count = below_q(bytes, &mut buffer).min(N - filled);
    rest[..count].copy_from_slice(&buffer[..count]);
    filled + count
}

/// Writes the candidates that are below q, and counts them. `out` must have room for every
/// candidate.
#[inline]
#[target_feature(enable = "avx2,popcnt")]
fn below_q(bytes: &[u8], out: &mut [i16]) -> usize {
    let mut count = 0;
    for group in bytes.as_chunks::<24>().0 {
        let both = _mm256_set_m128i(load_half(&group[8..]), load_half(group));
        let candidates = read_fields::<12>(both, [0, 4]);
        let is_below_q = _mm256_cmpgt_epi16(_mm256_set1_epi16(Q), candidates);
        let keep = _mm256_movemask_epi8(_mm256_packs_epi16(is_below_q, is_below_q));
        for (eight, keep) in halves(candidates).into_iter().zip([keep as u8, (keep >> 16) as u8]) {
            let kept = _mm_shuffle_epi8(eight, load_half(&KEPT_WORDS.0[usize::from(keep)]));
            // SAFETY: the slice has the 16 bytes that are written.
            unsafe { _mm_storeu_si128(out[count..count + 8].as_mut_ptr().cast(), kept) };
            count += keep.count_ones() as usize;
        }
    }
    count
}

#[repr(align(16))]
struct Shuffles([[u8; 16]; 256]);

/// [`KEPT_LANES`], as byte shuffles of 16-bit lanes.
static KEPT_WORDS: Shuffles = {
    let mut table = [[0; 16]; 256];
    let mut n = 0;
    while n < 256 * 16 {
        table[n / 16][n % 16] = 2 * KEPT_LANES[n / 16][n % 16 / 2] + (n % 2) as u8;
        n += 1;
    }
    Shuffles(table)
};

/// Samples the centred binomial distribution, where `BITS` is 2η. The table of bit counts is in a
/// register, so no address depends on the noise.
#[target_feature(enable = "avx2")]
pub(super) fn noise<const BITS: usize>(bytes: &[u8], out: &mut Poly) {
    let ones = broadcast_half(&[0, 1, 1, 2, 1, 2, 2, 3, 0, 0, 0, 0, 0, 0, 0, 0]);
    map_fields::<BITS>(bytes, &mut out.0, |fields| {
        let plus = _mm256_and_si256(fields, _mm256_set1_epi16((1 << (BITS / 2)) - 1));
        let minus = _mm256_srl_epi16(fields, _mm_cvtsi32_si128(BITS as i32 / 2));
        _mm256_sub_epi16(_mm256_shuffle_epi8(ones, plus), _mm256_shuffle_epi8(ones, minus))
    });
}
