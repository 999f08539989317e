//! Closes connections that are idle, or whose client does not read. Calls only set flags, and one
//! slow timer for each connection checks them.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

const CHECK_INTERVAL: Duration = Duration::from_secs(15);
/// This also applies before the first call. Proxies commonly keep an idle connection for 60 seconds.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
/// An HTTP/2 connection with a token may idle longer, because reconnecting would delay a signature.
const IDLE_TIMEOUT_WITH_TOKEN: Duration = Duration::from_secs(3600);
/// This applies while calls are open and no byte of any reply is read. A body may take 60 seconds.
const STALL_TIMEOUT: Duration = Duration::from_secs(75);

/// What the calls of a connection are doing.
#[derive(Default)]
pub(super) struct Activity {
    /// The number of open calls and unread pieces of replies.
    pub(super) in_flight: AtomicUsize,
    /// The number of calls that are allowed to stay open and silent.
    pub(super) open_streams: AtomicUsize,
    has_token: AtomicBool,
    has_called: AtomicBool,
    has_read: AtomicBool,
}

impl Activity {
    pub(super) fn note_call(&self) {
        self.has_called.store(true, Relaxed);
    }

    pub(super) fn note_reading(&self) {
        self.has_read.store(true, Relaxed);
    }

    pub(super) fn note_token(&self) {
        self.has_token.store(true, Relaxed);
    }

    /// Cancels `closing` when the connection is idle. Returns the reason when it must be cut off.
    pub(super) async fn watch(&self, closing: &CancellationToken) -> &'static str {
        let (mut idle, mut stalled) = (Duration::ZERO, Duration::ZERO);
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            let called = self.has_called.swap(false, Relaxed);
            let read = self.has_read.swap(false, Relaxed);
            let in_flight = self.in_flight.load(Relaxed);
            let extend_if =
                |lasts, time| if lasts { time + CHECK_INTERVAL } else { Duration::ZERO };
            stalled = extend_if(in_flight > self.open_streams.load(Relaxed) && !read, stalled);
            idle = extend_if(in_flight == 0 && !called && !read, idle);
            // The first check may have come just after the call began.
            if stalled > STALL_TIMEOUT {
                return "it did not read its replies";
            }
            let has_token = self.has_token.load(Relaxed);
            if idle >= if has_token { IDLE_TIMEOUT_WITH_TOKEN } else { IDLE_TIMEOUT } {
                if closing.is_cancelled() {
                    return "it was idle, and did not leave when asked";
                }
                closing.cancel();
            }
        }
    }
}
