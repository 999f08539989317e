//! SHAKE sponges that leave their permutations to the caller, so that several can share SIMD lanes.

mod lanes;

use arrayvec::ArrayVec;
use lattisign_core_simd::keccak::{Block, State};
use lattisign_core_simd::{Kernels, MAX_LANES};

pub(crate) use lanes::{Job, run, run_alone};

use crate::secret::Zeroable;

pub(crate) type Shake128 = Sponge<168>;
pub(crate) type Shake256 = Sponge<136>;
pub(crate) type Sha3_512 = Sponge<72>;

/// The first byte of the padding, which differs between SHAKE and SHA-3.
const SHAKE: u8 = 0x1f;
const SHA3: u8 = 0x06;

/// A sponge that absorbs or squeezes `RATE` bytes between permutations.
#[derive(Clone)]
pub(crate) struct Sponge<const RATE: usize> {
    state: State,
    /// The number of bytes absorbed since the last permutation. It is always below `RATE`.
    position: usize,
}

impl<const RATE: usize> Sponge<RATE> {
    pub(crate) const EMPTY: Self = Self { state: State::ZERO, position: 0 };

    /// Resets the sponge and absorbs `parts`, which together must be shorter than a block.
    #[inline]
    pub(crate) fn start(&mut self, parts: &[&[u8]]) {
        *self = Self::EMPTY;
        for part in parts {
            self.state.0[..RATE - 1][self.position..][..part.len()].copy_from_slice(part);
            self.position += part.len();
        }
    }

    /// Starts the stream SHAKE(`seed` ‖ `nonce`). Each permutation then gives one block.
    #[inline]
    pub(crate) fn start_stream(&mut self, seed: &[u8], nonce: usize) {
        self.start_padded(&[seed, &(nonce as u16).to_le_bytes()]);
    }

    /// Starts the stream SHAKE(`parts`).
    #[inline]
    pub(crate) fn start_padded(&mut self, parts: &[&[u8]]) {
        self.start(parts);
        self.pad(SHAKE);
    }

    /// Absorbs `bytes` in a single lane.
    pub(crate) fn absorb(&mut self, kernels: &dyn Kernels, mut bytes: &[u8]) {
        while self.fill_block(&mut bytes) {
            self.permute(kernels);
        }
    }

    /// Ends the input, and makes the first block of output.
    pub(crate) fn finish(&mut self, kernels: &dyn Kernels) {
        self.pad(SHAKE);
        self.permute(kernels);
    }

    /// Finishes as [`Self::finish`] does, with the padding of the SHA-3 hash that has this rate.
    pub(crate) fn finish_sha3(&mut self, kernels: &dyn Kernels) {
        self.pad(SHA3);
        self.permute(kernels);
    }

    pub(crate) fn permute(&mut self, kernels: &dyn Kernels) {
        kernels.permute(&mut [&mut self.state]);
    }

    pub(crate) fn state(&mut self) -> &mut State {
        &mut self.state
    }

    /// The current block of output.
    pub(crate) fn block(&self) -> &[u8; RATE] {
        self.output()
    }

    /// The start of the current block of output.
    pub(crate) fn output<const LEN: usize>(&self) -> &[u8; LEN] {
        const { assert!(LEN <= RATE) };
        self.state.0.first_chunk().expect("a block is shorter than the state")
    }

    /// Absorbs what fits from the front of `bytes`. If that fills the block, returns `true`, and
    /// the state must be permuted next.
    fn fill_block(&mut self, bytes: &mut &[u8]) -> bool {
        if let (0, Some((block, rest))) = (self.position, bytes.split_first_chunk::<RATE>()) {
            // This is the common case, and its constant length lets the compiler unroll it.
            xor(&mut self.state.0, block);
            *bytes = rest;
            return true;
        }
        let (taken, rest) = bytes.split_at(bytes.len().min(RATE - self.position));
        xor(&mut self.state.0[self.position..], taken);
        *bytes = rest;
        let full = self.position + taken.len() == RATE;
        self.position = if full { 0 } else { self.position + taken.len() };
        full
    }

    fn pad(&mut self, padding: u8) {
        self.state.0[self.position] ^= padding;
        self.state.0[RATE - 1] ^= 0x80;
    }
}

impl<const RATE: usize> Zeroable for Sponge<RATE> {
    const ZEROED: Self = Self::EMPTY;
}

#[inline(always)]
fn xor(state: &mut [u8], bytes: &[u8]) {
    state.iter_mut().zip(bytes).for_each(|(state, byte)| *state ^= byte);
}

/// A job that absorbs up to three byte strings into a SHAKE256 sponge.
pub(crate) struct Absorb<'a> {
    sponge: &'a mut Shake256,
    parts: [&'a [u8]; 3],
    /// The padding to apply once all parts are absorbed, if it has not been applied yet.
    padding: Option<u8>,
    pending: bool,
}

impl<'a> Absorb<'a> {
    /// Absorbs the end of the input. When the job is done, the sponge holds its first output.
    pub(crate) fn last(sponge: &'a mut Shake256, parts: [&'a [u8]; 3]) -> Self {
        Self::new(sponge, parts, Some(SHAKE))
    }

    /// Works as [`Self::last`] does, for SHA3-256, which has the same rate.
    pub(crate) fn last_of_sha3(sponge: &'a mut Shake256, bytes: &'a [u8]) -> Self {
        Self::new(sponge, [bytes, &[], &[]], Some(SHA3))
    }

    /// Absorbs a part of the input without padding it, so that more can follow.
    pub(crate) fn prefix(sponge: &'a mut Shake256, bytes: &'a [u8]) -> Self {
        Self::new(sponge, [bytes, &[], &[]], None)
    }

    /// Resets the sponge, and hashes `bytes`.
    pub(crate) fn hash(sponge: &'a mut Shake256, bytes: &'a [u8]) -> Self {
        *sponge = Shake256::EMPTY;
        Self::last(sponge, [bytes, &[], &[]])
    }

    /// Returns a finished job whose sponge holds `output`, which was computed elsewhere.
    pub(crate) fn finished(sponge: &'a mut Shake256, output: &[u8]) -> Self {
        sponge.start(&[output]);
        Self::prefix(sponge, &[])
    }

    /// Absorbs as many whole blocks as every job in a group still has, with one kernel call for
    /// each group that fills all lanes. The jobs must then be run as usual.
    pub(crate) fn absorb_whole_blocks(kernels: &dyn Kernels, jobs: &mut [Self]) {
        for jobs in jobs.chunks_exact_mut(kernels.lanes()) {
            let whole_blocks = |job: &Self| job.parts[0].len() / size_of::<Block>();
            let count = jobs.iter().map(whole_blocks).min().unwrap_or(0);
            if count == 0 {
                continue;
            }
            // A job with input left has already filled its block, and is waiting for a permutation.
            let parts = jobs.iter_mut().map(|job| {
                let blocks = &job.parts[0].as_chunks().0[..count];
                job.parts[0] = &job.parts[0][size_of_val(blocks)..];
                (job.sponge.state(), blocks)
            });
            let (mut states, inputs): (ArrayVec<_, MAX_LANES>, ArrayVec<_, MAX_LANES>) =
                parts.unzip();
            kernels.absorb(&mut states, &inputs);
        }
    }

    fn new(sponge: &'a mut Shake256, parts: [&'a [u8]; 3], padding: Option<u8>) -> Self {
        let mut job = Self { sponge, parts, padding, pending: true };
        job.next_block();
        job
    }

    fn next_block(&mut self) {
        if self.parts.iter_mut().any(|part| !part.is_empty() && self.sponge.fill_block(part)) {
            return;
        }
        self.pending = self.padding.is_some();
        if let Some(padding) = self.padding.take() {
            self.sponge.pad(padding);
        }
    }
}

impl Job for Absorb<'_> {
    fn is_pending(&self) -> bool {
        self.pending
    }

    fn state(&mut self) -> &mut State {
        self.sponge.state()
    }

    fn advance(&mut self, _: &dyn Kernels) {
        self.next_block();
    }
}
