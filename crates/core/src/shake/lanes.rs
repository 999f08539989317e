//! Keeps the Keccak lanes busy.

use std::collections::VecDeque;

use arrayvec::ArrayVec;
use lattisign_core_simd::keccak::State;
use lattisign_core_simd::{Kernels, MAX_LANES};

/// Work on one sponge that needs a series of permutations.
pub(crate) trait Job {
    /// Whether the state is waiting for a permutation.
    fn is_pending(&self) -> bool;

    fn state(&mut self) -> &mut State;

    /// Uses the state that has just been permuted, and prepares the next.
    fn advance(&mut self, kernels: &dyn Kernels);
}

/// Finishes the `urgent` jobs. Lanes that they leave idle go to the `spare` jobs, which may be left
/// at any point, and taken up by a later call.
pub(crate) fn run<'a, 'b, A: Job + 'a, B: Job + 'b>(
    kernels: &dyn Kernels,
    urgent: impl IntoIterator<Item = &'a mut A>,
    spare: impl IntoIterator<Item = &'b mut B>,
) {
    let lanes = kernels.lanes();
    let (mut urgent, mut spare) = (Queue::new(urgent), Queue::new(spare));
    while !urgent.0.is_empty() {
        let needed = urgent.0.len().min(lanes);
        let ready = needed + spare.0.len();
        // Eight lanes take longer than four, so spare work must fill them all to be worth it.
        let width = ready.min(if ready < lanes && needed <= 4 { 4 } else { lanes });

        let mut states = ArrayVec::<_, MAX_LANES>::new();
        urgent.0.iter_mut().take(needed).for_each(|job| states.push(job.state()));
        spare.0.iter_mut().take(width - needed).for_each(|job| states.push(job.state()));
        kernels.permute(&mut states);
        drop(states);

        urgent.advance(kernels, needed);
        spare.advance(kernels, width - needed);
    }
}

/// Finishes `jobs`, with no spare work beside them.
pub(crate) fn run_alone<'a, A: Job + 'a>(
    kernels: &dyn Kernels,
    jobs: impl IntoIterator<Item = &'a mut A>,
) {
    run::<A, A>(kernels, jobs, []);
}

/// Pending jobs. They take turns, so that they end together and the last calls are full too.
struct Queue<'a, J>(VecDeque<&'a mut J>);

impl<'a, J: Job> Queue<'a, J> {
    fn new(jobs: impl IntoIterator<Item = &'a mut J>) -> Self {
        let mut queue = VecDeque::new();
        for job in jobs.into_iter().filter(|job| job.is_pending()) {
            if queue.is_empty() {
                // Room for the largest matrix, in one allocation.
                queue.reserve(64);
            }
            queue.push_back(job);
        }
        Self(queue)
    }

    fn advance(&mut self, kernels: &dyn Kernels, count: usize) {
        for _ in 0..count {
            let Some(job) = self.0.pop_front() else { return };
            job.advance(kernels);
            if job.is_pending() {
                self.0.push_back(job);
            }
        }
    }
}
