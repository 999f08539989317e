//! The replica's part in a change: what the change starts from, and how it reaches memory.

use std::mem;

use super::state::Replica;
use crate::error::{Error, Result};
use crate::store::{Position, Record, Row, RowId, StoreError, Writer};

/// The record that a change starts from.
pub(crate) struct Current<R> {
    pub(crate) record: Option<R>,
    /// The store lacks part of the record, so even an edit that changes nothing must write it.
    pub(crate) is_rolled_back: bool,
}

impl Replica {
    /// Begins a change. After a restore or a rollback it waits for memory to follow: until then
    /// every older row would look replayed.
    pub(crate) async fn writer(&self) -> Result<Writer<'_>, StoreError> {
        for is_retry in [false, true] {
            if is_retry && !self.catch_up().await {
                break;
            }
            let writer = self.store.writer().await?;
            let Position { unlocked, revision } = writer.position.clone();
            if (Position { unlocked, revision: revision - 1 }).follows(&self.highest_position()) {
                return Ok(writer);
            }
            writer.roll_back().await;
        }
        Err(StoreError::NotReloaded)
    }

    /// The latest position at which this process has seen the store.
    pub(super) fn highest_position(&self) -> Position {
        let state = &self.update().state;
        Position { revision: state.highest_revision, ..state.followed.clone() }
    }

    pub(super) fn followed_revision(&self) -> i64 {
        self.update().state.followed.revision
    }

    /// Applies what other replicas did to one kind of record since the last poll. None can do more
    /// until the change ends, so until then memory has every such record.
    pub(crate) async fn sync_kind<R: Record>(
        &self,
        writer: &mut Writer<'_>,
    ) -> Result<(), StoreError> {
        let after = self.followed_revision();
        let apply = |row| {
            self.update().apply_if_newer(&row);
            Ok(())
        };
        writer.changed::<R>(after, apply).await
    }

    /// A row older than the one in memory was replayed, and a change must not make it good again.
    pub(crate) async fn read<R: Record>(
        &self,
        writer: &mut Writer<'_>,
        name: &str,
    ) -> Result<Current<R>> {
        let (id, row) = (RowId::of::<R>(name), writer.read::<R>(name).await?);
        let data_key = &writer.position.unlocked.data_key;
        let mut update = self.update();
        let stored = match &row {
            _ if row.as_ref().map_or(0, |row| row.revision)
                < update.last_good_revision(&id).unwrap_or(0) =>
            {
                Err(StoreError::damaged_row(R::KIND, name))
            }
            row => row.as_ref().map(|row| row.open(data_key)).transpose(),
        };
        let stored = stored.inspect_err(|error| update.refuse(id.clone(), error))?;
        if let Some(row) = &row {
            update.apply_if_newer(row);
        }
        match update.state.rolled_back.get(&id) {
            Some(merged) if merged.is_conflict => Err(Error::Precondition(format!(
                "the store went back in time, and now has other secrets for the key `{name}` than \
                 this server; see LattisignStoreRolledBack in the runbook"
            ))),
            Some(merged) => {
                Ok(Current { record: Some(merged.row.open(data_key)?), is_rolled_back: true })
            }
            None => Ok(Current { record: stored, is_rolled_back: false }),
        }
    }

    /// Applies a row that this process has just committed.
    pub(crate) fn apply_committed(&self, row: &Row) {
        let mut update = self.update();
        update.state.highest_revision = update.state.highest_revision.max(row.revision);
        // A poll may already have brought another replica's later change.
        if update.last_good_revision(&row.id()).is_some_and(|held| held > row.revision) {
            return;
        }
        let unlocked = update.state.followed.unlocked.clone();
        if let Err(error) = update.replace(row, &unlocked) {
            update.refuse(row.id(), &error);
        }
    }

    /// The rows of which the store has lost a change.
    pub(crate) fn rolled_back(&self) -> Vec<RowId> {
        self.update().state.rolled_back.keys().cloned().collect()
    }

    pub(crate) fn is_rolled_back(&self, id: &RowId) -> bool {
        self.update().state.rolled_back.contains_key(id)
    }

    /// Returns the rows that were found rolled back since the last call.
    pub(crate) fn take_unreported(&self) -> Vec<RowId> {
        mem::take(&mut self.update().state.unreported)
    }
}
