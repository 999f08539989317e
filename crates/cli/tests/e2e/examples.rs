//! The client examples, built as the manual says, against the real server.

use std::path::{Path, PathBuf};
use std::{env, process::Command};

use serde_json::{Value, json};

use crate::harness::{Server, assert_mentions, expect, manual};

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Runs an example with a token that has the grants that the manual names, and with a bad one.
async fn check(server: &Server, example: &mut Command) {
    let grants = json!({"grants": ["sign:default", "verify:default"]});
    example.env("LATTISIGN_SERVER", format!("http://{}", server.address));
    example.env("LATTISIGN_TOKEN", server.new_token("example", grants).await);
    let printed = expect(0, example);
    assert_eq!(printed, "ML-DSA-65, version 1: 3309 bytes\nhello: valid\naltered: invalid\n");
    assert_mentions(&manual("reference/clients.md"), &printed);
    assert_eq!(
        server.metric("lattisign_request_duration_seconds_count", &["grpc", "verify"]).await,
        2.0
    );

    let refused = example.env("LATTISIGN_TOKEN", "not-a-token").output().unwrap();
    assert!(!refused.status.success());
    assert_mentions(&String::from_utf8_lossy(&refused.stderr), "the token is not valid");
}

/// Prepares the commands under a heading of the manual. They run in a copy of the sources, so that
/// the repository stays clean.
fn as_in_the_manual(server: &Server, heading: &str) -> Command {
    let mut copy = server.home.command("cp");
    expect(
        0,
        copy.arg("-R").args(["examples", "proto"].map(|name| repository().join(name))).arg("."),
    );
    let page = manual("reference/clients.md");
    let section = page.split_once(&format!("\n## {heading}\n")).unwrap().1;
    let script = section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
    // The shell keeps the developer's environment, which names the tools' caches and mirrors.
    let mut shell = Command::new("bash");
    shell.current_dir(server.home.path("")).args(["-euc", script]).env("no_proxy", "127.0.0.1");
    shell
}

#[tokio::test]
#[ignore = "needs cargo, and builds the example"]
async fn the_rust_example_runs() {
    let mut cargo = Command::new(env!("CARGO"));
    // `--examples` turns on the features that the tests were built with, so little is compiled.
    let build =
        "build --locked --workspace --bin lattisign-example --examples --message-format json";
    let messages = expect(0, cargo.current_dir(repository()).args(build.split(' ')));
    let mut messages = messages.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let built = messages.find(|message| message["target"]["name"] == "lattisign-example").unwrap();
    let server = Server::start("");
    check(&server, &mut server.home.command(built["executable"].as_str().unwrap())).await;
}

#[tokio::test]
#[ignore = "needs bash, and python3 with grpcio and grpcio-tools"]
async fn the_python_example_runs() {
    let server = Server::start("");
    check(&server, &mut as_in_the_manual(&server, "Python")).await;
}

#[tokio::test]
#[ignore = "needs bash, buf, go and the Go module proxy"]
async fn the_go_example_runs() {
    let server = Server::start("");
    let mut example = as_in_the_manual(&server, "Go");
    // Go gets its own configuration directory, in which telemetry is off. The developer's `go env
    // -w` settings still apply.
    let settings = env::var_os("GOENV").map(PathBuf::from);
    example.envs(
        settings
            .or(dirs::config_dir().map(|directory| directory.join("go/env")))
            .map(|file| ("GOENV", file)),
    );
    let own = ("XDG_CONFIG_HOME", server.home.path("config"));
    expect(0, server.home.command("go").envs([own.clone()]).args(["telemetry", "off"]));
    // `-trimpath` keeps the copy's path out of the build's results, so that Go's cache has them
    // next time.
    example.envs([own]).env("GOTOOLCHAIN", "local").env("GOFLAGS", "-buildvcs=false -trimpath");
    check(&server, &mut example).await;
}
