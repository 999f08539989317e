//! A group of worker threads, and the loop that each of them runs.

use std::{io, sync::Arc, thread};

use futures_util::FutureExt;
use tokio::runtime::Handle;

use super::cost::Cost;
use super::engine::Engine;
use super::job::Job;
use super::queue::{Flow, Queue};
use crate::error::Result;

/// A worker yields its CPU after computing at least this many items, or for this long.
const MIN_ITEMS_TO_YIELD: usize = 8;
const MIN_MICROS_TO_YIELD: usize = 300;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Priority {
    Normal,
    Low,
}

/// A queue and the threads that serve it. The threads end when it is dropped.
pub(super) struct WorkerGroup {
    pub(super) queue: Arc<Queue<Box<dyn Job>>>,
}

impl WorkerGroup {
    pub(super) fn start(
        threads: usize,
        priority: Priority,
        limit: Cost,
        engine: &Arc<Engine>,
    ) -> io::Result<Self> {
        let group = Self { queue: Arc::new(Queue::new(threads, limit)) };
        let name = if priority == Priority::Low { "slow-worker" } else { "worker" };
        for number in 0..threads {
            let (queue, engine, runtime) = (group.queue.clone(), engine.clone(), Handle::current());
            thread::Builder::new().name(format!("{name}-{number}")).spawn(move || {
                if priority == Priority::Low {
                    lower_thread_priority();
                }
                work(&queue, &engine, &runtime);
            })?;
        }
        Ok(group)
    }

    /// Queues all the jobs, or none.
    pub(super) fn push(&self, flow: Flow, jobs: Vec<(Cost, Box<dyn Job>)>) -> Result<()> {
        if let Some(wake) = self.queue.push(flow, jobs)? {
            // Yielding lets the runtime queue the other calls that are ready. The wake needs a task
            // of its own, because nothing polls a stream whose client does not read.
            tokio::spawn(tokio::task::yield_now().map(|()| drop(wake)));
        }
        Ok(())
    }
}

impl Drop for WorkerGroup {
    fn drop(&mut self) {
        self.queue.close();
    }
}

fn work(queue: &Queue<Box<dyn Job>>, engine: &Engine, runtime: &Handle) {
    let (mut batch, mut batch_cost) = (Vec::new(), Cost::default());
    while let Some(cost) = queue.take(batch_cost, &mut batch) {
        batch_cost = cost;
        while !batch.is_empty() {
            let replies = batch.remove(0).run(&mut batch, engine);
            // Several replies go to the runtime as one task. Otherwise the first would wake a
            // network thread, which would write that reply alone and sleep again.
            if replies.callers > 1 {
                runtime.spawn(async { replies.send() });
            } else {
                replies.send();
            }
        }
        // The network thread that these replies woke may be waiting for this CPU, and no new calls
        // arrive until it runs. After a small batch, yielding would only favour other programs.
        if batch_cost.items >= MIN_ITEMS_TO_YIELD || batch_cost.micros >= MIN_MICROS_TO_YIELD {
            thread::yield_now();
        }
    }
}

/// Linux gives each thread its own nice value. Elsewhere the call would slow the whole process.
fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    if let Err(cause) = rustix::process::nice(10) {
        tracing::warn!(%cause, "cannot lower the priority of a thread for slow work");
    }
}
