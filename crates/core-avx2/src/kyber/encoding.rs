//! Packs and unpacks fields of up to twelve bits. Eight fields fill exactly `BITS` bytes, so each
//! half of a vector is written and read independently.

use core::arch::x86_64::*;

use lattisign_core_simd::kyber::field::Q;
use lattisign_core_simd::kyber::{NttPoly, Poly};

use super::lanes::{VECTORS, broadcast_half, halves, load, load_half, store};

/// A shuffle index that produces a zero byte, even after an offset is added to it.
const ZERO: u8 = 0x80;

#[target_feature(enable = "avx2")]
pub(super) fn pack(poly: &NttPoly, out: &mut [u8; NttPoly::BYTES]) {
    for i in 0..VECTORS {
        write_fields::<12>(load(&poly.0, i), out, i);
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn unpack(bytes: &[u8; NttPoly::BYTES], out: &mut NttPoly) {
    map_fields::<12>(bytes, &mut out.0, |fields| fields);
}

#[target_feature(enable = "avx2")]
pub(super) fn compress<const BITS: usize>(poly: &Poly, out: &mut [u8]) {
    let out = &mut out[..32 * BITS];
    let ratio = _mm256_set1_epi16(const { ((1 << (BITS + 12)) / Q as i32) as i16 });
    for i in 0..VECTORS {
        let x = load(&poly.0, i);
        // `ratio` is rounded down, which lowers the estimate by less than x/2¹² < 1. The remainder
        // shows whether the estimate is one too small.
        let estimate = _mm256_mulhrs_epi16(shift_left(x, 3), ratio);
        let multiple = _mm256_mullo_epi16(estimate, _mm256_set1_epi16(Q));
        let remainder = _mm256_sub_epi16(shift_left(x, BITS), multiple);
        let short = _mm256_cmpgt_epi16(remainder, _mm256_set1_epi16(Q / 2));
        let rounded = _mm256_sub_epi16(estimate, short);
        write_fields::<BITS>(_mm256_and_si256(rounded, _mm256_set1_epi16((1 << BITS) - 1)), out, i);
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn decompress<const BITS: usize>(bytes: &[u8], out: &mut Poly) {
    map_fields::<BITS>(bytes, &mut out.0, |fields| {
        _mm256_mulhrs_epi16(shift_left(fields, 15 - BITS), _mm256_set1_epi16(Q))
    });
}

/// Writes vector number `index` of a polynomial.
#[inline]
#[target_feature(enable = "avx2")]
fn write_fields<const BITS: usize>(fields: __m256i, out: &mut [u8], index: usize) {
    let pairs = _mm256_madd_epi16(fields, _mm256_set1_epi32(1 | 1 << (16 + BITS)));
    let gap = _mm256_set1_epi64x(32 - 2 * BITS as i64);
    let quads = _mm256_srlv_epi64(_mm256_sllv_epi32(pairs, gap), gap);
    // With an odd width, the second group of four fields starts in the middle of a byte.
    let offset = 4 * (BITS as i64 % 2);
    let quads = _mm256_sllv_epi64(quads, _mm256_setr_epi64x(0, offset, 0, offset));
    let octets = _mm256_or_si256(
        _mm256_shuffle_epi8(quads, broadcast_half(&const { move_word_shuffle(0, 0) })),
        _mm256_shuffle_epi8(quads, broadcast_half(&const { move_word_shuffle(8, BITS / 2) })),
    );
    for (half, eight) in halves(octets).into_iter().enumerate() {
        // SAFETY: any 16 bytes are valid as either type.
        let bytes = unsafe { core::mem::transmute::<__m128i, [u8; 16]>(eight) };
        out[(2 * index + half) * BITS..][..BITS].copy_from_slice(&bytes[..BITS]);
    }
}

/// Returns a shuffle that moves eight bytes from `from` to `to`, and clears the rest.
const fn move_word_shuffle(from: u8, to: usize) -> [u8; 16] {
    let mut shuffle = [ZERO; 16];
    let mut i = 0;
    while i < 8 {
        shuffle[to + i] = from + i as u8;
        i += 1;
    }
    shuffle
}

/// Reads 256 fields, applies `convert` to them and stores the results.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn map_fields<const BITS: usize>(
    bytes: &[u8],
    out: &mut [i16; 256],
    convert: impl Fn(__m256i) -> __m256i,
) {
    let bytes = &bytes[..32 * BITS];
    let last_load = bytes.len() - 16;
    let full_loads = (last_load / BITS).div_ceil(2);
    for i in 0..full_loads {
        let (low, high) = (&bytes[2 * i * BITS..], &bytes[(2 * i + 1) * BITS..]);
        let both = _mm256_set_m128i(load_half(high), load_half(low));
        store(out, i, convert(read_fields::<BITS>(both, [0, 0])));
    }
    // The last loads start at an earlier offset, so that they do not read past the end.
    for i in full_loads..VECTORS {
        let (low, high) = (2 * i * BITS, (2 * i + 1) * BITS);
        let start = low.min(last_load);
        let both = _mm256_set_m128i(load_half(&bytes[last_load..]), load_half(&bytes[start..]));
        store(out, i, convert(read_fields::<BITS>(both, [low - start, high - last_load])));
    }
}

/// Unpacks eight fields from each half of `bytes`. They start after that half's `skipped` bytes.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn read_fields<const BITS: usize>(bytes: __m256i, skipped: [usize; 2]) -> __m256i {
    let layout = &const { Layout::new(BITS) };
    let skipped =
        _mm256_set_m128i(_mm_set1_epi8(skipped[1] as i8), _mm_set1_epi8(skipped[0] as i8));
    let last_two =
        _mm256_shuffle_epi8(bytes, _mm256_add_epi8(broadcast_half(&layout.last_two), skipped));
    let lift = load(&layout.lift, 0);
    let mut at_top = _mm256_mullo_epi16(last_two, lift);
    if layout.spans_three {
        let third =
            _mm256_shuffle_epi8(bytes, _mm256_add_epi8(broadcast_half(&layout.third), skipped));
        at_top = _mm256_or_si256(at_top, _mm256_mulhi_epu16(third, lift));
    }
    _mm256_srl_epi16(at_top, _mm_cvtsi32_si128(16 - BITS as i32))
}

/// The byte and bit positions of eight packed fields.
struct Layout {
    /// The shuffle that gives each lane its field's last byte and the one before.
    last_two: [u8; 16],
    /// The shuffle that puts a field's third-last byte at the top of its lane.
    third: [u8; 16],
    /// The power of two that shifts the field's last bit to the top of the lane.
    lift: [i16; 16],
    spans_three: bool,
}

impl Layout {
    const fn new(bits: usize) -> Self {
        let blank = [ZERO; 16];
        let mut layout = Self { last_two: blank, third: blank, lift: [0; 16], spans_three: false };
        let mut field = 0;
        while field < 8 {
            let last_bit = (field + 1) * bits - 1;
            let (first, last) = ((field * bits / 8) as u8, (last_bit / 8) as u8);
            layout.last_two[2 * field + 1] = last;
            if last > first {
                layout.last_two[2 * field] = last - 1;
            }
            if last > first + 1 {
                (layout.third[2 * field + 1], layout.spans_three) = (first, true);
            }
            layout.lift[field] = 1 << (7 - last_bit % 8);
            layout.lift[field + 8] = layout.lift[field];
            field += 1;
        }
        layout
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn shift_left(x: __m256i, bits: usize) -> __m256i {
    _mm256_sll_epi16(x, _mm_cvtsi32_si128(bits as i32))
}
