//! How long the server waits for a client.

use tokio::time::{sleep, timeout};

use super::body::tests::{STRANGER, body_of};
use super::*;

const LONG_REPLY: &[u8] = b"GET /zeros/4194304 HTTP/1.1\r\nhost: server\r\n\r\n";

async fn assert_stays(server: JoinHandle<()>) {
    assert!(timeout(Duration::from_secs(3 * 3600), server).await.is_err(), "it was closed");
}

/// 75 seconds, and on HTTP/2 one more look in which to leave.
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

/// The time counts from the first look after the call.
#[tokio::test(start_paused = true)]
async fn an_idle_http2_connection_gets_an_hour_once_it_has_shown_a_token() {
    for (path, seconds) in [("/healthz", 15 + 75), ("/token", 15 + 3600)] {
        let (client, server) = connect();
        let mut client = Http2::over(client).await;
        client.get(path).await;
        assert_eq!(timed(server).await.0, seconds);
    }
}

#[tokio::test(start_paused = true)]
async fn an_open_stream_may_be_silent() {
    let (client, server) = connect();
    let mut client = Http2::over(client).await;
    let _open = client.get("/stream").await;
    assert_stays(server).await;
}

/// The first look sees the reply begin, and the cut comes at the first look past 75 seconds more.
#[tokio::test(start_paused = true)]
async fn a_client_that_never_reads_is_cut_off() {
    let (mut client, server) = connect();
    client.write_all(LONG_REPLY).await.unwrap();
    assert_eq!(timed(server).await.0, 15 + 90);

    // This one reads its socket, but never opens its window.
    let (client, server) = connect();
    let mut client = Http2::over(client).await;
    let _unread = client.get("/zeros/4194304").await;
    assert_eq!(timed(server).await.0, 15 + 90);
}

#[tokio::test(start_paused = true)]
async fn a_client_that_reads_every_75_seconds_is_not() {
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
    let (seconds, read) = timed(Arc::new(Bodies::new(100)).read(&STRANGER, &mut body, 100)).await;
    assert_eq!(seconds, 60);
    assert_eq!(read.err().unwrap().message, "the request did not arrive within 60s");
}

#[tokio::test(start_paused = true)]
async fn strangers_have_16_turns_for_each_worker_and_wait_five_seconds_for_one() {
    let mut config = Config::new("unused".into());
    config.workers = 3.try_into().unwrap();
    let strangers = Strangers::new(&config);
    let (seconds, mut turns) =
        timed(futures_util::future::try_join_all((0..48).map(|_| strangers.turn(0)))).await;
    assert_eq!(seconds, 0);
    let (seconds, refused) = timed(strangers.turn(0)).await;
    assert_eq!((seconds, refused.unwrap_err().code), (5, Code::Unavailable));

    let give_one_back = async {
        sleep(Duration::from_millis(4999)).await;
        turns.as_mut().unwrap().pop();
    };
    assert!(tokio::join!(strangers.turn(0), give_one_back).0.is_ok());
}
