//! Schedules sponge jobs onto the parallel Keccak lanes.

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

/// Finishes the `required` jobs. Lanes that they leave idle run the `spare` jobs, which may be left
/// unfinished and resumed by a later call.
pub(crate) fn run<'a, 'b, A: Job + 'a, B: Job + 'b>(
    kernels: &dyn Kernels,
    required: impl IntoIterator<Item = &'a mut A>,
    spare: impl IntoIterator<Item = &'b mut B>,
) {
    let (lanes, always_wide) = (kernels.lanes(), kernels.idle_lanes_are_free());
    let (mut waiting, mut spare_jobs) = (required.into_iter(), spare.into_iter());
    let (mut required, mut spare) = (Queue::new(), Queue::new());
    spare.admit(&mut spare_jobs);
    while !required.jobs.is_empty() || required.admit(&mut waiting) {
        let ready = required.jobs.len() + spare.jobs.len();
        // Where eight lanes take longer than four, they pay only if most of them are used.
        let narrow = !always_wide && (ready <= 5 || (ready < lanes && required.jobs.len() <= 4));
        let width = ready.min(lanes).min(if narrow { 4 } else { MAX_LANES });
        let needed = required.jobs.len().min(width);

        let mut states = ArrayVec::<_, MAX_LANES>::new();
        required.next_jobs(needed).for_each(|job| states.push(job.state()));
        spare.next_jobs(width - needed).for_each(|job| states.push(job.state()));
        kernels.permute(&mut states);
        drop(states);

        required.advance(kernels, needed);
        spare.advance(kernels, width - needed);
    }
}

/// Finishes `jobs`, with no spare jobs to fill idle lanes.
pub(crate) fn run_alone<'a, A: Job + 'a>(
    kernels: &dyn Kernels,
    jobs: impl IntoIterator<Item = &'a mut A>,
) {
    run::<A, A>(kernels, jobs, []);
}

/// Pending jobs. They run round-robin, so that they finish together and the last permutations still
/// use all lanes.
struct Queue<'a, J> {
    /// The capacity is enough for the largest matrix, or for the masks of one attempt in each lane.
    jobs: ArrayVec<&'a mut J, 64>,
    next: usize,
}

impl<'a, J: Job> Queue<'a, J> {
    fn new() -> Self {
        Self { jobs: ArrayVec::new(), next: 0 }
    }

    /// Takes as many pending jobs as fit, and returns whether there are any.
    fn admit(&mut self, jobs: &mut impl Iterator<Item = &'a mut J>) -> bool {
        let room = self.jobs.remaining_capacity();
        jobs.filter(|job| job.is_pending()).take(room).for_each(|job| self.jobs.push(job));
        !self.jobs.is_empty()
    }

    fn next_jobs(&mut self, count: usize) -> impl Iterator<Item = &mut &'a mut J> {
        let (before, after) = self.jobs.split_at_mut(self.next);
        let from_after = count.min(after.len());
        after[..from_after].iter_mut().chain(&mut before[..count - from_after])
    }

    /// Advances the jobs of [`Self::next_jobs`], and drops those that are done.
    fn advance(&mut self, kernels: &dyn Kernels, count: usize) {
        for _ in 0..count {
            let job = &mut self.jobs[self.next];
            job.advance(kernels);
            if job.is_pending() {
                self.next += 1;
            } else {
                self.jobs.remove(self.next);
            }
            if self.next == self.jobs.len() {
                self.next = 0;
            }
        }
    }
}
