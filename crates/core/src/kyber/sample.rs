//! Samples the matrix and the noise, as jobs for the Keccak lanes. The 90s variants use AES
//! instead, so they do the work at once and leave no job pending.

use arrayvec::ArrayVec;
use lattisign_core_simd::keccak::State;
use lattisign_core_simd::kyber::{self, MAX_RANK, MAX_UNIFORM_BYTES, NttPoly, Poly};
use lattisign_core_simd::{Kernels, N};

use super::engine::Engine;
use super::params::{ETA2, Variant};
use crate::aes_stream::AesStreams;
use crate::secret::Zeroable;
use crate::shake::{Job, Shake128, Shake256};

/// Samples entries of a column of Â, one after another.
pub(super) struct Column<'a> {
    sponge: Shake128,
    kernels: &'static dyn kyber::Kernels,
    rho: &'a [u8; 32],
    /// The column and the row of the first of `entries`.
    position: [u8; 2],
    /// The entries that are not yet full.
    entries: &'a mut [NttPoly],
    filled: usize,
}

/// Up to one job for each column.
pub(super) type Columns<'a> = ArrayVec<Column<'a>, MAX_RANK>;

impl Engine {
    /// Adds the jobs that fill `entries` with the columns of Â, `height` entries of each from
    /// `first_row` down.
    pub(super) fn start_columns<'a>(
        self,
        rho: &'a [u8; 32],
        (first_row, height): (usize, usize),
        entries: &'a mut [NttPoly],
        jobs: &mut Columns<'a>,
    ) {
        let aes = (self.params.variant == Variant::Nineties).then(|| AesStreams::new(rho));
        for (column, entries) in (0..).zip(entries.chunks_mut(height)) {
            if let Some(aes) = &aes {
                for (row, entry) in (first_row as u8..).zip(entries) {
                    self.entry_from_aes(aes, [column, row], entry);
                }
                continue;
            }
            let (position, kernels) = ([column, first_row as u8], self.kernels);
            jobs.push(Column {
                sponge: Shake128::EMPTY,
                kernels,
                rho,
                position,
                entries,
                filled: 0,
            });
            jobs[usize::from(column)].start_entry();
        }
    }

    fn entry_from_aes(self, aes: &AesStreams, position: [u8; 2], entry: &mut NttPoly) {
        // The buffer holds whole AES blocks and whole groups of candidates. One fill is nearly
        // always enough.
        let mut bytes = [0; 11 * 48];
        let (mut offset, mut filled) = (0, 0);
        while filled < N {
            aes.fill(position, offset, &mut bytes);
            offset += bytes.len();
            for block in bytes.chunks(MAX_UNIFORM_BYTES) {
                filled = self.kernels.sample_uniform(block, entry, filled);
            }
        }
    }

    /// Starts each of `streams`, with its index as the nonce. The first `eta1_count` use η₁, and
    /// the rest η₂.
    pub(super) fn start_noise(self, seed: &[u8; 32], eta1_count: usize, streams: &mut [Noise]) {
        let aes = (self.params.variant == Variant::Nineties).then(|| AesStreams::new(seed));
        for (n, noise) in streams.iter_mut().enumerate() {
            noise.eta = if n < eta1_count { self.params.eta1 } else { ETA2 };
            noise.missing = 64 * noise.eta;
            match &aes {
                Some(aes) => {
                    aes.fill(
                        [n as u8, 0],
                        0,
                        &mut noise.bytes[..std::mem::take(&mut noise.missing)],
                    );
                }
                None => noise.sponge.start_padded(&[seed, &[n as u8]]),
            }
        }
    }
}

impl Column<'_> {
    fn start_entry(&mut self) {
        self.sponge.start_padded(&[self.rho, &self.position]);
        self.filled = 0;
    }
}

impl Job for Column<'_> {
    fn is_pending(&self) -> bool {
        !self.entries.is_empty()
    }

    fn state(&mut self) -> &mut State {
        self.sponge.state()
    }

    fn advance(&mut self, _: &dyn Kernels) {
        self.filled =
            self.kernels.sample_uniform(self.sponge.block(), &mut self.entries[0], self.filled);
        if self.filled == N {
            self.entries.split_off_first_mut();
            self.position[1] += 1;
            self.start_entry();
        }
    }
}

/// The pseudorandom bytes that one noise polynomial is sampled from.
pub(super) struct Noise {
    sponge: Shake256,
    bytes: [u8; 192],
    eta: usize,
    /// The number of the 64·η bytes that have not been squeezed yet.
    missing: usize,
}

impl Noise {
    pub(super) fn read(&self, kernels: &dyn kyber::Kernels, out: &mut Poly) {
        debug_assert!(!self.is_pending());
        kernels.sample_noise(self.eta, &self.bytes[..64 * self.eta], out);
    }
}

impl Zeroable for Noise {
    const ZEROED: Self = Self { sponge: Shake256::EMPTY, bytes: [0; _], eta: 0, missing: 0 };
}

impl Job for Noise {
    fn is_pending(&self) -> bool {
        self.missing > 0
    }

    fn state(&mut self) -> &mut State {
        self.sponge.state()
    }

    fn advance(&mut self, _: &dyn Kernels) {
        let block = self.sponge.block();
        let taken = self.missing.min(block.len());
        self.bytes[64 * self.eta - self.missing..][..taken].copy_from_slice(&block[..taken]);
        self.missing -= taken;
    }
}
