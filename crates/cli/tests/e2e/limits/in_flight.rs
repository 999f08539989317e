//! The limits on what many requests hold together.

use futures_util::future::join_all;
use lattisign_proto::v1;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::api::{BOTH, Rpc::*, base64};
use crate::harness::{assert_mentions, eventually, until};

const BUSY: &str = "UNAVAILABLE";

#[tokio::test]
async fn connections() {
    let server = capped("--max-connections 3");
    let mut open = Vec::new();
    for _ in 0..3 {
        open.push(Http2::connect(&server).await);
        assert_eq!(open.last().unwrap().grpc(SIGN, sign_frame(0)).await, Ok(()));
    }
    for via in BOTH {
        let refusal = server.refused(via, Sign, json!({"key": "default", "message": ""})).await;
        refusal.assert(BUSY, "limit of 3 connections (--max-connections)");
    }
    assert!(server.is_ready().await);
    assert_eq!(Http2::connect(&server).await.grpc(HEALTH, framed(b"")).await, Ok(()));
    assert_eq!(server.metric("lattisign_requests_refused_total", &["overload"]).await, 2.0);
    assert_eq!(open[0].grpc(SIGN, sign_frame(0)).await, Ok(()));
    open.pop();
    until("the connection slot to be free", async || server.can_sign("default").await).await;
}

#[tokio::test]
async fn calls_on_one_connection() {
    const RST_STREAM: u8 = 3;
    // These are the headers in HPACK: POST, http, the path and the content type.
    let head = b"\x83\x86\x04\x1c/grpc.health.v1.Health/Check\x0f\x10\x10application/grpc";
    let mut sent = [&b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"[..], &frame(4, 0, 0, b"")].concat();
    sent.extend((0..1025).flat_map(|call| frame(1, 4, 2 * call + 1, head)));

    let server = capped("");
    let mut socket = TcpStream::connect(&server.address).await.unwrap();
    socket.write_all(&sent).await.unwrap();
    loop {
        let mut received = vec![0; 9];
        socket.read_exact(&mut received).await.unwrap();
        received.resize(9 + usize::from(received[2]), 0);
        socket.read_exact(&mut received[9..]).await.unwrap();
        if received[3] == RST_STREAM {
            const REFUSED_STREAM: u32 = 7;
            assert_eq!(received, frame(RST_STREAM, 0, 2049, &REFUSED_STREAM.to_be_bytes()));
            break;
        }
    }
}

#[tokio::test]
async fn anonymous_calls_cannot_crowd_out_a_token() {
    let server = capped("--anonymous-rate 1000000");
    let open = async |client: &Http2| client.send(grpc_head(REFLECTION), stream::pending()).await;
    let mut held = Vec::new();
    // The first four connections use up 64 MiB at 16 KiB a call. The fifth makes the three calls
    // that every connection is allowed.
    for calls in [1024, 1024, 1024, 1024, 3] {
        let mut anonymous = Http2::connect(&server).await;
        anonymous.token = None;
        let streams = join_all((0..calls).map(|_| open(&anonymous))).await;
        assert!(streams.iter().all(|stream| !stream.headers().contains_key("grpc-status")));
        held.push((anonymous, streams));
    }
    let refusal = grpc_outcome(open(&held[4].0).await).await.unwrap_err();
    refusal.assert(BUSY, "of all callers are at their limit of 67108864 bytes");

    let client = Http2::connect(&server).await;
    assert_eq!(client.grpc(SIGN, sign_frame(0)).await, Ok(()));
    let outcomes = join_all((0..100).map(|_| client.grpc(SIGN, sign_frame(0)))).await;
    assert!(outcomes.iter().all(Result::is_ok));
    assert!(server.is_ready().await);
}

#[tokio::test]
async fn unread_replies() {
    let mut server = capped("--anonymous-rate 1000000");
    let length = server.http("GET", "/openapi.json", "").await.body.len();
    let token = server.token.take();
    let non_reader = Http2::with_window(&server, 0).await;
    let ask = || non_reader.send(http::Request::get("http://server/openapi.json"), stream::empty());
    let mut unread = Vec::new();
    for _ in 0..((32 << 20) - (16 << 10)) / length {
        unread.push(ask().await);
        assert_eq!(unread.last().unwrap().status(), 200);
    }
    assert_eq!(ask().await.status(), 503);
    server.token = token;
    assert!(server.can_sign("default").await);
    unread.clear();
    until("the room to be given back", async || ask().await.status() == 200).await;
}

/// The bound also allows for the replies in the first write, and for those that are queued behind
/// it.
#[tokio::test]
async fn a_stream_is_read_256_requests_or_2_mebibytes_ahead() {
    for (length, ahead) in [(1000, 256.0), (128 << 10, 16.0)] {
        let server = capped("");
        let non_reader = Http2::with_window(&server, 0).await;
        let requests = stream::repeat(framed(&stream_message(length))).take(1000);
        let _unread = non_reader.send(grpc_head(SIGN_STREAM), requests).await;
        let signed = async || server.metric("lattisign_signatures_total", &[]).await;
        until("the first signature", async || signed().await > 0.0).await;
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        assert!(signed().await <= 2.0 * ahead + 10.0);
    }
}

/// Returns the HTTP head of a sign request whose body has `length` bytes.
fn head(server: &Server, length: usize, more: &str) -> String {
    let token = server.token.as_ref().unwrap();
    format!(
        "POST /v1/keys/default/sign HTTP/1.1\r\nhost: x\r\nauthorization: bearer {token}\r\n\
         content-length: {length}\r\n{more}\r\n"
    )
}

/// Sends 128 MiB of bodies that each lack their last byte, and waits until the server has them.
async fn hold_a_tokens_share(server: &Server) -> Vec<TcpStream> {
    let call = head(server, (4 << 20) + 1, "") + &" ".repeat(4 << 20);
    let mut sockets = Vec::new();
    for _ in 0..32 {
        sockets.push(TcpStream::connect(&server.address).await.unwrap());
        sockets.last_mut().unwrap().write_all(call.as_bytes()).await.unwrap();
    }
    let port = format!(":{:04X} ", sockets[0].peer_addr().unwrap().port());
    eventually("the kernel's queues to empty", || {
        let table = server.proc("net/tcp");
        let mut established =
            table.lines().filter(|line| line.contains(&port) && line.contains(" 01 "));
        established.all(|line| line.contains(" 00000000:00000000 ")).then_some(())
    });
    sockets
}

#[tokio::test]
async fn bodies_of_one_token_and_of_all() {
    let mut server = capped("");
    let mut others = Vec::new();
    for name in ["second", "third"] {
        others.push(server.new_token(name, json!({"grants": ["sign:*"]})).await);
    }
    let request = json!({"key": "default", "message": base64(vec![0; 100_000])});
    let share = "of this token are at their limit of 134217728 bytes";

    let first = hold_a_tokens_share(&server).await;
    for via in BOTH {
        server.refused(via, Sign, request.clone()).await.assert(BUSY, share);
    }
    let streamed =
        Http2::connect(&server).await.grpc(SIGN_STREAM, framed(&stream_message(100_000))).await;
    streamed.unwrap_err().assert(BUSY, share);
    let small = v1::SignStreamRequest { id: 1, request: Some(sign_request(0)) };
    let replies = server.signing().sign_stream(server.authorized(stream::iter([small]))).await;
    let reply = replies.unwrap().into_inner().message().await.unwrap().unwrap();
    assert_mentions(&reply.result.unwrap().error.unwrap().message, share);
    assert!(server.can_sign("default").await);

    server.token = others.pop();
    server.ok(BOTH[0], Sign, request.clone()).await;
    let _second = hold_a_tokens_share(&server).await;
    server.token = others.pop();
    let refusal = server.refused(BOTH[0], Sign, request.clone()).await;
    refusal.assert(BUSY, "of all callers are at their limit of 268435456 bytes");
    assert!(server.can_sign("default").await);

    drop(first);
    let signs = async || server.call(BOTH[0], Sign, request.clone()).await.is_ok();
    until("the room to be given back", signs).await;
}

#[tokio::test]
async fn a_full_queue_refuses_a_call_before_its_body_is_sent() {
    let server = capped("--workers 1 --queue 1 --backend portable --precompute-budget 0");
    let client = Http2::connect(&server).await;
    let press = async || {
        for _ in 0..100_000 {
            let _ = client.grpc(SIGN, sign_frame(0)).await;
        }
    };
    // Batches keep the only worker busy, so that single calls have to wait in the queue.
    let batch = v1::SignBatchRequest { requests: vec![sign_request(0); 512] };
    let occupy = async {
        for _ in 0..1000 {
            let _ = server.signing().sign_batch(server.authorized(batch.clone())).await;
        }
    };
    let is_refused = async || {
        let mut socket = TcpStream::connect(&server.address).await.unwrap();
        socket.write_all(head(&server, 100, "expect: 100-continue\r\n").as_bytes()).await.unwrap();
        let mut reply = [0; 1024];
        let length = socket.read(&mut reply).await.unwrap();
        reply[..length].starts_with(b"HTTP/1.1 503")
    };
    tokio::select! {
        () = until("a refusal in place of `100 Continue`", is_refused) => {}
        _ = futures_util::future::join(press(), occupy) => panic!("no call was refused"),
    }
    until("the queue to empty", async || server.can_sign("default").await).await;
}
