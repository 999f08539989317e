//! Unpacks eight bit fields into eight lanes and packs them again, with byte shuffles within each
//! 128-bit half.

use core::arch::x86_64::*;
use core::mem::transmute;

/// A shuffle index that produces a zero byte.
const ZERO: u8 = 0x80;

#[inline]
#[target_feature(enable = "avx2")]
pub(crate) fn read<const BITS: usize>(bytes: &[u8], at: usize) -> __m256i {
    let [mut shuffle, shifts] = const { read_tables(BITS) };
    let (mut low, mut high) = (at, at + BITS / 2);
    let last = bytes.len() - 16;
    if high > last {
        // A load here would pass the end of the slice, so this loads the last 16 bytes and offsets
        // the shuffle indices instead.
        let (low_excess, high_excess) = (low.saturating_sub(last), high - last);
        let excess =
            _mm256_setr_m128i(_mm_set1_epi8(low_excess as i8), _mm_set1_epi8(high_excess as i8));
        shuffle = _mm256_add_epi8(shuffle, excess);
        (low, high) = (low - low_excess, last);
    }
    let (low, high) = (&bytes[low..][..16], &bytes[high..][..16]);
    // SAFETY: both slices have the 16 bytes that are read.
    let halves = unsafe { _mm256_loadu2_m128i(high.as_ptr().cast(), low.as_ptr().cast()) };
    _mm256_srlv_epi32(_mm256_shuffle_epi8(halves, shuffle), shifts)
}

/// Returns a shuffle that gives each lane the four bytes where its field begins, and the shift that
/// then aligns the field.
const fn read_tables(bits: usize) -> [__m256i; 2] {
    let (mut shuffle, mut shifts) = ([0; 32], [0; 32]);
    let mut byte = 0;
    while byte < 32 {
        let lane = byte / 4;
        shuffle[byte] = (lane * bits / 8 + byte % 4 - lane / 4 * (bits / 2)) as u8;
        shifts[4 * lane] = (lane * bits % 8) as u8;
        byte += 1;
    }
    [vector(shuffle), vector(shifts)]
}

/// Joins neighbouring fields in 64-bit lanes, shifts each pair to its bit position, and shuffles
/// the even and the odd pairs to their bytes.
#[inline]
#[target_feature(enable = "avx2")]
pub(crate) fn write<const BITS: usize>(fields: __m256i, out: &mut [u8]) {
    let [even, odd, shifts] = const { write_tables(BITS) };
    let upper = _mm256_sllv_epi64(_mm256_srli_epi64::<32>(fields), _mm256_set1_epi64x(BITS as i64));
    let lower = _mm256_blend_epi32::<0xaa>(fields, _mm256_setzero_si256());
    let pairs = _mm256_sllv_epi64(_mm256_or_si256(lower, upper), shifts);
    let placed = _mm256_or_si256(_mm256_shuffle_epi8(pairs, even), _mm256_shuffle_epi8(pairs, odd));
    let (low, high) = (_mm256_castsi256_si128(placed), _mm256_extracti128_si256::<1>(placed));
    let split = const { second_half_start(BITS) };
    if split == 0 {
        out[..BITS].copy_from_slice(&bytes(_mm_or_si128(low, high))[..BITS]);
    } else {
        out[..split].copy_from_slice(&bytes(low)[..split]);
        out[split..BITS].copy_from_slice(&bytes(high)[..split]);
    }
}

/// Returns the output byte at which the upper half starts. An output of up to 16 bytes is laid out
/// in both halves, which are then merged. A longer one is split in the middle.
const fn second_half_start(bits: usize) -> usize {
    assert!(bits <= 16 || bits.is_multiple_of(2));
    if bits <= 16 { 0 } else { bits / 2 }
}

const fn write_tables(bits: usize) -> [__m256i; 3] {
    let (mut shuffles, mut shifts) = ([[ZERO; 32]; 2], [0; 32]);
    let mut pair = 0;
    while pair < 4 {
        let (first_bit, half) = (2 * pair * bits, pair / 2);
        shifts[8 * pair] = (first_bit % 8) as u8;
        let mut byte = 0;
        while 8 * byte < first_bit % 8 + 2 * bits {
            let target = first_bit / 8 + byte - half * second_half_start(bits);
            shuffles[pair % 2][16 * half + target] = (8 * (pair % 2) + byte) as u8;
            byte += 1;
        }
        pair += 1;
    }
    [vector(shuffles[0]), vector(shuffles[1]), vector(shifts)]
}

const fn vector(bytes: [u8; 32]) -> __m256i {
    // SAFETY: any 32 bytes are a vector.
    unsafe { transmute(bytes) }
}

#[inline(always)]
fn bytes(vector: __m128i) -> [u8; 16] {
    // SAFETY: any half vector is 16 bytes.
    unsafe { transmute(vector) }
}

/// Packs the low nibble of each lane. The narrowing instructions work within each half of a vector,
/// so the halves are interleaved at the end.
#[inline]
#[target_feature(enable = "avx2")]
pub(crate) fn write_nibbles([a, b, c, d]: [__m256i; 4], out: &mut [u8]) {
    let bytes = _mm256_packus_epi16(_mm256_packus_epi32(a, b), _mm256_packus_epi32(c, d));
    let nibbles = _mm256_and_si256(bytes, _mm256_set1_epi8(15));
    let pairs = _mm256_maddubs_epi16(nibbles, _mm256_set1_epi16(0x1001));
    let halves = _mm256_packus_epi16(pairs, pairs);
    let packed =
        _mm_unpacklo_epi16(_mm256_castsi256_si128(halves), _mm256_extracti128_si256::<1>(halves));
    // SAFETY: the slice is cut to the 16 bytes that are written.
    unsafe { _mm_storeu_si128(out[..16].as_mut_ptr().cast(), packed) }
}
