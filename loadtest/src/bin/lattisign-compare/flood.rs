//! What a signer keeps of its rate beside one flooding caller.

use anyhow::{Context, Result};
use base64_simd::STANDARD;
use bytes::Bytes;
use lattisign_core::{Algorithm, Backend, Input, PrivateKey, Randomness};
use lattisign_loadtest::{Client, Load, Protocol, Target};
use lattisign_proto::v1;
use lattisign_tls::ClientOptions;
use serde_json::json;

use crate::bench::{Bench, measure, measure_with_refusals, prepare, signing};
use crate::flooder::{Flood, Flooding};
use crate::scorecard::{Scorecard, mib, per_second};
use crate::{memory, process};

const MIN_SHARE: f64 = 0.25;
const MAX_RESIDENT_BYTES: u64 = 256 << 20;

pub(crate) async fn compare(bench: &Bench, connections: usize, keys: usize) -> Result<Scorecard> {
    let data_dir = tempfile::tempdir()?;
    let start = |flags: &[&str]| process::lattisign(&bench.lattisign, data_dir.path(), flags);
    let (server, target) = start(&[])?;
    memory::create(&target, 0..keys).await?;
    let narrow = Some(narrow_token(&target).await?);
    let singles = prepare(&target, signing(Protocol::Grpc)).await?;
    let load =
        Load { warmup: bench.turn, duration: bench.turn * bench.turns, ..bench.closed_loop(64) };
    let alone = measure(&target, &singles, &load).await?.good.per_second;
    drop(server);

    let mut card = Scorecard::new("A signer beside a flood");
    let method = format!(
        "The signer has 64 gRPC calls in flight, and makes {} alone. The flood comes on \
         {connections} connections, from a thread that shares the CPUs, and the store has \
         {keys} keys. The target is {MIN_SHARE} of that rate, no refusal, and under {}.",
        per_second(alone),
        mib(MAX_RESIDENT_BYTES),
    );
    let headings =
        ["Flood", "On each connection", "Its replies", "Signer", "Refused", "Peak memory"];
    card.table(&method, &headings);
    let (verify, wrong) = (slow_verification()?, Some("lst_wrong".to_owned()));
    let (sign, none) = (Bytes::from(r#"{"message":""}"#), Bytes::new());
    let (certificate, key) = process::write_certificate(data_dir.path())?;
    let trust = ClientOptions { ca_cert: Some(certificate.clone().into()), ..Default::default() };
    let calls = Flood::calls;
    for (name, flood) in [
        ("P-384 hybrid verifications, with a token", calls("/v1/verify", &narrow, &verify, 1)),
        ("The same", calls("/v1/verify", &narrow, &verify, 8)),
        ("The same, without a token", calls("/v1/verify", &None, &verify, 1)),
        ("Signing without a token", calls("/v1/keys/default/sign", &None, &sign, 8)),
        ("Signing with a wrong token", calls("/v1/keys/default/sign", &wrong, &sign, 8)),
        ("Signing without the grant", calls("/v1/keys/default/sign", &narrow, &sign, 8)),
        ("Listing keys", calls("/v1/keys", &narrow, &none, 1)),
        ("Listing algorithms", calls("/v1/algorithms", &narrow, &none, 1)),
        ("Metrics", calls("/metrics", &None, &none, 1)),
        ("HTTP/2 pings", Flood::Frames { pings: 1, long_frames: 0 }),
        ("The same", Flood::Frames { pings: 2000, long_frames: 0 }),
        ("Long frames of an unknown type", Flood::Frames { pings: 1, long_frames: 4 }),
        ("TLS handshakes", Flood::Handshakes(trust.connector("h2")?)),
    ] {
        let tls = ["--tls-cert", &certificate, "--tls-key", &key];
        let (server, target) =
            start(if matches!(flood, Flood::Handshakes(_)) { &tls } else { &[] })?;
        let at_once = flood.per_connection();
        let flooding = Flooding::start(flood, server.address.parse()?, connections);
        let signer = measure_with_refusals(&target, &singles, &load).await?;
        let replies = flooding.stop()? as f64 / (load.warmup + load.duration).as_secs_f64();
        let (share, peak) = (signer.good.per_second / alone, server.peak_resident_bytes()?);
        card.check_row(
            &[
                name,
                &at_once.to_string(),
                &per_second(replies),
                &format!("{:.0}%", 100.0 * share),
                &signer.failed.count.to_string(),
                &mib(peak),
            ],
            share >= MIN_SHARE && signer.failed.count == 0 && peak < MAX_RESIDENT_BYTES,
        );
    }
    Ok(card)
}

async fn narrow_token(target: &Target) -> Result<String> {
    let (name, grants) = ("narrow".into(), vec!["read:nothing".into()]);
    let request = v1::CreateTokenRequest { name, grants, ..Default::default() };
    let mut client = Client::connect(target, Protocol::Grpc).await?;
    let path = "/lattisign.v1.AccessService/CreateToken";
    Ok(client.call::<v1::CreateTokenResponse>(path, &request).await?.token)
}

/// The most expensive request that needs no grant.
fn slow_verification() -> Result<Bytes> {
    let algorithm = Algorithm::all().filter(|algorithm| algorithm.name().contains("P384")).last();
    let key = PrivateKey::generate(algorithm.context("there is no hybrid with P-384")?)?;
    let backend = Backend::detect();
    let signature = key.sign(Input::message(b""), Randomness::Hedged, backend)?.signature;
    let request = json!({
        "public_key_pem": key.public_key(backend).to_pem(),
        "message": "",
        "signature": STANDARD.encode_to_string(signature),
    });
    Ok(request.to_string().into())
}
