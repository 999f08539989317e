//! Formats keys for people to read.

use anyhow::Result;
use lattisign_core::{Algorithm, Tier};
use lattisign_proto::v1;

use crate::output::{self, Output, table};
use crate::time;

/// Prints the key, and the server's warning about its algorithm if there is one.
pub(super) fn print_with_warning(output: &Output, key: &v1::Key, for_people: &str) -> Result<()> {
    if !key.warning.is_empty() {
        output::warn(&key.warning);
    }
    output.print(key, for_people)
}

pub(crate) fn list(keys: &[v1::Key]) -> String {
    let rows = keys.iter().map(|key| {
        let (version, published) = (key.current_version.to_string(), yes_or_no(key.published));
        let state = state(&key.state, key.destroy_at);
        [
            key.name.clone(),
            key.algorithm.clone(),
            version,
            published.into(),
            state,
            classical_versions(key),
        ]
    });
    table(["NAME", "ALGORITHM", "VERSION", "PUBLISHED", "STATE", "CLASSICAL VERSIONS"], rows)
}

/// Says how many versions a quantum computer could forge, and whether callers still need them.
fn classical_versions(key: &v1::Key) -> String {
    let is_classical = |version: &&v1::KeyVersion| {
        let tier = version.algorithm.parse().ok().map(Algorithm::tier);
        key.state == "enabled" && version.state == "enabled" && tier == Some(Tier::Classical)
    };
    let versions = key.versions.iter().filter(is_classical);
    match (versions.clone().count(), versions.map(|version| version.last_used_at).max()) {
        (_, None) => "none".into(),
        (count, Some(0)) => format!("{count} enabled, no use seen"),
        (count, Some(at)) => format!("{count} enabled, last used {}", time::show(at)),
    }
}

pub(super) fn describe(key: &v1::Key) -> String {
    let oldest_to_sign = match key.min_signing_version {
        0 => "any version".into(),
        version => format!("version {version}"),
    };
    let facts = [
        ("name", key.name.as_str()),
        ("algorithm", &key.algorithm),
        ("purpose", &key.purpose),
        ("state", &state(&key.state, key.destroy_at)),
        ("current version", &key.current_version.to_string()),
        ("oldest to sign", &oldest_to_sign),
        ("rotation period", &time::show_period(key.rotation_period_seconds)),
        (
            "rotation notice",
            &match key.rotation_notice_seconds {
                0 => "none".into(),
                seconds => time::show_period(seconds),
            },
        ),
        ("next rotation", &time::show(key.next_rotation_at)),
        ("precompute", yes_or_no(key.precompute)),
        ("published", yes_or_no(key.published)),
        ("exportable", yes_or_no(key.exportable)),
        ("protected", yes_or_no(key.protected)),
    ];
    let facts: String = facts.iter().map(|(label, value)| format!("{label:17}{value}\n")).collect();
    let versions = key.versions.iter().map(|version| {
        let [created, signs_from, last_used] =
            [version.created_at, version.activates_at, version.last_used_at].map(time::show);
        let signs_from = if version.verify_only { "only verifies".into() } else { signs_from };
        let last_used = if version.last_used_at == 0 { "-".into() } else { last_used };
        let algorithm = match version.jwt_algorithm.as_str() {
            alg @ ("RS256" | "PS256") => format!("{} ({alg})", version.algorithm),
            _ => version.algorithm.clone(),
        };
        [
            version.version.to_string(),
            created,
            signs_from,
            version_state(version),
            algorithm,
            last_used,
        ]
    });
    let headings = ["VERSION", "CREATED", "SIGNS FROM", "STATE", "ALGORITHM", "CLASSICAL USE"];
    format!("{facts}\n{}", table(headings, versions))
}

fn version_state(version: &v1::KeyVersion) -> String {
    let mark = if version.compromised { ", and compromised" } else { "" };
    state(&version.state, version.destroy_at) + mark
}

pub(super) fn new_state(key: &v1::Key, version: u32) -> String {
    let Some(changed) = key.versions.iter().find(|entry| entry.version == version) else {
        return format!("The key {} is {}", key.name, state(&key.state, key.destroy_at));
    };
    let advice = if version == key.current_version && changed.state != "enabled" {
        "\nIt is the current version: rotate the key to sign again"
    } else {
        ""
    };
    let state = version_state(changed);
    format!("Version {version} of {} is {state}{advice}", key.name)
}

fn state(name: &str, destroy_at: i64) -> String {
    match destroy_at {
        0 => name.into(),
        at => format!("to be destroyed at {}", time::show(at)),
    }
}

fn yes_or_no(flag: bool) -> &'static str {
    if flag { "yes" } else { "no" }
}
