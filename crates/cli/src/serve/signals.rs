//! The signals that the server handles.

use std::io;

/// Returns a future that completes at SIGTERM or SIGINT.
#[cfg(unix)]
pub(super) fn until_shutdown() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    // A handler stays for the life of the process. With one, a write past the limit on file size
    // fails as it would on a full disk.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    Ok(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => return,
                _ = interrupt.recv() => return,
                // The server watches these files all the time, so there is nothing more to do.
                _ = hangup.recv() => tracing::info!(
                    "got SIGHUP; the audit log and the TLS files are reopened within a second of \
                     any change"
                ),
            }
        }
    })
}

#[cfg(not(unix))]
pub(super) fn until_shutdown() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}
