//! The signing loop, for one request or many.
//!
//! One signature is in progress for each Keccak lane, and all take each step together. When one is
//! accepted, the next request takes its place. Lanes that the commitment hashes leave idle expand
//! the masks of the next attempts, which are needed four times out of five.

use arrayvec::ArrayVec;
use lattisign_core_simd::{Kernels, MAX_LANES};

use super::attempt::{Attempt, Temporaries};
use super::keys::SigningKey;
use super::mask::{Mask, finish_masks};
use super::params::Revision;
use crate::scheme_error::SchemeError;
use crate::scratch::Scratch;
use crate::secret::Secret;
use crate::shake::{self, Absorb, Shake256};
use crate::{Attempts, Input, Signed};

/// FIPS 204 allows any limit of 814 attempts or more. This limit also keeps κ within 16 bits.
const MAX_ATTEMPTS: u32 = 1000;

pub(crate) struct SignTask<'a> {
    pub(crate) key: SigningKey<'a>,
    /// The input, which the caller has checked.
    pub(crate) input: Input<'a>,
    /// The signer's randomness, or `None` for a deterministic signature.
    pub(crate) rnd: Option<&'a [u8; 32]>,
}

/// Signs every task, and reports each result with the task's index, in the order of completion.
pub(crate) fn sign(
    kernels: &dyn Kernels,
    tasks: &[SignTask],
    report: impl FnMut(usize, Result<Signed, SchemeError>),
) {
    let mut sponges = Secret::<Shake256>::zeroed(2 * tasks.len());
    let (mus, mask_seeds) = sponges.split_at_mut(tasks.len());
    hash_inputs(kernels, tasks, mus, mask_seeds);
    sign_hashed(kernels, tasks, mus, mask_seeds, report);
}

/// Runs the rejection loop, given μ and ρ″ for each task.
pub(super) fn sign_hashed(
    kernels: &dyn Kernels,
    tasks: &[SignTask],
    mus: &[Shake256],
    mask_seeds: &[Shake256],
    mut report: impl FnMut(usize, Result<Signed, SchemeError>),
) {
    let mut attempts = Scratch::<Attempt>::take(tasks.len().min(kernels.lanes()));
    let temp = &mut Scratch::<Temporaries>::take(1)[0];
    let mut waiting = 0..tasks.len();
    let mut start_next = |attempt| {
        let index = waiting.next()?;
        let (key, mu) = (tasks[index].key, mus[index].output());
        let running = Running { index, key, mu, attempt, attempts: Attempts::FIRST };
        running.attempt.masks.start(key.params, mask_seeds[index].output());
        Some(running)
    };
    let mut running: ArrayVec<_, MAX_LANES> =
        attempts.iter_mut().filter_map(&mut start_next).collect();

    while !running.is_empty() {
        finish_masks(kernels, running.iter_mut().flat_map(|r| r.attempt.masks.jobs(r.key.params)));
        running.iter_mut().for_each(|r| r.attempt.commit(kernels, r.key, temp));
        hash(kernels, running.iter_mut().map(|r| r.attempt.hash_commitment(r.key.params, r.mu)));
        hash(kernels, running.iter_mut().map(|r| r.attempt.hash_challenge(r.key.params)));

        for position in (0..running.len()).rev() {
            if let Some(result) = running[position].respond(kernels, temp) {
                let done = running.swap_remove(position);
                report(done.index, result);
                running.extend(start_next(done.attempt));
            }
        }
    }
}

/// Computes μ and ρ″ = H(K ‖ rnd ‖ μ) for each task, and leaves each in a sponge.
///
/// The earlier rounds have no rnd: for a randomized signature they draw ρ″ directly from the
/// generator. Hedging ρ″ as FIPS 204 does gives an equally valid signature, and stays safe if the
/// generator is bad.
pub(super) fn hash_inputs(
    kernels: &dyn Kernels,
    tasks: &[SignTask],
    mus: &mut [Shake256],
    mask_seeds: &mut [Shake256],
) {
    let jobs = tasks
        .iter()
        .zip(&mut *mus)
        .map(|(task, mu)| task.key.params.mu(task.key.tr, task.input, mu));
    shake::run_alone(kernels, &mut jobs.collect::<Vec<_>>());

    let jobs = tasks.iter().zip(&*mus).zip(mask_seeds).map(|((task, mu), seed)| {
        let SigningKey { params, secrets, .. } = task.key;
        let rnd = task.rnd.or((params.revision == Revision::Fips204).then_some(&[0; 32]));
        seed.start(&[&secrets.key, rnd.map_or(&[], |rnd| rnd), &mu.block()[..params.mu_bytes()]]);
        Absorb::last(seed, [&[]; 3])
    });
    shake::run_alone(kernels, &mut jobs.collect::<Vec<_>>());
}

/// Finishes one hash for each attempt. Idle lanes expand the masks of the next attempts.
fn hash<'a>(kernels: &dyn Kernels, work: impl Iterator<Item = (Absorb<'a>, &'a mut [Mask])>) {
    // The lists are filled in place, because `unzip` would copy both several times.
    let (mut hashes, mut masks) =
        (ArrayVec::<_, MAX_LANES>::new(), ArrayVec::<_, MAX_LANES>::new());
    for (hash, spare) in work {
        hashes.push(hash);
        masks.push(spare);
    }
    Absorb::absorb_whole_blocks(kernels, &mut hashes);
    shake::run(kernels, &mut hashes, masks.drain(..).flatten());
}

/// A signature in progress.
struct Running<'a> {
    index: usize,
    key: SigningKey<'a>,
    mu: &'a [u8; 64],
    attempt: &'a mut Attempt,
    attempts: Attempts,
}

impl Running<'_> {
    /// Returns the result, or `None` if another attempt is needed.
    fn respond(
        &mut self,
        kernels: &dyn Kernels,
        temp: &mut Temporaries,
    ) -> Option<Result<Signed, SchemeError>> {
        match self.attempt.respond(kernels, self.key, temp) {
            Ok(signature) => Some(Ok(Signed { signature, attempts: self.attempts })),
            Err(_) if self.attempts.total() == MAX_ATTEMPTS => {
                Some(Err(SchemeError::TooManyAttempts))
            }
            Err(reason) => {
                self.attempts.reject(reason);
                None
            }
        }
    }
}
