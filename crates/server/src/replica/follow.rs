//! Keeping up with the store, by polling: unlike a notification, a poll cannot be lost.

use std::collections::HashSet;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::state::{PollResult, Replace, Replica};
use crate::model::{KeyRecord, TokenRecord};
use crate::store::{Position, Reader, Record, Row, StoreError};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Bounds the queries that callers can cause by naming what does not exist.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(5);
const POLL_TIMEOUT: Duration = Duration::from_secs(2);
/// Reading fails once no row has come for this long.
const STALL_TIMEOUT: Duration = Duration::from_secs(5);

impl Replica {
    /// Follows the store from `loaded` until the future is dropped.
    pub(crate) async fn follow(&self, loaded: Position) {
        let (mut reader, mut seen, mut last_cause) = (None, Some(loaded), None);
        loop {
            let number = self.polls_started.fetch_add(1, SeqCst) + 1;
            let began = self.started.elapsed();
            let kept = reader.is_some();
            let mut outcome = self.poll(&mut reader, &mut seen).await;
            if kept && matches!(outcome, Err(StoreError::Database(_))) {
                // The database may only have closed that connection.
                outcome = self.poll(&mut reader, &mut seen).await;
            }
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

    /// A failure leaves no connection and nothing seen. The next poll then reads everything, since
    /// the database that comes back may be a standby or a backup with another history.
    async fn poll<'a>(
        &'a self,
        kept: &mut Option<Reader<'a>>,
        seen: &mut Option<Position>,
    ) -> Result<(), StoreError> {
        let (reader, earlier) = (kept.take(), seen.take());
        let look = async {
            let mut reader = match reader {
                Some(reader) => reader,
                None => self.store.reader().await?,
            };
            Ok::<_, StoreError>((reader.position().await?, reader))
        };
        let (position, mut reader) = timeout(POLL_TIMEOUT, look).await??;
        *seen = Some(match earlier.filter(|earlier| position.follows(earlier)) {
            Some(earlier) if earlier.revision == position.revision => earlier,
            Some(earlier) => self.unless_stalled(self.read_changes(&mut reader, earlier)).await?,
            None => self.unless_stalled(self.read_all(&mut reader)).await?,
        });
        *kept = Some(reader);
        Ok(())
    }

    /// A large store may take any time to read, so it is progress that is timed.
    async fn unless_stalled(
        &self,
        read: impl Future<Output = Result<Position, StoreError>>,
    ) -> Result<Position, StoreError> {
        let mut read = std::pin::pin!(read);
        loop {
            let before = self.rows_applied();
            match timeout(STALL_TIMEOUT, &mut read).await {
                Err(_) if self.rows_applied() > before => {}
                outcome => return outcome?,
            }
        }
    }

    async fn read_changes(
        &self,
        reader: &mut Reader<'_>,
        seen: Position,
    ) -> Result<Position, StoreError> {
        let position = reader.snapshot().await?;
        if !position.follows(&seen) {
            reader.finish(Some(i64::MAX), |_| Ok(())).await?;
            return self.read_all(reader).await;
        }
        let accept = |row: Row| {
            self.apply(&row, &position.unlocked.data_key);
            Ok(())
        };
        reader.finish(Some(seen.revision), accept).await?;
        *self.followed.lock() = position.clone();
        Ok(position)
    }

    /// Makes memory what a restart would make it, but for the refusal of damaged rows.
    async fn read_all(&self, reader: &mut Reader<'_>) -> Result<Position, StoreError> {
        let _paused = self.store.pause_changes().await;
        self.refused_after.lock().clear();
        let position = reader.snapshot().await?;
        // Names only: holding the keys would keep two of each in memory.
        let keys = self.keys.page("", usize::MAX, |_| true).into_iter();
        let mut gone_keys: HashSet<_> = keys.map(|key| key.name.clone()).collect();
        let tokens = self.tokens.page("", usize::MAX).into_iter();
        let mut gone_tokens: HashSet<_> = tokens.map(|token| token.name.clone()).collect();
        let accept = |row: Row| {
            self.apply_or_refuse(&row, &position.unlocked.data_key, Replace::Always);
            match row.kind.as_str() {
                KeyRecord::KIND => gone_keys.remove(&row.name),
                TokenRecord::KIND => gone_tokens.remove(&row.name),
                _ => false,
            };
            Ok(())
        };
        reader.finish(None, accept).await?;
        gone_keys.iter().for_each(|name| self.evict(KeyRecord::KIND, name));
        gone_tokens.iter().for_each(|name| self.evict(TokenRecord::KIND, name));
        *self.followed.lock() = position.clone();
        Ok(position)
    }
}
