//! A leaky bucket that takes no lock, and that can be charged once a request's size is known.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

const SECOND: u64 = 1_000_000_000;
/// A second's worth of requests may come at once.
const BURST: u64 = SECOND;

/// Holds the time at which one caller's requests so far will have been paid for, in nanoseconds of uptime.
#[derive(Default)]
pub(super) struct Bucket(AtomicU64);

/// A caller's bucket and rate, at one moment.
pub(super) struct Limit<'a> {
    pub(super) bucket: &'a Bucket,
    pub(super) per_second: NonZeroU32,
    pub(super) uptime: Duration,
}

impl Limit<'_> {
    pub(super) fn try_take(&self) -> bool {
        let take =
            |paid_at| Some(self.after(paid_at, 1)).filter(|next| *next <= self.now() + BURST);
        self.bucket.0.fetch_update(Relaxed, Relaxed, take).is_ok()
    }

    pub(super) fn is_overdrawn(&self) -> bool {
        self.bucket.0.load(Relaxed) > self.now() + BURST
    }

    /// `max_debt` keeps one huge request from closing a slow limit for hours.
    pub(super) fn charge(&self, requests: usize, max_debt: Duration) {
        let latest = self.now() + max_debt.as_nanos() as u64;
        let charge = |paid_at| Some(self.after(paid_at, requests as u64).min(latest));
        let _ = self.bucket.0.fetch_update(Relaxed, Relaxed, charge);
    }

    fn after(&self, paid_at: u64, requests: u64) -> u64 {
        let interval = SECOND / u64::from(self.per_second.get());
        paid_at.max(self.now()).saturating_add(interval.saturating_mul(requests))
    }

    fn now(&self) -> u64 {
        self.uptime.as_nanos() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allows_a_burst_then_the_rate_less_what_was_charged() {
        let (bucket, debt) = (&Bucket::default(), Duration::from_secs(10));
        let per_second = 10.try_into().unwrap();
        let at = |millis| Limit { bucket, per_second, uptime: Duration::from_millis(millis) };
        let taken = |millis| (0..100).filter(|_| at(millis).try_take()).count();
        assert_eq!([taken(0), taken(300), taken(60_000)], [10, 3, 10]);
        assert!(!at(60_000).is_overdrawn());
        at(60_000).charge(20, debt);
        assert!(at(61_900).is_overdrawn() && !at(62_000).is_overdrawn());
        assert_eq!([taken(62_000), taken(62_500)], [0, 5]);
        at(62_500).charge(usize::MAX, debt);
        assert_eq!(taken(72_500), 10);
    }
}
