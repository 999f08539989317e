//! Unpacks sixteen bit fields into sixteen lanes and packs them again, with byte permutations.

use core::arch::x86_64::*;

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi,bmi2")]
pub(crate) fn read<const BITS: usize>(bytes: &[u8], at: usize) -> __m512i {
    let [permutation, shifts] = const { read_tables(BITS) };
    let rest = &bytes[at..];
    let present = _bzhi_u64(u64::MAX, rest.len().min(2 * BITS) as u32);
    // SAFETY: the mask covers only bytes of the slice.
    let loaded = unsafe { _mm512_maskz_loadu_epi8(present, rest.as_ptr().cast()) };
    _mm512_srlv_epi32(_mm512_permutexvar_epi8(permutation, loaded), shifts)
}

/// Returns a permutation that gives each lane the four bytes where its field begins, and the shift
/// that then aligns the field.
const fn read_tables(bits: usize) -> [__m512i; 2] {
    let (mut permutation, mut shifts) = ([0; 64], [0; 64]);
    let mut byte = 0;
    while byte < 64 {
        let lane = byte / 4;
        permutation[byte] = (lane * bits / 8 + byte % 4) as u8;
        shifts[4 * lane] = (lane * bits % 8) as u8;
        byte += 1;
    }
    [vector(permutation), vector(shifts)]
}

/// Joins neighbouring fields in 64-bit lanes, shifts each pair to its bit position, and permutes
/// the even and the odd pairs to their bytes.
#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
pub(crate) fn write<const BITS: usize>(fields: __m512i, out: &mut [u8]) {
    let out = &mut out[..2 * BITS];
    let [even, odd, shifts] = const { write_tables(BITS) };
    let upper = _mm512_sllv_epi64(_mm512_srli_epi64::<32>(fields), _mm512_set1_epi64(BITS as i64));
    let lower = _mm512_maskz_mov_epi32(0x5555, fields);
    let pairs = _mm512_sllv_epi64(_mm512_or_si512(lower, upper), shifts);
    let placed =
        _mm512_or_si512(_mm512_permutexvar_epi8(even, pairs), _mm512_permutexvar_epi8(odd, pairs));
    // SAFETY: the mask covers the slice's 2·BITS bytes.
    unsafe { _mm512_mask_storeu_epi8(out.as_mut_ptr().cast(), (1 << (2 * BITS)) - 1, placed) }
}

const fn write_tables(bits: usize) -> [__m512i; 3] {
    // A shifted pair has at most 47 bits, so index 7, its top byte, always selects a zero.
    let (mut permutations, mut shifts) = ([[7; 64]; 2], [0; 64]);
    let mut pair = 0;
    while pair < 8 {
        let first_bit = 2 * pair * bits;
        shifts[8 * pair] = (first_bit % 8) as u8;
        let mut byte = 0;
        while 8 * byte < first_bit % 8 + 2 * bits {
            permutations[pair % 2][first_bit / 8 + byte] = (8 * pair + byte) as u8;
            byte += 1;
        }
        pair += 1;
    }
    [vector(permutations[0]), vector(permutations[1]), vector(shifts)]
}

/// Packs the low nibble of each lane. The narrowing instructions work within each quarter of a
/// vector, so the bytes are put in order at the end.
#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
pub(crate) fn write_nibbles([a, b, c, d]: [__m512i; 4], out: &mut [u8]) {
    let order = const {
        let (mut sources, mut byte) = ([0; 64], 0);
        while byte < 32 {
            sources[byte] = (byte / 8 * 4 + byte % 8 / 2 * 16 + byte % 2 * 2) as u8;
            byte += 1;
        }
        vector(sources)
    };
    let bytes = _mm512_packus_epi16(_mm512_packus_epi32(a, b), _mm512_packus_epi32(c, d));
    let nibbles = _mm512_and_si512(bytes, _mm512_set1_epi8(15));
    let pairs = _mm512_maddubs_epi16(nibbles, _mm512_set1_epi16(0x1001));
    let packed = _mm512_castsi512_si256(_mm512_permutexvar_epi8(order, pairs));
    // SAFETY: the slice is cut to the 32 bytes that are written.
    unsafe { _mm256_storeu_si256(out[..32].as_mut_ptr().cast(), packed) }
}

const fn vector(bytes: [u8; 64]) -> __m512i {
    // SAFETY: any 64 bytes are a vector.
    unsafe { core::mem::transmute(bytes) }
}
