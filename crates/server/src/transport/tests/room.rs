//! The room that a port has for connections and replies.

use std::io::{Read, Write};
use std::net::TcpStream;

use http_body_util::BodyExt;

use super::connection::CALL_BYTES;
use super::*;

/// The clock stands still while the client's thread runs, so no connection times out.
#[tokio::test(start_paused = true)]
async fn the_operations_port_keeps_64_connections_and_answers_16_more_once() {
    let listener = Listener::ops(([127, 0, 0, 1], 0).into()).await.unwrap();
    let (address, never) = (listener.address, CancellationToken::new());
    tokio::spawn(listener.serve(routes(), never.clone(), never));
    let client = move || {
        let sockets: Vec<_> = (0..81).map(|_| TcpStream::connect(address).unwrap()).collect();
        let ask = |mut socket: &TcpStream, path| {
            let mut reply = [0; 1024];
            let request = format!("GET {path} HTTP/1.1\r\nhost: server\r\n\r\n");
            let read = socket.write_all(request.as_bytes()).and_then(|()| socket.read(&mut reply));
            String::from_utf8_lossy(&reply[..read.unwrap_or(0)]).into_owned()
        };
        assert_eq!(ask(&sockets[80], "/healthz"), "");
        assert!(ask(&sockets[78], "/other").contains("at its limit of 64 connections"));
        for (index, is_kept) in [(63, true), (64, false), (79, false)] {
            let reply = ask(&sockets[index], "/healthz");
            assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
            assert_eq!(!reply.contains("connection: close"), is_kept, "{index}");
        }
    };
    tokio::task::spawn_blocking(client).await.unwrap();
}

#[tokio::test]
async fn unread_replies_may_take_256_mebibytes_and_half_of_it_on_one_connection() {
    let port = Arc::new(Port::new(routes()));
    let with_token = async || {
        let mut client = Http2::over(connect_to(port.clone(), 4096).0).await;
        client.get("/token").await;
        client
    };
    let refusal = async |client: &mut Http2, length: usize| {
        let body = client.get(&format!("/zeros/{length}")).await.into_body();
        String::from_utf8_lossy(&body.collect().await.unwrap().to_bytes()).into_owned()
    };
    // The call's own share is given up only once the reply has found room.
    let longest = (128 << 20) - CALL_BYTES;
    let mut unread = Vec::new();
    for _ in 0..2 {
        let mut client = with_token().await;
        let message = refusal(&mut client, longest + 1).await;
        assert!(message.contains("this connection are at their limit of 134217728"));
        let reply = client.get(&format!("/zeros/{longest}")).await;
        assert_eq!(reply.status(), 200);
        unread.push((client, reply));
    }
    let message = refusal(&mut with_token().await, 192 << 10).await;
    assert!(message.contains("all callers are at their limit of 268435456"));
}

#[tokio::test]
async fn a_stream_with_no_room_for_its_replies_ends_with_a_status() {
    let mut client = Http2::over(connect().0).await;
    let body = client.get("/flood").await.into_body().collect().await.unwrap();
    let status = tonic::Status::from_header_map(body.trailers().unwrap()).unwrap();
    assert_eq!(status.code(), tonic::Code::Unavailable);
    assert!(status.message().contains("this connection are at their limit of 33554432 bytes"));
    assert_eq!(body.to_bytes().len(), 10);
}
