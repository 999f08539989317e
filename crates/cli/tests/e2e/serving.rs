//! Settings, probes and shutdown.

use std::io::{Read, Write};
use std::net::TcpStream;

use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::harness::{Home, Server, assert_mentions, eventually, expect};

#[test]
fn flags_override_variables_which_override_the_file() {
    let mut home = Home::new();
    let settings = "workers = 3\r\nprecompute_budget = \"1MiB\"\r\nallow-plaintext = true\r\n";
    home.write("settings.toml", format!("\u{feff}{settings}"));
    for (flags, variable, workers) in
        [("", None, 3), ("", Some("4"), 4), ("--workers 5", Some("4"), 5)]
    {
        let mut command = home.serve_command(&format!("--config settings.toml {flags}"));
        command.envs(variable.map(|value| ("LATTISIGN_WORKERS", value)));
        let server = home.launch(command);
        assert_eq!(server.started["workers"], workers);
        home = server.kill();
    }
}

#[test]
fn bad_settings_stop_the_start_before_anything_is_made() {
    let home = Home::new();
    for (settings, cause) in [
        ("wrokers = 1", "unknown setting `wrokers`"),
        ("workers = 0", "bad value for `workers`"),
        ("workers = [1]", "`workers` must be"),
        ("master-key-file = []", "an empty list"),
        ("backend = 'sse'", "sse"),
        ("log-level = 'info'\nlog_level = 'warn'", "set twice"),
        ("workers", "line 1"),
    ] {
        home.write("bad.toml", settings);
        assert_mentions(&home.refusal("--config bad.toml"), cause);
    }
    assert_mentions(&home.refusal("--config absent.toml"), "absent.toml");
    assert_mentions(&home.refusal("--precompute-budget lots"), "--precompute-budget");
    assert_mentions(&home.refusal("--listen 0.0.0.0:0"), "--allow-plaintext");
    assert_mentions(&home.refusal("--tls-cert alone.pem"), "--tls-key");
    assert_mentions(&home.refusal("--database-url mysql://localhost"), "postgres://");
    assert_mentions(&home.refusal("--max-staleness 0"), "2s");
    assert!(!home.data("").exists());
}

#[test]
fn every_flag_has_its_variable() {
    let help = expect(0, &mut Home::new().lattisign("serve --help"));
    let flags = help.lines().filter_map(|line| line.trim().strip_prefix("--")?.split(' ').next());
    assert!(flags.clone().count() > 30);
    for flag in flags {
        let variable = flag.to_uppercase().replace('-', "_");
        assert_mentions(&help, &format!("[env: LATTISIGN_{variable}"));
    }
}

#[test]
fn the_first_start_prints_a_command_that_works() {
    let server = Server::start("");
    let command = eventually("the welcome", || {
        let text = std::fs::read_to_string(server.home.path("stdout")).unwrap();
        text.ends_with("\n\n").then(|| text.trim().lines().last().unwrap().to_owned())
    });
    assert_mentions(&expect(0, server.home.command("sh").args(["-c", &command])), "default");
    assert_mentions(&server.home.refusal(""), "another server is using");
    let home = server.stop().serve("").stop();
    assert_eq!(std::fs::read_to_string(home.path("stdout")).unwrap(), "");
}

#[tokio::test]
async fn probes_can_move_to_their_own_port() {
    let server = Server::start("--ops-listen localhost:0");
    let ops = server.started["ops_address"].as_str().unwrap();
    for path in ["/healthz", "/readyz", "/metrics"] {
        assert_eq!(server.http_at(ops, "GET", path, "").await.status, 200);
        assert_eq!(server.http("GET", path, "").await.status, 404);
    }
    assert_eq!(server.http_at(ops, "GET", "/v1/keys", "").await.status, 404);
    for service in ["", "lattisign.v1.SigningService"] {
        let request = HealthCheckRequest { service: service.into() };
        let reply = HealthClient::new(server.channel()).check(request).await.unwrap();
        assert_eq!(reply.get_ref().status(), ServingStatus::Serving);
    }
    let huge = HealthCheckRequest { service: "x".repeat(2000) };
    let refusal = HealthClient::new(server.channel()).check(huge).await.unwrap_err();
    assert_eq!(refusal.code(), tonic::Code::OutOfRange);
}

const BODY: &str = r#"{"message":""}"#;

/// Returns once the server has begun the call and waits for [`BODY`].
fn begin_call(server: &Server) -> TcpStream {
    let mut stream = TcpStream::connect(&server.address).unwrap();
    let (token, length) = (server.token.as_ref().unwrap(), BODY.len());
    let head = format!(
        "POST /v1/keys/default/sign HTTP/1.1\r\nhost: x\r\nauthorization: bearer {token}\r\n\
         content-length: {length}\r\nexpect: 100-continue\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).unwrap();
    let mut proceed = [0; 25];
    stream.read_exact(&mut proceed).unwrap();
    assert_eq!(&proceed, b"HTTP/1.1 100 Continue\r\n\r\n");
    stream
}

#[tokio::test]
async fn sigterm_lets_a_call_in_progress_finish() {
    let server = Server::start("--ops-listen 127.0.0.1:0 --drain-timeout 600");
    let _silent = TcpStream::connect(&server.address).unwrap();
    let mut call = begin_call(&server);
    server.send_sigterm();
    eventually("draining", || server.home.log().contains("draining").then_some(()));
    let ops = server.started["ops_address"].as_str().unwrap();
    let readiness = server.http_at(ops, "GET", "/readyz", "").await;
    readiness.outcome().unwrap_err().assert("UNAVAILABLE", "shutting down");

    call.write_all(BODY.as_bytes()).unwrap();
    assert_mentions(&std::io::read_to_string(call).unwrap(), r#""algorithm":"ML-DSA-65"}"#);
    server.wait_for_clean_exit();
}

#[test]
fn an_old_http1_connection_is_told_to_close_with_a_reply() {
    let server = Server::start("--max-connection-age 1");
    let mut call = begin_call(&server);
    std::thread::sleep(std::time::Duration::from_millis(1500));
    call.write_all(BODY.as_bytes()).unwrap();
    let reply = std::io::read_to_string(call).unwrap();
    assert_mentions(&reply, "200 OK");
    assert_mentions(&reply, "connection: close");
}

#[test]
fn a_stalled_client_cannot_outlast_the_drain_timeout() {
    let server = Server::start("--drain-timeout 1");
    let _stalled = begin_call(&server);
    assert_mentions(&server.stop().log(), "outlasted the drain timeout");
}
