//! Tests against a real server.

use std::{fs, process::Command};

use lattisign_core::Algorithm;
use lattisign_loadtest::{Client, Protocol, Target, read_token};
use lattisign_server::{Config, Server};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::{Ran, loadtest};

struct Running {
    runtime: Runtime,
    dir: TempDir,
    url: String,
}

impl Running {
    fn start(adjust: impl FnOnce(&mut Config)) -> Self {
        let (runtime, dir) = (Runtime::new().unwrap(), TempDir::new().unwrap());
        let mut config = Config::new(dir.path().into());
        config.listen.set_port(0);
        adjust(&mut config);
        let server = runtime.block_on(Server::start(config)).unwrap();
        let url = format!("http://{}", server.address());
        runtime.spawn(server.run_until(std::future::pending()));
        Self { runtime, dir, url }
    }

    /// The tests end their runs with `--calls`, long before this duration.
    fn command(&self, args: &str) -> Command {
        loadtest(&self.url, self.dir.path(), &format!("--duration 600 --concurrency 8 {args}"))
    }

    fn run(&self, args: &str) -> Ran {
        Ran::of(&mut self.command(args))
    }

    fn http(&self, path: &str, body: &str) -> String {
        let token = read_token(&self.dir.path().join("admin.token")).unwrap();
        let target = Target::new(&self.url).unwrap().with_token(&token).unwrap();
        let call = async {
            Client::connect(&target, Protocol::Http).await?.send(path, body.to_owned().into()).await
        };
        String::from_utf8(self.runtime.block_on(call).unwrap().into()).unwrap()
    }

    fn metric(&self, name: &str, label: &str) -> u64 {
        let metrics = self.http("/metrics", "");
        let series = metrics.lines().filter(|line| line.starts_with(name) && line.contains(label));
        series.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    }
}

const TRANSPORTS: [(&str, u64); 5] = [
    ("grpc", 1),
    ("grpc-stream", 1),
    ("grpc-batch --batch-size 5", 5),
    ("http", 1),
    ("http-batch --batch-size 5", 5),
];

#[test]
fn every_transport_counts_what_the_server_counts() {
    let server = Running::start(|_| {});
    for (transport, width) in TRANSPORTS {
        for pace in ["", "--rate 2000 --threads 2"] {
            let verdicts = |result| server.metric("lattisign_verifications_total", result);
            let before = (verdicts(""), verdicts("invalid"));
            let args = format!("--json --transport {transport} --operation mix --sign-percent 20");
            let report = server.run(&format!("{args} --calls 40 {pace}")).report(0);
            assert_eq!(report["sign"]["count"], 8 * width, "{transport} {pace}");
            assert_eq!(report["verify"]["count"], 32 * width);
            assert_eq!(report["signatures_checked"], 8);
            assert_eq!(report["send_delay_us"].is_null(), pace.is_empty());
            assert_eq!(verdicts("") - before.0, 32 * width);
            assert_eq!(verdicts("invalid") - before.1, 2 * width, "one in 16 is forged");
        }
    }
}

#[test]
fn a_call_that_a_goaway_turns_away_is_sent_again_and_served_once() {
    let age = std::time::Duration::from_millis(500);
    let server = Running::start(|config| config.max_connection_age = Some(age));
    // There are more calls than a connection allows at once, so some are waiting when it is
    // retired.
    let args = "--json --duration 2 --drain 600 --connections 1 --concurrency 1200 --sample 1";
    let report = Ran::of(&mut loadtest(&server.url, server.dir.path(), args)).report(0);
    assert_eq!(report["failures"], serde_json::json!([]));
    assert_eq!(report["good"]["count"], server.metric("lattisign_signatures_total", ""));
}

#[test]
fn every_algorithm_works_over_grpc_and_http() {
    let server = Running::start(|config| config.allow_research_algorithms = true);
    for algorithm in Algorithm::all_quick() {
        let name = algorithm.name();
        server.http("/v1/keys", &format!(r#"{{"name": "{name}", "algorithm": "{name}"}}"#));
        let (operations, sample) = if algorithm.is_kem() {
            (["decapsulate", "encapsulate"], "encapsulations_checked")
        } else {
            (["sign", "verify"], "signatures_checked")
        };
        for transport in ["grpc", "http"] {
            let args = format!("--json --key {name} --transport {transport} --operation mix");
            let report = server.run(&format!("{args} --calls 12")).report(0);
            assert!(report["workload"].as_str().unwrap().starts_with(&format!("{name} 50% ")));
            assert_eq!(
                operations.map(|operation| &report[operation]["count"]),
                [6, 6],
                "{name} {transport}"
            );
            assert_eq!(report[sample], 6, "{name} {transport}");
        }
    }
}

#[test]
fn a_kem_decapsulates_by_default_and_refuses_the_options_of_signing() {
    let server = Running::start(|_| {});
    server.http("/v1/keys", r#"{"name": "kem", "algorithm": "ML-KEM-768"}"#);
    for (args, summary) in [
        ("", "Checked 0 encapsulations and 20 decapsulations: 0 wrong."),
        ("--operation encapsulate", "Checked 20 encapsulations and 0 decapsulations: 0 wrong."),
    ] {
        let ran = server.run(&format!("--key kem --calls 20 {args}"));
        assert!(ran.status == 0 && ran.stdout.contains(summary), "{}{}", ran.stdout, ran.stderr);
    }
    for (args, cause) in [
        ("--operation sign", "can only decapsulate and encapsulate"),
        ("--operation mix --sign-percent 5", "can only decapsulate and encapsulate"),
        ("--transport grpc-stream", "no batches or streams"),
        ("--transport http-batch", "no batches or streams"),
        ("--message-bytes 64", "needs a signing key"),
    ] {
        let ran = server.run(&format!("--key kem --calls 1 {args}"));
        assert!(ran.status == 2 && ran.stderr.contains(cause), "{args}: {}", ran.stderr);
    }
}

#[test]
fn long_messages_work() {
    let server = Running::start(|_| {});
    server.http("/v1/keys", r#"{"name": "big", "algorithm": "ML-DSA-87"}"#);
    for transport in ["grpc", "grpc-stream", "http"] {
        let args =
            format!("--json --key big --message-bytes 1MiB --calls 3 --transport {transport}");
        let report = server.run(&args).report(0);
        assert!(report["workload"].as_str().unwrap().starts_with("ML-DSA-87 sign"));
        assert_eq!(report["signatures_checked"], 3);
    }
}

#[test]
fn refusals_are_counted_by_code() {
    let server = Running::start(|config| config.max_message_bytes = 16);
    for (transport, width) in TRANSPORTS {
        let ran = server.run(&format!("--json --calls 10 --transport {transport}"));
        let report = ran.report(2);
        assert_eq!(report["failures"][0]["code"], "OUT_OF_RANGE", "{transport}");
        assert_eq!(report["failures"][0]["count"], 10 * width);
        assert!(ran.stderr.contains("no good reply"));
    }
}

#[test]
fn a_sweep_prints_a_table_and_draws_a_plot() {
    let server = Running::start(|_| {});
    let ran = server.run("--rate 500,1000,2000 --calls 10 --plot out.svg");
    assert_eq!(ran.stdout.lines().filter(|line| line.contains("  sign  ")).count(), 3);
    assert!(
        ran.stdout.contains("Checked 30 signatures and 0 verdicts: 0 wrong."),
        "{}",
        ran.stdout
    );
    let svg = fs::read_to_string(server.dir.path().join("out.svg")).unwrap();
    assert_eq!(svg.matches("#0072B2").count(), 5, "a line, 3 points and the legend");
    assert_eq!(server.metric("lattisign_signatures_total", ""), 30);
}

#[test]
fn a_plot_replaces_only_an_svg_or_an_empty_file() {
    let server = Running::start(|_| {});
    let path = server.dir.path().join("out.svg");
    let plot = || server.run("--rate 1000 --calls 1 --plot out.svg");
    for other in [&b"a token\n"[..], b"\xff\0", b"<!DOCTYPE html><p><svg/>", b"See <svg/>"] {
        fs::write(&path, other).unwrap();
        let ran = plot();
        assert!(ran.status == 2 && ran.stderr.contains("is not an SVG"), "{}", ran.stderr);
        assert_eq!(fs::read(&path).unwrap(), other);
    }
    assert_eq!(server.metric("lattisign_signatures_total", ""), 0, "refused before any load");

    for replaced in ["", "\u{feff}<?xml version='1.0'?>\r\n<!-- Edited -->\r\n<svg/>"] {
        fs::write(&path, replaced).unwrap();
        assert_eq!(plot().status, 0);
        assert!(fs::read_to_string(&path).unwrap().contains("median"));
    }
    assert_eq!(plot().status, 0, "over its own plot");
}

#[test]
fn the_token_comes_from_a_file_then_the_environment_then_the_data_directory() {
    let server = Running::start(|_| {});
    let token = fs::read_to_string(server.dir.path().join("admin.token")).unwrap();
    fs::write(server.dir.path().join("saved"), format!("\u{feff}{}\r\n\r\n", token.trim()))
        .unwrap();
    let with_variable =
        |args| Ran::of(server.command(args).env("LATTISIGN_TOKEN", "not-the-token"));
    assert_eq!(with_variable("--calls 1 --token-file saved").status, 0);
    let refused = with_variable("--calls 1");
    assert_eq!(refused.status, 2);
    assert!(
        refused.stderr.contains("UNAUTHENTICATED") && !refused.stderr.contains("not-the-token")
    );
}

#[test]
fn an_empty_variable_is_named() {
    let server = Running::start(|_| {});
    for variable in ["LATTISIGN_TOKEN", "LATTISIGN_SERVER", "LATTISIGN_CA_CERT"] {
        let ran = Ran::of(server.command("--calls 1").env(variable, ""));
        assert!(ran.status == 2 && ran.stderr.contains(variable), "{}", ran.stderr);
    }
}

#[test]
fn mistakes_are_named() {
    let server = Running::start(|_| {});
    for (args, cause) in [
        ("--key missing", "NOT_FOUND"),
        ("--key a/b", "not the name of a key"),
        ("--batch-size 5", "needs --transport"),
        ("--sign-percent 5", "needs --operation mix"),
        ("--operation encapsulate", "ML-DSA-65 keys can only sign and verify"),
        ("--rate nan", "a rate is from"),
        ("--message-bytes 0", "at least one byte"),
        ("--message-bytes 1GiB", "may not exceed"),
        ("--token-file missing", "cannot read missing"),
        ("--server 127.0.0.1", "must be http://"),
        ("--rate 100 --plot missing/out.svg", "cannot write"),
    ] {
        let ran = server.run(&format!("--calls 1 {args}"));
        assert!(ran.status == 2 && ran.stderr.contains(cause), "{args}: {}", ran.stderr);
    }
}
