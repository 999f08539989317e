//! Floods of connections and calls stay within the memory bound, and a signer gets through.

use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::api::{Rpc::*, Via::*};
use crate::database::Cluster;
use crate::harness::until;

/// Opens connections that each send `input`, and that read their replies if `reads`.
async fn flood(
    server: &Server,
    count: usize,
    input: &[u8],
    reads: bool,
) -> tokio::task::JoinSet<()> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(10_240)), maximum }).unwrap();
    let mut connections = tokio::task::JoinSet::new();
    for _ in 0..count {
        let mut socket = TcpStream::connect(&server.address).await.unwrap();
        // The server may close a connection for which it has no room.
        let _ = socket.write_all(input).await;
        connections.spawn(async move {
            while reads && socket.read(&mut [0; 4096]).await.is_ok_and(|length| length > 0) {}
            std::future::pending().await
        });
    }
    connections
}

/// A new client that sends many calls at once, before the server knows its token.
async fn assert_signer_is_served(server: &Server) {
    let client = Http2::connect(server).await;
    let outcomes = join_all((0..64).map(|_| client.grpc(SIGN, sign_frame(0)))).await;
    assert_eq!(outcomes.into_iter().find(Result::is_err), None);
    assert!(server.can_sign("default").await);
}

#[tokio::test]
async fn a_thousand_connections_that_each_open_1024_calls_stay_under_256_mebibytes() {
    // The first call is refused for want of a token. The second waits for a body that never comes.
    for (path, flags, reads) in [(SIGN, END_STREAM_AND_HEADERS, true), (HEALTH, END_HEADERS, false)]
    {
        let path = [&[0x04, path.len() as u8][..], path.as_bytes()].concat();
        let head = [b"\x83\x86", &path[..], b"\x0f\x10\x10application/grpc"].concat();
        let calls = (0..1024).flat_map(|call| frame(HEADERS, flags, 2 * call + 1, &head));
        let server = capped("--ops-listen 127.0.0.1:0");
        let _flood =
            flood(&server, 1000, &[GREETING, &calls.collect::<Vec<_>>()].concat(), reads).await;
        let refused =
            async || server.metric("lattisign_requests_refused_total", &[]).await > 12_000.0;
        until("many refusals", refused).await;
        assert_signer_is_served(&server).await;
        assert!(server.mebibytes("VmHWM") < 256.0, "{}", server.mebibytes("VmHWM"));
    }
}

#[tokio::test]
async fn unfinished_headers_on_more_connections_than_the_limit_stay_under_256_mebibytes() {
    // This is one header with a value of 100,000 bytes, of which 64 KiB are sent.
    let start = [&b"\x83\x86\x84\x00\x01x\x7f\xa1\x8c\x06"[..], &[b'y'; 16_000]].concat();
    let more = frame(CONTINUATION, 0, 1, &[b'y'; 16_000]).repeat(3);
    let http2 = [GREETING, &frame(HEADERS, 0, 1, &start), &more].concat();
    let http1 = [&b"GET /healthz HTTP/1.1\r\nx: "[..], &[b'y'; 24_000]].concat();
    for input in [http2, http1] {
        let server = capped("");
        let _flood = flood(&server, 3000, &input, false).await;
        assert_signer_is_served(&server).await;
        assert!(server.mebibytes("VmHWM") < 256.0, "{}", server.mebibytes("VmHWM"));
    }
}

#[tokio::test]
async fn a_caller_that_has_filled_the_queue_does_not_get_a_signer_refused() {
    let mut server = capped("--workers 1 --queue 64");
    let flooder = server.new_token("flooder", json!({"grants": ["sign:*"]})).await;
    let admin = server.token.replace(flooder);
    let flooder = Http2::connect(&server).await;
    server.token = admin;
    let press = join_all((0..400).map(async |_| {
        for _ in 0..1000 {
            let _ = flooder.grpc(SIGN, sign_frame(10_000)).await;
        }
    }));
    let sign = async {
        let overload =
            async || server.metric("lattisign_requests_refused_total", &["overload"]).await;
        until("the queue to fill", async || overload().await > 0.0).await;
        let signer = Http2::connect(&server).await;
        for _ in 0..10 {
            let outcomes = join_all((0..16).map(|_| signer.grpc(SIGN, sign_frame(0)))).await;
            assert_eq!(outcomes.into_iter().find(Result::is_err), None);
        }
    };
    tokio::select! {
        () = sign => {}
        _ = press => panic!("the flood ended first"),
    }
}

#[tokio::test]
async fn a_wrong_token_counts_against_the_rate_of_its_address() {
    let mut server = capped("--anonymous-rate 2");
    let admin = server.token.replace("lst_wrong".into());
    let calls = join_all((0..20).map(|_| server.refused(Http, ListKeys, json!({})))).await;
    let codes: std::collections::BTreeSet<_> = calls.iter().map(|failure| failure.code).collect();
    assert_eq!(Vec::from_iter(codes), ["RESOURCE_EXHAUSTED", "UNAUTHENTICATED"]);
    server.token = admin;
    assert!(server.can_sign("default").await);
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn wrong_tokens_force_few_polls_of_the_database() {
    let cluster = Cluster::prepare();
    cluster.configure("log_statement = all\n");
    cluster.resume();
    let mut server = cluster.home().serve("");
    server.token = Some("lst_wrong".into());
    let statements =
        || std::fs::read_to_string(cluster.path("log")).unwrap().matches("LOG:").count();
    let (before, started) = (statements(), std::time::Instant::now());
    join_all((0..8).map(async |_| {
        while started.elapsed() < Duration::from_secs(2) {
            server.refused(Http, ListKeys, json!({})).await;
        }
    }))
    .await;
    // There are four regular and four forced polls a second, and each is three statements.
    let polls = (statements() - before) / 3;
    assert!((1..=8 * (started.elapsed().as_secs() as usize + 2)).contains(&polls), "{polls}");
}

#[tokio::test]
async fn a_public_key_is_derived_once() {
    let server = capped("");
    for _ in 0..3 {
        server.ok(Grpc, GetPublicKey, json!({"key": "default"})).await;
    }
    let derived =
        server.metric("lattisign_operation_duration_seconds_count", &["public_key"]).await;
    assert_eq!(derived, 1.0);
}
