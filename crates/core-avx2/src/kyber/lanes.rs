//! Loads, stores and modular arithmetic on sixteen lanes.

use core::arch::x86_64::*;

use lattisign_core_simd::N;
use lattisign_core_simd::kyber::field::{Factor, Q, RECIPROCAL};

/// The number of vectors in a polynomial.
pub(super) const VECTORS: usize = N / 16;

/// Loads vector number `index` of `values`.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn load(values: &[i16], index: usize) -> __m256i {
    // SAFETY: the slice has the 32 bytes that are read.
    unsafe { _mm256_loadu_si256(values[16 * index..][..16].as_ptr().cast()) }
}

#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn store(values: &mut [i16], index: usize, vector: __m256i) {
    // SAFETY: the slice has the 32 bytes that are written.
    unsafe { _mm256_storeu_si256(values[16 * index..][..16].as_mut_ptr().cast(), vector) }
}

/// Loads the first 16 bytes.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn load_half(bytes: &[u8]) -> __m128i {
    // SAFETY: the slice has the 16 bytes that are read.
    unsafe { _mm_loadu_si128(bytes[..16].as_ptr().cast()) }
}

/// Loads the same 16 bytes into both halves of a vector.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn broadcast_half(bytes: &[u8; 16]) -> __m256i {
    _mm256_broadcastsi128_si256(load_half(bytes))
}

#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn halves(vector: __m256i) -> [__m128i; 2] {
    [_mm256_castsi256_si128(vector), _mm256_extracti128_si256::<1>(vector)]
}

/// A [`Factor`] for each lane.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Factors {
    values: [i16; 16],
    value_times_q_inverse: [i16; 16],
}

impl Factors {
    pub(super) const fn splat(factor: Factor) -> Self {
        Self {
            values: [factor.value; 16],
            value_times_q_inverse: [factor.value_times_q_inverse; 16],
        }
    }

    pub(super) const fn set(&mut self, lane: usize, factor: Factor) {
        (self.values[lane], self.value_times_q_inverse[lane]) =
            (factor.value, factor.value_times_q_inverse);
    }

    /// Computes [`Factor::times`] in each lane.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub(super) fn times(&self, x: __m256i) -> __m256i {
        let multiple = _mm256_mullo_epi16(x, load(&self.value_times_q_inverse, 0));
        let high = _mm256_mulhi_epi16(x, load(&self.values, 0));
        _mm256_sub_epi16(high, _mm256_mulhi_epi16(multiple, _mm256_set1_epi16(Q)))
    }
}

/// Reduces any value to at most 0.66·q in magnitude.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn reduce(x: __m256i) -> __m256i {
    let quotient = _mm256_mulhrs_epi16(x, _mm256_set1_epi16(RECIPROCAL));
    _mm256_sub_epi16(x, _mm256_mullo_epi16(quotient, _mm256_set1_epi16(Q)))
}

/// Reduces any value to \[0, q).
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn canonical(x: __m256i) -> __m256i {
    let x = reduce(x);
    _mm256_min_epu16(x, _mm256_add_epi16(x, _mm256_set1_epi16(Q)))
}
