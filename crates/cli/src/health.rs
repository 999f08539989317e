//! `lattisign health`: a probe for images that hold no other program.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http_body_util::{BodyExt, Limited};
use hyper::{Request, client::conn::http1, header::HOST};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpStream;

use crate::output::Output;

const REPLY_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_REPLY_BYTES: usize = 64 << 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where the server has /readyz without TLS: its --ops-listen, or else its --listen
    #[arg(value_name = "HOST:PORT", env = "LATTISIGN_OPS_LISTEN", value_parser = address)]
    #[arg(default_value = "127.0.0.1:7420")]
    address: String,
    #[command(flatten)]
    output: Output,
}

/// Parses HOST:PORT. A wildcard address, on which the server listens, becomes loopback.
fn address(text: &str) -> Result<String> {
    let parts = text.rsplit_once(':').filter(|(host, _)| !host.is_empty() && !host.contains('/'));
    let parts = parts.and_then(|(host, port)| Some((host, port.parse::<u16>().ok()?)));
    Ok(match parts.context("write it as 127.0.0.1:7420")? {
        ("0.0.0.0", port) => format!("127.0.0.1:{port}"),
        ("[::]", port) => format!("[::1]:{port}"),
        _ => text.into(),
    })
}

/// Returns whether the server is ready.
pub(crate) async fn run(Args { address, output }: Args) -> Result<bool> {
    let answer = tokio::time::timeout(REPLY_TIMEOUT, probe(&address)).await;
    let answer = answer.with_context(|| format!("{address} does not answer")).flatten();
    let reason = answer.err().map(|error| format!("{error:#}"));
    let text = reason.as_ref().map_or("Ready".into(), |reason| format!("NOT READY: {reason}"));
    output.print(&json!({"ready": reason.is_none(), "reason": reason}), &text)?;
    Ok(reason.is_none())
}

async fn probe(address: &str) -> Result<()> {
    let stream = TcpStream::connect(address).await;
    let stream = stream.with_context(|| format!("cannot reach {address}"))?;
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let request = Request::get("/readyz").header(HOST, address).body(String::new())?;
    let wrong_port =
        || format!("{address} has no /readyz without TLS; name the --ops-listen address");
    let (head, body) = sender.send_request(request).await.with_context(wrong_port)?.into_parts();
    if head.status.is_success() {
        return Ok(());
    }
    ensure!(head.status.is_server_error(), wrong_port());
    let body = Limited::new(body, MAX_REPLY_BYTES).collect().await.map_err(anyhow::Error::msg)?;
    let reply: Value = serde_json::from_slice(&body.to_bytes()).unwrap_or_default();
    let cause = reply["error"]["message"].as_str().unwrap_or(head.status.as_str());
    anyhow::bail!("{}", cause.replace(char::is_control, " "))
}

#[test]
fn an_address_is_a_host_and_a_port() {
    let asked = ["0.0.0.0:1", "[::]:2", "signer:3"].map(|text| address(text).unwrap());
    assert_eq!(asked, ["127.0.0.1:1", "[::1]:2", "signer:3"]);
    assert!(
        ["", "signer", ":1", "a:65536", "http://a:1"].iter().all(|text| address(text).is_err())
    );
}
