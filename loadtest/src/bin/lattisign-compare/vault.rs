//! Our ML-DSA-65 against Vault Transit's Ed25519, over HTTP.

use std::{env, net::TcpListener, path::Path, process::Command, sync::Arc};

use anyhow::{Context, Result, ensure};
use base64_simd::{STANDARD, URL_SAFE_NO_PAD};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use lattisign_loadtest::{
    Calls, Client, Mix, Operation, ParsedReply, Protocol, ReplyChecker, Request, SampleReport,
    SampledResult, Shape, Target, Workload, is_forged, random_messages,
};
use serde::Deserialize;
use serde_json::json;

use crate::bench::{Bench, measure, median, prepare, signing};
use crate::process::{self, Process};
use crate::scorecard::{Scorecard, per_second};

const CONNECTIONS: usize = 64;
const SIGN: &str = "/v1/transit/sign/load";
const VERIFY: &str = "/v1/transit/verify/load";

pub(crate) async fn compare(bench: &Bench, vault: &Path) -> Result<Scorecard> {
    let (home, data_dir) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let (_vault, theirs) = start(vault, home.path())?;
    let (_lattisign, ours) = process::lattisign(&bench.lattisign, data_dir.path(), &[])?;
    let mut client = Client::connect(&theirs, Protocol::Http).await?;
    client.send("/v1/sys/mounts/transit", r#"{"type":"transit"}"#.into()).await?;
    client.send("/v1/transit/keys/load", r#"{"type":"ed25519"}"#.into()).await?;
    let health: serde_json::Value =
        serde_json::from_slice(&client.send("/v1/sys/health", Bytes::new()).await?)?;

    let mut card = Scorecard::new("Against Vault Transit");
    let method = format!(
        "HTTP/1.1 with a token, 32-byte messages, a closed loop on {CONNECTIONS} connections; the \
         median of {} alternating turns. Vault {} runs in memory, as `vault server -dev`.",
        bench.turns,
        health["version"].as_str().context("Vault did not tell its version")?
    );
    card.table(&method, &["", "lattisign, ML-DSA-65", "Vault, Ed25519", "Ratio", "Target"]);
    for (name, sign_percent, min_ratio) in [("Sign", 100, 3.0), ("Verify", 0, 5.0)] {
        let our_work = prepare(
            &ours,
            Shape { mix: Mix::SignPercent(sign_percent), ..signing(Protocol::Http) },
        )
        .await?;
        let their_work = Arc::new(workload(&mut client, sign_percent).await?);
        let mut load = bench.closed_loop(CONNECTIONS);
        load.warmup = bench.turn / 2;
        let mut turns = Vec::new();
        for _ in 0..bench.turns {
            let our_turn = measure(&ours, &our_work, &load).await?;
            turns.push([our_turn, measure(&theirs, &their_work, &load).await?]);
        }
        let rates = [0, 1].map(|side| median(turns.iter().map(|turn| turn[side].good.per_second)));
        let ([we, they], ratio) = (rates.map(per_second), rates[0] / rates[1]);
        card.check_row(
            &[name, &we, &they, &format!("{ratio:.2}"), &format!("≥ {min_ratio}")],
            ratio >= min_ratio,
        );
    }
    Ok(card)
}

fn start(vault: &Path, home: &Path) -> Result<(Process, Target)> {
    let mut secret = [0; 24];
    getrandom::fill(&mut secret).map_err(anyhow::Error::msg)?;
    let token = URL_SAFE_NO_PAD.encode_to_string(secret);
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let mut command = Command::new(vault);
    command.args(["server", "-dev", "-dev-no-store-token", "-log-level=error"]);
    command.arg(format!("-dev-listen-address={address}")).current_dir(home);
    command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("HOME", home).env("VAULT_DEV_ROOT_TOKEN_ID", &token).envs([
        // These turn off update checks, usage reports, cloud metadata look-ups and the desktop key
        // ring.
        ("CHECKPOINT_DISABLE", "1"),
        ("OPTOUT_LICENSE_REPORTING", "true"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("DBUS_SESSION_BUS_ADDRESS", "disabled:"),
    ]);
    // This is the first line of the banner that Vault prints once it is unsealed.
    let unsealed = |line: &str| line.contains("dev mode is enabled").then_some(());
    let (process, ()) = Process::start(&mut command, unsealed)?;
    Ok((process, Target::new(&format!("http://{address}"))?.with_token(&token)?))
}

/// Builds the same calls as for lattisign, including the forged signatures.
async fn workload(client: &mut Client, sign_percent: u8) -> Result<Workload> {
    let inputs: Vec<_> =
        random_messages(32)?.iter().map(|bytes| STANDARD.encode_to_string(bytes)).collect();
    let request = |operation, path, item, body: serde_json::Value| Request {
        operation,
        path: http::uri::PathAndQuery::from_static(path),
        body: body.to_string().into(),
        items: item..item + 1,
    };
    let (mut signs, mut verifies, mut signatures) = (Vec::new(), Vec::new(), Vec::new());
    for (item, input) in inputs.iter().enumerate() {
        let sign = request(Operation::Sign, SIGN, item, json!({"input": input}));
        let reply: Reply = serde_json::from_slice(&client.send(SIGN, sign.body.clone()).await?)?;
        signatures.push(reply.data.signature.context("Vault's reply has no signature")?);
        signs.push(sign);
    }
    for (item, input) in inputs.iter().enumerate() {
        let signature = &signatures[(item + usize::from(is_forged(item))) % inputs.len()];
        let body = json!({"input": input, "signature": signature});
        verifies.push(request(Operation::Verify, VERIFY, item, body));
    }
    let (description, checker) = ("Vault Transit".into(), Box::new(TransitChecker { signatures }));
    let calls = Calls { private: signs, public: verifies, checker };
    Ok(Workload { description, protocol: Protocol::Http, private_percent: sign_percent, calls })
}

#[derive(Deserialize)]
struct Reply {
    data: Data,
}

#[derive(Deserialize)]
struct Data {
    signature: Option<String>,
    valid: Option<bool>,
}

/// Ed25519 is deterministic, so a signature must equal the first one made of its message.
struct TransitChecker {
    signatures: Vec<String>,
}

impl ReplyChecker for TransitChecker {
    fn read(&self, request: &Request, reply: Bytes, keep: Option<usize>) -> Result<ParsedReply> {
        if request.operation == Operation::Sign && keep.is_none() {
            return Ok(ParsedReply::default());
        }
        let Data { signature, valid } = serde_json::from_slice::<Reply>(&reply)?.data;
        let verdict =
            (request.operation == Operation::Verify).then_some(!is_forged(request.items.start));
        ensure!(valid == verdict, "Vault's verdict is wrong");
        Ok(ParsedReply { kept: Some(signature.unwrap_or_default().into()), errors: Vec::new() })
    }

    fn check<'a>(
        &'a self,
        _: &'a Target,
        sample: &'a [SampledResult],
    ) -> BoxFuture<'a, SampleReport> {
        SampleReport::verify_locally(sample, |item, signature| {
            self.signatures[item].as_bytes() == signature
        })
    }
}
