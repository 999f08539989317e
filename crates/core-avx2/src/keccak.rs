//! Four Keccak states side by side.

use core::arch::x86_64::*;
use core::ops::BitXor;

use lattisign_core_simd::keccak::Word;

use crate::interleaved::Interleave;
use crate::macros::intrinsics;
use crate::{Avx2, binary, operators};

/// When these kernels are inlined into AVX-512 code, the compiler uses that instruction set's
/// rotations, three-input logic and 32 registers.
impl Interleave<4> for Avx2 {
    type Word = U64x4;

    #[inline(always)]
    fn word_of(self, lanes: [u64; 4]) -> U64x4 {
        // SAFETY: the sizes are equal, and any bits are a vector.
        U64x4(unsafe { core::mem::transmute::<[u64; 4], __m256i>(lanes) })
    }

    #[inline(always)]
    fn lanes_of(word: U64x4) -> [u64; 4] {
        // SAFETY: the sizes are equal, and any bits are integers.
        unsafe { core::mem::transmute(word.0) }
    }

    #[inline(always)]
    unsafe fn load<const WORDS: usize>(self, [a, b, c, d]: [*mut i64; 4]) -> [U64x4; WORDS] {
        let last = WORDS - 1;
        // SAFETY: the token proves AVX2, and only words 0 to `last` are read.
        unsafe {
            let unpaired = _mm256_setr_epi64x(
                a.add(last).read_unaligned(),
                b.add(last).read_unaligned(),
                c.add(last).read_unaligned(),
                d.add(last).read_unaligned(),
            );
            let mut words = [U64x4(unpaired); WORDS];
            for pair in 0..last / 2 {
                let i = 2 * pair;
                let ac = _mm256_loadu2_m128i(c.add(i).cast(), a.add(i).cast());
                let bd = _mm256_loadu2_m128i(d.add(i).cast(), b.add(i).cast());
                words[i] = U64x4(_mm256_unpacklo_epi64(ac, bd));
                words[i + 1] = U64x4(_mm256_unpackhi_epi64(ac, bd));
            }
            words
        }
    }

    #[inline(always)]
    unsafe fn store(self, words: &[U64x4], lanes @ [a, b, c, d]: [*mut i64; 4]) {
        let last = words.len() - 1;
        // SAFETY: the token proves AVX2, and only words 0 to `last` are written.
        unsafe {
            for pair in 0..last / 2 {
                let i = 2 * pair;
                let ac = _mm256_unpacklo_epi64(words[i].0, words[i + 1].0);
                let bd = _mm256_unpackhi_epi64(words[i].0, words[i + 1].0);
                _mm256_storeu2_m128i(c.add(i).cast(), a.add(i).cast(), ac);
                _mm256_storeu2_m128i(d.add(i).cast(), b.add(i).cast(), bd);
            }
            let values = core::mem::transmute::<__m256i, [i64; 4]>(words[last].0);
            for lane in 0..4 {
                lanes[lane].add(last).write_unaligned(values[lane]);
            }
        }
    }
}

/// The same word of four states. Only code that holds an [`Avx2`] token creates one.
#[derive(Clone, Copy)]
pub struct U64x4(__m256i);

operators!(U64x4: BitXor::bitxor: _mm256_xor_si256);

impl Word for U64x4 {
    binary!(and_not: _mm256_andnot_si256);

    #[inline(always)]
    fn rotate(self, bits: u32) -> Self {
        Self(intrinsics! {
            let left = _mm256_sllv_epi64(self.0, _mm256_set1_epi64x(i64::from(bits)));
            let right = _mm256_srlv_epi64(self.0, _mm256_set1_epi64x(i64::from(64 - bits)));
            _mm256_or_si256(left, right)
        })
    }

    #[inline(always)]
    fn xor_constant(self, constant: u64) -> Self {
        self ^ Self(intrinsics!(_mm256_set1_epi64x(constant as i64)))
    }
}
