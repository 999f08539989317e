//! Reads the records that local commands leave in the store, so that this server can log them.

use super::state::Replica;
use crate::store::{DataKey, LocalChange, Mark, Reader, StoreError};

impl Replica {
    pub(super) async fn read_local_changes(
        &self,
        reader: &mut Reader<'_>,
        key: &DataKey,
    ) -> Result<(), StoreError> {
        let found = LocalChange::read_all(reader.connection(), key).await?;
        let changes = &mut *self.local_changes.lock();
        for (number, change) in found {
            if number > changes.seen {
                changes.seen = number;
                changes.unreported.push((number, change));
            }
        }
        Ok(())
    }

    /// Returns each change with its time in microseconds, oldest first.
    pub(crate) fn unreported_local_changes(&self) -> Vec<(i64, LocalChange)> {
        self.local_changes.lock().unreported.clone()
    }

    /// Stops the changes from being logged again. If the store fails, the next start repeats them.
    pub(crate) async fn mark_reported(&self, up_to: i64) -> Result<(), StoreError> {
        self.local_changes.lock().unreported.retain(|(number, _)| *number > up_to);
        let mut connection = self.store.location.connect().await?;
        let written =
            Mark::Reported.put(&mut connection, &self.store.unlocked().data_key, up_to).await;
        connection.close().await;
        written
    }
}
