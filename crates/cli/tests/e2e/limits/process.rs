//! Signals, a log that nobody reads, and a disk that is full at the start.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::{fs, net::TcpStream, thread, time::Duration};

use serde_json::Value;

use super::{END_HEADERS, GREETING, HEADERS, SIGN, frame};
use crate::harness::{BINARY, Home, Process, Server, assert_mentions, eventually, expect, until};

#[tokio::test]
async fn a_log_that_nobody_reads_stops_nothing() {
    // This server is only the test's way of making calls, which it sends to the other one.
    let mut caller = Server::start("");
    let home = Home::new();
    let mut command = home.serve_command("--log-level debug");
    let mut process =
        Process(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(process.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    let started = lines.find(|line| line.contains("listening")).unwrap();
    caller.started = started.parse::<Value>().unwrap();
    caller.address = caller.started["address"].as_str().unwrap().into();
    caller.token = Some(fs::read_to_string(home.data("admin.token")).unwrap().trim().into());
    caller.headers.push(("x-request-id", "x".repeat(100)));

    let dropped = async || caller.metric("lattisign_log_lines_dropped_total", &[]).await;
    let fill = async || {
        let before = dropped().await;
        let is_full = async || {
            for _ in 0..500 {
                assert_eq!(caller.http("GET", "/v1/keys/missing", "").await.status, 404);
            }
            dropped().await > before
        };
        until("lines to be dropped", is_full).await;
    };
    fill().await;
    assert!(caller.is_ready().await && caller.can_sign("default").await);
    assert!(lines.any(|line| line.contains("dropped log lines")));

    fill().await;
    expect(0, Command::new("sh").args(["-c", &format!("kill -TERM {}", process.0.id())]));
    assert!(eventually("the server to end", || process.0.try_wait().unwrap()).success());
}

#[tokio::test]
async fn sighup_stops_nothing_and_a_moved_or_deleted_audit_log_is_reopened() {
    let server = Server::start("--audit-log audit");
    fs::rename(server.home.path("audit"), server.home.path("audit.1")).unwrap();
    server.signal("HUP");
    until("a new file", async || server.home.path("audit").exists()).await;
    until("a log line", async || server.home.log().contains("SIGHUP")).await;
    assert!(!server.home.log().contains("deleted"));

    fs::remove_file(server.home.path("audit")).unwrap();
    assert!(server.can_sign("default").await);
    assert_eq!(server.last_audited()["action"], "sign");
    assert_mentions(&server.stop().log(), "the audit log was deleted");
}

#[test]
fn a_start_without_room_advises_no_restore() {
    for home in [Home::new(), Server::start("").stop()] {
        let script = "ulimit -f 1; exec \"$0\" serve --listen 127.0.0.1:0";
        let refusal = expect(2, home.command("sh").args(["-c", script, BINARY]));
        assert_mentions(&refusal, "free space");
        assert!(!refusal.contains("restore"), "{refusal}");
        home.serve("").stop();
    }
}

#[tokio::test]
async fn a_call_whose_client_hangs_up_is_counted() {
    let server = Server::start("");
    let token = format!("Bearer {}", server.token.as_ref().unwrap());
    let literal =
        |index: &[u8], value: &str| [index, &[value.len() as u8], value.as_bytes()].concat();
    // These are HPACK's indexes for POST over http, the path, the content type and the token.
    let head = [
        literal(b"\x83\x86\x04", SIGN),
        literal(b"\x0f\x10", "application/grpc"),
        literal(b"\x0f\x08", &token),
    ];
    let call = frame(HEADERS, END_HEADERS, 1, &head.concat());
    let mut socket = TcpStream::connect(&server.address).unwrap();
    socket.write_all(&[GREETING, &call].concat()).unwrap();
    thread::sleep(Duration::from_millis(500));
    drop(socket);
    let name = "lattisign_request_duration_seconds_count";
    until("the count", async || server.metric(name, &["sign", "CANCELLED"]).await == 1.0).await;
}
