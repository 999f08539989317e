//! Four Keccak states side by side.

use core::arch::x86_64::*;
use core::ops::BitXor;

use lattisign_core_simd::keccak::{State, Word, permute};

use crate::Avx2;

/// A pointer to the words of each lane's state. Spare lanes repeat the last state: they compute its
/// result again and store the same bytes, so kernels need no case for them.
#[inline(always)]
pub fn lane_pointers<const LANES: usize>(states: &mut [&mut State]) -> [*mut i64; LANES] {
    assert!((1..=LANES).contains(&states.len()));
    let mut pointers = [core::ptr::null_mut(); LANES];
    for lane in 0..LANES {
        pointers[lane] = match states.get_mut(lane) {
            Some(state) => state.0.as_mut_ptr().cast(),
            None => pointers[lane.saturating_sub(1)],
        };
    }
    pointers
}

impl Avx2 {
    /// Permutes one to four states. Inlined into AVX-512 code, it gains that set's rotations,
    /// three-input logic and 32 registers.
    #[inline(always)]
    pub fn permute_four(self, states: &mut [&mut State]) {
        let [a, b, c, d] = lane_pointers(states);
        // SAFETY: the token proves AVX2. Each pointer leads to 25 aligned words that `states`
        // borrows mutably, and words 0 to 24 are all that is touched.
        unsafe {
            let last = _mm256_setr_epi64x(*a.add(24), *b.add(24), *c.add(24), *d.add(24));
            let mut words = [U64x4(last); 25];
            for pair in 0..12 {
                let i = 2 * pair;
                let ac = _mm256_loadu2_m128i(c.add(i).cast(), a.add(i).cast());
                let bd = _mm256_loadu2_m128i(d.add(i).cast(), b.add(i).cast());
                words[i] = U64x4(_mm256_unpacklo_epi64(ac, bd));
                words[i + 1] = U64x4(_mm256_unpackhi_epi64(ac, bd));
            }
            permute(&mut words);
            for pair in 0..12 {
                let i = 2 * pair;
                let ac = _mm256_unpacklo_epi64(words[i].0, words[i + 1].0);
                let bd = _mm256_unpackhi_epi64(words[i].0, words[i + 1].0);
                _mm256_storeu2_m128i(c.add(i).cast(), a.add(i).cast(), ac);
                _mm256_storeu2_m128i(d.add(i).cast(), b.add(i).cast(), bd);
            }
            [*a.add(24), *b.add(24), *c.add(24), *d.add(24)] =
                core::mem::transmute::<__m256i, [i64; 4]>(words[24].0);
        }
    }
}

/// One word of four states. Made only where the token is held.
#[derive(Clone, Copy)]
struct U64x4(__m256i);

impl BitXor for U64x4 {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        // SAFETY: a vector proves AVX2.
        Self(unsafe { _mm256_xor_si256(self.0, other.0) })
    }
}

impl Word for U64x4 {
    #[inline(always)]
    fn rotate(self, bits: u32) -> Self {
        // SAFETY: a vector proves AVX2.
        Self(unsafe {
            let left = _mm256_sllv_epi64(self.0, _mm256_set1_epi64x(i64::from(bits)));
            let right = _mm256_srlv_epi64(self.0, _mm256_set1_epi64x(i64::from(64 - bits)));
            _mm256_or_si256(left, right)
        })
    }

    #[inline(always)]
    fn and_not(self, other: Self) -> Self {
        // SAFETY: a vector proves AVX2.
        Self(unsafe { _mm256_andnot_si256(self.0, other.0) })
    }

    #[inline(always)]
    fn xor_constant(self, constant: u64) -> Self {
        // SAFETY: a vector proves AVX2.
        self ^ Self(unsafe { _mm256_set1_epi64x(constant as i64) })
    }
}
