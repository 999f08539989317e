//! A job is what waits in the queue: some items of one call, and the channel for their results.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::{sync::Arc, time::Instant};

use tokio::sync::oneshot;

use super::engine::Engine;
use super::work::Work;
use crate::error::{Error, Result};
use crate::telemetry::Timings;

/// The result of each item, or the reason why none was started.
pub(super) type JobResult<W> = Result<Vec<Result<<W as Work>::Output>>>;

/// Results that have been computed and not yet sent to their callers.
pub(super) struct Replies {
    pub(super) callers: usize,
    send: Box<dyn FnOnce() + Send>,
}

impl Replies {
    pub(super) fn send(self) {
        (self.send)();
    }
}

/// Hides the type of a job's work, so that one queue holds every type.
pub(super) trait Job: Any + Send {
    /// Computes this job together with the jobs in `others` that have the same type of work, and
    /// removes those.
    fn run(self: Box<Self>, others: &mut Vec<Box<dyn Job>>, engine: &Engine) -> Replies;
}

struct TypedJob<W: Work> {
    items: Vec<W>,
    queued_at: Instant,
    deadline: Option<Instant>,
    timings: Option<Arc<Timings>>,
    reply: oneshot::Sender<JobResult<W>>,
}

/// Dropping the receiver cancels the job, unless a worker has begun it.
pub(super) fn new<W: Work>(
    items: Vec<W>,
    deadline: Option<Instant>,
    timings: Option<Arc<Timings>>,
) -> (Box<dyn Job>, oneshot::Receiver<JobResult<W>>) {
    let (reply, receiver) = oneshot::channel();
    (Box::new(TypedJob { items, queued_at: Instant::now(), deadline, timings, reply }), receiver)
}

impl<W: Work> Job for TypedJob<W> {
    fn run(self: Box<Self>, others: &mut Vec<Box<dyn Job>>, engine: &Engine) -> Replies {
        let mut items = Vec::with_capacity(self.items.len() + others.len());
        let mut callers = Vec::with_capacity(1 + others.len());
        let same_type = others.extract_if(.., |job| (&**job as &dyn Any).is::<Self>());
        let same_type = same_type.filter_map(|job| (job as Box<dyn Any>).downcast::<Self>().ok());
        let (now, mut timed) = (Instant::now(), Vec::new());
        for mut job in std::iter::once(self).chain(same_type) {
            engine.metrics.queue_wait.observe((now - job.queued_at).as_secs_f64());
            if let Some(timings) = &job.timings {
                timings.queue.raise_to(now - job.queued_at);
            }
            if job.deadline.is_some_and(|deadline| deadline <= now) {
                // Sending fails only if the caller has gone.
                let _ = job.reply.send(Err(Error::DeadlinePassed));
            } else if !job.reply.is_closed() {
                callers.push((job.reply, job.items.len()));
                items.append(&mut job.items);
                timed.extend(job.timings);
            }
        }
        let compute = || if items.is_empty() { Vec::new() } else { W::run(engine, items) };
        let results = panic::catch_unwind(AssertUnwindSafe(compute)).unwrap_or_else(|_| {
            // Closing the reply channels fails these calls and no others.
            engine.metrics.worker_panics.inc();
            callers.clear();
            Vec::new()
        });
        if !timed.is_empty() {
            let took = now.elapsed();
            timed.iter().for_each(|timings| timings.core.add(took));
        }
        let count = callers.len();
        let send = move || {
            let mut results = results.into_iter();
            for (caller, count) in callers {
                let _ = caller.send(Ok(results.by_ref().take(count).collect()));
            }
        };
        Replies { callers: count, send: Box::new(send) }
    }
}
