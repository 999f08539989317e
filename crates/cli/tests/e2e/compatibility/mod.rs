//! What the server promises, against the snapshots in compatibility/. The command line's flags are
//! checked in src/compatibility.

mod http;
mod json;
mod packages;
mod protobuf;
mod rust;
#[path = "../../../src/compatibility/snapshot.rs"]
mod snapshot;

use std::collections::BTreeSet;

use crate::harness::Server;

/// The values of these labels are not pinned. They depend on the build, the machine or the tuning,
/// or the API lists them.
const OPEN_LABELS: [&str; 4] = ["algorithm", "backend", "le", "version"];

#[tokio::test]
async fn metrics_keep_their_names_types_and_labels() {
    let page = Server::start("--allow-research-algorithms").http("GET", "/metrics", "").await.body;
    let mut facts = BTreeSet::new();
    for family in page.split("# TYPE ").filter(|family| family.starts_with("lattisign_")) {
        let mut lines = family.lines();
        let (name, kind) = lines.next().unwrap().split_once(' ').unwrap();
        for series in lines.filter(|line| !line.starts_with('#')) {
            let labels = series.split(['{', '}']).nth(1).unwrap_or_default().split(',');
            let labels = labels.filter_map(|label| label.split_once('='));
            let names: BTreeSet<_> = labels.clone().map(|(label, _)| label).collect();
            let names: Vec<_> = names.into_iter().filter(|label| *label != "le").collect();
            facts.insert(format!("{name} is a {kind} by [{}]", names.join(", ")));
            let closed = labels.filter(|(label, _)| !OPEN_LABELS.contains(label));
            facts.extend(closed.map(|(label, value)| format!("{name} with {label}={value}")));
        }
    }
    snapshot::check("metrics.txt", &facts);
}
