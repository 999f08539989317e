//! Durations and timestamps, as people write and read them.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};

use crate::output;

const DAY: u32 = 86_400;
/// As a Unix time this is the year 2001, and as a duration it is 31 years.
const MIN_TIMESTAMP: u32 = 1_000_000_000;
/// A number of days up to ten years, mistaken for seconds, is below this.
const MIN_LONG_PERIOD: u32 = 7200;

/// Parses a number of seconds, or a duration with units such as `90d` or `1h30m`. It warns if the
/// unit is most likely not the one that was meant.
pub(crate) fn seconds(text: &str) -> Result<u32> {
    let text = text.trim();
    let length = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => humantime::parse_duration(text)
            .ok()
            .context("write a number of seconds, or a length such as 30m, 12h or 90d")?,
    };
    // A fraction is not rounded down, because 0 would mean "never".
    ensure!(length.subsec_nanos() == 0, "it must be whole seconds");
    let seconds = length.as_secs().try_into().ok().context("it is over 136 years")?;
    doubtful_unit(text, seconds).into_iter().for_each(output::warn);
    Ok(seconds)
}

/// Like [`seconds`], for a setting that is usually days or months.
pub(crate) fn long_period(text: &str) -> Result<u32> {
    let seconds = seconds(text)?;
    let number = text.trim().trim_end_matches('m');
    if (1..MIN_LONG_PERIOD).contains(&seconds) && number.parse::<u32>().is_ok() {
        let (unit, meant) = if number == text.trim() {
            ("seconds", "d` for days")
        } else {
            ("minutes", "months` for months")
        };
        output::warn(format_args!("`{text}` is {number} {unit}; write `{number}{meant}"));
    }
    Ok(seconds)
}

fn doubtful_unit(text: &str, seconds: u32) -> Option<String> {
    let days = seconds / DAY;
    if text.contains('M') {
        return Some(format!(
            "`M` means months, so `{text}` is {days} days; write `m` for minutes, or `months`"
        ));
    }
    text.parse::<u32>().ok()?;
    if seconds >= MIN_TIMESTAMP {
        let years = days / 365;
        return Some(format!(
            "`{text}` looks like a Unix time, but is read as a duration of {years} years"
        ));
    }
    // Whole minutes in milliseconds are rarely whole days in seconds, unless they are whole days too.
    let is_whole_days = seconds.is_multiple_of(DAY) && !seconds.is_multiple_of(1000 * DAY);
    (seconds > 0 && seconds.is_multiple_of(60_000) && !is_whole_days).then(|| {
        let (read, meant) = (show_period(seconds), show_period(seconds / 1000));
        format!("`{text}` is read as seconds ({read}); if it is milliseconds, write `{meant}`")
    })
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
    let units = [(DAY, 'd'), (3600, 'h'), (60, 'm')];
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

#[test]
fn only_a_likely_mix_up_of_units_gets_a_warning() {
    let is_doubtful = |text| doubtful_unit(text, seconds(text).unwrap()).is_some();
    let mistakes = ["15M", "1h30M", "900000", "3600000", "86400000", "1767225600"];
    assert_eq!(mistakes.map(is_doubtful), [true; 6]);
    let meant = ["0", "15m", "3months", "3600", "2592000", "8640000", "31536000", "50y"];
    assert_eq!(meant.map(is_doubtful), [false; 8]);
}
