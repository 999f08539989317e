//! Importing a key's versions one by one, some of them without their private halves.

use lattisign_core::{Backend, Input, PrivateKey, Randomness};
use serde_json::{Value, json};

use crate::api::{BOTH, Rpc::*, Via::*, base64, valid, with};
use crate::harness::{Home, Server, assert_mentions};

const REFUSED: &str = "FAILED_PRECONDITION";

on_both_databases!(a_history_keeps_its_numbers_and_a_public_half_displaces_nothing);

/// A key of another service.
pub(crate) struct Foreign(pub(crate) PrivateKey);

impl Foreign {
    pub(crate) fn new(algorithm: &str) -> Self {
        Self(PrivateKey::generate(algorithm.parse().unwrap()).unwrap())
    }

    pub(crate) fn private(&self) -> Value {
        json!({"private_key_pem": str::from_utf8(&self.0.to_pem().unwrap()).unwrap()})
    }

    pub(crate) fn public(&self) -> Value {
        json!({"public_key_pem": self.0.public_key(Backend::detect()).to_pem()})
    }

    /// The request that verifies its signature under the key `k`.
    fn check(&self) -> Value {
        let signed = self.0.sign(Input::message(b""), Randomness::Hedged, Backend::detect());
        json!({"key": "k", "message": "", "signature": base64(signed.unwrap().signature)})
    }
}

fn of_k(fields: Value) -> Value {
    with(&json!({"key": "k", "activate_after_seconds": 0}), fields)
}

async fn a_history_keeps_its_numbers_and_a_public_half_displaces_nothing(home: Home) {
    let server = home.serve("--destruction-delay 0");
    let algorithms = ["RSA-2048", "ECDSA-P384", "Ed25519", "ML-DSA-44", "ECDSA-P256"];
    let keys = algorithms.map(Foreign::new);
    let first =
        with(&keys[0].public(), json!({"name": "k", "first_version": 3, "exportable": true}));
    assert_eq!(server.ok(Grpc, CreateKey, first).await["versions"][1]["state"], "destroyed");
    assert_eq!(server.ok(Http, RotateKey, of_k(keys[1].public())).await["current_version"], 4);
    for rpc in [Sign, ExportKey, CreateCsr] {
        let request = if matches!(rpc, Sign) {
            json!({"key": "k", "message": ""})
        } else {
            json!({"key": "k"})
        };
        server.refused(Http, rpc, request).await.assert(REFUSED, "version 4 only verifies");
    }
    let seed = json!({"algorithm": "Ed25519", "seed": base64(keys[2].0.seed().unwrap())});
    server.ok(Grpc, RotateKey, of_k(seed)).await;
    server.ok(Http, RotateKey, of_k(keys[3].private())).await;
    let key = server.ok(Http, RotateKey, of_k(keys[4].public())).await;
    assert_eq!(
        (&key["current_version"], &key["versions"][6]["verify_only"]),
        (&json!(6), &json!(true))
    );

    let server = server.stop().serve("--destruction-delay 0");
    for via in BOTH {
        for (index, key) in keys.iter().enumerate() {
            assert_eq!(
                server.ok(via, Verify, key.check()).await,
                valid(index + 3, algorithms[index])
            );
        }
    }
    server.ok(Http, DestroyKey, json!({"key": "k", "version": 7})).await;
    let state =
        async || server.ok(Http, GetKey, json!({"key": "k"})).await["versions"][6]["state"].clone();
    crate::harness::until("the destruction", async || state().await == "destroyed").await;
    assert_eq!(server.sign("k").await.1, 6);
    assert_eq!(server.ok(Http, RotateKey, of_k(json!({}))).await["algorithm"], "ML-DSA-44");
}

#[tokio::test]
async fn a_private_half_joins_only_its_own_public_key() {
    let server = Server::start("");
    let [key, other] = ["ECDSA-P256"; 2].map(Foreign::new);
    server.ok(Http, CreateKey, with(&key.public(), json!({"name": "k"}))).await;
    let numbered = |fields: Value, version: u32| of_k(with(&fields, json!({"version": version})));
    for (request, cause) in [
        (numbered(other.private(), 1), "not the private half"),
        (numbered(key.public(), 1), "exists"),
        (numbered(json!({}), 1), "exists"),
        (numbered(key.private(), 3), "the next one is 2"),
    ] {
        server.refused(Http, RotateKey, request).await.assert(REFUSED, cause);
    }
    let completed = server.ok(Http, RotateKey, numbered(key.private(), 1)).await;
    assert_eq!(completed["versions"].as_array().unwrap().len(), 1);
    assert_eq!(server.sign("k").await.1, 1);
    server.refused(Http, RotateKey, numbered(key.private(), 1)).await.assert(REFUSED, "exists");
    assert_eq!(server.metric("lattisign_store_rows_rolled_back", &[]).await, 0.0);
}

#[tokio::test]
async fn a_refused_import_changes_nothing() {
    let mut server = Server::start("--audit-log audit");
    let key = Foreign::new("Ed25519");
    let before = server.ok(Http, CreateKey, json!({"name": "k"})).await;
    let pem = key.private()["private_key_pem"].as_str().unwrap().to_owned();
    for (fields, cause) in [
        (with(&key.private(), json!({"algorithm": "ECDSA-P256"})), "but the key is Ed25519"),
        (with(&key.private(), key.public()), "only one of"),
        (json!({"public_key_pem": pem}), "a private key, not a public key"),
        (json!({"private_key_pem": pem[..60]}), "no matching END"),
        (json!({"seed": base64([1; 31])}), "32 bytes, not 31"),
        (json!({"algorithm": "RSA-2048", "private_key": base64([0xff; 1796])}), "inconsistent"),
        (Foreign::new("ML-KEM-512").public(), "purpose"),
    ] {
        let refusal = server.refused(Grpc, RotateKey, of_k(fields)).await;
        refusal.assert("INVALID_ARGUMENT", cause);
        assert!(!refusal.message.contains(pem.lines().nth(1).unwrap()));
    }
    let too_late = json!({"name": "late", "first_version": 10_001});
    server.refused(Http, CreateKey, too_late).await.assert("INVALID_ARGUMENT", "at most 10000");

    // Whoever imports a version can forge under the key's name.
    server.token = Some(server.new_token("team", json!({"grants": ["manage:*"]})).await);
    for (rpc, request) in [
        (RotateKey, of_k(key.private())),
        (RotateKey, of_k(key.public())),
        (RotateKey, of_k(json!({"seed": base64([1; 32])}))),
        (CreateKey, with(&key.public(), json!({"name": "new"}))),
    ] {
        server.refused(Http, rpc, request).await.assert("PERMISSION_DENIED", "`admin`");
    }
    assert_eq!(server.ok(Http, GetKey, json!({"key": "k"})).await, before);
    let request =
        lattisign_proto::v1::RotateKeyRequest { private_key_pem: Some(pem), ..Default::default() };
    assert!(!format!("{request:?}").contains("PRIVATE"));
}

#[test]
fn the_command_line_imports_a_history() {
    let server = Server::start("");
    let keys = ["ECDSA-P256", "ECDSA-P256", "Ed25519"].map(Foreign::new);
    server.home.write("5.pem", keys[0].public()["public_key_pem"].as_str().unwrap());
    server.home.write("6.raw", keys[1].0.to_bytes(Backend::detect()));
    server.home.write("7.der", keys[2].0.to_der().unwrap());
    assert_mentions(&server.run(2, "key import k 5.pem"), "a public key, not a private key");
    assert_mentions(
        &server.run(0, "key import k 5.pem --verify-only --first-version 5"),
        "only verifies",
    );
    assert_mentions(&server.run(0, "key rotate k --private-key 6.raw"), "version 6 signs");
    assert_mentions(&server.run(2, "key rotate k --import 7.der --version 8"), "the next one is 7");
    assert_mentions(&server.run(0, "key rotate k --import 7.der"), "with Ed25519");
    for (version, key) in (5..).zip(&keys) {
        assert_eq!(
            server.run(0, &format!("key public k --version {version}")),
            key.public()["public_key_pem"]
        );
    }
}
