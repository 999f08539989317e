//! Where a call's time went, for its span.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// Workers add to these, so a call shares them with its jobs.
#[derive(Default)]
pub(crate) struct Timings {
    /// The longest that any of the call's jobs waited for a worker.
    pub(crate) queue: Nanoseconds,
    /// The time of the batches that its items were computed in.
    pub(crate) core: Nanoseconds,
    pub(crate) audit: Nanoseconds,
}

#[derive(Default)]
pub(crate) struct Nanoseconds(AtomicU64);

impl Nanoseconds {
    pub(crate) fn add(&self, time: Duration) {
        self.0.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    pub(crate) fn raise_to(&self, time: Duration) {
        self.0.fetch_max(time.as_nanos() as u64, Relaxed);
    }

    pub(super) fn microseconds(&self) -> f64 {
        self.0.load(Relaxed) as f64 / 1e3
    }
}
