//! Which failed calls are retried, and after how long.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use tonic::Code;

use crate::error::Error;
use crate::request::sealed::Effect;

/// The budget is counted in successful calls, and this many of them pay for one retry.
const RETRY_COST: u32 = 10;
const MAX_BALANCE: u32 = 10 * RETRY_COST;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(5);

/// Limits retries to a share of the calls that succeed. It starts full.
#[derive(Debug)]
pub(crate) struct RetryBudget(AtomicU32);

impl RetryBudget {
    pub(crate) fn new() -> Self {
        Self(AtomicU32::new(MAX_BALANCE))
    }

    pub(crate) fn record_success(&self) {
        let deposit = |balance| (balance < MAX_BALANCE).then_some(balance + 1);
        let _ = self.0.fetch_update(Relaxed, Relaxed, deposit);
    }

    /// Returns whether the budget could pay for a retry.
    pub(crate) fn withdraw(&self) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |balance| balance.checked_sub(RETRY_COST)).is_ok()
    }
}

/// Returns how long to wait before the next try, or `None` if the error is final. `retries` counts
/// the earlier retries of this call.
pub(crate) fn delay(error: &Error, effect: Effect, retries: u32) -> Option<Duration> {
    match error {
        Error::Unreachable { .. } | Error::NotAccepted { .. } => Some(backoff(retries)),
        // Even UNAVAILABLE can follow a commit, as when the database's reply is lost.
        _ if effect == Effect::Change => None,
        Error::Status {
            code: Code::Unavailable | Code::ResourceExhausted, retry_after, ..
        } => Some(retry_after.unwrap_or_else(|| backoff(retries))),
        // gRPC maps these HTTP statuses to UNAVAILABLE.
        Error::Http { status: 429 | 502..=504 } | Error::ConnectionLost { .. } => {
            Some(backoff(retries))
        }
        _ => None,
    }
}

/// The jitter keeps clients that failed together from retrying together.
fn backoff(retries: u32) -> Duration {
    let ceiling = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(retries)).min(MAX_BACKOFF);
    let jitter = f64::from(getrandom::u32().unwrap_or(u32::MAX)) / f64::from(u32::MAX);
    ceiling.mul_f64(0.5 + jitter / 2.0)
}

#[test]
fn the_backoff_doubles_up_to_its_limit() {
    for (retries, ceiling) in [(0, 100), (1, 200), (3, 800), (6, 5000), (u32::MAX, 5000)] {
        assert!((ceiling / 2..=ceiling).contains(&backoff(retries).as_millis()), "{retries}");
    }
}
