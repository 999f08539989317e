//! ExpandMask, which runs one attempt ahead so that it can fill idle Keccak lanes.

use arrayvec::ArrayVec;
use lattisign_core_simd::keccak::{Blocks, State};
use lattisign_core_simd::{Kernels, MAX_LANES, N, Poly};

use super::params::{MAX_L, Params, Revision, Streams};
use crate::aes_stream::AesStreams;
use crate::declassify;
use crate::secret::{Secret, Zeroable};
use crate::shake::{self, Job, Shake256};

/// The masks of one signature.
pub(super) struct Masks {
    /// The mask seed ρ″.
    seed: [u8; 64],
    /// The cipher of the AES variants. AES is fast enough to run when a mask is read, rather than
    /// ahead of time.
    cipher: Option<Box<AesStreams>>,
    /// The counter κ of the masks that are being expanded.
    kappa: usize,
    streams: [Mask; MAX_L],
}

impl Zeroable for Masks {
    const ZEROED: Self = Self { seed: [0; _], cipher: None, kappa: 0, streams: [Mask::ZEROED; _] };
}

impl Masks {
    /// Begins a new signature. `seed` starts with ρ″.
    pub(super) fn start(&mut self, params: &Params, seed: &[u8; 64]) {
        self.seed = *seed;
        let key = seed.first_chunk().filter(|_| params.streams == Streams::Aes);
        self.cipher = key.map(|key| Box::new(AesStreams::new(key)));
        self.start_attempt(params, 0);
    }

    /// Returns the jobs that must be finished before [`Self::read`].
    pub(super) fn jobs(&mut self, params: &Params) -> &mut [Mask] {
        &mut self.streams[..if self.cipher.is_some() { 0 } else { params.l }]
    }

    /// Reads polynomial `j` of this attempt's y.
    pub(super) fn read(&mut self, kernels: &dyn Kernels, params: &Params, j: usize, y: &mut Poly) {
        let nonce = self.kappa + j;
        let mut bytes = self.streams[j].blocks.as_flattened_mut();
        if let Some(cipher) = &self.cipher {
            let spare = if params.revision == Revision::Round2 { 32 } else { 0 };
            bytes = &mut bytes[..params.z().bytes() + spare];
            cipher.fill((nonce as u16).to_le_bytes(), 0, bytes);
        }
        if sample(kernels, params, bytes, y) {
            return;
        }
        // Round 2 ran out of buffered candidates. The probability of that is below 2⁻⁶⁰.
        let mut len = bytes.len().next_multiple_of(16);
        while !sample(kernels, params, &self.stream(kernels, params, nonce, len), y) {
            len *= 2;
        }
    }

    /// Starts expanding the masks of the next attempt.
    pub(super) fn advance(&mut self, params: &Params) {
        self.start_attempt(params, self.kappa + params.l);
    }

    fn start_attempt(&mut self, params: &Params, kappa: usize) {
        self.kappa = kappa;
        for (j, mask) in self.streams[..params.l].iter_mut().enumerate() {
            // A constant length lets the compiler inline the copy of the seed.
            match params.revision {
                Revision::Round2 => mask.sponge.start_stream(&self.seed[..48], kappa + j),
                _ => mask.sponge.start_stream(&self.seed, kappa + j),
            }
            mask.missing = mask.blocks.len();
        }
    }

    /// Returns the first `len` bytes of a stream, computed in a single lane. `len` is a multiple of
    /// 16.
    fn stream(
        &self,
        kernels: &dyn Kernels,
        params: &Params,
        nonce: usize,
        len: usize,
    ) -> Secret<u8> {
        let mut bytes = Secret::zeroed(len);
        if let Some(cipher) = &self.cipher {
            cipher.fill((nonce as u16).to_le_bytes(), 0, &mut bytes);
            return bytes;
        }
        let mut sponge = Shake256::EMPTY;
        sponge.start_stream(&self.seed[..params.mu_bytes()], nonce);
        for block in bytes.chunks_mut(sponge.block().len()) {
            sponge.permute(kernels);
            block.copy_from_slice(&sponge.block()[..block.len()]);
        }
        bytes
    }
}

/// Reads y from the start of its stream. Round 2 rejects one candidate in a thousand, and this
/// returns `false` if that leaves too few.
fn sample(kernels: &dyn Kernels, params: &Params, bytes: &[u8], y: &mut Poly) -> bool {
    kernels.unpack(params.z(), bytes, y);
    // Which candidates are rejected is public, as it reveals nothing about the accepted ones.
    if params.revision != Revision::Round2
        || !declassify::public(kernels.norm_at_least(y, params.gamma1))
    {
        return true;
    }
    let mut spare =
        bytes[params.z().bytes()..].as_chunks().0.iter().flat_map(|&[a, b, c, d, e]| {
            let pair = u64::from_le_bytes([a, b, c, d, e, 0, 0, 0]);
            [pair & 0xfffff, pair >> 20].map(|field| params.z().convert(field as i32))
        });
    for i in 0..N {
        while declassify::public(y.0[i] <= -params.gamma1) {
            y.0.copy_within(i + 1.., i);
            let Some(candidate) = spare.next() else { return false };
            y.0[N - 1] = candidate;
        }
    }
    true
}

/// The SHAKE stream behind one polynomial of y. It buffers its bytes, so that it can run ahead
/// while the previous attempt still uses its own y.
pub(super) struct Mask {
    sponge: Shake256,
    blocks: Blocks,
    /// The number of blocks, at the end of `blocks`, that have not been squeezed yet.
    missing: usize,
}

/// Finishes all the masks. Masks that have not started are grouped to fill all lanes, and each
/// group is squeezed in one kernel call.
pub(super) fn finish_masks<'a>(kernels: &dyn Kernels, masks: impl Iterator<Item = &'a mut Mask>) {
    let mut others = ArrayVec::<_, { MAX_LANES * MAX_L }>::new();
    let mut fresh = ArrayVec::<&mut Mask, MAX_LANES>::new();
    for mask in masks {
        if mask.missing < mask.blocks.len() {
            others.push(mask);
            continue;
        }
        fresh.push(mask);
        if fresh.len() == kernels.lanes() {
            let parts = fresh.drain(..).map(|Mask { sponge, blocks, missing }| {
                *missing = 0;
                (sponge.state(), blocks)
            });
            let (mut states, mut outputs): (ArrayVec<_, MAX_LANES>, ArrayVec<_, MAX_LANES>) =
                parts.unzip();
            kernels.squeeze(&mut states, &mut outputs);
        }
    }
    shake::run_alone(kernels, others.drain(..).chain(fresh.drain(..)));
}

impl Zeroable for Mask {
    const ZEROED: Self = Self { sponge: Shake256::EMPTY, blocks: [[0; _]; _], missing: 0 };
}

impl Job for Mask {
    fn is_pending(&self) -> bool {
        self.missing > 0
    }

    fn state(&mut self) -> &mut State {
        self.sponge.state()
    }

    fn advance(&mut self, _: &dyn Kernels) {
        // The copy is split in two so that the compiler inlines it rather than calling `memcpy`.
        let (head, tail) = self.blocks[self.blocks.len() - self.missing].split_at_mut(128);
        head.copy_from_slice(&self.sponge.block()[..128]);
        tail.copy_from_slice(&self.sponge.block()[128..]);
        self.missing -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Backend;
    use crate::dilithium::{ROUND_2, ROUND_2_AES};

    #[test]
    fn round_2_reads_on_when_its_buffer_runs_out() {
        let kernels = Backend::detect().kernels();
        for set in [ROUND_2[0], ROUND_2_AES[0]] {
            // This γ₁ rejects two candidates in five.
            let params = &Params { gamma1: 300_000, ..set };
            let (mut masks, mut y) = (Masks::ZEROED, Poly::ZERO);
            masks.start(params, &[7; 64]);
            finish_masks(kernels, masks.jobs(params).iter_mut());
            masks.read(kernels, params, 1, &mut y);

            let bytes = masks.stream(kernels, params, 1, 4000);
            assert_eq!(bytes[..640], masks.streams[1].blocks.as_flattened()[..640]);
            let bit = |n: usize| i32::from(bytes[n / 8] >> (n % 8) & 1);
            let fields = (0..).map(|n| (0..20).map(|b| bit(20 * n + b) << b).sum::<i32>());
            let kept = fields.filter(|&field| field <= 2 * params.gamma1 - 2).take(N);
            assert!(kept.map(|field| params.gamma1 - 1 - field).eq(y.0));
        }
    }
}
