//! The service survives a lack of file descriptors, clients that vanish, and a failing random
//! generator.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::api::{BOTH, Rpc::*, Via::*};
use crate::database::Cluster;
use crate::harness::{assert_mentions, eventually, expect, until};

fn silent_connections(server: &Server, count: usize) -> Vec<std::net::TcpStream> {
    (0..count).map(|_| std::net::TcpStream::connect(&server.address).unwrap()).collect()
}

/// Connects through a TCP relay. Aborting the relay's task closes the socket without an HTTP/2
/// GOAWAY.
async fn connect_through_relay(server: &Server, window: u32) -> (Http2, tokio::task::AbortHandle) {
    let mut far = TcpStream::connect(&server.address).await.unwrap();
    let relay = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = relay.local_addr().unwrap().to_string();
    let relay_task = tokio::spawn(async move {
        let (mut near, _) = relay.accept().await?;
        [&near, &far].iter().try_for_each(|socket| socket.set_nodelay(true))?;
        tokio::io::copy_bidirectional(&mut near, &mut far).await
    });
    (Http2::at(&address, server.token.clone(), window).await, relay_task.abort_handle())
}

/// Connects through a slow relay, so that the server's output waits in its socket buffer.
async fn connect_by_slow_link(server: &Server) -> Http2 {
    let far = tokio::net::TcpSocket::new_v4().unwrap();
    far.set_recv_buffer_size(4096).unwrap();
    let far = far.connect(server.address.parse().unwrap()).await.unwrap();
    let relay = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = relay.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        let (mut from_client, mut to_client) = relay.accept().await?.0.into_split();
        let (mut from_server, mut to_server) = far.into_split();
        tokio::spawn(async move { tokio::io::copy(&mut from_client, &mut to_server).await });
        let mut piece = [0; 4096];
        while let length @ 1.. = from_server.read(&mut piece).await? {
            to_client.write_all(&piece[..length]).await?;
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        std::io::Result::Ok(())
    });
    Http2::at(&address, server.token.clone(), 64 << 10).await
}

/// The client sends window updates as it reads. If the server had closed its socket, the kernel
/// would answer them with a reset.
#[tokio::test]
async fn the_last_reply_of_a_connection_survives_a_slow_link() {
    let server = capped("--drain-timeout 600");
    let client = connect_by_slow_link(&server).await;
    assert_eq!(client.grpc(SIGN, sign_frame(0)).await, Ok(()));
    let id = server.id().to_string();
    // The reply to this batch just fits the flow-control window, so the server finishes writing it
    // at once.
    let batch = lattisign_proto::v1::SignBatchRequest { requests: vec![sign_request(0); 19] };
    let body = stream::once(async move {
        expect(0, std::process::Command::new("sh").args(["-c", "kill $0", &id]));
        // The pause lets the GOAWAY arrive and be acknowledged.
        tokio::time::sleep(Duration::from_millis(500)).await;
        framed(&batch.encode_to_vec())
    });
    let reply = client.send(grpc_head("/lattisign.v1.SigningService/SignBatch"), body).await;
    assert_eq!(grpc_outcome(reply).await, Ok(()));
    tokio::task::spawn_blocking(|| server.wait_for_clean_exit()).await.unwrap();
}

#[tokio::test]
async fn connections_leave_descriptors_for_the_store_and_the_audit_log() {
    let server = serve_after(Home::new(), "ulimit -n 128; ulimit -S -n 50", "--audit-log audit");
    assert_mentions(&server.home.log(), r#""open_files":128,"possible":64"#);
    let client = Http2::connect(&server).await;
    let idle_connections = silent_connections(&server, 128);
    let mut last = idle_connections.last().unwrap();
    assert_eq!(std::io::Read::read(&mut last, &mut [0]).unwrap(), 0, "it is closed at once");

    std::fs::rename(server.home.path("audit"), server.home.path("audit.1")).unwrap();
    until("a new audit log", async || {
        assert_eq!(client.grpc(SIGN, sign_frame(0)).await, Ok(()));
        server.home.path("audit").exists()
    })
    .await;
    let rotation = framed(b"\x0a\x07default");
    assert_eq!(client.grpc("/lattisign.v1.KeyService/RotateKey", rotation).await, Ok(()));
    assert!(!server.home.log().contains("cannot accept"));
}

#[tokio::test]
async fn running_out_of_descriptors_only_delays_new_connections() {
    let server = capped("");
    let client = Http2::connect(&server).await;
    assert_eq!(client.grpc(SIGN, sign_frame(0)).await, Ok(()));
    let few = Rlimit { current: Some(40), maximum: Some(40) };
    prlimit(Pid::from_raw(server.id() as i32), Resource::Nofile, few).unwrap();

    let idle_connections = silent_connections(&server, 60);
    eventually("the descriptors to run out", || {
        server.home.log().contains("cannot accept a connection").then_some(())
    });
    assert_eq!(client.grpc(SIGN, sign_frame(0)).await, Ok(()));
    drop(idle_connections);
    assert!(server.can_sign("default").await);
}

#[tokio::test]
async fn a_stream_that_is_never_read_is_held_back_and_its_client_may_vanish() {
    // With a limit of one connection, the next client gets in only after the server has released
    // this one.
    let server = capped("--max-connections 1");
    let (client, relay_task) = connect_through_relay(&server, 0).await;
    let sent = Arc::new(AtomicUsize::new(0));
    let (message, counter) = (framed(&stream_message(32)), sent.clone());
    let requests = stream::iter(0..100_000).map(move |_| {
        counter.fetch_add(1, Relaxed);
        message.clone()
    });
    let _unread = client.send(grpc_head(SIGN_STREAM), requests).await;
    let mut before = 0;
    until("the sender to be held back", async || {
        tokio::time::sleep(Duration::from_millis(300)).await;
        let signed = server.metric("lattisign_signatures_total", &[]).await;
        signed > 0.0 && std::mem::replace(&mut before, sent.load(Relaxed)) == sent.load(Relaxed)
    })
    .await;
    assert!(server.metric("lattisign_signatures_total", &[]).await <= 512.0);
    // Each short message is a separate frame, and the server must not treat those frames as a
    // flood.
    assert!((4000..20_000).contains(&sent.load(Relaxed)));
    assert!(!relay_task.is_finished());

    relay_task.abort();
    until("the connection to be gone", async || server.can_sign("default").await).await;
    assert_eq!(server.metric("lattisign_queue_depth", &[]).await, 0.0);
}

#[tokio::test]
async fn clients_that_vanish_in_the_middle_of_a_message_leave_nothing_held() {
    let server = capped("");
    let mut body = framed(&stream_message(0)).repeat(50);
    body.extend(&framed(&stream_message(4 << 20))[..4 << 20]);
    // Together these bodies exceed a token's memory budget, so the last call fails if any is
    // leaked.
    for _ in 0..60 {
        let (sent, is_sent) = tokio::sync::oneshot::channel();
        let pieces: Vec<_> = body.chunks(64 << 10).map(<[u8]>::to_vec).collect();
        let fall_silent = stream::once(async {
            sent.send(()).unwrap();
            std::future::pending().await
        });
        let (client, relay_task) = connect_through_relay(&server, 1 << 20).await;
        let _replies =
            client.send(grpc_head(SIGN_STREAM), stream::iter(pieces).chain(fall_silent)).await;
        is_sent.await.unwrap();
        relay_task.abort();
    }
    let client = Http2::connect(&server).await;
    assert_eq!(client.grpc(SIGN_STREAM, framed(&stream_message(4 << 20))).await, Ok(()));
    assert_eq!(server.metric("lattisign_requests_refused_total", &["overload"]).await, 0.0);
}

#[tokio::test]
#[cfg(target_env = "gnu")]
async fn a_request_fails_when_the_random_generator_does() {
    let home = Home::new();
    home.write("random.c", include_str!("failing_random.c"));
    expect(0, home.command("cc").args(["-shared", "-fPIC", "-o", "random.so", "random.c"]));
    let server = serve_after(home, "export LD_PRELOAD=./random.so", "");
    server.ok(Http, CreateKey, json!({"name": "kem", "algorithm": "ML-KEM-768"})).await;
    server.ok(Http, CreateKey, json!({"name": "jwt", "purpose": "jwt"})).await;
    let calls = [
        (Sign, json!({"key": "default", "message": ""})),
        (SignJwt, json!({"key": "jwt", "claims": {}, "ttl_seconds": 60})),
        (Encapsulate, json!({"key": "kem"})),
        (CreateCertificate, json!({"key": "default"})),
        (CreateKey, json!({"name": "new"})),
        (RotateKey, json!({"key": "default"})),
        (CreateToken, json!({"name": "new", "grants": ["admin"]})),
    ];
    let (verification, _) = server.sign("default").await;

    server.home.write("no-randomness", "");
    for via in BOTH {
        for (rpc, request) in calls.clone() {
            assert_eq!(server.refused(via, rpc, request).await.code, "INTERNAL", "{rpc:?}");
        }
        assert_eq!(server.ok(via, Verify, verification.clone()).await["valid"], true);
    }
    assert_mentions(&server.home.log(), "random");

    std::fs::remove_file(server.home.path("no-randomness")).unwrap();
    assert_eq!(server.sign("default").await.1, 1, "the failed rotation made no version");
    for (rpc, request) in calls {
        server.ok(Grpc, rpc, request).await;
    }
}

#[tokio::test]
async fn a_reader_that_keeps_a_destroyed_secret_in_sqlites_log_is_reported() {
    use sqlx::Connection;
    let server = capped("--destruction-delay 0");
    let store = server.home.data("lattisign.db");
    let mut reader = sqlx::SqliteConnection::connect(store.to_str().unwrap()).await.unwrap();
    sqlx::raw_sql("BEGIN; SELECT * FROM lattisign_records").execute(&mut reader).await.unwrap();
    server.ok(Http, DestroyKey, json!({"key": "default"})).await;
    eventually("a warning", || {
        server.home.log().contains("another program is reading").then_some(())
    });
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn changes_are_durable_even_where_postgres_is_set_to_lose_them() {
    let cluster = Cluster::prepare();
    cluster.configure("synchronous_commit = off\n");
    cluster.resume();
    let server = cluster.home().serve("");
    // The default is evaluated in the server's own session.
    let column = "ALTER TABLE lattisign_records ADD commit_mode text;
        ALTER TABLE lattisign_records ALTER commit_mode SET DEFAULT current_setting('synchronous_commit')";
    server.home.sql(column).await;
    server.ok(Http, CreateKey, json!({"name": "new"})).await;
    assert_eq!(server.home.sql("SHOW synchronous_commit").await, ["off"]);
    let modes = server.home.sql("SELECT commit_mode FROM lattisign_records WHERE name = 'new'");
    assert_eq!(modes.await, ["on"]);
}
