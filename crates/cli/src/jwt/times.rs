//! Warnings about time claims that are valid numbers but most likely mistakes.

use std::time::SystemTime;

use serde_json::Value;

use crate::output;

/// As seconds, this is the year 5138. As milliseconds, it is 1973.
const MIN_MILLISECONDS: f64 = 1e11;
/// As seconds, this is the year 2001. A smaller `exp` is most likely a duration.
const MIN_TIMESTAMP: f64 = 1e9;

/// For the claims of a token that is valid, which its leeway may allow past its `exp`.
pub(super) fn warn_of_wrong_units(claims: &str) {
    mistakes(claims, 0.0).into_iter().for_each(output::warn);
}

pub(super) fn warn_of_mistakes(claims: &str) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    mistakes(claims, now).into_iter().for_each(output::warn);
}

/// Claims that cannot be parsed have none, because the server reports those.
fn mistakes(claims: &str, now: f64) -> Vec<String> {
    // Other claims stay unparsed, because they may hold numbers that no float can.
    #[derive(Default, serde::Deserialize)]
    #[serde(default)]
    struct Times {
        exp: Value,
        nbf: Value,
        iat: Value,
    }

    let times: Times = serde_json::from_str(claims).unwrap_or_default();
    let [exp, nbf, iat] = [times.exp, times.nbf, times.iat].map(|claim| claim.as_f64());
    let mut mistakes = Vec::new();
    for (name, time, effect) in [
        ("exp", exp, ", so the token in effect never expires"),
        ("nbf", nbf, ", so the token in effect never becomes valid"),
        ("iat", iat, ""),
    ] {
        if let Some(time) = time.filter(|time| *time >= MIN_MILLISECONDS) {
            mistakes.push(format!(
                "`{name}` is {time}, which looks like milliseconds or a finer unit; \
                 a JWT counts seconds since 1970{effect}"
            ));
        }
    }
    match (exp, nbf) {
        (Some(exp), _) if exp < MIN_TIMESTAMP => mistakes.push(format!(
            "`exp` is {exp}, so the token has already expired; `exp` is a time in seconds since \
             1970, and --ttl takes a duration"
        )),
        (Some(exp), _) if exp <= now => {
            mistakes.push("`exp` is in the past, so the token has already expired".into());
        }
        (Some(exp), Some(nbf)) if (exp..MIN_MILLISECONDS).contains(&nbf) => {
            mistakes.push("`nbf` is not before `exp`, so the token is never valid".into());
        }
        _ => {}
    }
    mistakes
}
