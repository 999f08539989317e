//! The limit on connections, and who gives way at it.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use tokio::runtime::Handle;

use super::*;

/// The clock stands still while the client's thread runs, so no connection times out.
async fn with_64_connections(client: impl FnOnce(SocketAddr) + Send + 'static) {
    let listener = Listener::ops(([127, 0, 0, 1], 0).into(), metrics()).await.unwrap();
    let (address, never) = (listener.address, CancellationToken::new());
    tokio::spawn(listener.serve(Arc::new(TestHandler::default()), never.clone(), never));
    tokio::task::spawn_blocking(move || client(address)).await.unwrap();
}

fn open(address: SocketAddr, count: usize) -> Vec<TcpStream> {
    (0..count).map(|_| TcpStream::connect(address).unwrap()).collect()
}

/// Returns an empty reply if the connection is closed.
fn ask(mut socket: &TcpStream, path: &str) -> String {
    let mut reply = [0; 1024];
    let request = format!("GET {path} HTTP/1.1\r\nhost: server\r\n\r\n");
    let read = socket.write_all(request.as_bytes()).and_then(|()| socket.read(&mut reply));
    String::from_utf8_lossy(&reply[..read.unwrap_or(0)]).into_owned()
}

fn is_kept(socket: &TcpStream, path: &str) -> bool {
    let reply = ask(socket, path);
    assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
    !reply.contains("connection: close")
}

#[tokio::test(start_paused = true)]
async fn sixteen_connections_past_the_limit_get_one_answer() {
    with_64_connections(|address| {
        let sockets = open(address, 81);
        assert_eq!(ask(&sockets[80], "/healthz"), "");
        assert!(ask(&sockets[78], "/anonymous").contains("at its limit of 64 connections"));
        assert_eq!(
            [63, 64, 79].map(|index| is_kept(&sockets[index], "/healthz")),
            [true, false, false]
        );
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn silent_connections_give_way_to_newer_ones_and_to_a_token() {
    with_64_connections(|address| {
        let first_signer = open(address, 1).remove(0);
        assert!(is_kept(&first_signer, "/token"));
        let crowd = open(address, 100);
        assert_eq!(ask(&crowd[99], "/healthz"), "");
        Handle::current().block_on(tokio::time::advance(Duration::from_secs(2)));
        let signers = open(address, 30);
        assert!(signers.iter().all(|signer| is_kept(signer, "/token")));
        assert!(is_kept(&first_signer, "/token"));
        assert_eq!(ask(&crowd[0], "/healthz"), "");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn one_token_gives_way_to_another_until_it_has_half() {
    with_64_connections(|address| {
        let connect = |token: &str| {
            let socket = open(address, 1).remove(0);
            ask(&socket, token).starts_with("HTTP/1.1 200").then_some(socket)
        };
        let [first, second] = ["/token/1", "/token/2"]
            .map(|token| (0..70).map_while(|_| connect(token)).collect::<Vec<_>>());
        assert_eq!([first.len(), second.len()], [64, 32]);
        assert_eq!(ask(&first[31], "/healthz"), "");
        assert!(is_kept(&first[32], "/healthz"));
    })
    .await;
}

#[test]
fn in_a_large_crowd_the_oldest_gives_way_at_once() {
    for (limit, has_room) in [(239, false), (240, true)] {
        let slots = Slots::new(limit, "");
        (0..limit + 16).for_each(|_| drop(slots.add().unwrap()));
        assert_eq!(slots.add().is_ok(), has_room);
    }
}
