//! A worker thread: take a turn of jobs, compute those of a kind together, and reply.

use std::panic::{self, AssertUnwindSafe};
use std::time::Instant;

use tokio::{runtime::Handle, sync::oneshot};

use super::engine::Engine;
use super::queue::{Load, Queue, SHORT_TURN};
use super::task::{SignTask, Task, VerifyTask};
use crate::error::{Error, Refusal, Result};

/// The outcome of each task of a chunk, or why none was started.
pub(super) type Outcomes<T> = Result<Vec<Result<<T as Task>::Output>>>;

type Replies<R> = Vec<(oneshot::Sender<R>, R)>;

/// Tasks of one caller that are taken and answered together.
pub(crate) struct Chunk<T: Task> {
    pub(super) tasks: Vec<T>,
    pub(super) queued_at: Instant,
    pub(super) deadline: Option<Instant>,
    pub(super) reply: oneshot::Sender<Outcomes<T>>,
}

pub(crate) enum Job {
    Sign(Chunk<SignTask>),
    Verify(Chunk<VerifyTask>),
    /// Of a kind that is not gathered.
    Alone(Box<Answering>),
}

type Answering = dyn FnOnce(&Engine) + Send;

impl Job {
    pub(super) fn alone<T: Task>(chunk: Chunk<T>) -> Self {
        Self::Alone(Box::new(|engine| send(answer(engine, &mut vec![chunk]))))
    }
}

pub(super) fn work(queue: &Queue<Job>, engine: &Engine, runtime: &Handle) {
    let (mut hand, mut in_hand) = (Vec::new(), Load::default());
    let (mut signs, mut verifies, mut others) = (Vec::new(), Vec::new(), Vec::new());
    while let Some(taken) = queue.take(in_hand, &mut hand) {
        in_hand = taken;
        for job in hand.drain(..) {
            match job {
                Job::Sign(chunk) => signs.push(chunk),
                Job::Verify(chunk) => verifies.push(chunk),
                Job::Alone(job) => others.push(job),
            }
        }
        // The quickest kind first.
        deliver(runtime, answer(engine, &mut verifies));
        others.drain(..).for_each(|job| job(engine));
        deliver(runtime, answer(engine, &mut signs));
        // The async thread that these replies woke may be waiting for this CPU, and until it runs
        // no new calls come. After less work, yielding would only let other programs delay a call.
        if in_hand.items >= SHORT_TURN {
            std::thread::yield_now();
        }
    }
}

/// Several replies cross to the runtime as one task. Sent one by one, the first would wake an
/// async thread, which would write it alone and sleep again, perhaps on this very CPU.
fn deliver<R: Send + 'static>(runtime: &Handle, replies: Replies<R>) {
    match replies.len() {
        0 | 1 => send(replies),
        _ => drop(runtime.spawn(async { send(replies) })),
    }
}

fn send<R>(replies: Replies<R>) {
    for (caller, reply) in replies {
        let _ = caller.send(reply);
    }
}

/// Empties `chunks`. After a panic their reply channels close, which fails just those calls.
fn answer<T: Task>(engine: &Engine, chunks: &mut Vec<Chunk<T>>) -> Replies<Outcomes<T>> {
    if chunks.is_empty() {
        return Vec::new();
    }
    let now = Instant::now();
    for chunk in chunks.iter() {
        engine.metrics.queue_wait.observe((now - chunk.queued_at).as_secs_f64());
    }
    let unwanted = |chunk: &mut Chunk<T>| {
        chunk.reply.is_closed() || chunk.deadline.is_some_and(|deadline| deadline <= now)
    };
    for chunk in chunks.extract_if(.., unwanted) {
        let late = Error::refused(Refusal::Deadline, "the deadline passed before work began");
        // Sending fails only if the caller has gone.
        let _ = chunk.reply.send(Err(late));
    }
    if chunks.is_empty() {
        return Vec::new();
    }
    let tasks: Vec<&T> = chunks.iter().flat_map(|chunk| &chunk.tasks).collect();
    let Ok(outcomes) = panic::catch_unwind(AssertUnwindSafe(|| T::run(engine, &tasks))) else {
        engine.metrics.worker_panics.inc();
        chunks.clear();
        return Vec::new();
    };
    let mut outcomes = outcomes.into_iter();
    let share =
        |chunk: Chunk<T>| (chunk.reply, Ok(outcomes.by_ref().take(chunk.tasks.len()).collect()));
    chunks.drain(..).map(share).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{error::Code, pool::tests::engine};

    /// Doubles its number, and panics on 0.
    struct Double(u32);

    impl Task for Double {
        type Output = u32;

        fn bytes(&self) -> usize {
            0
        }

        fn job(_: Chunk<Self>) -> Job {
            unreachable!("never queued")
        }

        fn run(_: &Engine, tasks: &[&Self]) -> Vec<Result<u32>> {
            assert!(tasks.iter().all(|task| task.0 != 0));
            tasks.iter().map(|task| Ok(task.0 * 2)).collect()
        }
    }

    fn add(
        chunks: &mut Vec<Chunk<Double>>,
        numbers: &[u32],
        deadline: Option<Instant>,
    ) -> oneshot::Receiver<Outcomes<Double>> {
        let (reply, receiver) = oneshot::channel();
        let tasks = numbers.iter().copied().map(Double).collect();
        chunks.push(Chunk { tasks, queued_at: Instant::now(), deadline, reply });
        receiver
    }

    #[test]
    fn abandoned_and_late_work_is_not_started() {
        let mut chunks = Vec::new();
        let first = add(&mut chunks, &[1, 2], None);
        drop(add(&mut chunks, &[0], None));
        let mut late = add(&mut chunks, &[0], Some(Instant::now()));
        let last = add(&mut chunks, &[3], None);
        send(answer(&engine(), &mut chunks));
        assert_eq!(late.try_recv().unwrap().unwrap_err().code, Code::DeadlineExceeded);
        let doubled = [first, last].map(|mut reply| {
            reply.try_recv().unwrap().unwrap().into_iter().flatten().collect::<Vec<_>>()
        });
        assert_eq!(doubled, [vec![2, 4], vec![6]]);
    }
}
