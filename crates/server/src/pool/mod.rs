//! The threads that do all the cryptography of calls, behind bounded queues.

mod engine;
mod errand;
mod queue;
mod task;
#[cfg(test)]
mod tests;
mod worker;

use std::{io, sync::Arc, thread, time::Instant};

use futures_util::FutureExt;
use tokio::{runtime::Handle, sync::oneshot};

use crate::config::Config;
use crate::error::{Error, Refusal, Result};
pub(crate) use engine::Engine;
pub(crate) use errand::Errand;
use queue::{Full, Lane, Load, Queue, TURN};
pub(crate) use task::{
    EXPANSION_AS_BYTES, OwnedInput, SignTask, Task, Verifier, VerifyTask, bytes_of_trials,
};
use worker::{Chunk, Job, Outcomes};

pub(crate) struct Pool {
    short: Crew,
    /// Hashing megabytes takes as long as hundreds of signatures. Such work has threads of its
    /// own, one fewer, so that short work always finds a thread and a CPU.
    long: Crew,
    engine: Arc<Engine>,
}

impl Pool {
    pub(crate) fn start(config: &Config, engine: Engine) -> io::Result<Self> {
        let (engine, workers) = (Arc::new(engine), config.workers.get());
        let limit = Load { items: config.queue_items(), bytes: config.bytes_in_flight() };
        Ok(Self {
            short: Crew::start("worker", workers, limit, &engine)?,
            long: Crew::start("long-worker", (workers - 1).max(1), limit, &engine)?,
            engine,
        })
    }

    pub(crate) fn depth(&self) -> usize {
        self.short.0.depth() + self.long.0.depth()
    }

    /// Lets a single call be refused before its body is read.
    pub(crate) fn require_room(&self) -> Result<()> {
        if self.short.0.is_full() { Err(queue_full(Full)) } else { Ok(()) }
    }

    /// Erases the precomputed forms of versions that are out of use.
    pub(crate) fn forget(&self, cache_ids: &[u64]) {
        cache_ids.iter().for_each(|id| self.engine.cache.forget(*id));
    }

    /// Runs one task. Dropping the future withdraws it, unless a worker has begun.
    pub(crate) async fn run<T: Task>(
        &self,
        task: T,
        deadline: Option<Instant>,
    ) -> Result<T::Output> {
        let load = load_of(&task);
        let (job, reply) = job(vec![task], deadline);
        self.crew_for(load).push(Lane::Single, load, [(load, job)])?;
        reply.await.map_err(lost)??.pop().ok_or_else(|| Error::internal("a task had no outcome"))?
    }

    /// Runs the tasks in chunks of a turn each, and returns their outcomes in order.
    pub(crate) async fn run_all<T: Task>(
        &self,
        tasks: Vec<T>,
        deadline: Option<Instant>,
    ) -> Outcomes<T> {
        let mut outcomes = Vec::with_capacity(tasks.len());
        let (mut jobs, mut replies) = (Vec::new(), Vec::new());
        let (mut total, mut crew) = (Load::default(), &self.short);
        for (load, chunk) in cut_into_turns(tasks) {
            let (job, reply) = job(chunk, deadline);
            jobs.push((load, job));
            replies.push(reply);
            total = total.plus(load);
            if !load.fits(TURN) {
                crew = &self.long;
            }
        }
        crew.push(if jobs.len() > 1 { Lane::Batch } else { Lane::Single }, total, jobs)?;
        // Waiting for the last chunk first wakes this task about once, not once a chunk.
        let mut chunks = Vec::with_capacity(replies.len());
        for reply in replies.into_iter().rev() {
            chunks.push(reply.await.map_err(lost)??);
        }
        outcomes.extend(chunks.into_iter().rev().flatten());
        Ok(outcomes)
    }

    fn crew_for(&self, load: Load) -> &Crew {
        if load.fits(TURN) { &self.short } else { &self.long }
    }
}

fn load_of(task: &impl Task) -> Load {
    Load { items: 1, bytes: task.bytes() }
}

/// Only a chunk of one task can be larger than a turn.
fn cut_into_turns<T: Task>(tasks: Vec<T>) -> Vec<(Load, Vec<T>)> {
    let capacity = tasks.len().min(TURN.items);
    let mut chunks: Vec<(Load, Vec<T>)> = Vec::new();
    for task in tasks {
        let load = load_of(&task);
        match chunks.last_mut() {
            Some((sum, chunk)) if sum.plus(load).fits(TURN) => {
                *sum = sum.plus(load);
                chunk.push(task);
            }
            _ => {
                let mut chunk = Vec::with_capacity(capacity);
                chunk.push(task);
                chunks.push((load, chunk));
            }
        }
    }
    chunks
}

fn job<T: Task>(tasks: Vec<T>, deadline: Option<Instant>) -> (Job, oneshot::Receiver<Outcomes<T>>) {
    let (reply, receiver) = oneshot::channel();
    (T::job(Chunk { tasks, queued_at: Instant::now(), deadline, reply }), receiver)
}

fn queue_full(_: Full) -> Error {
    Error::refused(Refusal::Overload, "the queue is full (--queue); try again shortly")
}

fn lost(_: oneshot::error::RecvError) -> Error {
    Error::internal("a worker panicked")
}

/// A queue and the threads that serve it. They end when it is dropped.
struct Crew(Arc<Queue<Job>>);

impl Crew {
    fn start(name: &str, threads: usize, limit: Load, engine: &Arc<Engine>) -> io::Result<Self> {
        let crew = Self(Arc::new(Queue::new(threads, limit)));
        for number in 0..threads {
            let (queue, engine, runtime) = (crew.0.clone(), engine.clone(), Handle::current());
            let thread = thread::Builder::new().name(format!("{name}-{number}"));
            thread.spawn(move || worker::work(&queue, &engine, &runtime))?;
        }
        Ok(crew)
    }

    fn push(
        &self,
        lane: Lane,
        total: Load,
        jobs: impl IntoIterator<Item = (Load, Job)>,
    ) -> Result<()> {
        if let Some(alarm) = self.0.push(lane, total, jobs).map_err(queue_full)? {
            // The runtime first runs whatever else is ready. This is a task of its own, as nothing
            // polls the caller while its client does not read.
            tokio::spawn(tokio::task::yield_now().map(|()| drop(alarm)));
        }
        Ok(())
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.0.close();
    }
}
