//! What callers and the log's threads share: the records that wait, and the log's health.

use std::{collections::BTreeMap, mem, time::Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use super::{Timing, record::Encoded};

/// Some 80,000 usual records. One `append` may overshoot it, so that no batch is too large.
const MOST_QUEUED_BYTES: usize = 16 << 20;
pub(super) const HANGS: &str = "a write does not return; is anything reading it?";

/// Counts by action and outcome. Both are the program's own words, so there are few.
pub(super) type Denials = BTreeMap<(&'static str, &'static str), u64>;

pub(super) struct Queue {
    pub(super) timing: Timing,
    state: Mutex<State>,
    work: Condvar,
    denials: Mutex<Denials>,
}

#[derive(Default)]
struct State {
    batch: Batch,
    closed: bool,
    failure: Option<String>,
    writing_since: Option<Instant>,
    syncing_since: Option<Instant>,
    /// Records that were not written and that no line has yet accounted for.
    lost: u64,
}

/// One turn's work for the writer. A receipt that is dropped tells its caller of failure.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) records: Encoded,
    /// Each is due once that many of the records are written.
    pub(super) receipts: Vec<(usize, oneshot::Sender<()>)>,
    pub(super) closing: Option<oneshot::Sender<()>>,
}

impl Queue {
    pub(super) fn new(timing: Timing) -> Self {
        Self { timing, state: Mutex::default(), work: Condvar::new(), denials: Mutex::default() }
    }

    pub(super) fn push(&self, records: &Encoded) -> Result<oneshot::Receiver<()>, String> {
        let (receipt, written) = oneshot::channel();
        let mut state = self.state.lock();
        if let Some(fault) = state.fault(&self.timing).map(String::from) {
            state.lost += records.lengths.len() as u64;
            return Err(fault);
        }
        let batch = &mut state.batch;
        batch.records.extend(records);
        batch.receipts.push((batch.records.lengths.len(), receipt));
        Ok(written)
    }

    pub(super) fn wake_writer(&self) {
        self.work.notify_one();
    }

    /// `None` if it was closed before.
    pub(super) fn close(&self) -> Option<oneshot::Receiver<()>> {
        let mut state = self.state.lock();
        if mem::replace(&mut state.closed, true) {
            return None;
        }
        let (receipt, closed) = oneshot::channel();
        state.batch.closing = Some(receipt);
        self.wake_writer();
        Some(closed)
    }

    /// Waits for work, but no longer than a tick. The writer counts as busy until it calls again.
    pub(super) fn take(&self) -> Batch {
        let mut state = self.state.lock();
        state.writing_since = None;
        if state.batch.receipts.is_empty() && state.batch.closing.is_none() {
            self.work.wait_for(&mut state, self.timing.tick);
        }
        state.writing_since = Some(Instant::now());
        mem::take(&mut state.batch)
    }

    pub(super) fn count_denials(&self, action: &'static str, outcome: &'static str, count: u64) {
        *self.denials.lock().entry((action, outcome)).or_default() += count;
    }

    pub(super) fn take_denials(&self) -> Denials {
        mem::take(&mut self.denials.lock())
    }

    pub(super) fn fault(&self) -> Option<String> {
        self.state.lock().fault(&self.timing).map(String::from)
    }

    pub(super) fn fail(&self, cause: String) {
        if self.state.lock().failure.replace(cause.clone()).is_none() {
            tracing::error!(%cause, "cannot write the audit log; refusing what needs a record");
        }
    }

    pub(super) fn lose(&self, records: usize) {
        self.state.lock().lost += records as u64;
    }

    /// The cause and the number of records lost, if there is an outage to account for.
    pub(super) fn outage(&self) -> Option<(String, u64)> {
        let state = self.state.lock();
        let caught_up = state.lost > 0 && (state.closed || state.fault(&self.timing).is_none());
        let stalled = || caught_up.then(|| "the log did not keep up".into());
        Some((state.failure.clone().or_else(stalled)?, state.lost))
    }

    pub(super) fn recover(&self, accounted_for: u64) {
        let mut state = self.state.lock();
        state.failure = None;
        state.lost -= accounted_for;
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
        let overdue = |since: Option<Instant>, limit| since.is_some_and(|t| t.elapsed() > limit);
        if self.closed {
            Some("it is closed")
        } else if let Some(failure) = &self.failure {
            Some(failure)
        } else if overdue(self.writing_since, timing.write) {
            Some(HANGS)
        } else if overdue(self.syncing_since, timing.sync) {
            Some("the disk does not finish a sync")
        } else {
            (self.batch.records.bytes.len() >= MOST_QUEUED_BYTES).then_some("too many records wait")
        }
    }
}
