//! A rate limit that can be charged after the fact, when the size of a request is known.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A second's worth of requests may come at once.
const BURST: Duration = Duration::from_secs(1);
/// One huge request must not close a slow limit for hours.
const LONGEST_DEBT: Duration = Duration::from_secs(10);

pub(super) struct RateLimit {
    interval: Duration,
    /// When the requests so far will have been paid for.
    paid_at: Mutex<Instant>,
}

impl RateLimit {
    pub(super) fn new(per_second: NonZeroU32) -> Self {
        let interval = Duration::from_secs(1) / per_second.get();
        Self { interval, paid_at: Mutex::new(Instant::now()) }
    }

    pub(super) fn try_take(&self, now: Instant) -> bool {
        let mut paid_at = self.paid_at.lock();
        let next = now.max(*paid_at) + self.interval;
        let allowed = next <= now + BURST;
        if allowed {
            *paid_at = next;
        }
        allowed
    }

    pub(super) fn charge(&self, now: Instant, requests: u32) {
        let mut paid_at = self.paid_at.lock();
        *paid_at = (now.max(*paid_at) + self.interval * requests).min(now + LONGEST_DEBT);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allows_a_burst_then_the_rate_less_what_was_charged() {
        let limit = RateLimit::new(10.try_into().unwrap());
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        let taken = |millis| (0..100).filter(|_| limit.try_take(at(millis))).count();
        assert_eq!([taken(0), taken(300), taken(60_000)], [10, 3, 10]);
        limit.charge(at(60_000), 20);
        assert_eq!([taken(62_000), taken(62_500)], [0, 5]);
        limit.charge(at(62_500), u32::MAX);
        assert_eq!(taken(72_500), 10);
    }
}
