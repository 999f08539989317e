//! Durations and timestamps, as people write and read them.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};

/// Parses a number of seconds, or a duration with units such as `90d` or `1h30m`.
pub(crate) fn seconds(text: &str) -> Result<u32> {
    let length = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => humantime::parse_duration(text)
            .ok()
            .context("write a number of seconds, or a length such as 30m, 12h or 90d")?,
    };
    // A fraction is not rounded down, because 0 would mean "never".
    ensure!(length.subsec_nanos() == 0, "it must be whole seconds");
    length.as_secs().try_into().ok().context("it is over 136 years")
}

pub(crate) fn duration(text: &str) -> Result<Duration> {
    seconds(text).map(|seconds| Duration::from_secs(seconds.into()))
}

/// Formats a timestamp of the API, in which 0 means never.
pub(crate) fn show(unix_seconds: i64) -> String {
    const YEAR_10000: u64 = 253_402_300_800;
    match u64::try_from(unix_seconds) {
        Ok(since @ 1..YEAR_10000) => {
            humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(since)).to_string()
        }
        _ => "never".into(),
    }
}

/// Formats a period of the API, in which 0 means none. It uses the largest unit that divides it.
pub(crate) fn show_period(seconds: u32) -> String {
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    match units.into_iter().find(|&(length, _)| seconds.is_multiple_of(length)) {
        _ if seconds == 0 => "none".into(),
        Some((length, unit)) => format!("{}{unit}", seconds / length),
        None => format!("{seconds}s"),
    }
}

#[test]
fn a_period_is_shown_as_it_is_typed() {
    for text in ["90d", "36h", "90m", "61s"] {
        assert_eq!(show_period(seconds(text).unwrap()), text);
    }
    assert_eq!(show_period(0), "none");
}

#[test]
fn a_length_is_seconds_or_has_units() {
    assert_eq!(["0", "90", "2m", "1d 1h"].map(|text| seconds(text).unwrap()), [0, 90, 120, 90_000]);
    assert!(["", "-1", "500ms", "soon", "200y"].iter().all(|text| seconds(text).is_err()));
}
