//! The replica's start, and how fresh it is.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use super::memory::{Memory, Update};
use crate::clock::{unix_now, unix_seconds};
use crate::config::Config;
use crate::error::{Error, Result, SetupError};
use crate::store::{LocalChange, Mark, Marks, Store, StoreError};
use crate::telemetry::Metrics;

/// Whole seconds that always cover the two in which a change reaches every replica.
const LAG_SECONDS: u32 = 3;
/// A replica that has heard nothing for longer than this is taken to be cut off.
const CONTACT_TIMEOUT: Duration = Duration::from_secs(1);
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(3);

/// It dereferences to the keys and tokens in memory.
pub(crate) struct Replica {
    pub(crate) store: Store,
    memory: Memory,
    max_staleness: Duration,
    /// The store has moved on to where this process cannot follow it.
    pub(super) cannot_follow: AtomicBool,
    pub(super) marks: Mutex<Marks>,
    pub(super) local_changes: Mutex<LocalChanges>,
    /// An operator has asked for the rolled-back rows to be written back.
    pub(crate) repair_wanted: AtomicBool,
    /// How many rolled-back rows an operator has given up, as far as that is not yet in the logs.
    pub(crate) accepted_rows: AtomicU64,
    pub(super) started: Instant,
    /// When the last poll that succeeded began, in milliseconds from `started`.
    pub(super) current_at: AtomicU64,
    pub(super) poll_wanted: Notify,
    pub(super) polls_started: AtomicU64,
    pub(super) last_poll: watch::Sender<PollResult>,
}

/// What local commands have done to the store.
#[derive(Default)]
pub(super) struct LocalChanges {
    /// The highest number that this process has seen, or that a server had logged before it started.
    pub(super) seen: i64,
    pub(super) unreported: Vec<(i64, LocalChange)>,
}

/// A poll that has ended.
#[derive(Clone, Copy, Default)]
pub(super) struct PollResult {
    pub(super) number: u64,
    pub(super) failed: bool,
    pub(super) timed_out: bool,
}

impl Deref for Replica {
    type Target = Memory;

    fn deref(&self) -> &Memory {
        &self.memory
    }
}

impl Replica {
    /// Reads the whole store. Here a damaged row is an error, since an operator is at hand.
    pub(crate) async fn load(
        config: &Config,
        metrics: Arc<Metrics>,
    ) -> Result<Arc<Self>, SetupError> {
        let store = Store::open(config).await?;
        let replica = Arc::new(Self {
            memory: Memory::new(store.unlocked(), config.backend, metrics),
            store,
            max_staleness: config.max_staleness,
            cannot_follow: false.into(),
            marks: Mutex::default(),
            local_changes: Mutex::default(),
            repair_wanted: false.into(),
            accepted_rows: 0.into(),
            started: Instant::now(),
            current_at: 0.into(),
            poll_wanted: Notify::new(),
            polls_started: 0.into(),
            last_poll: watch::Sender::default(),
        });
        replica.read_first().await.map_err(|error| replica.store.explain(error))?;
        Ok(replica)
    }

    async fn read_first(&self) -> Result<(), StoreError> {
        let mut reader = self.store.reader().await?;
        reader.connection().require_current().await?;
        let position = reader.snapshot().await?;
        let marks = Marks::read(reader.connection(), &position.unlocked.data_key).await?;
        self.local_changes.lock().seen = marks.number(Mark::Reported);
        self.read_local_changes(&mut reader, &position.unlocked.data_key).await?;
        reader.finish(None, |row| self.update().replace(&row, &position.unlocked)).await?;
        reader.close().await;
        *self.marks.lock() = marks;
        let state = &mut self.update().state;
        (state.highest_revision, state.followed) = (position.revision, position);
        Ok(())
    }

    pub(super) fn update(&self) -> Update<'_> {
        self.memory.update(self.activation_time())
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.store.is_shared()
    }

    /// How long a new version only verifies, unless its maker says otherwise.
    pub(crate) fn activation_delay(&self) -> u32 {
        if self.is_shared() { LAG_SECONDS } else { 0 }
    }

    /// How long it is since the store was last seen.
    pub(crate) fn staleness(&self) -> Duration {
        self.started.elapsed().saturating_sub(Duration::from_millis(self.current_at.load(SeqCst)))
    }

    /// A replica that cannot learn of revocations must not serve for ever. An SQLite file that
    /// nobody can read has none to learn of.
    pub(crate) fn require_fresh(&self) -> Result<()> {
        let may_miss_changes = self.is_shared() || self.cannot_follow.load(SeqCst);
        if may_miss_changes && self.staleness() > self.max_staleness {
            return Err(Error::StoreStale);
        }
        Ok(())
    }

    /// The time by which versions activate. It stops while the store is out of reach: the other
    /// replicas may have lost the store before they learnt of the version.
    pub(crate) fn activation_time(&self) -> i64 {
        if !self.is_shared() {
            return unix_now();
        }
        unix_seconds(SystemTime::now() - self.staleness().saturating_sub(CONTACT_TIMEOUT))
    }

    /// Waits until memory holds all that was committed before the call, and returns whether it
    /// does. All who wait share one poll, and none waits for a database that is known to hang.
    pub(crate) async fn catch_up(&self) -> bool {
        let next_poll = self.next_poll();
        self.poll_wanted.notify_one();
        next_poll.await
    }

    /// Does the same, but waits for a regular poll and does not force one.
    pub(super) fn next_poll(&self) -> impl Future<Output = bool> {
        let (begun, mut polls) = (self.polls_started.load(SeqCst), self.last_poll.subscribe());
        async move {
            let next = polls.wait_for(|poll| poll.number > begun || poll.timed_out);
            matches!(timeout(CATCH_UP_TIMEOUT, next).await, Ok(Ok(poll)) if !poll.failed)
        }
    }

    pub(crate) fn reaches_store(&self) -> bool {
        !self.last_poll.borrow().failed
    }
}
