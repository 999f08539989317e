//! Signatures through Transit, checked against the API's own routes and the library.

use base64_simd::URL_SAFE_NO_PAD;
use lattisign_core::{Algorithm, Backend, Input, MuHasher, PublicKey, Tier};
use serde_json::{Value, json};

use super::{hello, hello_signed};
use crate::api::{Rpc::*, Via::*, base64, bytes, with};
use crate::database::Cluster;
use crate::harness::{Home, Server, assert_mentions};

const SIGN: &str = "PUT transit/sign/k";
const VERIFY: &str = "PUT transit/verify/k";

/// Returns the base64 after `vault:v1:`.
fn unprefixed(signature: &Value) -> Value {
    signature.as_str().unwrap().rsplit(':').next().unwrap().into()
}

#[tokio::test]
async fn every_signing_algorithm_is_a_type() {
    let server = Server::start("--allow-research-algorithms");
    for algorithm in Algorithm::all_quick().filter(|algorithm| !algorithm.is_kem()) {
        let name = algorithm.name();
        let created =
            server.vault(&format!("PUT transit/keys/{name}"), json!({"type": name})).await;
        let is_vaults = matches!(algorithm.tier(), Tier::Standard | Tier::Classical);
        assert_eq!(created.json(200)["warnings"].is_null(), is_vaults);
        let signature =
            &server.data(&format!("PUT transit/sign/{name}"), hello()).await["signature"];
        let verdict =
            server.data(&format!("PUT transit/verify/{name}"), hello_signed(signature)).await;
        assert_eq!(verdict, json!({"valid": true}), "{name}");
    }
}

#[tokio::test]
async fn a_keys_purpose_and_tier_hold() {
    let server = Server::start("");
    let research = server.vault("PUT transit/keys/k", json!({"type": "BLISS-I"})).await;
    research.assert_error(400, "--allow-research-algorithms");
    for key in [
        json!({"name": "jwt", "purpose": "jwt"}),
        json!({"name": "kem", "algorithm": "ML-KEM-768"}),
    ] {
        server.ok(Http, CreateKey, key.clone()).await;
        let name = key["name"].as_str().unwrap();
        let read = server.data(&format!("GET transit/keys/{name}"), Value::Null).await;
        assert_eq!(read["supports_signing"], false);
        let native = server.refused(Grpc, Sign, json!({"key": name, "message": ""})).await;
        let refused = server.vault(&format!("PUT transit/sign/{name}"), hello()).await;
        refused.assert_error(400, &native.message);
    }
}

#[tokio::test]
async fn signatures_are_the_standards_own_behind_a_prefix() {
    let server = Server::start("");
    let signatures = server.key_with_versions("k", 2).await;
    let valid = async |fields| server.data(VERIFY, fields).await["valid"].as_bool().unwrap();
    assert!(valid(with(&hello_signed(&signatures[0]), json!({"name": "k"}))).await);
    assert!(!valid(json!({"input": base64("other"), "signature": signatures[0]})).await);
    assert!(!valid(hello_signed(&"vault:v1:AAAA".into())).await);
    // The prefix alone picks the version.
    assert!(
        !valid(hello_signed(&signatures[0].as_str().unwrap().replace(":v1:", ":v2:").into())).await
    );

    let (message, context) = (base64("hello"), base64("context"));
    for (fields, version, native) in [
        (json!({"key_version": "1"}), 1, json!({})),
        (json!({"key_version": "0", "context": "", "prehashed": "false"}), 2, json!({})),
        (
            json!({"hash_algorithm": "sha2-512", "signature_algorithm": "pss", "salt_length": "auto"}),
            2,
            json!({}),
        ),
        (json!({"input": "aGVs\r\nbG8=\n"}), 2, json!({})),
        (json!({"input": null}), 2, json!({"message": ""})),
        (json!({"signature_context": context}), 2, json!({"context": context})),
    ] {
        let fields = with(&hello(), fields);
        let signature = server.data(SIGN, fields.clone()).await["signature"].take();
        assert!(signature.as_str().unwrap().starts_with(&format!("vault:v{version}:")));
        let request = json!({"key": "k", "message": message, "signature": unprefixed(&signature)});
        let verdict = server.ok(Grpc, Verify, with(&request, native.clone())).await;
        assert_eq!(verdict, crate::api::valid(version, "ML-DSA-44"), "{fields}");
        assert!(valid(with(&fields, json!({"signature": signature}))).await);
        assert_eq!(valid(hello_signed(&signature)).await, native == json!({}));
    }

    let jws = with(&hello(), json!({"marshaling_algorithm": "jws"}));
    let signature = server.data(SIGN, jws.clone()).await["signature"].take();
    let raw = URL_SAFE_NO_PAD.decode_to_vec(unprefixed(&signature).as_str().unwrap()).unwrap();
    assert!(valid(with(&jws, json!({"signature": signature}))).await);
    assert!(valid(hello_signed(&format!("vault:v2:{}", base64(raw)).into())).await);
}

#[tokio::test]
async fn requests_that_cannot_be_honoured_are_refused_in_vaults_words() {
    let server = Server::start("");
    let signed = hello_signed(&server.key_with_versions("k", 1).await[0]);
    for (fields, cause) in [
        (json!({"input": "a"}), "unable to decode input as base64"),
        (json!({"context": "YQ=="}), "`signature_context`"),
        (json!({"signature_context": base64([0; 256])}), "255"),
        (json!({"signature_contxt": "YQ=="}), "unknown field `signature_contxt`"),
        (json!({"prehashed": true}), "ML-DSA-44, which cannot take `prehashed`"),
        (json!({"hash_algorithm": "mldsa-mu"}), "needs `prehashed`"),
        (json!({"hash_algorithm": "mldsa-mu", "prehashed": true}), "64"),
        (json!({"hash_algorithm": "md5"}), "invalid hash algorithm"),
        (json!({"marshaling_algorithm": "raw"}), "`asn1` or `jws`"),
        (json!({"key_version": -1}), "key_version: "),
        (json!({"hmac": "vault:v1:YQ=="}), "hmac: this option is not supported"),
        (json!({"batch_input": []}), "missing batch input to process"),
    ] {
        server.vault(SIGN, with(&hello(), fields.clone())).await.assert_error(400, cause);
        server.vault(VERIFY, with(&signed, fields)).await.assert_error(400, cause);
    }
    for (signature, cause) in [
        (Value::Null, "no `signature`"),
        ("YQ==".into(), "invalid signature: no prefix"),
        ("vault:v1".into(), "invalid signature: wrong number of fields"),
        ("vault:vx:YQ==".into(), "version number could not be decoded"),
        ("vault:v0:YQ==".into(), "version number could not be decoded"),
        ("vault:v2:YQ==".into(), "invalid signature: version is too new"),
        ("vault:v1:*".into(), "invalid base64 signature value"),
    ] {
        server.vault(VERIFY, hello_signed(&signature)).await.assert_error(400, cause);
    }
    let second = json!({"key_version": 2});
    for (call, fields, cause) in [
        (SIGN, second.clone(), "higher than the latest key version"),
        (SIGN, signed.clone(), "goes with verify"),
        (VERIFY, with(&signed, second), "is not `key_version`"),
        (VERIFY, json!({"batch_input": [signed, hello()]}), "no `signature`"),
        ("PUT transit/sign/none", hello(), "signing key not found"),
        ("PUT transit/sign/none", json!({"batch_input": [hello()]}), "signing key not found"),
        ("PUT transit/verify/none", signed, "signature verification key not found"),
    ] {
        server.vault(call, fields).await.assert_error(400, cause);
    }
    for body in ["{", "[]", r#"{"input": "", "input": ""}"#] {
        server.vault_with(SIGN, &[], body.into()).await.assert_error(400, "failed to parse JSON");
    }
}

#[tokio::test]
async fn a_batch_keeps_its_order_and_a_bad_item_fails_alone() {
    let server = Server::start("");
    server.key_with_versions("k", 2).await;
    let (shared, own) = (base64("shared"), base64("own"));
    let items = json!([
        {"input": base64("a"), "reference": "first"},
        {"reference": "second"},
        {"input": base64("c"), "signature_context": base64([0; 256])},
        {"input": base64("d"), "context": own},
        {"input": "", "signature_context": own},
    ]);
    let batch =
        json!({"input": null, "key_version": 1, "signature_context": shared, "batch_input": items});
    let results = server.data(SIGN, batch).await["batch_results"].take();
    let (first, last) = (&results[0]["signature"], &results[4]["signature"]);
    assert_eq!(results[0], json!({"signature": first, "key_version": 1, "reference": "first"}));
    assert_eq!(
        results[1],
        json!({"error": "missing input", "key_version": 0, "reference": "second"})
    );
    assert_mentions(results[2]["error"].as_str().unwrap(), "255");
    assert_mentions(results[3]["error"].as_str().unwrap(), "derives a key");
    assert_eq!(results[4], json!({"signature": last, "key_version": 1, "reference": ""}));

    let batch = json!({"batch_input": [
        {"input": base64("a"), "signature": first, "signature_context": shared, "reference": "r"},
        {"input": "", "signature": "bad"},
        {"input": "", "signature": "vault:v3:"},
        {"input": base64("a"), "signature": first},
        {"input": "", "signature": last, "signature_context": own},
    ]});
    let verdicts = json!([
        {"valid": true, "reference": "r"},
        {"valid": false, "reference": "", "error": "invalid signature: no prefix"},
        {"valid": false, "reference": "", "error": "invalid signature: version is too new"},
        {"valid": false, "reference": ""},
        {"valid": true, "reference": ""},
    ]);
    assert_eq!(server.data(VERIFY, batch).await["batch_results"], verdicts);
}

on_both_databases!(mu_needs_a_version_once_a_key_has_two);

async fn mu_needs_a_version_once_a_key_has_two(home: Home) {
    let server = home.serve("");
    let key = server.data("PUT transit/keys/k", json!({"type": "mldsa-65"})).await;
    let public = bytes(&key["keys"]["1"]["public_key"]);
    let public = PublicKey::from_bytes(Algorithm::ML_DSA_65, &public).unwrap();
    let mut hasher = MuHasher::new(&public, b"", Backend::detect()).unwrap();
    hasher.update(b"hello");
    let mu = json!({"input": base64(hasher.finish()), "prehashed": "true"});
    let by_field = with(&mu, json!({"hash_algorithm": "mldsa-mu"}));
    let check = async |call: &str, fields: Value| {
        let signature = server.data(call, fields).await["signature"].take();
        let raw = bytes(&unprefixed(&signature));
        assert!(public.verify(Input::message(b"hello"), &raw, Backend::detect()).is_ok());
        let verdict = server.data(VERIFY, with(&by_field, json!({"signature": signature}))).await;
        assert_eq!(verdict["valid"], true);
    };
    check(SIGN, by_field.clone()).await;
    // The hash algorithm in the path overrides the one in the body.
    check("PUT transit/sign/k/mldsa-mu", with(&mu, json!({"hash_algorithm": "sha2-256"}))).await;
    let context = with(&by_field, json!({"signature_context": "YQ=="}));
    server.vault(SIGN, context).await.assert_error(400, "cannot go with `mu`");

    server.data("PUT transit/keys/k/rotate", Value::Null).await;
    server.vault(SIGN, by_field.clone()).await.assert_error(400, "needs `key_version`");
    let batch =
        with(&by_field, json!({"batch_input": [{"input": mu["input"]}, {}, {"input": "AAAA"}]}));
    let results = server.data(SIGN, batch).await["batch_results"].take();
    assert_mentions(results[0]["error"].as_str().unwrap(), "needs `key_version`");
    assert_eq!(results[1]["error"], "missing input");
    assert_mentions(results[2]["error"].as_str().unwrap(), "64");
    check(SIGN, with(&by_field, json!({"key_version": 1}))).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn without_the_database_mu_needs_its_version() {
    let cluster = Cluster::start();
    let server = cluster.home().serve("");
    cluster.halt();
    let call = "PUT transit/sign/default/mldsa-mu";
    let mu = json!({"input": base64([0; 64]), "prehashed": true});
    server.vault(call, mu.clone()).await.assert_error(503, "cannot be reached");
    server.data(call, with(&mu, json!({"key_version": 1}))).await;
}
