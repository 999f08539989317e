//! Verification, for one request or many. Nothing here is secret.

use arrayvec::ArrayVec;
use lattisign_core_simd::{Kernels, MAX_LANES, NttPoly, Poly};

use super::challenge::{self, sample_in_ball};
use super::hints;
use super::keys::Public;
use super::params::{MAX_L, MAX_W1_BYTES, Revision};
use crate::Input;
use crate::shake::{self, Absorb, Shake256};

pub(crate) struct VerifyTask<'a> {
    pub(crate) key: &'a Public,
    /// The input, which the caller has checked.
    pub(crate) input: Input<'a>,
    pub(crate) signature: &'a [u8],
}

/// Calls `accept` with the index of each task whose signature is valid.
pub(crate) fn verify(kernels: &dyn Kernels, tasks: &[VerifyTask], mut accept: impl FnMut(usize)) {
    let mut temp = Temporaries { column: [NttPoly::ZERO; _], poly: Poly::ZERO };
    let mut well_formed = tasks.iter().enumerate().filter_map(Parsed::new).peekable();
    while well_formed.peek().is_some() {
        let mut group = ArrayVec::<Running, MAX_LANES>::new();
        for parsed in well_formed.by_ref().take(MAX_LANES) {
            let (mu, sponge) = (Shake256::EMPTY, Shake256::EMPTY);
            group.push(Running { parsed, mu, sponge, w1: [0; _] });
        }

        run_all(kernels, group.iter_mut().flat_map(Running::hash_mu_and_challenge));
        group.retain(|running| running.recover_w1(kernels, &mut temp));
        run_all(kernels, group.iter_mut().map(Running::hash_commitment));

        for running in &mut group {
            if running.challenge_matches(kernels) {
                accept(running.parsed.index);
            }
        }
    }
}

fn run_all<'a>(kernels: &dyn Kernels, jobs: impl Iterator<Item = Absorb<'a>>) {
    let mut jobs: ArrayVec<_, { 2 * MAX_LANES }> = jobs.collect();
    Absorb::absorb_whole_blocks(kernels, &mut jobs);
    shake::run_alone(kernels, &mut jobs);
}

struct Temporaries {
    /// ẑ, then the transform of −c·2ᵈ.
    column: [NttPoly; MAX_L + 1],
    poly: Poly,
}

/// A task whose signature has the right length and well-formed hints.
struct Parsed<'a> {
    index: usize,
    task: &'a VerifyTask<'a>,
    /// c̃ or, in round 2, the encoding of c.
    challenge: &'a [u8],
    z: &'a [u8],
    hints: hints::Decoded<'a>,
}

impl<'a> Parsed<'a> {
    fn new((index, task): (usize, &'a VerifyTask<'a>)) -> Option<Self> {
        let params = task.key.params;
        if task.signature.len() != params.signature_bytes() {
            return None;
        }
        let [challenge, response] = params.challenge_and_response().map(|at| &task.signature[at]);
        let (z, hints) = response.split_at(params.l * params.z().bytes());
        Some(Self { index, task, challenge, z, hints: hints::Decoded::new(params, hints)? })
    }
}

/// A verification in progress.
struct Running<'a> {
    parsed: Parsed<'a>,
    mu: Shake256,
    /// The sponge that first expands the challenge, and later recomputes c̃.
    sponge: Shake256,
    w1: [u8; MAX_W1_BYTES],
}

impl Running<'_> {
    fn hash_mu_and_challenge(&mut self) -> [Absorb<'_>; 2] {
        let task = self.parsed.task;
        let mu = task.key.params.mu(&task.key.tr, task.input, &mut self.mu);
        match task.key.params.revision {
            Revision::Round2 => [mu, Absorb::prefix(&mut self.sponge, &[])],
            _ => [mu, Absorb::hash(&mut self.sponge, self.parsed.challenge)],
        }
    }

    /// Computes w₁ = UseHint(h, A·z − c·t₁·2ᵈ). Returns `false` if z is too large or c malformed.
    fn recover_w1(&mut self, kernels: &dyn Kernels, temp: &mut Temporaries) -> bool {
        let Public { params, matrix, .. } = self.parsed.task.key;
        let column = &mut temp.column[..=params.l];
        for (bytes, z_hat) in self.parsed.z.chunks_exact(params.z().bytes()).zip(&mut *column) {
            kernels.unpack(params.z(), bytes, &mut temp.poly);
            if kernels.norm_at_least(&temp.poly, params.gamma1 - params.beta) {
                return false;
            }
            kernels.ntt(&temp.poly, z_hat);
        }
        let c = match params.revision {
            Revision::Round2 => challenge::decode(params, self.parsed.challenge),
            _ => Some(sample_in_ball(kernels, params, &mut self.sponge)),
        };
        let Some(c) = c else { return false };
        c.expand(-(1 << params.d), &mut temp.poly);
        kernels.ntt(&temp.poly, &mut column[params.l]);

        let w1 = params.w1();
        for (i, (row, out)) in matrix.rows().zip(self.w1.chunks_exact_mut(w1.bytes())).enumerate() {
            kernels.row_product(row, column, &mut temp.poly);
            self.parsed.hints.apply(params, i, &mut temp.poly);
            kernels.decompose(&params.rounding, &mut temp.poly, out);
        }
        true
    }

    fn hash_commitment(&mut self) -> Absorb<'_> {
        let params = self.parsed.task.key.params;
        self.sponge.start(&[&self.mu.block()[..params.mu_bytes()]]);
        Absorb::last(&mut self.sponge, [&self.w1[..params.w1_bytes()], &[], &[]])
    }

    fn challenge_matches(&mut self, kernels: &dyn Kernels) -> bool {
        let params = self.parsed.task.key.params;
        if params.revision == Revision::Round2 {
            let c = sample_in_ball(kernels, params, &mut self.sponge);
            return challenge::encode(&c) == self.parsed.challenge;
        }
        self.sponge.block().starts_with(self.parsed.challenge)
    }
}
