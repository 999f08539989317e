//! `lattisign health`, the drain delay, and the metrics that export limits and expected values.

use lattisign_core::Algorithm;

use crate::harness::{Server, assert_mentions, expect, until};

#[test]
fn health_finds_the_operations_port_and_says_what_is_wrong() {
    let server = Server::start("--ops-listen 127.0.0.1:0");
    let ops = server.started["ops_address"].as_str().unwrap().to_owned();
    let mut health = server.home.lattisign("health");
    health.env("LATTISIGN_OPS_LISTEN", ops.replace("127.0.0.1", "0.0.0.0"));
    assert_eq!(expect(0, &mut health), "Ready\n");
    let ask = |status, address| expect(status, server.home.lattisign("health").arg(address));
    assert_mentions(&ask(1, server.address.as_str()), "--ops-listen");
    assert_mentions(&ask(2, "http://127.0.0.1"), "write it as");

    server.signal("STOP");
    assert_mentions(&ask(1, &ops), "does not answer");
    server.signal("CONT");
    let _home = server.stop();
    let gone = expect(1, health.arg("--json"));
    assert_mentions(&gone, r#""ready":false"#);
    assert_mentions(&gone, "cannot reach");
}

#[tokio::test]
async fn during_the_drain_delay_a_server_is_not_ready_and_still_signs() {
    let server = Server::start("--drain-delay 1h");
    assert_eq!(server.metric("lattisign_ready", &[]).await, 1.0);
    server.send_sigterm();
    until("/readyz to fail", async || !server.is_ready().await).await;
    assert_eq!(server.metric("lattisign_ready", &[]).await, 0.0);
    let health = expect(1, server.home.lattisign("health").arg(&server.address));
    assert_eq!(health, "NOT READY: the server is shutting down\n");
    server.sign("default").await;
}

#[tokio::test]
async fn limits_and_expected_attempts_are_exported() {
    let server = Server::start(
        "--workers 3 --queue 77 --precompute-budget 1KiB --allow-research-algorithms",
    );
    for (name, value) in [("workers", 3), ("queue_capacity", 77), ("precompute_budget_bytes", 1024)]
    {
        assert_eq!(server.metric(&format!("lattisign_{name}"), &[]).await, f64::from(value));
    }
    let expected = "lattisign_expected_sign_attempts";
    assert_eq!(server.metric(expected, &["ML-DSA-65"]).await, 5.14);
    let page = server.http("GET", "/metrics", "").await.body;
    assert_eq!(
        page.lines().filter(|line| line.starts_with(expected)).count(),
        Algorithm::all().filter(|algorithm| !algorithm.rejection_reasons().is_empty()).count()
    );
}
