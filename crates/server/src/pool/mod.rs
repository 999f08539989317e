//! The worker threads that do the cryptography of calls, behind bounded queues.

mod cost;
mod engine;
mod input;
mod job;
mod queue;
mod signing;
#[cfg(test)]
mod tests;
mod verifying;
mod work;
mod worker;

use std::time::{Duration, Instant};
use std::{io, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};

use crate::auth::Principal;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::telemetry::Timings;
pub(crate) use cost::Cost;
pub(crate) use engine::{Engine, jwk_of};
pub(crate) use input::OwnedInput;
use job::{Job, JobResult};
use queue::{Class, Flow, MAX_BATCH};
pub(crate) use signing::SignWork;
pub(crate) use verifying::{Verifier, VerifyWork};
pub(crate) use work::{Task, Work};
use worker::{Priority, WorkerGroup};

/// Work of up to this many microseconds costs less than handing it to another thread and back.
const MAX_INLINE_MICROS: usize = 120;

/// An internal task of this many microseconds, such as making an RSA key, has a thread of its own.
pub(crate) const VERY_SLOW_MICROS: usize = 1_000_000;

const ANONYMOUS_CALLS_PER_WORKER: usize = 16;
const MAX_ANONYMOUS_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct Pool {
    pub(crate) engine: Arc<Engine>,
    fast: WorkerGroup,
    /// For items that are too large for a batch. This group has one thread fewer and a lower
    /// priority, so that fast work always finds a CPU.
    slow: WorkerGroup,
    /// Slow work includes signatures, which must not wait for a task that takes seconds.
    very_slow: WorkerGroup,
    /// Held by the one call that is waiting to see whether it arrived alone.
    inline_candidate: Semaphore,
    /// Anonymous callers are many unrelated clients with one share of the queue. Their calls wait
    /// for a permit, so that a burst from one of them does not get the others refused.
    anonymous_calls: Semaphore,
}

impl Pool {
    pub(crate) fn start(config: &Config, engine: Engine) -> io::Result<Self> {
        let (engine, workers) = (Arc::new(engine), config.workers.get());
        let (items, bytes) = (config.queue_items(), config.bytes_in_flight());
        let limit = Cost { items, bytes, micros: usize::MAX };
        let anonymous_calls = (ANONYMOUS_CALLS_PER_WORKER * workers).min(items.div_ceil(2));
        Ok(Self {
            fast: WorkerGroup::start(workers, Priority::Normal, limit, &engine)?,
            slow: WorkerGroup::start((workers - 1).max(1), Priority::Low, limit, &engine)?,
            very_slow: WorkerGroup::start(1, Priority::Low, limit, &engine)?,
            inline_candidate: Semaphore::new(1),
            anonymous_calls: Semaphore::new(anonymous_calls),
            engine,
        })
    }

    pub(crate) fn depth(&self) -> usize {
        self.fast.queue.depth() + self.slow.queue.depth() + self.very_slow.queue.depth()
    }

    /// Lets a single call be refused before its body is read.
    pub(crate) fn require_room(&self, principal: u64) -> Result<()> {
        self.fast.queue.require_room_for_single_call(principal)
    }

    /// Computes the items, and returns their results in order. A full queue or a passed deadline
    /// fails them all. Dropping the future cancels what no worker has begun.
    pub(crate) async fn run<W: Work>(
        &self,
        principal: u64,
        items: Vec<W>,
        deadline: Option<Instant>,
        timings: &Option<Arc<Timings>>,
    ) -> JobResult<W> {
        let cost: Cost = items.iter().map(|item| item.cost(&self.engine)).sum();
        if items.is_empty() {
            return Ok(Vec::new());
        } else if items.len() > 1 && !cost.fits(MAX_BATCH) {
            return Box::pin(self.run_in_chunks(principal, items, deadline, timings)).await;
        }
        let runs_inline = self.may_run_inline(&items, cost) && self.arrived_alone().await;
        let _permit = if runs_inline { None } else { self.wait_if_anonymous(principal).await? };
        let (job, reply) = job::new(items, deadline, timings.clone());
        if runs_inline {
            job.run(&mut Vec::new(), &self.engine).send();
        } else {
            self.enqueue(Flow { principal, class: Class::Single }, vec![(cost, job)])?;
        }
        reply.await.map_err(worker_panicked)?
    }

    /// Runs a batch that is too large for one job.
    async fn run_in_chunks<W: Work>(
        &self,
        principal: u64,
        items: Vec<W>,
        deadline: Option<Instant>,
        timings: &Option<Arc<Timings>>,
    ) -> JobResult<W> {
        let _permit = self.wait_if_anonymous(principal).await?;
        let (jobs, replies): (Vec<_>, Vec<_>) = (self.split(items).into_iter())
            .map(|(cost, items)| {
                let (job, reply) = job::new(items, deadline, timings.clone());
                ((cost, job), reply)
            })
            .unzip();
        self.enqueue(Flow { principal, class: Class::Batch }, jobs)?;
        // Waiting for the last chunk first wakes this task about once, and not once for each chunk.
        let mut chunks = Vec::with_capacity(replies.len());
        for reply in replies.into_iter().rev() {
            chunks.push(reply.await.map_err(worker_panicked)??);
        }
        Ok(chunks.into_iter().rev().flatten().collect())
    }

    /// Computes something other than cryptography for a call that is already admitted, such as
    /// parsing its body. It is never refused. If it is quick, it runs on the calling thread.
    pub(crate) async fn offload<T: Send + 'static>(
        &self,
        principal: u64,
        timings: &Option<Arc<Timings>>,
        cost: Cost,
        compute: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        if cost.micros <= MAX_INLINE_MICROS {
            return Ok(compute());
        }
        // The result travels through a channel, so that all such tasks have one type. This future
        // owns the closure, so that a caller who hangs up leaves no body behind in the queue.
        let (sender, result) = oneshot::channel();
        let closure = Arc::new(Mutex::new(Some(move || drop(sender.send(compute())))));
        let borrowed = Arc::downgrade(&closure);
        let task = Task::new(cost, move |_| {
            let closure = borrowed.upgrade().and_then(|closure| closure.lock().take());
            closure.into_iter().for_each(|run| run());
            Ok(())
        });
        let (job, _cancels_on_drop) = job::new(vec![task], None, timings.clone());
        let (flow, jobs) = (Flow { principal, class: Class::Internal }, vec![(cost, job)]);
        if cost.micros >= VERY_SLOW_MICROS {
            self.very_slow.push(flow, jobs)?;
        } else {
            self.enqueue(flow, jobs)?;
        }
        result.await.map_err(worker_panicked)
    }

    async fn wait_if_anonymous(&self, principal: u64) -> Result<Option<SemaphorePermit<'_>>> {
        if principal != Principal::ANONYMOUS_ID {
            return Ok(None);
        }
        // The wait is boxed, so that it does not enlarge the future of every call.
        let wait = tokio::time::timeout(MAX_ANONYMOUS_WAIT, self.anonymous_calls.acquire());
        Box::pin(wait).await.ok().and_then(Result::ok).map(Some).ok_or(Error::QueueFull)
    }

    fn may_run_inline(&self, items: &[impl Work], cost: Cost) -> bool {
        cost.micros <= MAX_INLINE_MICROS
            && self.fast.queue.is_idle()
            && matches!(items, [item] if item.is_key_cached(&self.engine))
    }

    /// Yields, so that any calls that arrived with this one reach the queue. Without that, a busy
    /// server would run each call inline in turn, and never use its workers.
    async fn arrived_alone(&self) -> bool {
        let Ok(_only_candidate) = self.inline_candidate.try_acquire() else { return false };
        // Another task yields, because hyper may poll this one again before any other has run.
        tokio::spawn(tokio::task::yield_now()).await.is_ok() && self.fast.queue.is_idle()
    }

    /// Splits the items into chunks, each of which becomes one job. Only a chunk of one item can
    /// exceed [`MAX_BATCH`].
    fn split<W: Work>(&self, items: Vec<W>) -> Vec<(Cost, Vec<W>)> {
        let capacity = items.len().min(MAX_BATCH.items);
        let mut chunks: Vec<(Cost, Vec<W>)> = Vec::new();
        for item in items {
            let cost = item.cost(&self.engine);
            if !chunks.last().is_some_and(|(sum, _)| (*sum + cost).fits(MAX_BATCH)) {
                chunks.push((Cost::default(), Vec::with_capacity(capacity)));
            }
            let (sum, chunk) = chunks.last_mut().expect("a chunk was just added");
            *sum = *sum + cost;
            chunk.push(item);
        }
        chunks
    }

    fn enqueue(&self, flow: Flow, jobs: Vec<(Cost, Box<dyn Job>)>) -> Result<()> {
        let is_fast = jobs.iter().all(|(cost, _)| cost.fits(MAX_BATCH));
        (if is_fast { &self.fast } else { &self.slow }).push(flow, jobs)
    }
}

fn worker_panicked(_: oneshot::error::RecvError) -> Error {
    Error::internal("a worker panicked")
}
