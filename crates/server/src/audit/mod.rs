//! The audit log: one JSON line for each use of a private key, each change and each denial.
//!
//! Callers encode their records (`record`) and queue them. One thread (`writer`) chains all that
//! is queued (`line`) and hands it to the kernel in one write (`sink`), and another syncs it. A
//! sink that hangs therefore holds up those threads and never the runtime.

#[cfg(feature = "unstable-fuzzing")]
pub(crate) mod fuzzing;
mod line;
mod queue;
mod record;
mod report;
mod sink;
#[cfg(test)]
mod tests;
mod verify;
mod writer;

use std::{path::Path, sync::Arc, time::Duration};

use tokio::sync::oneshot;

use crate::error::{Code, Error, Result};
pub(crate) use line::ChainKey;
use queue::Queue;
pub(crate) use record::{Digest, Record};
pub use report::{AuditChain, AuditReport};
use sink::{Destination, Sink};
pub(crate) use verify::verify;

#[derive(Clone, Copy)]
struct Timing {
    /// How long a caller waits for its lines to be written.
    write: Duration,
    /// How long the disk may take over one sync, and the sink over its first line.
    sync: Duration,
    /// The pause between syncs, and between attempts to recover.
    tick: Duration,
    /// The period over which denials are counted.
    denials: Duration,
}

const TIMING: Timing = Timing {
    write: Duration::from_secs(2),
    sync: Duration::from_secs(10),
    tick: Duration::from_millis(250),
    denials: Duration::from_secs(10),
};

/// This process's chain of records.
pub(crate) struct AuditLog {
    queue: Arc<Queue>,
}

impl AuditLog {
    /// Begins a chain in the file at `path`, or on standard output for `-`.
    pub(crate) async fn open(path: &Path, key: ChainKey) -> Result<Self, crate::error::SetupError> {
        Self::start(Destination::new(path), key, TIMING).await.map_err(|cause| {
            crate::error::SetupError(format!(
                "cannot write the audit log {}: {cause}",
                path.display()
            ))
        })
    }

    async fn start(sink: impl Sink, key: ChainKey, timing: Timing) -> Result<Self, String> {
        let log = Self { queue: Arc::new(Queue::new(timing)) };
        let written = log.queue.push(&record::encode([Record::own(record::START)]))?;
        writer::spawn(sink, key, &log.queue).map_err(|error| error.to_string())?;
        if confirmed(written, timing.sync).await {
            return Ok(log);
        }
        Err(log.fault().unwrap_or_else(|| queue::HANGS.into()))
    }

    /// Queues the records now, together and in order. The future resolves once they have reached
    /// the kernel, or fails as `UNAVAILABLE` in bounded time; they may then still be written.
    pub(crate) fn append<'r, R: IntoIterator<Item = Record<'r>>>(
        &self,
        records: R,
    ) -> impl Future<Output = Result<()>> + Send + use<'_, R> {
        let written = self.queue.push(&record::encode(records));
        let wake = WakeWriter(&self.queue);
        async move {
            let written = written.map_err(|_| unavailable())?;
            // The other calls that are ready get to queue theirs first, and share the write.
            tokio::task::yield_now().await;
            drop(wake);
            confirmed(written, self.queue.timing.write).await.then_some(()).ok_or_else(unavailable)
        }
    }

    /// Counts the denial of a caller who is not known. The counts are logged periodically.
    pub(crate) fn count_denial(&self, action: &'static str, outcome: Code) {
        self.queue.count_denials(action, outcome.name(), 1);
    }

    /// Why records are being refused, if they are. It clears unaided.
    pub(crate) fn fault(&self) -> Option<String> {
        self.queue.fault()
    }

    /// Fails as `append` would at this moment: for use before a change that cannot be taken back.
    pub(crate) fn check(&self) -> Result<()> {
        self.fault().map_or(Ok(()), |_| Err(unavailable()))
    }

    /// Writes what is queued, ends the chain and syncs it, in bounded time.
    pub(crate) async fn close(&self) {
        let patience = self.queue.timing.write;
        if let Some(closed) = self.queue.close()
            && !confirmed(closed, patience).await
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

/// Acts on drop, so that the records of a cancelled call are written just as soon.
struct WakeWriter<'a>(&'a Queue);

impl Drop for WakeWriter<'_> {
    fn drop(&mut self) {
        self.0.wake_writer();
    }
}

async fn confirmed(receipt: oneshot::Receiver<()>, patience: Duration) -> bool {
    matches!(tokio::time::timeout(patience, receipt).await, Ok(Ok(())))
}

fn unavailable() -> Error {
    Error::AuditFailing
}
