//! The keys and tokens in memory, and the rules by which stored rows replace them.
//!
//! Memory normally equals the store, with two exceptions. A damaged row is *refused*, and its key
//! or token is taken out of use. A row that has lost a change is *rolled back*, and memory keeps
//! that change until an operator repairs or accepts the store.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use lattisign_core::Backend;
use parking_lot::{Mutex, MutexGuard};

use crate::auth::{Token, Tokens};
use crate::keyring::{Key, Keyring};
use crate::model::{KeyRecord, TokenRecord};
use crate::store::{Comparison, Merged, Position, Record, Row, RowId, Stamp, StoreError, Unlocked};
use crate::telemetry::Metrics;

pub(crate) struct Memory {
    pub(crate) keys: Keyring,
    pub(crate) tokens: Tokens,
    /// This lock is held through every update. Signing and verifying never take it.
    state: Mutex<State>,
    /// Grows whenever memory changes.
    updates: AtomicU64,
    backend: Backend,
    metrics: Arc<Metrics>,
}

pub(super) struct State {
    /// Memory holds all that the store did up to here, sealed under this position's data key.
    pub(super) followed: Position,
    /// The highest revision seen, which may be that of this process's own change.
    pub(super) highest_revision: i64,
    pub(super) rolled_back: BTreeMap<RowId, Merged>,
    /// The last good form of each refused row. Without it, a replayed row would pass at the second
    /// try.
    pub(super) refused: HashMap<RowId, Option<Held>>,
    /// Rolled-back rows that are not yet in the logs.
    pub(super) unreported: Vec<RowId>,
}

/// What memory knows of a row, in stored form.
#[derive(Clone)]
pub(super) struct Held {
    row: Row,
    unlocked: Arc<Unlocked>,
}

/// Exclusive access to memory.
pub(super) struct Update<'a> {
    memory: &'a Memory,
    pub(super) state: MutexGuard<'a, State>,
    /// The time by which versions activate.
    now: i64,
}

impl Memory {
    pub(super) fn new(unlocked: Arc<Unlocked>, backend: Backend, metrics: Arc<Metrics>) -> Self {
        Self {
            keys: Keyring::default(),
            tokens: Tokens::new(unlocked.data_key.tokens.clone()),
            state: Mutex::new(State {
                followed: Position { unlocked, revision: 0 },
                highest_revision: 0,
                rolled_back: BTreeMap::new(),
                refused: HashMap::new(),
                unreported: Vec::new(),
            }),
            updates: 0.into(),
            backend,
            metrics,
        }
    }

    pub(super) fn update(&self, now: i64) -> Update<'_> {
        Update { memory: self, state: self.state.lock(), now }
    }

    pub(super) fn updates(&self) -> u64 {
        self.updates.load(SeqCst)
    }

    pub(super) fn stamp(&self, id: &RowId) -> Option<Stamp> {
        match id.kind.as_str() {
            KeyRecord::KIND => self.keys.get(&id.name).map(|key| key.stamp),
            TokenRecord::KIND => self.tokens.by_name(&id.name).map(|(stamp, _)| stamp),
            _ => None,
        }
    }
}

impl Update<'_> {
    /// Applies a row that a poll or a change has read. Memory may already hold a later one.
    pub(super) fn apply_if_newer(&mut self, row: &Row) {
        let held = self.memory.stamp(&row.id());
        if held.is_none_or(|held| held != row.stamp() && held.revision <= row.revision) {
            let unlocked = self.state.followed.unlocked.clone();
            self.reconcile(row.id(), Some(row), &unlocked, false);
        }
    }

    /// Takes in what the store has under `id`, without giving up a change that it has lost.
    pub(super) fn reconcile(
        &mut self,
        id: RowId,
        stored: Option<&Row>,
        unlocked: &Unlocked,
        went_back: bool,
    ) {
        // Deleting a damaged row must not bring its last good form back into use.
        if stored.is_none() && self.state.refused.contains_key(&id) {
            return self.remove(&id);
        }
        let was_rolled_back = self.state.rolled_back.contains_key(&id);
        let merged = self.held(&id).map_or(Ok(None), |held| {
            Comparison {
                held: &held.row,
                held_key: &held.unlocked.data_key,
                stored,
                stored_key: &unlocked.data_key,
                went_back: went_back || was_rolled_back,
            }
            .merge()
        });
        let outcome = merged.and_then(|merged| match (merged, stored) {
            (Some(merged), _) => {
                self.replace(&merged.row, unlocked)?;
                self.state.unreported.extend((!was_rolled_back).then(|| id.clone()));
                self.state.rolled_back.insert(id.clone(), merged);
                Ok(())
            }
            (None, Some(row)) => self.replace(row, unlocked),
            (None, None) => Ok(()),
        });
        if let Err(error) = outcome {
            self.refuse(id, &error);
        }
    }

    /// Puts the row in memory, whatever is there.
    pub(super) fn replace(&mut self, row: &Row, unlocked: &Unlocked) -> Result<(), StoreError> {
        let Memory { keys, tokens, backend, .. } = self.memory;
        if row.kind == TokenRecord::KIND {
            tokens.replace(&row.name, Some((row.stamp(), Token::open(row, &unlocked.data_key)?)));
        } else {
            let earlier = keys.get(&row.name);
            let key = Key::open(row, &unlocked.data_key, earlier.as_deref(), self.now, *backend)?;
            keys.replace(&row.name, Some(Arc::new(key)), |_| true);
        }
        self.forget_exceptions(&row.id());
        Ok(())
    }

    pub(super) fn remove(&mut self, id: &RowId) {
        match id.kind.as_str() {
            KeyRecord::KIND => self.memory.keys.replace(&id.name, None, |_| true),
            TokenRecord::KIND => self.memory.tokens.replace(&id.name, None),
            _ => {}
        }
        self.forget_exceptions(id);
    }

    /// What is held goes out of use too: the row may have been the one that disabled or revoked it.
    pub(super) fn refuse(&mut self, id: RowId, error: &StoreError) {
        tracing::error!(cause = %error, "refused a row of the store");
        let last_good = self.held(&id);
        self.remove(&id);
        self.state.refused.insert(id, last_good);
        self.memory.metrics.rows_refused.inc();
    }

    pub(super) fn last_good_revision(&self, id: &RowId) -> Option<i64> {
        let refused = || Some(self.state.refused.get(id)?.as_ref()?.row.revision);
        self.memory.stamp(id).map(|stamp| stamp.revision).or_else(refused)
    }

    /// Whether the store has a row that memory should have seen by now, and has not.
    pub(super) fn has_missed(&self, id: &RowId, stored: Stamp) -> bool {
        match self.memory.stamp(id) {
            Some(held) if held.revision == stored.revision => {
                held != stored && !self.state.rolled_back.contains_key(id)
            }
            Some(held) => held.revision < stored.revision,
            None => !self.state.refused.contains_key(id),
        }
    }

    fn forget_exceptions(&mut self, id: &RowId) {
        self.state.rolled_back.remove(id);
        self.state.refused.remove(id);
        self.memory.updates.fetch_add(1, SeqCst);
    }

    fn held(&self, id: &RowId) -> Option<Held> {
        let (name, unlocked) = (&id.name, &self.state.followed.unlocked);
        let row = match id.kind.as_str() {
            KeyRecord::KIND => (self.memory.keys.get(name))
                .map(|key| Row::new(name, &key.record, key.stamp.revision, &unlocked.data_key)),
            TokenRecord::KIND => self.memory.tokens.by_name(name).map(|(stamp, token)| {
                Row::new(name, &token.record, stamp.revision, &unlocked.data_key)
            }),
            _ => None,
        };
        let in_use = row.map(|row| Held { row, unlocked: unlocked.clone() });
        in_use.or_else(|| self.state.refused.get(id)?.clone())
    }
}

impl Drop for Update<'_> {
    fn drop(&mut self) {
        self.memory.metrics.rows_rolled_back.set(self.state.rolled_back.len() as i64);
    }
}
