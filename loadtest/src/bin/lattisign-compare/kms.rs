//! AWS KMS's API against our own HTTP routes, on the same server and key.

use std::{sync::Arc, time::SystemTime};

use anyhow::{Context, Result, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::hmac;
use base64_simd::STANDARD;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderName};
use lattisign_core::{Backend, Input, PublicKey};
use lattisign_loadtest::{
    Calls, Client, Mix, Operation, ParsedReply, Protocol, ReplyChecker, Request, SampleReport,
    SampledResult, Shape, Target, Workload,
};
use serde_json::{Value, json};

use crate::bench::{Bench, measure, median, median_ratio, prepare, signing};
use crate::process;
use crate::scorecard::{Scorecard, per_second};

const CONNECTIONS: usize = 64;
const MIN_SHARE: f64 = 0.8;
/// Every call has the same message, so that the generator computes one signature for each turn.
const MESSAGE: [u8; 32] = [7; 32];

pub(crate) async fn compare(bench: &Bench) -> Result<Scorecard> {
    let data_dir = tempfile::tempdir()?;
    let (server, own) = process::lattisign(&bench.lattisign, data_dir.path(), &[])?;
    let mut client = Client::connect(&own, Protocol::Http).await?;
    let mut call = async |path: &str, body: String| {
        anyhow::Ok(serde_json::from_slice::<Value>(&client.send(path, body.into()).await?)?)
    };
    let message = STANDARD.encode_to_string(MESSAGE);
    let access_key =
        call("/v1/tokens", json!({"name": "aws", "grants": ["admin"], "aws": true}).to_string())
            .await?;
    let signed = call("/v1/keys/default/sign", json!({"message": message}).to_string()).await?;
    let public = call("/v1/keys/default/public-key", String::new()).await?;
    let public_key =
        PublicKey::from_pem(public["pem"].as_str().context("there is no public key")?)?;

    let mut card = Scorecard::new("AWS KMS's API");
    let method = format!(
        "ML-DSA-65 over HTTP/1.1, 32-byte messages, a closed loop on {CONNECTIONS} connections; the \
         median of {} alternating turns.",
        bench.turns
    );
    card.table(&method, &["", "Our own route", "KMS", "Ratio", "Target"]);
    let mut body = json!({"KeyId": "alias/default", "Message": message, "SigningAlgorithm": "ML_DSA_SHAKE_256"});
    for (action, operation, percent) in
        [("Sign", Operation::Sign, 100), ("Verify", Operation::Verify, 0)]
    {
        if operation == Operation::Verify {
            body["Signature"] = signed["signature"].clone();
        }
        let (text, load) = (body.to_string(), bench.closed_loop(CONNECTIONS));
        let own_work =
            prepare(&own, Shape { mix: Mix::SignPercent(percent), ..signing(Protocol::Http) })
                .await?;
        let request = || {
            vec![Request {
                operation,
                path: "/".try_into().expect("it is a path"),
                body: text.clone().into(),
                items: 0..1,
            }]
        };
        let calls = Calls {
            private: request(),
            public: request(),
            checker: Box::new(KmsChecker(public_key.clone())),
        };
        let kms_work = Arc::new(Workload {
            description: "KMS".into(),
            protocol: Protocol::Http,
            private_percent: percent,
            calls,
        });
        let mut turns = [Vec::new(), Vec::new()];
        for _ in 0..bench.turns {
            turns[0].push(measure(&own, &own_work, &load).await?.good.per_second);
            let kms = own.clone().with_http_headers(signed_headers(
                &access_key,
                &server.address,
                action,
                &text,
            )?);
            turns[1].push(measure(&kms, &kms_work, &load).await?.good.per_second);
        }
        let share = median_ratio(&turns);
        let [own, kms] = turns.map(|rates| per_second(median(rates)));
        card.check_row(
            &[action, &own, &kms, &format!("{share:.2}"), &format!("≥ {MIN_SHARE}")],
            share >= MIN_SHARE,
        );
    }
    Ok(card)
}

/// The headers of Signature Version 4, which hold for five minutes.
fn signed_headers(key: &Value, host: &str, action: &str, body: &str) -> Result<HeaderMap> {
    let member = |name: &str| key[name].as_str().context("there is no access key");
    let hash = |text: &str| hex::encode(digest(&SHA256, text.as_bytes()));
    let time =
        humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace(['-', ':'], "");
    let headers = [
        ("content-type", "application/x-amz-json-1.1"),
        ("host", host),
        ("x-amz-date", &time),
        ("x-amz-target", &format!("TrentService.{action}")),
    ];
    let (lines, names) = (
        headers.map(|(name, value)| format!("{name}:{value}\n")).concat(),
        headers.map(|(name, _)| name).join(";"),
    );
    let scope = format!("{}/us-east-1/kms/aws4_request", &time[..8]);
    let text = format!(
        "AWS4-HMAC-SHA256\n{time}\n{scope}\n{}",
        hash(&format!("POST\n/\n\n{lines}\n{names}\n{}", hash(body)))
    );
    let mut mac = format!("AWS4{}", member("secret_access_key")?).into_bytes();
    for part in scope.split('/').chain([text.as_str()]) {
        mac = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &mac), part.as_bytes()).as_ref().into();
    }
    let (id, signature) = (member("access_key_id")?, hex::encode(mac));
    let authorization = format!(
        "AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}"
    );
    let all = headers.into_iter().chain([("authorization", authorization.as_str())]);
    all.map(|(name, value)| Ok((HeaderName::from_static(name), value.parse()?))).collect()
}

struct KmsChecker(PublicKey);

impl ReplyChecker for KmsChecker {
    fn read(&self, request: &Request, reply: Bytes, keep: Option<usize>) -> Result<ParsedReply> {
        if request.operation == Operation::Sign && keep.is_none() {
            return Ok(ParsedReply::default());
        }
        let reply: Value = serde_json::from_slice(&reply)?;
        ensure!(
            request.operation == Operation::Sign || reply["SignatureValid"] == true,
            "the verdict is wrong"
        );
        let kept =
            reply["Signature"].as_str().map(|text| STANDARD.decode_to_vec(text)).transpose()?;
        Ok(ParsedReply { kept: Some(kept.unwrap_or_default()), errors: Vec::new() })
    }

    fn check<'a>(
        &'a self,
        _: &'a Target,
        sample: &'a [SampledResult],
    ) -> BoxFuture<'a, SampleReport> {
        SampleReport::verify_locally(sample, |_, signature| {
            self.0.verify(Input::message(&MESSAGE), signature, Backend::detect()).is_ok()
        })
    }
}
