//! Against Vault Transit over HTTP: the same classical keys on both, and our ML-DSA-65 against its
//! Ed25519.

use std::{env, net::TcpListener, path::Path, process::Command, sync::Arc};

use anyhow::{Context, Result, ensure};
use base64_simd::{STANDARD, URL_SAFE_NO_PAD};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use lattisign_core::{Backend, Input, PublicKey};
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
const TYPES: [&str; 2] = ["ed25519", "ecdsa-p256"];
/// Our Transit key, or `None` for ML-DSA-65 on our own API; then Vault's key, and the targets for
/// signing and for verifying.
const ROWS: [(Option<&str>, &str, [f64; 2]); 3] = [
    (None, TYPES[0], [5.0, 9.0]),
    (Some(TYPES[0]), TYPES[0], [4.0, 4.0]),
    (Some(TYPES[1]), TYPES[1], [4.0, 4.0]),
];

pub(crate) async fn compare(bench: &Bench, vault: &Path) -> Result<Scorecard> {
    let (home, data_dir) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let (_vault, theirs) = start(vault, home.path())?;
    let (_lattisign, ours) = process::lattisign(&bench.lattisign, data_dir.path(), &[])?;
    let mut client = Client::connect(&theirs, Protocol::Http).await?;
    client.send("/v1/sys/mounts/transit", r#"{"type":"transit"}"#.into()).await?;
    let health: serde_json::Value =
        serde_json::from_slice(&client.send("/v1/sys/health", Bytes::new()).await?)?;

    let mut card = Scorecard::new("Against Vault Transit");
    let method = format!(
        "HTTP/1.1 with a token, 32-byte messages, a closed loop on {CONNECTIONS} connections; the \
         median of {} alternating turns. Vault {} runs in memory, as `vault server -dev`.",
        bench.turns,
        health["version"].as_str().context("Vault did not tell its version")?
    );
    card.table(
        &method,
        &["", "lattisign's key", "Vault's", "lattisign", "Vault", "Ratio", "Target"],
    );
    for (our_type, their_type, targets) in ROWS {
        for ((name, sign_percent), min_ratio) in
            [("Sign", 100), ("Verify", 0)].into_iter().zip(targets)
        {
            let native = Shape { mix: Mix::SignPercent(sign_percent), ..signing(Protocol::Http) };
            let our_work = match our_type {
                Some(kind) => Arc::new(workload(&ours, kind, sign_percent).await?),
                None => prepare(&ours, native).await?,
            };
            let their_work = Arc::new(workload(&theirs, their_type, sign_percent).await?);
            let mut load = bench.closed_loop(CONNECTIONS);
            load.warmup = bench.turn / 2;
            let mut turns = Vec::new();
            for _ in 0..bench.turns {
                let our_turn = measure(&ours, &our_work, &load).await?;
                turns.push([our_turn, measure(&theirs, &their_work, &load).await?]);
            }
            let rates =
                [0, 1].map(|side| median(turns.iter().map(|turn| turn[side].good.per_second)));
            let ([we, they], ratio) = (rates.map(per_second), rates[0] / rates[1]);
            let (our_type, target) = (our_type.unwrap_or("ML-DSA-65"), format!("≥ {min_ratio}"));
            card.check_row(
                &[name, our_type, their_type, &we, &they, &format!("{ratio:.2}"), &target],
                ratio >= min_ratio,
            );
        }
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

/// Makes a key named after its type, and builds the same calls as for ML-DSA, including the forged
/// signatures.
async fn workload(target: &Target, kind: &str, sign_percent: u8) -> Result<Workload> {
    let mut client = Client::connect(target, Protocol::Http).await?;
    let [key_path, sign_path, verify_path] =
        ["keys", "sign", "verify"].map(|verb| format!("/v1/transit/{verb}/{kind}"));
    let created = client.send(&key_path, json!({"type": kind}).to_string().into()).await?;
    let created: serde_json::Value = serde_json::from_slice(&created)?;
    let text =
        created["data"]["keys"]["1"]["public_key"].as_str().context("there is no public key")?;
    let public_key = match STANDARD.decode_to_vec(text) {
        Ok(raw) => PublicKey::from_bytes(kind.parse()?, &raw)?,
        Err(_) => PublicKey::from_pem(text)?,
    };
    let messages = random_messages(32)?;
    let inputs: Vec<_> = messages.iter().map(|bytes| STANDARD.encode_to_string(bytes)).collect();
    let request = |operation, path: &str, item, body: serde_json::Value| Request {
        operation,
        path: path.parse().expect("the path is valid"),
        body: body.to_string().into(),
        items: item..item + 1,
    };
    let (mut signs, mut verifies, mut signatures) = (Vec::new(), Vec::new(), Vec::new());
    for (item, input) in inputs.iter().enumerate() {
        let sign = request(Operation::Sign, &sign_path, item, json!({"input": input}));
        let reply: Reply =
            serde_json::from_slice(&client.send(&sign_path, sign.body.clone()).await?)?;
        signatures.push(reply.data.signature.context("the reply has no signature")?);
        signs.push(sign);
    }
    for (item, input) in inputs.iter().enumerate() {
        let signature = &signatures[(item + usize::from(is_forged(item))) % inputs.len()];
        let body = json!({"input": input, "signature": signature});
        verifies.push(request(Operation::Verify, &verify_path, item, body));
    }
    let (description, checker) =
        ("Vault Transit".into(), Box::new(TransitChecker { messages, public_key }));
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

struct TransitChecker {
    messages: Vec<Bytes>,
    public_key: PublicKey,
}

impl ReplyChecker for TransitChecker {
    fn read(&self, request: &Request, reply: Bytes, keep: Option<usize>) -> Result<ParsedReply> {
        if request.operation == Operation::Sign && keep.is_none() {
            return Ok(ParsedReply::default());
        }
        let Data { signature, valid } = serde_json::from_slice::<Reply>(&reply)?.data;
        let verdict =
            (request.operation == Operation::Verify).then_some(!is_forged(request.items.start));
        ensure!(valid == verdict, "the verdict is wrong");
        Ok(ParsedReply { kept: Some(signature.unwrap_or_default().into()), errors: Vec::new() })
    }

    fn check<'a>(
        &'a self,
        _: &'a Target,
        sample: &'a [SampledResult],
    ) -> BoxFuture<'a, SampleReport> {
        SampleReport::verify_locally(sample, |item, signature| {
            let decoded =
                signature.strip_prefix(b"vault:v1:").map(|text| STANDARD.decode_to_vec(text));
            let (input, signature) =
                (Input::message(&self.messages[item]), decoded.and_then(Result::ok));
            signature.is_some_and(|bytes| {
                self.public_key.verify(input, &bytes, Backend::detect()).is_ok()
            })
        })
    }
}
