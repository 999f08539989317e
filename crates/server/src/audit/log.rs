//! The interface through which calls write to the audit log.

use std::{path::Path, sync::Arc, time::Duration};

use tokio::time::timeout;

use super::line::ChainKey;
use super::queue::{Queue, Timing, WRITE_HANGS};
use super::record::{self, Record};
use super::sink::{Destination, Sink};
use super::writer;
use crate::error::{Code, Error, Result, SetupError};

const TIMING: Timing = Timing {
    write_timeout: Duration::from_secs(2),
    sync_timeout: Duration::from_secs(10),
    tick: Duration::from_millis(250),
    denial_interval: Duration::from_secs(10),
    checkpoint_interval: Duration::from_secs(1),
};

/// This process's chain of records.
pub(crate) struct AuditLog {
    pub(super) queue: Arc<Queue>,
}

impl AuditLog {
    /// Begins a chain in the file at `path`, or on standard output for `-`.
    pub(crate) async fn open(path: &Path, key: ChainKey) -> Result<Self, SetupError> {
        Self::start(Destination::new(path), key, TIMING).await.map_err(|cause| {
            SetupError(format!("cannot write the audit log {}: {cause}", path.display()))
        })
    }

    pub(super) async fn start(
        sink: impl Sink,
        key: ChainKey,
        timing: Timing,
    ) -> Result<Self, String> {
        let log = Self { queue: Arc::new(Queue::new(timing)) };
        let first_line = record::encode([Record::by_server(record::START)]);
        // The first write also opens the file and syncs its directory, so it may take longer.
        let receipt = log.queue.push(&first_line, timing.sync_timeout).ok_or(WRITE_HANGS)?;
        writer::spawn(sink, key, &log.queue).map_err(|error| error.to_string())?;
        if receipt.wait().await {
            return Ok(log);
        }
        Err(log.queue.fault().unwrap_or_else(|| WRITE_HANGS.into()))
    }

    /// Queues the records now, together and in order. The future resolves once they have reached
    /// the kernel, or fails within the write timeout. After a failure they may still be written.
    pub(crate) fn append<'r, R: IntoIterator<Item = Record<'r>>>(
        &self,
        records: R,
    ) -> impl Future<Output = Result<()>> + Send + use<R> {
        let receipt = self.queue.push(&record::encode(records), self.queue.timing.write_timeout);
        async move {
            let is_written = receipt.ok_or(Error::AuditFailing)?.wait().await;
            if is_written { Ok(()) } else { Err(Error::AuditFailing) }
        }
    }

    /// Counts the denial of an unknown caller. The writer logs the counts periodically.
    pub(crate) fn count_denial(&self, action: &'static str, outcome: Code) {
        self.queue.count_denials(action, outcome.name(), 1);
    }

    /// Fails if `append` would fail now.
    pub(crate) fn check(&self) -> Result<()> {
        self.queue.fault().map_or(Ok(()), |_| Err(Error::AuditFailing))
    }

    /// Writes what is queued, ends the chain and syncs it, within the write timeout.
    pub(crate) async fn close(&self) {
        if let Some(closed) = self.queue.close()
            && timeout(self.queue.timing.write_timeout, closed).await != Ok(Ok(()))
        {
            tracing::error!("the audit log was not closed cleanly");
        }
    }
}

impl Drop for AuditLog {
    fn drop(&mut self) {
        self.queue.close();
    }
}
