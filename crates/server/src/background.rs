//! A task on a thread of its own, so that it holds up no call and no flood of calls holds it up.

use std::{io, thread};

use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};

/// The task stops when this is dropped.
pub(crate) struct Background {
    stop: DropGuard,
    stopped: oneshot::Receiver<()>,
}

impl Background {
    pub(crate) fn start(name: &str, task: impl AsyncFnOnce() + Send + 'static) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (stop, (tell_stopped, stopped)) = (CancellationToken::new(), oneshot::channel());
        let background = Self { stop: stop.clone().drop_guard(), stopped };
        thread::Builder::new().name(name.into()).spawn(move || {
            runtime.block_on(stop.run_until_cancelled(task()));
            drop(tell_stopped);
        })?;
        Ok(background)
    }

    /// Returns once the task has let go of all that it held.
    pub(crate) async fn stop(self) {
        drop(self.stop);
        let _closed = self.stopped.await;
    }
}
