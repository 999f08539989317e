//! Tests against a server that returns a good public key and then misbehaves.

use std::convert::Infallible;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use lattisign_core::{Algorithm, Backend, Input, PrivateKey, Randomness};
use lattisign_proto::{json, v1};
use tokio::{net::TcpListener, runtime::Runtime};

use crate::{Ran, loadtest};

/// Signs the wrong message, calls everything valid, makes up shared secrets, and never answers a
/// batch. It closes the connection after each reply.
async fn answer(
    request: http::Request<Incoming>,
) -> Result<http::Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    body.collect().await.unwrap();
    let is_kem = head.uri.path().starts_with("/v1/keys/kem/");
    let algorithm = if is_kem { "ML-KEM-512".parse().unwrap() } else { Algorithm::ML_DSA_44 };
    let key = PrivateKey::from_seed(algorithm, &vec![1; algorithm.seed_len().unwrap()]).unwrap();
    let body = match head.uri.path().rsplit('/').next().unwrap() {
        "public-key" => json::to_vec(&v1::GetPublicKeyResponse {
            public_key: Bytes::copy_from_slice(key.public_key(Backend::detect()).as_bytes()),
            algorithm: key.algorithm().to_string(),
            ..Default::default()
        }),
        "sign" => {
            let signed = key.sign(Input::message(b"other"), Randomness::Hedged, Backend::detect());
            let signature = signed.unwrap().signature.into();
            json::to_vec(&v1::SignResponse { signature, ..Default::default() })
        }
        "verify" => br#"{"valid": true}"#.into(),
        "encapsulate" => json::to_vec(&v1::EncapsulateResponse {
            ciphertext: vec![0; algorithm.ciphertext_len().unwrap()].into(),
            shared_secret: vec![1; 32].into(),
            ..Default::default()
        }),
        "decapsulate" => {
            json::to_vec(&v1::DecapsulateResponse { shared_secret: vec![2; 32].into(), version: 1 })
        }
        _ => std::future::pending().await,
    };
    Ok(http::Response::new(body.into()))
}

fn run(args: &str) -> Ran {
    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let mut server = http1::Builder::new();
            tokio::spawn(
                server.keep_alive(false).serve_connection(TokioIo::new(stream), service_fn(answer)),
            );
        }
    });
    let dir = tempfile::tempdir().unwrap();
    Ran::of(&mut loadtest(&url, dir.path(), &format!("--json --concurrency 2 {args}")))
}

#[test]
fn wrong_signatures_fail_the_run() {
    let report = run("--transport http --calls 5").report(1);
    assert_eq!(report["wrong"]["a signature does not verify"], 5);
}

#[test]
fn wrong_verdicts_fail_the_run() {
    let report = run("--transport http --operation verify --calls 32").report(1);
    assert_eq!(report["wrong"]["a forged signature was called valid"], 2);
    assert_eq!(report["good"]["count"], 30);
}

#[test]
fn wrong_shared_secrets_fail_the_run() {
    let report = run("--key kem --transport http --operation mix --calls 32").report(1);
    assert_eq!(report["wrong"]["a ciphertext does not decapsulate to its secret"], 16);
    // One ciphertext in 16 was altered, and any other secret is correct for that one.
    assert_eq!(report["wrong"]["a decapsulated secret is wrong"], 15);
}

#[test]
fn a_run_ends_although_the_server_hangs() {
    let args = "--transport http-batch --batch-size 10 --rate 1000 --duration 0.5 --drain 0";
    let report = run(args).report(2);
    assert_eq!(report["unanswered"], 20);
    assert_eq!(report["unsent"], 480);
}
