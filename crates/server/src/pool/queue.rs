//! The bounded queue between async threads and workers.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{collections::VecDeque, mem, sync::Arc};

use parking_lot::{Condvar, Mutex};

/// The most that a worker takes at once: enough to fill the SIMD lanes, and over in a millisecond.
pub(super) const TURN: Load = Load { items: 32, bytes: 128 << 10 };

/// Of single calls a worker takes a quarter of those waiting, and at least this many. If it took
/// them all, their callers would move in step, and a CPU would idle while the replies are written.
pub(super) const SHORT_TURN: usize = 8;

/// Waking a thread costs about as much as a verification, so a worker is woken only when those
/// awake have more than this each in hand or waiting.
const SHARE: Load = Load { items: 4, bytes: 64 << 10 };

/// A worker that is woken for the first call of a burst takes it alone, and may take the CPU from
/// the thread that is still queueing the rest. So up to this much waits for the burst's end.
const LITTLE: Load = Load { items: 15, bytes: 64 << 10 };

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Load {
    pub(super) items: usize,
    pub(super) bytes: usize,
}

impl Load {
    pub(super) fn plus(self, other: Self) -> Self {
        Self { items: self.items + other.items, bytes: self.bytes + other.bytes }
    }

    fn minus(self, other: Self) -> Self {
        Self { items: self.items - other.items, bytes: self.bytes - other.bytes }
    }

    fn times(self, factor: usize) -> Self {
        Self { items: self.items * factor, bytes: self.bytes * factor }
    }

    pub(super) fn fits(self, limit: Self) -> bool {
        self.items <= limit.items && self.bytes <= limit.bytes
    }
}

/// The lanes take turns and are bounded apart, so batches neither delay nor crowd out single calls.
#[derive(Clone, Copy)]
pub(super) enum Lane {
    Single,
    Batch,
}

pub(super) struct Full;

pub(super) struct Queue<J> {
    limit: Load,
    state: Mutex<State<J>>,
    work_ready: Condvar,
    /// Whether the lane of single calls has no room for an item. Written under the lock.
    is_full: AtomicBool,
}

struct State<J> {
    lanes: [(VecDeque<(Load, J)>, Load); 2],
    next_lane: usize,
    /// Waiting, or in a worker's hands.
    unfinished: Load,
    /// Workers that are not asleep, counting those that have been told to wake.
    awake: usize,
    workers: usize,
    has_alarm: bool,
    closed: bool,
}

impl<J> Queue<J> {
    pub(super) fn new(workers: usize, limit: Load) -> Self {
        let state = Mutex::new(State {
            lanes: Default::default(),
            next_lane: 0,
            unfinished: Load::default(),
            awake: workers,
            workers,
            has_alarm: false,
            closed: false,
        });
        Self { limit, state, work_ready: Condvar::new(), is_full: false.into() }
    }

    /// Queues all the jobs, whose loads add up to `total`, or none. An empty lane takes any load,
    /// so that no request is refused for ever.
    ///
    /// While [`LITTLE`] is waiting, waking a worker is left to one [`Alarm`], which the first caller gets.
    pub(super) fn push(
        self: &Arc<Self>,
        lane: Lane,
        total: Load,
        jobs: impl IntoIterator<Item = (Load, J)>,
    ) -> Result<Option<Alarm<J>>, Full> {
        let mut state = self.state.lock();
        let (waiting, load) = &mut state.lanes[lane as usize];
        if !waiting.is_empty() && !load.plus(total).fits(self.limit) {
            return Err(Full);
        }
        waiting.extend(jobs);
        *load = load.plus(total);
        let is_little = load.fits(LITTLE);
        state.unfinished = state.unfinished.plus(total);
        self.note_fullness(&state);
        if !is_little {
            self.wake_if_needed(&mut state);
        } else if state.needs_another_worker() && !mem::replace(&mut state.has_alarm, true) {
            return Ok(Some(Alarm(self.clone())));
        }
        Ok(None)
    }

    /// Reports the last turn as `finished`, sleeps until there is work, and moves up to a turn of
    /// what is waiting into `hand`. Returns its load, or `None` once the queue is closed.
    pub(super) fn take(&self, finished: Load, hand: &mut Vec<J>) -> Option<Load> {
        let mut state = self.state.lock();
        state.unfinished = state.unfinished.minus(finished);
        while !state.closed && state.is_empty() {
            state.awake -= 1;
            // parking_lot never wakes a thread spuriously, which keeps `awake` exact.
            self.work_ready.wait(&mut state);
        }
        if state.closed {
            return None;
        }
        let lane = state.next_lane ^ usize::from(state.lanes[state.next_lane].0.is_empty());
        state.next_lane = lane ^ 1;
        let (waiting, load) = &mut state.lanes[lane];
        let mut turn = TURN;
        if lane == Lane::Single as usize {
            turn.items = (load.items / 4).clamp(SHORT_TURN, TURN.items);
        }
        let mut taken = Load::default();
        while let Some((next, job)) =
            waiting.pop_front_if(|(next, _)| taken.items == 0 || taken.plus(*next).fits(turn))
        {
            taken = taken.plus(next);
            hand.push(job);
        }
        *load = load.minus(taken);
        self.note_fullness(&state);
        self.wake_if_needed(&mut state);
        Some(taken)
    }

    /// Whether a single call would be refused, as of a moment ago. It takes no lock.
    pub(super) fn is_full(&self) -> bool {
        self.is_full.load(Relaxed)
    }

    pub(super) fn depth(&self) -> usize {
        self.state.lock().lanes.iter().map(|(_, load)| load.items).sum()
    }

    pub(super) fn close(&self) {
        self.state.lock().closed = true;
        self.work_ready.notify_all();
    }

    fn note_fullness(&self, state: &State<J>) {
        let (_, load) = &state.lanes[Lane::Single as usize];
        self.is_full.store(load.items >= self.limit.items, Relaxed);
    }

    fn wake_if_needed(&self, state: &mut State<J>) {
        if state.needs_another_worker() && self.work_ready.notify_one() {
            state.awake += 1;
        }
    }
}

/// Wakes a worker when it is dropped, if one is still needed.
pub(super) struct Alarm<J>(Arc<Queue<J>>);

impl<J> Drop for Alarm<J> {
    fn drop(&mut self) {
        let state = &mut self.0.state.lock();
        state.has_alarm = false;
        self.0.wake_if_needed(state);
    }
}

impl<J> State<J> {
    fn needs_another_worker(&self) -> bool {
        self.awake < self.workers
            && !self.is_empty()
            && !self.unfinished.fits(SHARE.times(self.awake))
    }

    fn is_empty(&self) -> bool {
        self.lanes.iter().all(|(waiting, _)| waiting.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, thread, time::Duration};

    use super::*;

    fn push(queue: &Arc<Queue<u32>>, lane: Lane, items: usize, bytes: usize, job: u32) -> bool {
        let load = Load { items, bytes };
        queue.push(lane, load, [(load, job)]).is_ok()
    }

    fn turn(queue: &Queue<u32>) -> Vec<u32> {
        let mut hand = Vec::new();
        queue.take(Load::default(), &mut hand);
        hand
    }

    #[test]
    fn each_lane_is_bounded_in_items_and_bytes() {
        let queue = Arc::new(Queue::new(1, Load { items: 2, bytes: 100 }));
        assert!(push(&queue, Lane::Batch, 512, 0, 0), "an empty lane takes anything");
        assert!(!push(&queue, Lane::Batch, 1, 0, 0));
        assert!(push(&queue, Lane::Single, 1, 60, 0));
        assert!(!push(&queue, Lane::Single, 1, 41, 0));
        assert!(!queue.is_full());
        assert!(push(&queue, Lane::Single, 1, 40, 0));
        assert!(queue.is_full());
        assert!(!push(&queue, Lane::Single, 1, 0, 0));
        assert_eq!(queue.depth(), 514);
        turn(&queue);
        assert!(!queue.is_full());
    }

    #[test]
    fn single_calls_take_turns_with_the_chunks_of_a_batch() {
        let queue = Arc::new(Queue::new(1, Load { items: 1000, bytes: 1000 }));
        (100..103).for_each(|job| assert!(push(&queue, Lane::Batch, 32, 0, job)));
        assert_eq!(turn(&queue), [100]);
        (0..10).for_each(|job| assert!(push(&queue, Lane::Single, 1, 0, job)));
        let turns = [(); 4].map(|()| turn(&queue));
        assert_eq!(turns, [(0..8).collect(), vec![101], vec![8, 9], vec![102]]);
    }

    #[test]
    fn a_turn_of_single_calls_grows_with_their_number() {
        for (waiting, taken) in [(5, 5), (35, 8), (64, 16), (128, 32), (900, 32)] {
            let queue = Arc::new(Queue::new(1, Load { items: 1000, bytes: 1000 }));
            (0..waiting).for_each(|job| assert!(push(&queue, Lane::Single, 1, 0, job)));
            assert_eq!(turn(&queue).len(), taken);
        }
    }

    #[test]
    fn a_burst_wakes_a_worker_at_its_end_or_once_it_is_long() {
        let one = Load { items: 1, bytes: 0 };
        for (burst, wakes_unaided) in [(LITTLE.items, false), (LITTLE.items + 1, true)] {
            let queue = Arc::new(Queue::new(1, Load { items: 1000, bytes: 1000 }));
            let awake = || queue.state.lock().awake;
            thread::scope(|scope| {
                let worker = scope.spawn(|| turn(&queue));
                while awake() == 1 {
                    thread::yield_now();
                }
                let push = |_| queue.push(Lane::Single, one, [(one, 7)]).ok().unwrap();
                let alarms: Vec<_> = (0..burst).filter_map(push).collect();
                let before_the_alarm = (alarms.len(), awake() == 1);
                drop(alarms);
                assert_eq!(before_the_alarm, (1, wakes_unaided));
                assert_eq!(worker.join().unwrap().len(), SHORT_TURN);
            });
        }
    }

    #[test]
    fn no_job_is_left_waiting_while_workers_sleep() {
        let queue = Arc::new(Queue::new(3, Load { items: 1000, bytes: 1000 }));
        let (done, finished) = mpsc::channel();
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    let (mut hand, mut load) = (Vec::new(), Load::default());
                    while let Some(taken) = queue.take(load, &mut hand) {
                        load = taken;
                        hand.drain(..).for_each(|job| done.send(job).unwrap());
                    }
                });
            }
            let all_done = (0..500).all(|round| {
                let burst = 0..=round % 40;
                burst.clone().all(|job| push(&queue, Lane::Single, 1, 0, job))
                    && burst
                        .into_iter()
                        .all(|_| finished.recv_timeout(Duration::from_secs(60)).is_ok())
            });
            queue.close();
            assert!(all_done);
        });
    }
}
