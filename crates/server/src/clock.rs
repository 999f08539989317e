//! The time of day, as it is stored: whole seconds since the Unix epoch.

use std::time::{SystemTime, UNIX_EPOCH};

pub(crate) fn unix_now() -> i64 {
    unix_seconds(SystemTime::now())
}

/// The times in a JWT may have fractions of a second.
pub(crate) fn unix_now_exactly() -> f64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

pub(crate) fn unix_seconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs().cast_signed())
}
