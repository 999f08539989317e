//! The files in deploy/, checked by the programs that read them and against the real server.

mod alerts;
mod cluster;
mod compose;
mod dashboard;
mod kubernetes;
mod proxy;
mod systemd;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::harness::{BINARY, Home, Server, assert_mentions, expect};

type Variables = BTreeMap<String, String>;

fn shipped(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy").join(path)
}

fn read_shipped(path: &str) -> String {
    fs::read_to_string(shipped(path)).unwrap()
}

#[track_caller]
fn replaced(text: &str, old: &str, new: &str) -> String {
    assert_mentions(text, old);
    text.replace(old, new)
}

#[track_caller]
fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Starts the server as a deployment does, but on loopback. A port of 0 means any free port.
fn serve_with(home: Home, arguments: &str, mut variables: Variables, ports: [u16; 2]) -> Server {
    // The server ignores a misspelt variable, so each name is looked up in the help.
    let help = expect(0, &mut home.lattisign("serve --help"));
    for name in variables.keys().filter(|name| *name != "PGPASSWORD") {
        assert_mentions(&help, &format!("[env: {name}"));
        assert!(["=", "]"].iter().any(|end| help.contains(&format!("{name}{end}"))), "{name}");
    }
    assert!(variables.contains_key("LATTISIGN_OPS_LISTEN"), "/metrics is on the public port");
    for (name, port) in ["LATTISIGN_LISTEN", "LATTISIGN_OPS_LISTEN"].into_iter().zip(ports) {
        variables.insert(name.into(), format!("127.0.0.1:{port}"));
    }
    variables.insert("LATTISIGN_DATA_DIR".into(), home.data("").display().to_string());
    let mut command = home.lattisign(arguments);
    command.envs(variables);
    home.launch(command)
}

fn ops_address(server: &Server) -> &str {
    text(&server.started["ops_address"])
}

async fn assert_metrics_are_on_the_ops_port(server: &Server) {
    assert_eq!(server.http("GET", "/metrics", "").await.status, 404);
    assert_eq!(server.http_at(ops_address(server), "GET", "/metrics", "").await.status, 200);
}

/// Prepares the load generator, with the admin token of `home`.
fn loadtest(home: &Home, url: &str, arguments: &str) -> Command {
    let program = Path::new(BINARY).with_file_name("lattisign-loadtest");
    assert!(program.exists(), "the load generator is not built: test with --workspace --tests");
    let mut command = home.command(program.to_str().unwrap());
    command.args(["--server", url, "--warmup", "0", "--quiet", "--json"]);
    command.args(arguments.split_whitespace());
    command
}

fn report(loadtest: &mut Command) -> Value {
    serde_json::from_str::<Value>(&expect(0, loadtest)).unwrap()[0].take()
}
