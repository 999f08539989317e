//! The memory that a port has for bodies and replies.

use super::super::body::CALL_BYTES;
use super::*;
use crate::error::Refusal;

#[tokio::test(start_paused = true)]
async fn a_body_is_bounded_in_size_time_and_its_share_of_memory() {
    const LIMIT: usize = 100_000;
    let account = account_with_room_for(LIMIT);
    let read = async |length: usize, ends| {
        let pieces = [length / 2, 0, length - length / 2].map(|length| vec![7; length]);
        let mut memory = account.empty_reservation(Memory::Bodies);
        let body = read_body(&mut body_of(pieces.into(), ends), LIMIT, &mut memory).await;
        body.map(|body| (body, memory)).map_err(|error| error.refusal().unwrap())
    };
    assert_eq!(read(LIMIT + 1, true).await.err(), Some(Refusal::Size));
    assert_eq!(read(LIMIT, false).await.err(), Some(Refusal::Deadline));
    let (body, memory) = read(LIMIT, true).await.unwrap();
    assert_eq!(body, vec![7; LIMIT]);
    assert_eq!(read(CALL_BYTES + 1, true).await.err(), Some(Refusal::Overload));
    assert!(read(CALL_BYTES, true).await.is_ok());
    drop(memory);
    assert!(read(LIMIT, true).await.is_ok());
}

#[tokio::test]
async fn unread_replies_may_take_256_mebibytes_and_half_of_it_for_one_token() {
    let server = TestServer::new();
    let with_token = async |token: usize| {
        let client = Http2::over(server.connect(4096).0).await;
        client.get(&format!("/token/{token}")).await;
        client
    };
    let refusal = async |client: &Http2, length: usize| {
        let body = client.get(&format!("/zeros/{length}")).await.into_body();
        String::from_utf8_lossy(&body.collect().await.unwrap().to_bytes()).into_owned()
    };
    // The call's own share is given up only once the reply has found room.
    let longest = (128 << 20) - CALL_BYTES;
    let mut unread = Vec::new();
    for token in 0..2 {
        let client = with_token(token).await;
        let message = refusal(&client, longest + 1).await;
        assert!(message.contains("this token are at their limit of 134217728"));
        let reply = client.get(&format!("/zeros/{longest}")).await;
        assert_eq!(reply.status(), 200);
        assert!(refusal(&with_token(token).await, 192 << 10).await.contains("of this token"));
        unread.push((client, reply));
    }
    let message = refusal(&with_token(2).await, 192 << 10).await;
    assert!(message.contains("all callers are at their limit of 268435456"));
}

#[tokio::test]
async fn a_stream_with_no_room_for_its_replies_ends_with_a_status() {
    let client = Http2::over(connect().0).await;
    let body = client.get("/flood").await.into_body().collect().await.unwrap();
    let status = tonic::Status::from_header_map(body.trailers().unwrap()).unwrap();
    assert_eq!(status.code(), tonic::Code::Unavailable);
    assert!(status.message().contains("this connection are at their limit of 33554432 bytes"));
    assert_eq!(body.to_bytes().len(), 10);
}

#[tokio::test]
async fn shared_replies_of_any_size_need_no_room() {
    let server = TestServer::new();
    let client = Http2::over(server.connect(1 << 20).0).await;
    let mut replies =
        futures_util::future::join_all((0..200).map(|_| client.get("/shared/1000"))).await;
    assert!(replies.iter().all(|reply| reply.status() == 200));
    let last = replies.pop().unwrap();
    drop(replies);
    assert_eq!(last.collect().await.unwrap().to_bytes().len(), 1000 << 16);
}
