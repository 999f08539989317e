//! ExpandA, ExpandS and ExpandMask as jobs for the Keccak lanes, and SampleInBall.

use arrayvec::ArrayVec;
use lattisign_core_simd::keccak::{Blocks, State};
use lattisign_core_simd::{Challenge, Kernels, MAX_LANES, N, NttPoly, Poly};

use super::matrix::Row;
use super::params::{MAX_K, MAX_L, Params};
use crate::secret::Blank;
use crate::shake::{self, Job, Shake128, Shake256};

/// Samples one entry of Â.
pub(super) struct MatrixEntry<'a> {
    sponge: Shake128,
    out: &'a mut NttPoly,
    filled: usize,
}

/// The jobs that fill the first ℓ entries of each row.
pub(super) fn expand_a<'a>(
    params: &Params,
    rho: &[u8; 32],
    rows: &'a mut [Row<'_>],
) -> Vec<MatrixEntry<'a>> {
    let mut jobs = Vec::with_capacity(rows.len() * params.l);
    for (i, row) in rows {
        for (j, out) in row[..params.l].iter_mut().enumerate() {
            // Started in place: moving a state that was just written stalls the processor.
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

/// Samples one polynomial of s₁ or s₂.
pub(super) struct SecretEntry<'a> {
    sponge: &'a mut Shake256,
    eta: i32,
    out: &'a mut Poly,
    filled: usize,
}

/// The jobs that fill `s`, which is s₁ ‖ s₂, each with one of `sponges`.
pub(super) fn expand_s<'a>(
    params: &Params,
    seed: &[u8],
    sponges: &'a mut [Shake256],
    s: &'a mut [Poly],
) -> ArrayVec<SecretEntry<'a>, { MAX_L + MAX_K }> {
    let jobs = sponges.iter_mut().zip(s).enumerate().map(|(n, (sponge, out))| {
        sponge.start_stream(seed, n);
        SecretEntry { sponge, eta: params.eta, out, filled: 0 }
    });
    jobs.collect()
}

impl Job for SecretEntry<'_> {
    fn is_pending(&self) -> bool {
        self.filled < N
    }

    fn state(&mut self) -> &mut State {
        self.sponge.state()
    }

    fn advance(&mut self, kernels: &dyn Kernels) {
        self.filled = kernels.sample_small(self.eta, self.sponge.block(), self.out, self.filled);
    }
}

/// The stream behind one polynomial of the mask y. It buffers its bytes, so that it can run ahead
/// while the previous attempt still uses its own y.
pub(super) struct Mask {
    sponge: Shake256,
    blocks: Blocks,
    /// How many of `blocks`, at the end, are still to come.
    missing: usize,
}

impl Mask {
    pub(super) fn start(&mut self, seed: &[u8; 64], nonce: usize) {
        self.sponge.start_stream(seed, nonce);
        self.missing = self.blocks.len();
    }

    pub(super) fn read(&self, kernels: &dyn Kernels, params: &Params, y: &mut Poly) {
        debug_assert!(!self.is_pending());
        kernels.unpack(params.z(), self.blocks.as_flattened(), y);
    }
}

/// Finishes all the masks. Those that have not begun go a full set of lanes at a time, straight
/// through.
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
    shake::run_alone(kernels, others.into_iter().chain(fresh));
}

impl Blank for Mask {
    const BLANK: Self = Self { sponge: Shake256::EMPTY, blocks: [[0; _]; _], missing: 0 };
}

impl Job for Mask {
    fn is_pending(&self) -> bool {
        self.missing > 0
    }

    fn state(&mut self) -> &mut State {
        self.sponge.state()
    }

    fn advance(&mut self, _: &dyn Kernels) {
        // In two parts, each is short enough to be copied in line rather than by a call.
        let (head, tail) = self.blocks[self.blocks.len() - self.missing].split_at_mut(128);
        head.copy_from_slice(&self.sponge.block()[..128]);
        tail.copy_from_slice(&self.sponge.block()[128..]);
        self.missing -= 1;
    }
}

/// SampleInBall, from a sponge that holds the first block of SHAKE256(c̃).
pub(super) fn sample_in_ball(
    kernels: &dyn Kernels,
    params: &Params,
    sponge: &mut Shake256,
) -> Challenge {
    // The standard shuffles coefficients. This follows where each term goes instead, and has no
    // branch to mispredict: a dropped byte, or a position with no term, writes to an unused entry.
    const NO_TERM: u8 = u8::MAX;
    let signs = u64::from_le_bytes(*sponge.output());
    let mut positions = [0; 256];
    let mut term_at = [NO_TERM; 2 * N];
    let (mut n, mut skipped) = (0, 8);
    loop {
        for &j in &sponge.block()[skipped..] {
            let i = N - params.tau + n;
            let taken = usize::from(j) <= i;
            let displaced = term_at[usize::from(j)];
            // A dropped j lies above i, where there is no term yet.
            positions[usize::from(displaced)] = i as u8;
            term_at[i] = displaced;
            positions[n] = j;
            term_at[usize::from(j) + N * usize::from(!taken)] = n as u8;
            n += usize::from(taken);
            if n == params.tau {
                return Challenge::new(&positions[..n], signs);
            }
        }
        sponge.permute(kernels);
        skipped = 0;
    }
}
