//! Keeping up with the store, by polling: unlike a notification, a poll cannot be lost.

use std::cell::Cell;
use std::sync::{Arc, atomic::Ordering::SeqCst};
use std::{io, time::Duration};

use tokio::time::{sleep, timeout};

use super::state::{PollResult, Replica};
use crate::background::Background;
use crate::store::{Reader, Row, StoreError};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Bounds the queries that callers can cause by naming what does not exist.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(5);
const POLL_TIMEOUT: Duration = Duration::from_secs(2);
/// Reading fails once no row has come for this long.
const STALL_TIMEOUT: Duration = Duration::from_secs(5);

impl Replica {
    /// Starts the thread that polls. Reading a large store there holds up no call, and a flood of
    /// calls holds up no revocation.
    pub(crate) fn start_following(self: Arc<Self>) -> io::Result<Background> {
        Background::start("store", async move || self.follow().await)
    }

    async fn follow(&self) {
        let (mut reader, mut last_cause, mut is_in_doubt) = (None, None, false);
        loop {
            let number = self.polls_started.fetch_add(1, SeqCst) + 1;
            let began = self.started.elapsed();
            let kept = reader.is_some();
            let mut outcome = self.poll(&mut reader, is_in_doubt).await;
            if kept && matches!(outcome, Err(StoreError::Database(_))) {
                // The database may only have closed that connection.
                outcome = self.poll(&mut reader, true).await;
            }
            // The database that comes back after a failure may be a standby or a backup.
            is_in_doubt = outcome.is_err();
            match &outcome {
                Ok(()) => {
                    self.current_at.store(began.as_millis() as u64, SeqCst);
                    self.cannot_follow.store(false, SeqCst);
                }
                Err(error) => _ = self.cannot_follow.fetch_or(error.prevents_following(), SeqCst),
            }
            let timed_out = matches!(outcome, Err(StoreError::Timeout));
            self.last_poll.send_replace(PollResult { number, failed: outcome.is_err(), timed_out });

            let cause = outcome.err().map(|error| error.to_string());
            match &cause {
                _ if cause == last_cause => {}
                Some(cause) => tracing::error!(%cause, "cannot read the store"),
                None => tracing::info!("caught up with the store"),
            }
            last_cause = cause;
            sleep(MIN_POLL_INTERVAL).await;
            let _ = timeout(POLL_INTERVAL, self.poll_wanted.notified()).await;
        }
    }

    /// A failure leaves no connection in `kept`.
    async fn poll<'a>(
        &'a self,
        kept: &mut Option<Reader<'a>>,
        must_reread: bool,
    ) -> Result<(), StoreError> {
        let reader = kept.take();
        let look = async {
            let mut reader = match reader {
                Some(reader) => reader,
                None => self.store.reader().await?,
            };
            reader.connection().require_current().await?;
            Ok::<_, StoreError>((!must_reread && self.is_up_to_date(&mut reader).await?, reader))
        };
        let (is_up_to_date, mut reader) = timeout(POLL_TIMEOUT, look).await??;
        if !is_up_to_date {
            let rows_read = Cell::new(0);
            let read = async {
                if must_reread || !self.read_changes(&mut reader, &rows_read).await? {
                    self.reread(&mut reader, &rows_read).await?;
                }
                Ok(())
            };
            unless_stalled(read, &rows_read).await?;
        }
        *kept = Some(reader);
        Ok(())
    }

    async fn is_up_to_date(&self, reader: &mut Reader<'_>) -> Result<bool, StoreError> {
        let (highest, followed) = (self.highest_position(), self.followed_revision());
        let position = reader.position().await?;
        if !position.follows(&highest) || position.revision != followed {
            return Ok(false);
        }
        // After a rollback, other changes may have brought the store to the same revision.
        let last = reader.connection().last_row_by(followed).await?;
        Ok(!last.is_some_and(|(id, stamp)| self.update().has_missed(&id, stamp)))
    }

    /// Applies the rows that changed since the last poll. Returns `false`, and applies nothing, if
    /// the store's history up to then may not be the one in memory.
    async fn read_changes(
        &self,
        reader: &mut Reader<'_>,
        rows_read: &Cell<u64>,
    ) -> Result<bool, StoreError> {
        let (highest, followed) = (self.highest_position(), self.followed_revision());
        let position = reader.snapshot().await?;
        let last = reader.connection().last_row_by(followed).await?;
        let is_suspect = !position.follows(&highest)
            || last.as_ref().is_some_and(|(id, stamp)| self.update().has_missed(id, *stamp));
        self.read_local_changes(reader, &position.unlocked.data_key).await?;
        let mut rows = Vec::new();
        let collect = |row| {
            rows_read.update(|count| count + 1);
            rows.push(row);
            Ok(())
        };
        reader.finish(Some(if is_suspect { i64::MAX } else { followed }), collect).await?;
        // The last row that memory saw must still be there, or have been written again.
        let is_there = last.is_some_and(|(_, stamp)| stamp.revision == followed);
        let replaces_it =
            |row: &Row| self.stamp(&row.id()).is_some_and(|held| held.revision >= followed);
        if is_suspect || !(is_there || rows.iter().any(replaces_it)) {
            return Ok(false);
        }
        rows.iter().for_each(|row| self.update().apply_if_newer(row));
        let state = &mut self.update().state;
        state.highest_revision = state.highest_revision.max(position.revision);
        state.followed = position;
        Ok(true)
    }
}

/// A large store may take any time to read, so it is progress that is timed.
async fn unless_stalled(
    read: impl Future<Output = Result<(), StoreError>>,
    rows_read: &Cell<u64>,
) -> Result<(), StoreError> {
    let mut read = std::pin::pin!(read);
    loop {
        let before = rows_read.get();
        match timeout(STALL_TIMEOUT, &mut read).await {
            Err(_) if rows_read.get() > before => {}
            outcome => return outcome?,
        }
    }
}
