//! Compacts selected lanes of a vector to its front, with a table of shuffles.

use core::arch::x86_64::*;

use lattisign_core_simd::declassify;

/// For each byte, the positions of its set bits.
pub(crate) static KEPT_LANES: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut keep = 0;
    while keep < 256 {
        let (mut rest, mut count) = (keep as u8, 0);
        while rest != 0 {
            table[keep][count] = rest.trailing_zeros() as u8;
            (rest, count) = (rest & (rest - 1), count + 1);
        }
        keep += 1;
    }
    table
};

#[inline]
#[target_feature(enable = "avx2")]
pub(crate) fn kept_lanes(keep: u8) -> __m128i {
    _mm_cvtsi64_si128(i64::from_le_bytes(KEPT_LANES[usize::from(keep)]))
}

#[inline]
#[target_feature(enable = "avx2,popcnt")]
pub(crate) fn nibbles_below(bytes: &[u8], limit: u8, out: &mut [u8]) -> usize {
    let mut count = 0;
    for &eight in bytes.as_chunks().0 {
        let words = _mm_cvtepu8_epi16(_mm_cvtsi64_si128(i64::from_le_bytes(eight)));
        let nibbles =
            _mm_and_si128(_mm_or_si128(words, _mm_slli_epi16::<4>(words)), _mm_set1_epi8(15));
        let keep = _mm_movemask_epi8(_mm_cmplt_epi8(nibbles, _mm_set1_epi8(limit as i8)));
        // Which candidates are rejected is public, as it reveals nothing about the accepted ones.
        let keep = declassify::public(keep);
        for (half, keep) in
            [(nibbles, keep as u8), (_mm_srli_si128::<8>(nibbles), (keep >> 8) as u8)]
        {
            let kept = _mm_cvtsi128_si64(_mm_shuffle_epi8(half, kept_lanes(keep)));
            out[count..count + 8].copy_from_slice(&kept.to_le_bytes());
            count += keep.count_ones() as usize;
        }
    }
    count
}
