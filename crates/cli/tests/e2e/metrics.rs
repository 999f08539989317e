//! The metrics, against traffic of known size.

use std::io::Read;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::api::{Rpc::*, Via::*};
use crate::harness::{Server, assert_mentions};

#[tokio::test]
async fn attempts_agree_with_theory_and_with_the_rejections() {
    let server = Server::start("");
    for (algorithm, mean) in [("ML-DSA-44", 4.36), ("ML-DSA-65", 5.14), ("ML-DSA-87", 3.91)] {
        server.ok(Grpc, CreateKey, json!({"name": algorithm, "algorithm": algorithm})).await;
        let item = lattisign_proto::v1::SignRequest {
            key: algorithm.into(),
            message: Some("hedged".into()),
            ..Default::default()
        };
        let batch = lattisign_proto::v1::SignBatchRequest { requests: vec![item; 500] };
        for _ in 0..20 {
            server.signing().sign_batch(server.authorized(batch.clone())).await.unwrap();
        }
        let hedged = [algorithm, "hedged"];
        let signatures = server.metric("lattisign_signatures_total", &[algorithm]).await;
        let attempts = server.metric("lattisign_sign_attempts_sum", &hedged).await;
        let rejections = server.metric("lattisign_sign_rejections_total", &hedged).await;
        assert_eq!(signatures, 10_000.0);
        assert_eq!(server.metric("lattisign_sign_attempts_count", &hedged).await, signatures);
        assert_eq!(attempts, signatures + rejections);
        // The standard error is 0.9%, so chance alone misses by 5% once in ten million runs.
        let measured = attempts / signatures;
        assert!((measured / mean - 1.0).abs() < 0.05, "{algorithm}: {measured}");
    }
    assert_eq!(server.metric("lattisign_sign_attempts_count", &["deterministic"]).await, 0.0);
}

#[tokio::test]
async fn every_series_exists_from_the_start_and_counts_its_own() {
    let server = Server::start("--backend portable");
    let series = async || -> Vec<String> {
        let page = server.http("GET", "/metrics", "").await.body;
        // The buckets below +Inf, and the sum for a failure, appear with the first observation.
        let lines = page.lines().filter(|line| !line.contains("le=") || line.contains("+Inf"));
        let lines = lines.filter(|line| !line.contains("_sum{code=") || line.contains("\"OK\""));
        lines.map(|line| line.rsplit_once(' ').unwrap().0.into()).collect()
    };
    let at_start = series().await;

    let request = json!({"key": "default", "message": "", "deterministic": true});
    let signature = server.ok(Grpc, Sign, request).await["signature"].clone();
    for message in ["", "YQ==", "Yg=="] {
        let request = json!({"key": "default", "message": message, "signature": signature});
        server.ok(Http, Verify, request).await;
    }
    server.refused(Http, GetKey, json!({"key": "missing"})).await;
    assert_eq!(series().await, at_start);
    for (name, labels, expected) in [
        ("request_duration_seconds_count", &["grpc", "sign", "OK"][..], 1),
        ("request_duration_seconds_count", &["http", "verify", "OK"], 3),
        ("request_duration_seconds_count", &["http", "get_key", "NOT_FOUND"], 1),
        ("request_duration_seconds_count", &[], 5),
        ("operation_duration_seconds_count", &["verify", "ML-DSA-65"], 3),
        ("operation_duration_seconds_count", &["public_key", "ML-DSA-87"], 0),
        ("queue_wait_seconds_count", &[], 4),
        ("queue_depth", &[], 0),
        ("sign_attempts_count", &["ML-DSA-65", "deterministic"], 1),
        ("verifications_total", &["ML-DSA-65", "valid"], 1),
        ("verifications_total", &["ML-DSA-65", "invalid"], 2),
        ("precompute_lookups_total", &["miss"], 1),
        ("precompute_lookups_total", &["hit"], 3),
        ("requests_refused_total", &[], 0),
        ("build_info", &["portable"], 1),
    ] {
        let value = server.metric(&format!("lattisign_{name}"), labels).await;
        assert_eq!(value, f64::from(expected), "{name} {labels:?}");
    }
    assert!(server.metric("lattisign_precompute_bytes", &[]).await > 30_000.0);
    #[cfg(target_os = "linux")]
    assert!(server.metric("process_resident_memory_bytes", &[]).await > 0.0);
}

#[tokio::test]
async fn a_fresh_page_is_small_and_can_be_compressed() {
    let mut server = Server::start("--allow-research-algorithms");
    let count = |page: &str| page.lines().filter(|line| !line.starts_with('#')).count();
    server.headers.push(("accept-encoding", "br, gzip;q=0".into()));
    let fresh = count(&server.http("GET", "/metrics", "").await.body);
    assert!(fresh <= 4000, "{fresh}");

    let (mut socket, mut reply) =
        (tokio::net::TcpStream::connect(&server.address).await.unwrap(), Vec::new());
    socket.write_all(b"GET /metrics HTTP/1.0\r\nAccept-Encoding: br, GZip\r\n\r\n").await.unwrap();
    socket.read_to_end(&mut reply).await.unwrap();
    let (head, body) = reply.split_at(reply.windows(4).position(|w| w == b"\r\n\r\n").unwrap() + 4);
    assert_mentions(str::from_utf8(head).unwrap(), "content-encoding: gzip");
    let mut page = String::new();
    flate2::read::GzDecoder::new(body).read_to_string(&mut page).unwrap();
    assert_eq!(count(&page), fresh);
    assert!(body.len() * 10 < page.len());
    assert_mentions(&page, r#"{code="OK",operation="sign",transport="grpc",le="0.05"} 0"#);

    server.sign("default").await;
    for name in ["request_duration_seconds", "operation_duration_seconds"] {
        let bucket = server.metric(&format!("lattisign_{name}_bucket"), &["sign", "5"]).await;
        assert_eq!(bucket, 1.0);
    }
}
