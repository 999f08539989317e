//! ExpandA and ExpandS.

use arrayvec::ArrayVec;
use lattisign_core_simd::keccak::State;
use lattisign_core_simd::{Kernels, N, NttPoly, Poly};

use super::matrix::Row;
use super::params::{MAX_K, MAX_L, Params, Revision, Streams};
use crate::aes_stream::AesStreams;
use crate::scratch::{Reusable, Scratch};
use crate::shake::{self, Job, Shake128, Sponge};

/// Samples one entry of Â.
pub(super) struct MatrixEntry<'a> {
    sponge: Shake128,
    out: &'a mut NttPoly,
    filled: usize,
}

/// Returns the jobs that fill the first ℓ entries of each row. The AES variants use no Keccak
/// lanes, so they fill the entries at once and return no jobs.
pub(super) fn expand_a<'a>(
    kernels: &dyn Kernels,
    params: &Params,
    rho: &[u8; 32],
    rows: &'a mut [Row<'_>],
) -> Vec<MatrixEntry<'a>> {
    if params.streams == Streams::Aes {
        let (cipher, mut buffer) = (AesStreams::new(rho), [0; 17 * 48]);
        for (i, row) in rows {
            for (j, out) in row[..params.l].iter_mut().enumerate() {
                sample_aes(&cipher, 256 * *i + j, &mut buffer, |bytes, filled| {
                    kernels.sample_uniform(bytes, out, filled)
                });
            }
        }
        return Vec::new();
    }
    let mut jobs = Vec::with_capacity(rows.len() * params.l);
    for (i, row) in rows {
        for (j, out) in row[..params.l].iter_mut().enumerate() {
            // The sponge is started in place, because moving a state that was just written stalls
            // the processor.
            let at = jobs.len();
            jobs.push(MatrixEntry { sponge: Shake128::EMPTY, out, filled: 0 });
            jobs[at].sponge.start_stream(rho, 256 * *i + j);
        }
    }
    jobs
}

impl Job for MatrixEntry<'_> {
    fn is_pending(&self) -> bool {
        self.filled < N
    }

    fn state(&mut self) -> &mut State {
        self.sponge.state()
    }

    fn advance(&mut self, kernels: &dyn Kernels) {
        self.filled = kernels.sample_uniform(self.sponge.block(), self.out, self.filled);
    }
}

/// Fills `s`, which is s₁ ‖ s₂.
pub(super) fn expand_s(kernels: &dyn Kernels, params: &Params, seed: &[u8], s: &mut [Poly]) {
    match (params.streams, params.revision) {
        (Streams::Aes, _) => {
            let cipher = AesStreams::new(seed.first_chunk().expect("ρ′ has 32 bytes or more"));
            for (n, out) in s.iter_mut().enumerate() {
                sample_aes(&cipher, n, &mut [0; 160], |bytes, filled| {
                    sample_small(kernels, params, bytes, out, filled)
                });
            }
        }
        (Streams::Shake, Revision::Round2) => expand_s_in_lanes::<168>(kernels, params, seed, s),
        (Streams::Shake, _) => expand_s_in_lanes::<136>(kernels, params, seed, s),
    }
}

fn expand_s_in_lanes<const RATE: usize>(
    kernels: &dyn Kernels,
    params: &Params,
    seed: &[u8],
    s: &mut [Poly],
) where
    Sponge<RATE>: Reusable,
{
    let mut sponges = Scratch::<Sponge<RATE>>::take(s.len());
    let jobs = sponges.iter_mut().zip(s).enumerate().map(|(n, (sponge, out))| {
        sponge.start_stream(seed, n);
        SecretEntry { sponge, params, out, filled: 0 }
    });
    shake::run_alone(kernels, &mut jobs.collect::<ArrayVec<_, { MAX_L + MAX_K }>>());
}

/// Samples one polynomial of s₁ or s₂.
struct SecretEntry<'a, const RATE: usize> {
    sponge: &'a mut Sponge<RATE>,
    params: &'a Params,
    out: &'a mut Poly,
    filled: usize,
}

impl<const RATE: usize> Job for SecretEntry<'_, RATE> {
    fn is_pending(&self) -> bool {
        self.filled < N
    }

    fn state(&mut self) -> &mut State {
        self.sponge.state()
    }

    fn advance(&mut self, kernels: &dyn Kernels) {
        self.filled =
            sample_small(kernels, self.params, self.sponge.block(), self.out, self.filled);
    }
}

fn sample_small(
    kernels: &dyn Kernels,
    params: &Params,
    bytes: &[u8],
    out: &mut Poly,
    filled: usize,
) -> usize {
    if params.eta != 3 {
        return kernels.sample_small(params.eta, bytes, out, filled);
    }
    // Round 2's set IV takes the lowest and the highest three bits of a byte. This converts them to
    // nibbles, and turns 7 into 15, which the kernel rejects.
    let mut nibbles = [0; 168];
    for (nibbles, byte) in nibbles.iter_mut().zip(bytes) {
        let candidates = byte & 0x07 | byte >> 1 & 0x70;
        *nibbles = candidates | candidates.wrapping_add(0x11) & 0x88;
    }
    kernels.sample_small(params.eta, &nibbles[..bytes.len()], out, filled)
}

/// Feeds a stream to `sample`, a buffer at a time, until it has filled a polynomial.
fn sample_aes(
    cipher: &AesStreams,
    nonce: usize,
    buffer: &mut [u8],
    mut sample: impl FnMut(&[u8], usize) -> usize,
) {
    let (mut offset, mut filled) = (0, 0);
    while filled < N {
        cipher.fill((nonce as u16).to_le_bytes(), offset, buffer);
        filled = sample(buffer, filled);
        offset += buffer.len();
    }
}
