//! The cost of knowing who signs: a workload's JWT against a stored token, and the audit log.

use std::io::{BufRead, BufReader, Write};
use std::{net::TcpListener, process::Command, thread, time::UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use base64_simd::URL_SAFE_NO_PAD;
use lattisign_core::{Backend, Input, PrivateKey, Randomness};
use lattisign_loadtest::Protocol;
use serde_json::{Value, json};

use crate::bench::{Bench, measure, median, median_ratio, prepare, signing};
use crate::overhead::server_time;
use crate::process;
use crate::scorecard::{Scorecard, per_second};

const IN_FLIGHT: usize = 64;
const MAX_JWT_COST: f64 = 1.1;
const MIN_AUDITED_SHARE: f64 = 0.85;
/// With this much in its claims, the JWT is about as long as a pod's.
const PADDING_BYTES: usize = 550;

pub(crate) async fn compare(bench: &Bench) -> Result<Scorecard> {
    let mut card = Scorecard::new("Workload identity and the audit log");
    compare_credentials(bench, &mut card).await?;
    compare_audit(bench, &mut card).await?;
    Ok(card)
}

async fn compare_credentials(bench: &Bench, card: &mut Scorecard) -> Result<()> {
    let (data_dir, (issuer, jwt)) = (tempfile::tempdir()?, start_issuer()?);
    let mut server =
        process::lattisign(&bench.lattisign, data_dir.path(), &["--oidc-issuer", &issuer])?;
    let mut bind = Command::new(&bench.lattisign);
    bind.env_clear()
        .args("token create pod --grant sign:* --audience us --claim sub=pod".split(' '));
    bind.args(["--issuer", &issuer, "--server", &format!("http://{}", server.0.address)]);
    let bound = bind.arg("--data-dir").arg(data_dir.path()).output()?;
    ensure!(bound.status.success(), "{}", String::from_utf8_lossy(&bound.stderr));
    let targets = [server.1.clone(), server.1.clone().with_token(&jwt)?];

    let method = format!(
        "The server's CPU time for a signature, in microseconds, with {IN_FLIGHT} calls in flight; \
         the median of {} alternating turns. The JWT has {} bytes.",
        bench.turns,
        jwt.len()
    );
    card.table(&method, &["", "Stored token", "Checked JWT", "Ratio", "Target"]);
    for (name, protocol) in [("Unary gRPC", Protocol::Grpc), ("HTTP", Protocol::Http)] {
        let workload = prepare(&targets[0], signing(protocol)).await?;
        let mut turns = [Vec::new(), Vec::new()];
        for _ in 0..bench.turns {
            for (target, times) in targets.iter().zip(&mut turns) {
                server.1 = target.clone();
                times.push(server_time(&server, &workload, &bench.closed_loop(IN_FLIGHT)).await?.0);
            }
        }
        let ratio = median_ratio(&turns);
        let [stored, checked] = turns.map(|times| format!("{:.1}", median(times)));
        card.check_row(
            &[name, &stored, &checked, &format!("{ratio:.2}"), &format!("≤ {MAX_JWT_COST}")],
            ratio <= MAX_JWT_COST,
        );
    }
    Ok(())
}

async fn compare_audit(bench: &Bench, card: &mut Scorecard) -> Result<()> {
    let directories = [tempfile::tempdir()?, tempfile::tempdir()?];
    let log = directories[1].path().join("audit").display().to_string();
    let servers = [
        process::lattisign(&bench.lattisign, directories[0].path(), &[])?,
        process::lattisign(&bench.lattisign, directories[1].path(), &["--audit-log", &log])?,
    ];
    let mut turns = [Vec::new(), Vec::new()];
    for _ in 0..bench.turns {
        for ((_, target), rates) in servers.iter().zip(&mut turns) {
            let workload = prepare(target, signing(Protocol::Grpc)).await?;
            let report = measure(target, &workload, &bench.closed_loop(IN_FLIGHT)).await?;
            rates.push(report.good.per_second);
        }
    }
    let share = median_ratio(&turns);
    let [plain, audited] = turns.map(|rates| per_second(median(rates)));
    card.table(
        "Signatures a second, in the same way.",
        &["", "No log", "Audit log", "Ratio", "Target"],
    );
    card.check_row(
        &[
            "Unary gRPC",
            &plain,
            &audited,
            &format!("{share:.2}"),
            &format!("≥ {MIN_AUDITED_SHARE}"),
        ],
        share >= MIN_AUDITED_SHARE,
    );
    Ok(())
}

/// Serves an issuer on loopback until the program ends. Returns its URL and a JWT of its key.
fn start_issuer() -> Result<(String, String)> {
    let (listener, backend) = (TcpListener::bind("127.0.0.1:0")?, Backend::detect());
    let url = format!("http://{}", listener.local_addr()?);
    let key = PrivateKey::generate("Ed25519".parse()?)?;
    let jwk: Value = serde_json::from_str(&key.public_key(backend).to_jwk().context("no JWK")?)?;
    // One document is both the discovery document and the key set.
    let document = json!({"issuer": url, "jwks_uri": url, "keys": [jwk]}).to_string();
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            let length = document.len();
            let _ = write!(socket, "HTTP/1.1 200 OK\r\ncontent-length: {length}\r\n\r\n{document}");
        }
    });
    let (exp, mut padding) = (UNIX_EPOCH.elapsed()?.as_secs() + 86_400, [0; PADDING_BYTES * 3 / 4]);
    getrandom::fill(&mut padding).map_err(anyhow::Error::msg)?;
    let more = URL_SAFE_NO_PAD.encode_to_string(padding);
    let claims = json!({"iss": url, "aud": "us", "sub": "pod", "exp": exp, "more": more});
    let parts = [json!({"alg": "EdDSA"}), claims];
    let signed = parts.map(|part| URL_SAFE_NO_PAD.encode_to_string(part.to_string())).join(".");
    let signature =
        key.sign(Input::message(signed.as_bytes()), Randomness::Hedged, backend)?.signature;
    Ok((url, format!("{signed}.{}", URL_SAFE_NO_PAD.encode_to_string(signature))))
}
