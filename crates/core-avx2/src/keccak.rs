//! Four Keccak states side by side.

use core::arch::x86_64::*;
use core::ops::BitXor;

use lattisign_core_simd::keccak::{Blocks, State, Word, permute};

use crate::Avx2;

/// A pointer to the `words` of each lane's item. Spare lanes repeat the last item: they compute its
/// result again and store the same bytes, so kernels need no case for them.
#[inline(always)]
pub fn lane_pointers<const LANES: usize, T>(
    items: &mut [&mut T],
    words: impl Fn(&mut T) -> &mut [u8],
) -> [*mut i64; LANES] {
    assert!((1..=LANES).contains(&items.len()));
    let mut pointers = [core::ptr::null_mut(); LANES];
    for lane in 0..LANES {
        pointers[lane] = match items.get_mut(lane) {
            Some(item) => words(item).as_mut_ptr().cast(),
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
        let lanes = lane_pointers(states, |state| &mut state.0);
        // SAFETY: the token proves AVX2, and each pointer borrows the 25 words of a state.
        unsafe {
            let mut words = load(lanes);
            permute(&mut words);
            store(&words, lanes);
        }
    }

    #[inline(always)]
    pub(crate) fn squeeze_four(self, states: &mut [&mut State], outputs: &mut [&mut Blocks]) {
        // SAFETY: the token proves AVX2, and each pointer borrows the 25 words of a state.
        let mut words = unsafe { load(lane_pointers(states, |state| &mut state.0)) };
        for block in 0..size_of::<Blocks>() / 136 {
            permute(&mut words);
            // SAFETY: the token proves AVX2, and each pointer borrows the 17 words of a block.
            unsafe { store(&words[..17], lane_pointers(outputs, |blocks| &mut blocks[block])) };
        }
    }
}

/// Interleaves four states.
///
/// # Safety
/// Needs AVX2, and 25 readable words behind each pointer.
#[inline(always)]
unsafe fn load([a, b, c, d]: [*mut i64; 4]) -> [U64x4; 25] {
    // SAFETY: as the caller promises. Only words 0 to 24 are read, and none need be aligned.
    unsafe {
        let last = _mm256_setr_epi64x(
            a.add(24).read_unaligned(),
            b.add(24).read_unaligned(),
            c.add(24).read_unaligned(),
            d.add(24).read_unaligned(),
        );
        let mut words = [U64x4(last); 25];
        for pair in 0..12 {
            let i = 2 * pair;
            let ac = _mm256_loadu2_m128i(c.add(i).cast(), a.add(i).cast());
            let bd = _mm256_loadu2_m128i(d.add(i).cast(), b.add(i).cast());
            words[i] = U64x4(_mm256_unpacklo_epi64(ac, bd));
            words[i + 1] = U64x4(_mm256_unpackhi_epi64(ac, bd));
        }
        words
    }
}

/// Writes an odd number of words of each state.
///
/// # Safety
/// Needs AVX2, and that many writable words behind each pointer.
#[inline(always)]
unsafe fn store(words: &[U64x4], lanes @ [a, b, c, d]: [*mut i64; 4]) {
    let last = words.len() - 1;
    // SAFETY: as the caller promises. Only words 0 to `last` are written, and none need be aligned.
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
