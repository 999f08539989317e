//! The traces that local commands leave in the store, on their way to this server's logs.

use super::state::Replica;
use crate::store::{DataKey, LocalChange, Mark, Reader, StoreError};

impl Replica {
    pub(super) async fn read_traces(
        &self,
        reader: &mut Reader<'_>,
        key: &DataKey,
    ) -> Result<(), StoreError> {
        let found = LocalChange::read_all(reader.connection(), key).await?;
        let traces = &mut *self.traces.lock();
        for (number, change) in found {
            if number > traces.seen {
                traces.seen = number;
                traces.unreported.push((number, change));
            }
        }
        Ok(())
    }

    /// Each comes with its time in microseconds, oldest first.
    pub(crate) fn unreported_traces(&self) -> Vec<(i64, LocalChange)> {
        self.traces.lock().unreported.clone()
    }

    /// Keeps this and later starts from logging them again. If the store fails, a start repeats them.
    pub(crate) async fn mark_traces_reported(&self, up_to: i64) -> Result<(), StoreError> {
        self.traces.lock().unreported.retain(|(number, _)| *number > up_to);
        let mut connection = self.store.location.connect().await?;
        let written =
            Mark::Reported.put(&mut connection, &self.store.unlocked().data_key, up_to).await;
        connection.close().await;
        written
    }
}
