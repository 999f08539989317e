//! What h2 allows, shown with frames that no client library would send.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::*;

/// The preface, and settings that change nothing.
pub(super) const GREETING: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const GOAWAY: u8 = 7;
const WINDOW_UPDATE: u8 = 8;
const ACK: u8 = 1;

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// A GET of `/stream`, in HPACK, whose body is still to come.
fn open(call: u32) -> Vec<u8> {
    frame(HEADERS, 4, 2 * call + 1, b"\x82\x86\x04\x07/stream")
}

struct Raw {
    pipe: DuplexStream,
    server: JoinHandle<()>,
    /// The kind and payload of each frame so far.
    received: Vec<(u8, Vec<u8>)>,
}

impl Raw {
    async fn connect() -> Self {
        let (mut pipe, server) = TestServer::new().connect(16 << 20);
        pipe.write_all(GREETING).await.unwrap();
        let mut raw = Self { pipe, server, received: Vec::new() };
        raw.send(Vec::new()).await.unwrap();
        raw.send(frame(SETTINGS, ACK, 0, b"")).await.unwrap();
        raw
    }

    /// Returns once the server has read it all, or with the text of its GOAWAY.
    async fn send(&mut self, frames: Vec<u8>) -> Result<(), String> {
        self.pipe.write_all(&[frames, frame(PING, 0, 0, &[0; 8])].concat()).await.unwrap();
        loop {
            let mut head = [0; 9];
            self.pipe.read_exact(&mut head).await.unwrap();
            let mut payload = vec![0; u16::from_be_bytes([head[1], head[2]]).into()];
            self.pipe.read_exact(&mut payload).await.unwrap();
            match head[3] {
                PING => return Ok(()),
                GOAWAY => return Err(String::from_utf8_lossy(&payload[8..]).into()),
                kind => self.received.push((kind, payload)),
            }
        }
    }
}

#[tokio::test]
async fn a_call_may_have_256_kibibytes_unread_and_a_connection_8_mebibytes() {
    let received = Raw::connect().await.received;
    let first = |wanted| &received.iter().find(|(kind, _)| *kind == wanted).unwrap().1;
    let call_window = [&[0, 4][..], &(256u32 << 10).to_be_bytes()].concat();
    assert!(first(SETTINGS).chunks(6).any(|setting| setting == call_window));
    assert_eq!(first(WINDOW_UPDATE), &((8u32 << 20) - 65_535).to_be_bytes());
}

#[tokio::test(start_paused = true)]
async fn a_client_may_cancel_any_number_of_calls_and_is_slowed_to_5000_a_second() {
    const CANCEL: [u8; 4] = 8u32.to_be_bytes();
    for (calls, seconds) in [(1025, 0), (12_500, 1)] {
        let open = |call: u32| frame(HEADERS, 4, 2 * call + 1, b"\x82\x86\x04\x07/sleeps");
        let cancel = |call: u32| [open(call), frame(RST_STREAM, 0, 2 * call + 1, &CANCEL)].concat();
        let mut raw = Raw::connect().await;
        let (taken, outcome) = timed(raw.send((0..calls).flat_map(cancel).collect())).await;
        assert_eq!((taken.min(1), outcome), (seconds, Ok(())));
    }
}

#[tokio::test]
async fn short_frames_may_wait_until_they_lack_4_mebibytes() {
    // A message of a stream, with 32 bytes to sign.
    const USUAL: usize = 52;
    for (calls, frames, length, is_allowed) in [
        (1, 16_448, 1, true),
        (1, 16_449, 1, false),
        (4, (256 << 10) / USUAL, USUAL, true),
        (5, (256 << 10) / USUAL, USUAL, false),
    ] {
        let fill = |call| frame(DATA, 0, 2 * call + 1, &vec![0; length]).repeat(frames);
        let sent = (0..calls).flat_map(|call| [open(call), fill(call)].concat()).collect();
        let outcome = if is_allowed { Ok(()) } else { Err("too_many_data_frames".into()) };
        assert_eq!(Raw::connect().await.send(sent).await, outcome, "{calls} of {frames}");
    }
}

#[tokio::test(start_paused = true)]
async fn after_its_last_frame_the_server_listens_until_the_client_closes_or_for_ten_seconds() {
    for (closes, seconds) in [(true, 0), (false, 10)] {
        let mut raw = Raw::connect().await;
        raw.send(open(0)).await.unwrap();
        // A ping on a stream is an error, which ends the connection.
        raw.send(frame(PING, 0, 1, &[0; 8])).await.unwrap_err();
        raw.pipe.read_to_end(&mut Vec::new()).await.unwrap();
        raw.pipe.write_all(&frame(WINDOW_UPDATE, 0, 0, &[0, 0, 0, 1])).await.unwrap();
        let _kept = (!closes).then_some(raw.pipe);
        assert_eq!(timed(raw.server).await.0, seconds);
    }
}

/// Opens anonymous connections that each send `input`, and that have room for `capacity` bytes of
/// replies. Returns how many of them have sent it all.
fn flood(server: &TestServer, count: usize, capacity: usize, input: Vec<u8>) -> Arc<AtomicUsize> {
    let (finished, input) = (Arc::<AtomicUsize>::default(), Bytes::from(input));
    for _ in 0..count {
        let (mut pipe, finished, input) =
            (server.connect(capacity).0, finished.clone(), input.clone());
        tokio::spawn(async move {
            pipe.write_all(&[GREETING, &input].concat()).await.unwrap();
            finished.fetch_add(1, Relaxed);
            std::future::pending::<()>().await;
        });
    }
    finished
}

#[tokio::test]
async fn input_that_starts_no_call_waits_for_another_callers_calls() {
    const UNKNOWN: u8 = 0xee;
    const CONNECTIONS: usize = 100;
    for input in [
        frame(PING, ACK, 0, &[0; 8]).repeat(8000),
        frame(WINDOW_UPDATE, 0, 0, &[0, 0, 0, 1]).repeat(10_000),
        frame(UNKNOWN, 0, 0, &[0; 16_000]).repeat(16),
        [open(0), frame(DATA, 0, 1, &[0; 16]).repeat(5000)].concat(),
    ] {
        let server = TestServer::new();
        let signer = Http2::over(server.connect(4096).0).await;
        signer.get("/token/1").await;
        let finished = flood(&server, CONNECTIONS, 32 << 10, input);
        for _ in 0..20 {
            signer.get("/token/1").await;
            tokio::task::yield_now().await;
        }
        assert_eq!(finished.load(Relaxed), 0);
        let all_are_read = async {
            while finished.load(Relaxed) < CONNECTIONS {
                tokio::task::yield_now().await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), all_are_read).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn connections_that_never_read_their_replies_do_not_keep_the_turns_of_others() {
    let server = TestServer::new();
    let finished = flood(&server, 20, 4096, frame(PING, 0, 0, &[0; 8]).repeat(20_000));
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(finished.load(Relaxed), 0);
    let finished = flood(&server, 1, 4096, frame(PING, ACK, 0, &[0; 8]).repeat(2000));
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(finished.load(Relaxed), 1);
}
