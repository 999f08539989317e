//! The Keccak kernels, generic over four or eight interleaved states.

use lattisign_core_simd::keccak::{
    BLOCK_WORDS, Block, Blocks, Row, RowBlock, RowDigest, State, Word, hash_rows, permute,
};

/// A CPU feature token whose vectors hold one word of each of `LANES` states.
pub trait Interleave<const LANES: usize>: Copy {
    /// The vector that holds the same word of every state.
    type Word: Word;

    /// Reads 17 or 25 words of each lane.
    ///
    /// # Safety
    /// Each pointer must be valid for reading that many words. It need not be aligned.
    unsafe fn load<const WORDS: usize>(self, lanes: [*mut i64; LANES]) -> [Self::Word; WORDS];

    /// Writes 17 or 25 words of each lane.
    ///
    /// # Safety
    /// Each pointer must be valid for writing that many words. It need not be aligned.
    unsafe fn store(self, words: &[Self::Word], lanes: [*mut i64; LANES]);

    /// Makes a word from each lane's value.
    fn word_of(self, lanes: [u64; LANES]) -> Self::Word;

    /// Returns each lane's value.
    fn lanes_of(word: Self::Word) -> [u64; LANES];

    /// Implements [`Kernels::hash_rows`](lattisign_core_simd::Kernels::hash_rows).
    #[inline(always)]
    fn hash_in_rows(self, lanes: usize, blocks: &[RowBlock], out: &mut RowDigest) {
        for group in 0..lanes.div_ceil(LANES) {
            let words = hash_rows(
                blocks,
                #[inline(always)]
                |row: &Row| self.word_of(row.0.as_chunks().0[group]),
            );
            for i in 0..words.len() {
                out[i].0.as_chunks_mut().0[group] = Self::lanes_of(words[i]);
            }
        }
    }

    /// Implements [`Kernels::permute`](lattisign_core_simd::Kernels::permute).
    #[inline(always)]
    fn permute_states(self, states: &mut [&mut State]) {
        let lanes = pointers(states, |state| &mut state.0);
        // SAFETY: each pointer borrows the 25 words of a state.
        unsafe {
            let mut words = self.load(lanes);
            permute(&mut words);
            self.store(&words, lanes);
        }
    }

    /// Implements [`Kernels::squeeze`](lattisign_core_simd::Kernels::squeeze).
    #[inline(always)]
    fn squeeze_states(self, states: &mut [&mut State], outputs: &mut [&mut Blocks]) {
        let lanes = pointers(states, |state| &mut state.0);
        // SAFETY: each pointer borrows the 25 words of a state.
        let mut words = unsafe { self.load(lanes) };
        for n in 0..size_of::<Blocks>() / size_of::<Block>() {
            permute(&mut words);
            let blocks = pointers(outputs, |blocks| &mut blocks[n]);
            // SAFETY: each pointer borrows the words of a block.
            unsafe { self.store(&words[..BLOCK_WORDS], blocks) };
        }
    }

    /// Implements [`Kernels::absorb`](lattisign_core_simd::Kernels::absorb).
    #[inline(always)]
    fn absorb_into_states(self, states: &mut [&mut State], inputs: &[&[Block]]) {
        let lanes = pointers(states, |state| &mut state.0);
        assert!(states.len() == LANES && inputs.len() == LANES);
        // SAFETY: each pointer borrows the 25 words of a state.
        let mut words = unsafe { self.load(lanes) };
        for n in 0..inputs[0].len() {
            permute(&mut words);
            let mut blocks = [core::ptr::null_mut(); LANES];
            for (block, input) in blocks.iter_mut().zip(inputs) {
                *block = input[n].as_ptr().cast_mut().cast();
            }
            // SAFETY: each pointer borrows the words of a block, which are only read.
            let block = unsafe { self.load::<BLOCK_WORDS>(blocks) };
            for i in 0..BLOCK_WORDS {
                words[i] = words[i] ^ block[i];
            }
        }
        // SAFETY: as for the load.
        unsafe { self.store(&words, lanes) };
    }
}

/// Returns a pointer to the `words` of each lane's item. Unused lanes repeat the last item. They
/// compute its result again and store the same bytes, so the kernels need no special case for them.
#[inline(always)]
fn pointers<const LANES: usize, T>(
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
