//! The alerts, their tests and their runbook.

use std::fs::File;

use super::{read_shipped, shipped};
use crate::harness::{Server, assert_mentions, expect, manual};

#[test]
fn each_alert_has_a_runbook_entry_and_is_tested_firing_and_quiet() {
    let [rules, tests] = ["prometheus/alerts.yml", "prometheus/alerts.test.yml"].map(read_shipped);
    let runbook = manual("reference/runbook.md");
    let alerts = rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: "));
    assert_eq!(alerts.clone().count(), runbook.matches("\n## ").count());
    for alert in alerts {
        assert_mentions(&runbook, &format!("\n## {alert}\n"));
        assert_mentions(&rules, &format!("docs/reference/runbook.md#{}\n", alert.to_lowercase()));
        assert_mentions(&tests, &format!("alertname: {alert}, exp_alerts: []"));
        assert_mentions(&tests, &format!("alertname: {alert}\n        exp_alerts:\n"));
    }
}

/// Prometheus accepts a query for a metric that does not exist, and the alert would then never
/// fire.
#[tokio::test]
async fn alerts_read_only_what_the_server_exports() {
    let page = Server::start("").http("GET", "/metrics", "").await.body;
    let rules = read_shipped("prometheus/alerts.yml");
    let words = rules.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let names: Vec<_> = words.filter(|word| word.starts_with("lattisign_")).collect();
    assert!(!names.is_empty());
    for name in names {
        assert!(page.lines().any(|line| line.split(['{', ' ']).next() == Some(name)), "{name}");
    }
    for label in ["code", "mode", "operation", "reason"] {
        let operators = [format!("{label}=\""), format!("{label}=~\"")];
        let matchers = operators.iter().flat_map(|operator| rules.split(operator).skip(1));
        for value in matchers.flat_map(|rest| rest.split('"').next().unwrap().split('|')) {
            assert!(page.contains(&format!("{label}=\"{value}\"")), "{label} {value}");
        }
    }
}

#[tokio::test]
#[ignore = "needs promtool"]
async fn promtool_accepts_the_metrics_and_the_rules() {
    let server = Server::start("");
    server.home.write("metrics", server.http("GET", "/metrics", "").await.body);
    let promtool = || server.home.command("promtool");
    let metrics = File::open(server.home.path("metrics")).unwrap();
    expect(0, promtool().args(["check", "metrics"]).stdin(metrics));
    expect(0, promtool().args(["check", "config"]).arg(shipped("prometheus/prometheus.yml")));
    expect(0, promtool().args(["test", "rules"]).arg(shipped("prometheus/alerts.test.yml")));
}
