//! How long the server waits for a client.

use tokio::time::{sleep, timeout};

use super::*;

const LONG_REPLY: &[u8] = b"GET /zeros/4194304 HTTP/1.1\r\nhost: server\r\n\r\n";

async fn assert_stays(server: JoinHandle<()>) {
    assert!(timeout(Duration::from_secs(3 * 3600), server).await.is_err(), "it was closed");
}

/// The limit is 75 seconds, and an HTTP/2 client gets one more check interval in which to leave.
#[tokio::test(start_paused = true)]
async fn a_connection_that_falls_silent_at_any_point_is_closed() {
    let preface = super::http2::GREETING;
    let request = b"GET / HTTP/1.1\r\nhost: server\r\n\r\n";
    for (sent, seconds) in [
        (&[][..], 75),
        (&preface[..5], 75),
        (&preface[..24], 90),
        (preface, 90),
        (&request[..20], 75),
        (request, 75),
    ] {
        let (mut client, server) = connect();
        client.write_all(sent).await.unwrap();
        assert_eq!(timed(server).await.0, seconds, "{}", sent.escape_ascii());
    }
}

/// The time counts from the first check after the call.
#[tokio::test(start_paused = true)]
async fn an_idle_http2_connection_gets_an_hour_once_it_has_shown_a_token() {
    for (path, seconds) in [("/healthz", 15 + 75), ("/token", 15 + 3600)] {
        let (client, server) = connect();
        let client = Http2::over(client).await;
        client.get(path).await;
        assert_eq!(timed(server).await.0, seconds);
    }
}

#[tokio::test(start_paused = true)]
async fn an_open_stream_may_be_silent() {
    let (client, server) = connect();
    let client = Http2::over(client).await;
    let _open = client.get("/stream").await;
    assert_stays(server).await;
}

/// The first check sees the reply begin, and the cut comes at the first check past 75 seconds more.
#[tokio::test(start_paused = true)]
async fn a_client_that_never_reads_is_cut_off() {
    let (mut client, server) = connect();
    client.write_all(LONG_REPLY).await.unwrap();
    assert_eq!(timed(server).await.0, 15 + 90);

    // This one reads its socket, but never opens its window.
    let (client, server) = connect();
    let client = Http2::over(client).await;
    let _unread = client.get("/zeros/4194304").await;
    assert_eq!(timed(server).await.0, 15 + 90);
}

#[tokio::test(start_paused = true)]
async fn a_client_that_reads_every_75_seconds_is_not_cut_off() {
    let (mut client, server) = connect();
    client.write_all(LONG_REPLY).await.unwrap();
    tokio::spawn(async move {
        while client.read(&mut [0; 1024]).await.is_ok() {
            sleep(Duration::from_secs(75)).await;
        }
    });
    assert_stays(server).await;
}

#[tokio::test(start_paused = true)]
async fn a_body_has_a_minute() {
    let mut body = body_of(vec![vec![0]], false);
    let mut memory = account_with_room_for(100).empty_reservation(Memory::Bodies);
    let (seconds, read) = timed(read_body(&mut body, 100, &mut memory)).await;
    assert_eq!(seconds, 60);
    assert_eq!(read.err().unwrap().message(), "the request did not arrive within 60s");
}

/// Sends calls one after the other on each of `count` connections, and returns the seconds taken.
async fn seconds_for_calls(server: &TestServer, count: usize, path: &str, each: usize) -> u64 {
    let client = async |_| {
        let client = Http2::over(server.connect(4096).0).await;
        for _ in 0..each {
            client.get(path).await;
        }
    };
    timed(futures_util::future::join_all((0..count).map(client))).await.0
}

#[tokio::test(start_paused = true)]
async fn refusals_are_slowed_to_5000_a_second_and_served_calls_are_not() {
    let server = TestServer::new();
    assert_eq!(seconds_for_calls(&server, 50, "/healthz", 150).await, 0);
    // The first 5,000 are sent at once.
    assert_eq!(seconds_for_calls(&server, 50, "/refused", 250).await, 1);
}

#[tokio::test(start_paused = true)]
async fn during_a_flood_a_refusal_waits_two_seconds_unless_it_is_the_first_or_a_tokens() {
    let server = TestServer::new();
    let client = Http2::over(server.connect(4096).0).await;
    let with_token = Http2::over(server.connect(4096).0).await;
    with_token.get("/token").await;
    server.0.anonymous.refusal_delay(1_000_000);
    for (client, seconds) in [(&with_token, 0), (&with_token, 0), (&client, 0), (&client, 2)] {
        assert_eq!(timed(client.get("/refused")).await.0, seconds);
    }
}
