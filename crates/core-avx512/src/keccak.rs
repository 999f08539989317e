//! Eight Keccak states side by side.

use core::arch::x86_64::*;
use core::ops::BitXor;

use lattisign_core_avx2::{Interleave, binary, operators};
use lattisign_core_simd::keccak::Word;

use crate::Avx512;

impl Interleave<8> for Avx512 {
    type Word = U64x8;

    #[inline(always)]
    fn word_of(self, lanes: [u64; 8]) -> U64x8 {
        // SAFETY: the sizes are equal, and any bits are a vector.
        U64x8(unsafe { core::mem::transmute::<[u64; 8], __m512i>(lanes) })
    }

    #[inline(always)]
    fn lanes_of(word: U64x8) -> [u64; 8] {
        // SAFETY: the sizes are equal, and any bits are integers.
        unsafe { core::mem::transmute(word.0) }
    }

    #[inline(always)]
    unsafe fn load<const WORDS: usize>(self, lanes: [*mut i64; 8]) -> [U64x8; WORDS] {
        let last = WORDS - 1;
        // SAFETY: the token proves AVX-512, and only words 0 to `last` are read.
        unsafe {
            let mut values = [0; 8];
            for lane in 0..8 {
                values[lane] = lanes[lane].add(last).read_unaligned();
            }
            let mut words = [U64x8(_mm512_loadu_epi64(values.as_ptr())); WORDS];
            for (group, words) in words.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                for lane in 0..4 {
                    let low =
                        _mm512_castsi256_si512(_mm256_loadu_epi64(lanes[lane].add(4 * group)));
                    let high = _mm256_loadu_epi64(lanes[lane + 4].add(4 * group));
                    words[lane] = U64x8(_mm512_inserti64x4::<1>(low, high));
                }
                *words = transpose_halves(*words);
            }
            words
        }
    }

    #[inline(always)]
    unsafe fn store(self, words: &[U64x8], lanes: [*mut i64; 8]) {
        let last = words.len() - 1;
        // SAFETY: the token proves AVX-512, and only words 0 to `last` are written.
        unsafe {
            for (group, words) in words.as_chunks::<4>().0.iter().enumerate() {
                for (lane, U64x8(both)) in transpose_halves(*words).into_iter().enumerate() {
                    let high = _mm512_extracti64x4_epi64::<1>(both);
                    _mm256_storeu_epi64(lanes[lane].add(4 * group), _mm512_castsi512_si256(both));
                    _mm256_storeu_epi64(lanes[lane + 4].add(4 * group), high);
                }
            }
            let values = core::mem::transmute::<__m512i, [i64; 8]>(words[last].0);
            for lane in 0..8 {
                lanes[lane].add(last).write_unaligned(values[lane]);
            }
        }
    }
}

/// Transposes the 4 × 4 words in the low halves, and those in the high halves.
#[inline(always)]
fn transpose_halves([a, b, c, d]: [U64x8; 4]) -> [U64x8; 4] {
    intrinsics! {
        let (ab_even, ab_odd) = (_mm512_unpacklo_epi64(a.0, b.0), _mm512_unpackhi_epi64(a.0, b.0));
        let (cd_even, cd_odd) = (_mm512_unpacklo_epi64(c.0, d.0), _mm512_unpackhi_epi64(c.0, d.0));
        let first = _mm512_setr_epi64(0, 1, 8, 9, 4, 5, 12, 13);
        let second = _mm512_setr_epi64(2, 3, 10, 11, 6, 7, 14, 15);
        [
            U64x8(_mm512_permutex2var_epi64(ab_even, first, cd_even)),
            U64x8(_mm512_permutex2var_epi64(ab_odd, first, cd_odd)),
            U64x8(_mm512_permutex2var_epi64(ab_even, second, cd_even)),
            U64x8(_mm512_permutex2var_epi64(ab_odd, second, cd_odd)),
        ]
    }
}

/// The same word of eight states. Only code that holds an [`Avx512`] token creates one.
#[derive(Clone, Copy)]
pub struct U64x8(__m512i);

operators!(U64x8: BitXor::bitxor: _mm512_xor_si512);

impl Word for U64x8 {
    binary!(and_not: _mm512_andnot_si512);

    #[inline(always)]
    fn rotate(self, bits: u32) -> Self {
        Self(intrinsics!(_mm512_rolv_epi64(self.0, _mm512_set1_epi64(i64::from(bits)))))
    }

    #[inline(always)]
    fn xor_constant(self, constant: u64) -> Self {
        self ^ Self(intrinsics!(_mm512_set1_epi64(constant as i64)))
    }
}
