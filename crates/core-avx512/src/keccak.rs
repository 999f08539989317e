//! Eight Keccak states side by side.

use core::arch::x86_64::*;
use core::ops::BitXor;

use lattisign_core_avx2::lane_pointers;
use lattisign_core_simd::keccak::{Blocks, State, Word, permute};

use crate::Avx512;

impl Avx512 {
    /// Permutes one to eight states.
    #[inline(always)]
    pub(crate) fn permute_eight(self, states: &mut [&mut State]) {
        let lanes = lane_pointers(states, |state| &mut state.0);
        // SAFETY: the token proves AVX-512, and each pointer borrows the 25 words of a state.
        unsafe {
            let mut words = load(lanes);
            permute(&mut words);
            store(&words, lanes);
        }
    }

    #[inline(always)]
    pub(crate) fn squeeze_eight(self, states: &mut [&mut State], outputs: &mut [&mut Blocks]) {
        // SAFETY: the token proves AVX-512, and each pointer borrows the 25 words of a state.
        let mut words = unsafe { load(lane_pointers(states, |state| &mut state.0)) };
        for block in 0..size_of::<Blocks>() / 136 {
            permute(&mut words);
            // SAFETY: the token proves AVX-512, and each pointer borrows the 17 words of a block.
            unsafe { store(&words[..17], lane_pointers(outputs, |blocks| &mut blocks[block])) };
        }
    }
}

/// Interleaves eight states.
///
/// # Safety
/// Needs AVX-512, and 25 readable words behind each pointer.
#[inline(always)]
unsafe fn load(lanes: [*mut i64; 8]) -> [U64x8; 25] {
    // SAFETY: as the caller promises. Only words 0 to 24 are read, and none need be aligned.
    unsafe {
        let mut last = [0; 8];
        for lane in 0..8 {
            last[lane] = lanes[lane].add(24).read_unaligned();
        }
        let mut words = [U64x8(_mm512_loadu_epi64(last.as_ptr())); 25];
        for (group, words) in words.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            for lane in 0..4 {
                let low = _mm256_loadu_epi64(lanes[lane].add(4 * group));
                let high = _mm256_loadu_epi64(lanes[lane + 4].add(4 * group));
                words[lane] = U64x8(_mm512_inserti64x4::<1>(_mm512_castsi256_si512(low), high));
            }
            *words = transpose_halves(*words);
        }
        words
    }
}

/// Writes 17 or 25 words of each state.
///
/// # Safety
/// Needs AVX-512, and that many writable words behind each pointer.
#[inline(always)]
unsafe fn store(words: &[U64x8], lanes: [*mut i64; 8]) {
    let last = words.len() - 1;
    // SAFETY: as the caller promises. Only words 0 to `last` are written, and none need be aligned.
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

/// Transposes the 4 × 4 words in the low halves, and those in the high halves.
#[inline(always)]
fn transpose_halves([a, b, c, d]: [U64x8; 4]) -> [U64x8; 4] {
    // SAFETY: a vector proves AVX-512.
    unsafe {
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

/// One word of eight states. Made only where the token is held.
#[derive(Clone, Copy)]
struct U64x8(__m512i);

impl BitXor for U64x8 {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        // SAFETY: a vector proves AVX-512.
        Self(unsafe { _mm512_xor_si512(self.0, other.0) })
    }
}

impl Word for U64x8 {
    #[inline(always)]
    fn rotate(self, bits: u32) -> Self {
        // SAFETY: a vector proves AVX-512.
        Self(unsafe { _mm512_rolv_epi64(self.0, _mm512_set1_epi64(i64::from(bits))) })
    }

    #[inline(always)]
    fn and_not(self, other: Self) -> Self {
        // SAFETY: a vector proves AVX-512.
        Self(unsafe { _mm512_andnot_si512(self.0, other.0) })
    }

    #[inline(always)]
    fn xor_constant(self, constant: u64) -> Self {
        // SAFETY: a vector proves AVX-512.
        self ^ Self(unsafe { _mm512_set1_epi64(constant as i64) })
    }
}
