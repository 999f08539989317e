//! The bounded queue between network threads and workers, shared fairly between callers.
//!
//! It uses start-time fair queuing. Each job is stamped with the virtual time at which its flow's
//! earlier jobs will have finished, and workers take jobs in the order of their stamps. So busy
//! flows get equal CPU time, and the job of a quiet flow goes to the front.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{mem, sync::Arc};

use parking_lot::{Condvar, Mutex};

use super::cost::Cost;
use crate::error::{Error, Result};

/// The most that a worker takes at once: enough to fill the SIMD lanes, and quickly finished.
pub(super) const MAX_BATCH: Cost = Cost { items: 32, bytes: 128 << 10, micros: 3000 };

/// A worker takes a quarter of the waiting single calls, and at least this many. If it took them
/// all, their callers would move in step, and a CPU would idle while the replies are written.
pub(super) const MIN_SINGLE_CALLS: usize = 8;

/// While several flows compete, a worker takes only this much, because none can interrupt it.
const MAX_SHARED_MICROS: usize = 800;

/// Waking a thread costs about as much as a verification. So another worker is woken only when the
/// unfinished work exceeds this much for each worker that is awake.
const WORK_PER_AWAKE_WORKER: Cost = Cost { items: 4, bytes: 64 << 10, micros: 500 };

/// A worker that is woken for the first call of a burst takes that call alone, and may take the CPU
/// from the thread that is queueing the rest. So up to this much work waits for the burst to end.
const MAX_DEFERRED: Cost = Cost { items: 15, bytes: 64 << 10, micros: 2000 };

/// Each class of calls has its own limit, so large batches never crowd out single calls.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Class {
    /// Calls that are one job: single calls, and batches that a worker takes at once.
    Single,
    /// Batches that are split into several jobs.
    Batch,
    /// Parsing and encoding for calls that are already admitted. This class has no limit.
    Internal,
}

/// The jobs of one principal in one class.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Flow {
    pub(super) principal: u64,
    pub(super) class: Class,
}

pub(super) struct Queue<J> {
    limit: Cost,
    state: Mutex<State<J>>,
    work_ready: Condvar,
    /// Whether the class of single calls is at its limit. It is written under the lock.
    single_calls_are_at_limit: AtomicBool,
}

struct State<J> {
    /// Jobs by their virtual start time, and then by arrival.
    jobs: BTreeMap<(u64, u64), (Flow, Cost, J)>,
    arrivals: u64,
    /// The start time of the job that was taken last, in microseconds of estimated CPU time.
    virtual_now: u64,
    /// A flow keeps its entry until the queue is empty. Otherwise a caller with one job at a time
    /// would always be stamped with the present, and could keep a busy flow waiting for ever.
    flows: HashMap<Flow, FlowState>,
    classes: [ClassState; 3],
    /// The work that is waiting or being computed.
    unfinished: Cost,
    /// The workers that are not asleep, including those that have been told to wake.
    awake: usize,
    workers: usize,
    wake_is_deferred: bool,
    closed: bool,
}

#[derive(Default)]
struct FlowState {
    waiting: Cost,
    virtual_finish: u64,
}

#[derive(Default)]
struct ClassState {
    waiting: Cost,
    /// The number of flows that have jobs waiting.
    flows: usize,
}

impl<J> Queue<J> {
    pub(super) fn new(workers: usize, limit: Cost) -> Self {
        let state = Mutex::new(State {
            jobs: BTreeMap::new(),
            arrivals: 0,
            virtual_now: 0,
            flows: HashMap::new(),
            classes: Default::default(),
            unfinished: Cost::default(),
            awake: workers,
            workers,
            wake_is_deferred: false,
            closed: false,
        });
        Self { limit, state, work_ready: Condvar::new(), single_calls_are_at_limit: false.into() }
    }

    /// Queues all the jobs, or none. While little is waiting, no worker is woken here. The first
    /// caller of the burst gets a [`DeferredWake`] instead.
    pub(super) fn push(
        self: &Arc<Self>,
        flow: Flow,
        jobs: Vec<(Cost, J)>,
    ) -> Result<Option<DeferredWake<J>>> {
        let total = jobs.iter().map(|(cost, _)| *cost).sum();
        let state = &mut *self.state.lock();
        self.require_room(state, flow, total)?;
        let class = &mut state.classes[flow.class as usize];
        let own = state.flows.entry(flow).or_default();
        class.flows += usize::from(own.waiting.items == 0);
        for (cost, job) in jobs {
            let start = own.virtual_finish.max(state.virtual_now);
            own.virtual_finish = start + cost.micros as u64;
            state.arrivals += 1;
            state.jobs.insert((start, state.arrivals), (flow, cost, job));
        }
        own.waiting = own.waiting + total;
        class.waiting = class.waiting + total;
        state.unfinished = state.unfinished + total;
        let may_defer = class.waiting.fits(MAX_DEFERRED);
        self.note_fullness(state);
        if !may_defer {
            self.wake_if_needed(state);
        } else if state.needs_another_worker() && !mem::replace(&mut state.wake_is_deferred, true) {
            return Ok(Some(DeferredWake(self.clone())));
        }
        Ok(None)
    }

    /// Fails if one more single call of this principal would be refused. Usually it takes no lock.
    pub(super) fn require_room_for_single_call(&self, principal: u64) -> Result<()> {
        if !self.single_calls_are_at_limit.load(Relaxed) {
            return Ok(());
        }
        let flow = Flow { principal, class: Class::Single };
        self.require_room(&self.state.lock(), flow, Cost::new(0, 0))
    }

    /// A full class refuses only the flows that hold more than an equal share of it. A flow with
    /// nothing waiting is always accepted, so that no request is too large for ever.
    fn require_room(&self, state: &State<J>, flow: Flow, more: Cost) -> Result<()> {
        let class = &state.classes[flow.class as usize];
        if flow.class == Class::Internal || (class.waiting + more).fits(self.limit) {
            return Ok(());
        }
        match state.flows.get(&flow).filter(|own| own.waiting.items > 0) {
            Some(own) if !(own.waiting + more).fits(self.limit.map(|all| all / class.flows)) => {
                Err(Error::QueueFull)
            }
            _ => Ok(()),
        }
    }

    /// Marks the worker's last batch as `finished`, sleeps until there is work, and moves the next
    /// jobs into `batch`. Returns their cost, or `None` once the queue is closed.
    pub(super) fn take(&self, finished: Cost, batch: &mut Vec<J>) -> Option<Cost> {
        let mut state = self.state.lock();
        state.unfinished = state.unfinished - finished;
        while !state.closed && state.jobs.is_empty() {
            state.awake -= 1;
            // parking_lot never wakes a thread spuriously, which keeps `awake` exact.
            self.work_ready.wait(&mut state);
        }
        if state.closed {
            return None;
        }
        let single_calls = state.classes[Class::Single as usize].waiting.items;
        let items = (single_calls / 4).clamp(MIN_SINGLE_CALLS, MAX_BATCH.items);
        let micros = if state.flows.len() > 1 { MAX_SHARED_MICROS } else { MAX_BATCH.micros };
        let (limit, mut taken) = (Cost { items, micros, ..MAX_BATCH }, Cost::default());
        while let Some((cost, job)) =
            state.pop_if(|next| batch.is_empty() || (taken + next).fits(limit))
        {
            taken = taken + cost;
            batch.push(job);
        }
        self.note_fullness(&state);
        self.wake_if_needed(&mut state);
        Some(taken)
    }

    /// Whether nothing is waiting and every worker is asleep.
    pub(super) fn is_idle(&self) -> bool {
        let state = self.state.lock();
        state.awake == 0 && state.jobs.is_empty()
    }

    pub(super) fn depth(&self) -> usize {
        self.state.lock().classes.iter().map(|class| class.waiting.items).sum()
    }

    pub(super) fn close(&self) {
        self.state.lock().closed = true;
        self.work_ready.notify_all();
    }

    fn note_fullness(&self, state: &State<J>) {
        let waiting = state.classes[Class::Single as usize].waiting;
        self.single_calls_are_at_limit.store(waiting.items >= self.limit.items, Relaxed);
    }

    fn wake_if_needed(&self, state: &mut State<J>) {
        if state.needs_another_worker() && self.work_ready.notify_one() {
            state.awake += 1;
        }
    }
}

impl<J> State<J> {
    fn pop_if(&mut self, is_wanted: impl FnOnce(Cost) -> bool) -> Option<(Cost, J)> {
        let next = self.jobs.first_entry().filter(|next| is_wanted(next.get().1))?;
        let ((start, _), (flow, cost, job)) = next.remove_entry();
        self.virtual_now = start;
        let class = &mut self.classes[flow.class as usize];
        class.waiting = class.waiting - cost;
        let own = self.flows.get_mut(&flow).expect("a flow with a waiting job has an entry");
        own.waiting = own.waiting - cost;
        class.flows -= usize::from(own.waiting.items == 0);
        if self.jobs.is_empty() {
            self.flows.clear();
        }
        Some((cost, job))
    }

    fn needs_another_worker(&self) -> bool {
        self.awake < self.workers
            && !self.jobs.is_empty()
            && !self.unfinished.fits(WORK_PER_AWAKE_WORKER.map(|each| each * self.awake))
    }
}

/// Wakes a worker when it is dropped, if one is still needed.
pub(super) struct DeferredWake<J>(Arc<Queue<J>>);

impl<J> Drop for DeferredWake<J> {
    fn drop(&mut self) {
        let state = &mut self.0.state.lock();
        state.wake_is_deferred = false;
        self.0.wake_if_needed(state);
    }
}
