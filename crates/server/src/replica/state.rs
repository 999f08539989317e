//! The keys and tokens in memory, and how fresh they are.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant, SystemTime};

use lattisign_core::Backend;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use crate::auth::{Token, Tokens};
use crate::clock::{unix_now, unix_seconds};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::keyring::{Key, Keyring};
use crate::model::{KeyRecord, TokenRecord};
use crate::store::{DataKey, Position, Record, Row, Store, StoreError, Writer};
use crate::telemetry::Metrics;

/// Whole seconds that always cover the two in which a change reaches every replica.
const LAG_SECONDS: u32 = 3;
/// A replica that has heard nothing for longer than this is taken to be cut off.
const CONTACT_TIMEOUT: Duration = Duration::from_secs(1);
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Replica {
    pub(crate) store: Store,
    pub(crate) keys: Keyring,
    pub(crate) tokens: Tokens,
    backend: Backend,
    max_staleness: Duration,
    /// The store has moved on to where this process cannot follow it.
    pub(super) cannot_follow: AtomicBool,
    /// Memory holds all that the store did at this position.
    pub(super) followed: Mutex<Position>,
    pub(super) started: Instant,
    /// When the last poll that succeeded began, in milliseconds from `started`.
    pub(super) current_at: AtomicU64,
    rows_applied: AtomicU64,
    rows_refused: prometheus::IntCounter,
    /// By kind and name, the last good revision of each row that was refused. Without it, a
    /// replayed row would pass at the second try.
    pub(super) refused_after: Mutex<HashMap<(String, String), i64>>,
    pub(super) poll_wanted: Notify,
    pub(super) polls_started: AtomicU64,
    pub(super) last_poll: watch::Sender<PollResult>,
}

/// A poll that has ended.
#[derive(Clone, Copy, Default)]
pub(super) struct PollResult {
    pub(super) number: u64,
    pub(super) failed: bool,
    pub(super) timed_out: bool,
}

/// Whether a row replaces what is held only if it is newer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Replace {
    IfNewer,
    Always,
}

impl Replica {
    /// Reads the whole store. Here a damaged row is an error, since an operator is at hand.
    pub(crate) async fn load(
        config: &Config,
        metrics: &Metrics,
    ) -> Result<(Arc<Self>, Position), crate::error::SetupError> {
        let store = Store::open(config).await?;
        let replica = Arc::new(Self {
            keys: Keyring::default(),
            tokens: Tokens::new(store.unlocked().data_key.tokens.clone()),
            backend: config.backend,
            max_staleness: config.max_staleness,
            cannot_follow: false.into(),
            followed: Mutex::new(Position { unlocked: store.unlocked(), revision: 0 }),
            store,
            started: Instant::now(),
            current_at: 0.into(),
            rows_applied: 0.into(),
            rows_refused: metrics.rows_refused.clone(),
            refused_after: Mutex::default(),
            poll_wanted: Notify::new(),
            polls_started: 0.into(),
            last_poll: watch::Sender::default(),
        });
        let read = async {
            let mut reader = replica.store.reader().await?;
            let position = reader.snapshot().await?;
            let data_key = &position.unlocked.data_key;
            reader.finish(None, |row| replica.try_apply(&row, data_key, Replace::Always)).await?;
            reader.close().await;
            Ok(position)
        };
        let position = read.await.map_err(|error| replica.store.explain(error))?;
        *replica.followed.lock() = position.clone();
        Ok((replica, position))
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

    /// Grows whenever memory changes.
    pub(crate) fn rows_applied(&self) -> u64 {
        self.rows_applied.load(SeqCst)
    }

    /// Begins a change. After a restore it waits for memory to follow: until then every restored
    /// row would look replayed.
    pub(crate) async fn writer(&self) -> Result<Writer<'_>, StoreError> {
        for is_retry in [false, true] {
            if is_retry && !self.catch_up().await {
                break;
            }
            let writer = self.store.writer().await?;
            if writer.follows(&self.followed.lock()) {
                return Ok(writer);
            }
            writer.roll_back().await;
        }
        Err(StoreError::NotReloaded)
    }

    /// Applies what other replicas did to tokens since the last poll. None can do more until the
    /// change ends, so until then memory has every token.
    pub(crate) async fn sync_tokens(&self, writer: &mut Writer<'_>) -> Result<(), StoreError> {
        let (after, unlocked) = (self.followed.lock().revision, writer.position.unlocked.clone());
        let accept = |row| {
            self.apply(&row, &unlocked.data_key);
            Ok(())
        };
        writer.changed::<TokenRecord>(after, accept).await
    }

    /// The record that a change starts from, with its row. A row older than the one in memory was
    /// replayed, and a change must not make it good again.
    pub(crate) async fn read<R: Record>(
        &self,
        writer: &mut Writer<'_>,
        name: &str,
    ) -> Result<Option<(R, Row)>, StoreError> {
        let row = writer.read::<R>(name).await?;
        let held = self.last_good_revision(R::KIND, name);
        let data_key = &writer.position.unlocked.data_key;
        let found = match row {
            _ if row.as_ref().map(|row| row.revision) < held => {
                Err(StoreError::damaged_row(R::KIND, name))
            }
            Some(row) => row.open(data_key).map(|record| Some((record, row))),
            None => Ok(None),
        };
        found.inspect_err(|error| self.refuse(R::KIND, name, error))
    }

    /// Applies a row that this process has just written or read.
    pub(crate) fn apply(&self, row: &Row, data_key: &DataKey) {
        self.apply_or_refuse(row, data_key, Replace::IfNewer);
    }

    pub(super) fn apply_or_refuse(&self, row: &Row, data_key: &DataKey, when: Replace) {
        if let Err(error) = self.try_apply(row, data_key, when) {
            self.refuse(&row.kind, &row.name, &error);
        }
    }

    fn try_apply(&self, row: &Row, data_key: &DataKey, when: Replace) -> Result<(), StoreError> {
        let agrees = |held: i64| when == Replace::Always || held < row.revision;
        if row.kind == TokenRecord::KIND {
            let token = Token::open(row, data_key)?;
            self.tokens.replace(&row.name, Some((row.revision, token)), agrees);
        } else {
            let (earlier, now) = (self.keys.get(&row.name), self.activation_time());
            let key = Key::open(row, data_key, earlier.as_deref(), now, self.backend)?;
            self.keys.replace(&row.name, Some(Arc::new(key)), |held| agrees(held.revision));
        }
        self.rows_applied.fetch_add(1, SeqCst);
        Ok(())
    }

    /// What is held goes too: the row may have been the one that disabled or revoked it.
    fn refuse(&self, kind: &str, name: &str, error: &StoreError) {
        tracing::error!(cause = %error, "refused a row of the store");
        if let Some(revision) = self.last_good_revision(kind, name) {
            self.refused_after.lock().insert((kind.into(), name.into()), revision);
        }
        self.evict(kind, name);
        self.rows_refused.inc();
    }

    fn last_good_revision(&self, kind: &str, name: &str) -> Option<i64> {
        let held = match kind {
            KeyRecord::KIND => self.keys.get(name).map(|key| key.revision),
            _ => self.tokens.revision_of(name),
        };
        held.or_else(|| self.refused_after.lock().get(&(kind.into(), name.into())).copied())
    }

    pub(super) fn evict(&self, kind: &str, name: &str) {
        match kind {
            KeyRecord::KIND => self.keys.replace(name, None, |_| true),
            TokenRecord::KIND => self.tokens.replace(name, None, |_| true),
            _ => {}
        }
    }
}
