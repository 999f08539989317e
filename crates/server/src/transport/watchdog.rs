//! Ending connections that do nothing, or that do not read. Calls only leave marks, and one slow
//! timer for each connection looks at them.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::connection::CALL_BYTES;

const BETWEEN_LOOKS: Duration = Duration::from_secs(15);
/// With no call, also before the first. Proxies commonly keep an idle connection for 60 seconds.
pub(super) const LONGEST_IDLE: Duration = Duration::from_secs(75);
/// The same on HTTP/2, once a token has been shown: connecting anew would delay a signature.
const LONGEST_IDLE_WITH_TOKEN: Duration = Duration::from_secs(3600);
/// With calls in progress, and no byte of any reply taken. A body may take 60 seconds.
const LONGEST_STALL: Duration = Duration::from_secs(75);

/// What the calls of a connection are doing.
#[derive(Default)]
pub(super) struct Activity {
    /// Its bytes in each of its port's budgets.
    pub(super) held: [AtomicUsize; 2],
    /// Calls that may rightly stay open and silent.
    pub(super) open_streams: AtomicUsize,
    shown_token: AtomicBool,
    called: AtomicBool,
    read: AtomicBool,
}

impl Activity {
    pub(super) fn note_call(&self) {
        self.called.store(true, Relaxed);
    }

    pub(super) fn note_reading(&self) {
        self.read.store(true, Relaxed);
    }

    pub(super) fn note_token(&self) {
        self.shown_token.store(true, Relaxed);
    }

    pub(super) fn has_shown_token(&self) -> bool {
        self.shown_token.load(Relaxed)
    }

    /// Cancels `closing` when the connection is idle. Returns, with why, when it must be cut off.
    pub(super) async fn watch(&self, closing: &CancellationToken) -> &'static str {
        let (mut idle, mut stalled) = (Duration::ZERO, Duration::ZERO);
        loop {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            let (called, read) = (self.called.swap(false, Relaxed), self.read.swap(false, Relaxed));
            let held: usize = self.held.iter().map(|bytes| bytes.load(Relaxed)).sum();
            let is_waiting = held > self.open_streams.load(Relaxed) * CALL_BYTES;
            let longer_if = |lasts, time| if lasts { time + BETWEEN_LOOKS } else { Duration::ZERO };
            stalled = longer_if(is_waiting && !read, stalled);
            idle = longer_if(held == 0 && !called && !read, idle);
            // The first look may have come just after the call began.
            if stalled > LONGEST_STALL {
                return "it did not read its replies";
            }
            if idle >= if self.has_shown_token() { LONGEST_IDLE_WITH_TOKEN } else { LONGEST_IDLE } {
                if closing.is_cancelled() {
                    return "it was idle, and did not leave when asked";
                }
                closing.cancel();
            }
        }
    }
}
