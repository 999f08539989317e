//! Keys as people read them.

use lattisign_proto::v1;

use crate::output::table;
use crate::time;

pub(crate) fn list(keys: &[v1::Key]) -> String {
    let rows = keys.iter().map(|key| {
        let (version, published) = (key.current_version.to_string(), yes_or_no(key.published));
        let state = state(&key.state, key.destroy_at);
        [key.name.clone(), key.algorithm.clone(), version, published.into(), state]
    });
    table(["NAME", "ALGORITHM", "VERSION", "PUBLISHED", "STATE"], rows)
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
        ("next rotation", &time::show(key.next_rotation_at)),
        ("precompute", yes_or_no(key.precompute)),
        ("published", yes_or_no(key.published)),
        ("exportable", yes_or_no(key.exportable)),
    ];
    let facts: String = facts.iter().map(|(label, value)| format!("{label:17}{value}\n")).collect();
    let versions = key.versions.iter().map(|each| {
        let [created, signs_from] = [each.created_at, each.activates_at].map(time::show);
        [each.version.to_string(), created, signs_from, state(&each.state, each.destroy_at)]
    });
    format!("{facts}\n{}", table(["VERSION", "CREATED", "SIGNS FROM", "STATE"], versions))
}

pub(super) fn new_state(key: &v1::Key, version: u32) -> String {
    let Some(changed) = key.versions.iter().find(|each| each.version == version) else {
        return format!("The key {} is {}", key.name, state(&key.state, key.destroy_at));
    };
    let advice = match version == key.current_version && changed.state != "enabled" {
        true => "\nIt is the current version: rotate the key to sign again",
        false => "",
    };
    let state = state(&changed.state, changed.destroy_at);
    format!("Version {version} of {} is {state}{advice}", key.name)
}

fn state(name: &str, destroy_at: i64) -> String {
    match destroy_at {
        0 => name.into(),
        at => format!("to be destroyed at {}", time::show(at)),
    }
}

fn yes_or_no(truth: bool) -> &'static str {
    if truth { "yes" } else { "no" }
}
