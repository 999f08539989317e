//! Request ids and W3C trace context.

use serde_json::{Value, json};

use crate::api::{BOTH, Rpc::*};
use crate::harness::Server;

const TRACEPARENT: &str = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";

fn lines_with(text: &str, id: &str) -> Vec<Value> {
    let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines.filter(|line| line["request_id"] == id && line["traceparent"] == TRACEPARENT).collect()
}

#[tokio::test]
async fn ids_reach_both_logs_and_malformed_ones_are_dropped() {
    let mut server = Server::start("--audit-log audit --log-level debug");
    for via in BOTH {
        let id = format!(r#"{via:?}","who":"\"#);
        server.headers = vec![("x-request-id", id.clone()), ("traceparent", TRACEPARENT.into())];
        server.ok(via, Sign, json!({"key": "default", "message": ""})).await;
        server.ok(via, RotateKey, json!({"key": "default"})).await;
        let audited = lines_with(&server.home.read("audit"), &id);
        assert_eq!(
            Vec::from_iter(audited.iter().map(|line| &line["action"])),
            ["sign", "rotate_key"]
        );
        let logged = lines_with(&server.home.log(), &id);
        let expected = ["request finished", "changed a key", "request finished"];
        assert_eq!(Vec::from_iter(logged.iter().map(|line| &line["message"])), expected);
        assert_eq!(server.http("GET", "/v1/keys/missing", "").await.headers["x-request-id"], id);
    }

    server.headers = vec![("x-request-id", "junk".repeat(33)), ("traceparent", "junk".into())];
    server.sign("default").await;
    assert!(!server.http("GET", "/v1/keys", "").await.headers.contains_key("x-request-id"));
    assert!(!(server.home.read("audit") + &server.home.log()).contains("junk"));
}
