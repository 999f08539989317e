//! The state that callers and the log's threads share: the queued records, and the log's health.

use std::time::{Duration, Instant};
use std::{collections::BTreeMap, mem, sync::Arc};

use parking_lot::{Condvar, Mutex};
use tokio::sync::{oneshot, watch};

use super::record::Encoded;

/// This is about 80,000 typical records. One push may exceed it, so that no batch is too large.
const MAX_QUEUED_BYTES: usize = 16 << 20;
pub(super) const WRITE_HANGS: &str = "a write does not return; is anything reading it?";

/// Counts by action and outcome. Callers choose neither, so the map stays small.
pub(super) type Denials = BTreeMap<(&'static str, &'static str), u64>;

#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub(super) write_timeout: Duration,
    pub(super) sync_timeout: Duration,
    /// The pause between syncs, and between attempts to recover.
    pub(super) tick: Duration,
    pub(super) denial_interval: Duration,
    pub(super) checkpoint_interval: Duration,
}

pub(super) struct Queue {
    pub(super) timing: Timing,
    state: Mutex<State>,
    work_ready: Condvar,
    denials: Mutex<Denials>,
}

#[derive(Default)]
struct State {
    batch: Batch,
    /// The callers in `batch` share this channel, which says how many of its records were written.
    written: Option<watch::Receiver<usize>>,
    closed: bool,
    failure: Option<String>,
    writing_since: Option<Instant>,
    syncing_since: Option<Instant>,
    /// The number of unwritten records that no `audit.resume` line has reported yet.
    lost: u64,
}

/// The records of one write. Dropping either sender reports a failure.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) records: Encoded,
    /// The writer sends the number of records that it wrote.
    pub(super) done: Option<oneshot::Sender<usize>>,
    pub(super) closing: Option<oneshot::Sender<()>>,
}

/// Lets a caller wait for its records, which are among the first `end` of their batch.
pub(super) struct Receipt {
    written: watch::Receiver<usize>,
    end: usize,
}

impl Receipt {
    /// Returns whether the records were written.
    pub(super) async fn wait(mut self) -> bool {
        self.written.wait_for(|written| *written >= self.end).await.is_ok()
    }
}

impl Queue {
    pub(super) fn new(timing: Timing) -> Self {
        let (state, work_ready, denials) = Default::default();
        Self { timing, state, work_ready, denials }
    }

    /// Returns `None` if the log has a fault. A batch's first push sets the timeout for all of it.
    pub(super) fn push(self: &Arc<Self>, records: &Encoded, timeout: Duration) -> Option<Receipt> {
        let state = &mut *self.state.lock();
        if state.fault(&self.timing).is_some() {
            state.lost += records.lengths.len() as u64;
            return None;
        }
        state.batch.records.extend(records);
        let written = state.written.get_or_insert_with(|| {
            let (done, written) = self.clone().supervise_batch(timeout);
            state.batch.done = Some(done);
            written
        });
        Some(Receipt { written: written.clone(), end: state.batch.records.lengths.len() })
    }

    /// Spawns a task that wakes the writer and relays its result. So a batch costs one timer and
    /// one wake-up in each direction, however many callers it has and even if they all hang up.
    fn supervise_batch(
        self: Arc<Self>,
        timeout: Duration,
    ) -> (oneshot::Sender<usize>, watch::Receiver<usize>) {
        let ((done, result), (callers, written)) = (oneshot::channel(), watch::channel(0));
        tokio::spawn(async move {
            // Yielding lets the other calls that are ready join the batch.
            tokio::task::yield_now().await;
            if self.state.lock().batch.done.is_some() {
                self.wake_writer();
            }
            if let Ok(Ok(count)) = tokio::time::timeout(timeout, result).await {
                callers.send_replace(count);
            }
        });
        (done, written)
    }

    pub(super) fn wake_writer(&self) {
        self.work_ready.notify_one();
    }

    /// Returns `None` if the queue was already closed.
    pub(super) fn close(&self) -> Option<oneshot::Receiver<()>> {
        let mut state = self.state.lock();
        if mem::replace(&mut state.closed, true) {
            return None;
        }
        let (sender, closed) = oneshot::channel();
        state.batch.closing = Some(sender);
        self.wake_writer();
        Some(closed)
    }

    /// Waits for a batch, for a tick at most. The writer counts as busy until it calls again. The
    /// next batch reuses the memory of `spare`.
    pub(super) fn take(&self, mut spare: Encoded) -> Batch {
        spare.clear();
        let mut state = self.state.lock();
        state.writing_since = None;
        if state.batch.done.is_none() && state.batch.closing.is_none() {
            self.work_ready.wait_for(&mut state, self.timing.tick);
        }
        (state.writing_since, state.written) = (Some(Instant::now()), None);
        mem::replace(&mut state.batch, Batch { records: spare, ..Batch::default() })
    }

    pub(super) fn count_denials(&self, action: &'static str, outcome: &'static str, count: u64) {
        *self.denials.lock().entry((action, outcome)).or_default() += count;
    }

    pub(super) fn take_denials(&self) -> Denials {
        mem::take(&mut self.denials.lock())
    }

    /// Returns why records are being refused, if they are. A fault clears by itself.
    pub(super) fn fault(&self) -> Option<String> {
        self.state.lock().fault(&self.timing).map(String::from)
    }

    pub(super) fn fail(&self, cause: String) {
        if self.state.lock().failure.replace(cause.clone()).is_none() {
            tracing::error!(%cause, "cannot write the audit log; refusing what needs a record");
        }
    }

    pub(super) fn count_lost(&self, records: usize) {
        self.state.lock().lost += records as u64;
    }

    /// Returns the cause and the number of lost records, if there is an outage to report.
    pub(super) fn outage(&self) -> Option<(String, u64)> {
        let state = self.state.lock();
        let caught_up = state.lost > 0 && (state.closed || state.fault(&self.timing).is_none());
        let stalled = || caught_up.then(|| "the log did not keep up".into());
        Some((state.failure.clone().or_else(stalled)?, state.lost))
    }

    pub(super) fn recover(&self, reported: u64) {
        let mut state = self.state.lock();
        state.failure = None;
        state.lost -= reported;
    }

    pub(super) fn while_syncing<T>(&self, sync: impl FnOnce() -> T) -> T {
        self.state.lock().syncing_since = Some(Instant::now());
        let outcome = sync();
        self.state.lock().syncing_since = None;
        outcome
    }

    pub(super) fn is_failing(&self) -> bool {
        self.state.lock().failure.is_some()
    }
}

impl State {
    fn fault(&self, timing: &Timing) -> Option<&str> {
        let overdue =
            |since: Option<Instant>, limit| since.is_some_and(|start| start.elapsed() > limit);
        if self.closed {
            Some("it is closed")
        } else if let Some(failure) = &self.failure {
            Some(failure)
        } else if overdue(self.writing_since, timing.write_timeout) {
            Some(WRITE_HANGS)
        } else if overdue(self.syncing_since, timing.sync_timeout) {
            Some("the disk does not finish a sync")
        } else {
            (self.batch.records.bytes.len() >= MAX_QUEUED_BYTES).then_some("too many records wait")
        }
    }
}
