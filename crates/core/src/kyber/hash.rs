//! The hash functions H, G and J. H and J are jobs, so that they can share the Keccak lanes. In the
//! SHA-2 variants such a job is finished as soon as it is created.

use sha2::{Digest, Sha256, Sha512};

use super::engine::Engine;
use super::params::Variant;
use crate::shake::{self, Absorb, Job, Sha3_512, Shake256};

impl Engine {
    pub(super) fn g(self, first: &[u8], second: &[u8]) -> [[u8; 32]; 2] {
        let mut halves = [[0; 32]; 2];
        if self.params.variant == Variant::Nineties {
            let digest = Sha512::new_with_prefix(first).chain_update(second).finalize();
            halves.as_flattened_mut().copy_from_slice(&digest);
        } else {
            let mut sponge = Sha3_512::EMPTY;
            sponge.start(&[first, second]);
            sponge.finish_sha3(self.keccak);
            halves.as_flattened_mut().copy_from_slice(sponge.output::<64>());
        }
        halves
    }

    pub(super) fn h(self, bytes: &[u8]) -> [u8; 32] {
        self.digest(&mut self.start_h(&mut { Shake256::EMPTY }, bytes, 0))
    }

    /// Computes J, which Kyber calls its KDF.
    pub(super) fn j(self, first: &[u8], second: &[u8]) -> [u8; 32] {
        self.digest(&mut self.start_j(&mut { Shake256::EMPTY }, first, second))
    }

    /// Returns the job that computes H of `bytes`. The first `absorbed` bytes must already have
    /// been passed to [`Self::start_h_part`].
    pub(super) fn start_h<'a>(
        self,
        sponge: &'a mut Shake256,
        bytes: &'a [u8],
        absorbed: usize,
    ) -> Absorb<'a> {
        match self.params.variant {
            Variant::Nineties => Absorb::finished(sponge, &Sha256::digest(bytes)),
            _ => Absorb::last_of_sha3(sponge, &bytes[absorbed..]),
        }
    }

    /// Returns a job that absorbs the next part of H's input, while the rest is still being
    /// computed.
    pub(super) fn start_h_part<'a>(self, sponge: &'a mut Shake256, part: &'a [u8]) -> Absorb<'a> {
        Absorb::prefix(sponge, if self.params.variant == Variant::Nineties { &[] } else { part })
    }

    pub(super) fn start_j<'a>(
        self,
        sponge: &'a mut Shake256,
        first: &'a [u8],
        second: &'a [u8],
    ) -> Absorb<'a> {
        match self.params.variant {
            Variant::Nineties => Absorb::finished(
                sponge,
                &Sha256::new_with_prefix(first).chain_update(second).finalize(),
            ),
            _ => Absorb::last(sponge, [first, second, &[]]),
        }
    }

    /// Finishes a hash job, and returns its digest.
    pub(super) fn digest(self, job: &mut Absorb) -> [u8; 32] {
        while job.is_pending() {
            self.keccak.permute(&mut [job.state()]);
            job.advance(self.keccak);
        }
        *job.state().0.first_chunk().expect("a digest is shorter than the state")
    }

    /// Finishes both lists of jobs. The `serial` jobs get a lane in every permutation.
    pub(super) fn run_interleaved<A: Job, B: Job>(self, serial: &mut [A], others: &mut [B]) {
        shake::run(self.keccak, serial, &mut *others);
        shake::run_alone(self.keccak, others);
    }
}
