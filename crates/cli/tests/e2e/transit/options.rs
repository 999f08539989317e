//! Every signing option of every classical key type, on the same key in a real Vault and here.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::real_vault::Vault;
use crate::api::{base64, with};
use crate::harness::{Server, assert_mentions, expect, manual};

const HASHES: [(&str, usize); 11] = [
    ("", 32),
    ("none", 40),
    ("sha1", 20),
    ("sha2-224", 28),
    ("sha2-256", 32),
    ("sha2-384", 48),
    ("sha2-512", 64),
    ("sha3-224", 28),
    ("sha3-256", 32),
    ("sha3-384", 48),
    ("sha3-512", 64),
];

/// Every hash, prehashed or not, with every padding and salt and both marshalings.
fn combinations(is_rsa: bool) -> Vec<Value> {
    let mut paddings = vec![json!({}), json!({"signature_algorithm": "pkcs1v15"})];
    if is_rsa {
        let salts = [json!("hash"), json!(20)];
        paddings
            .extend(salts.map(|salt| json!({"signature_algorithm": "pss", "salt_length": salt})));
    }
    let mut all = Vec::new();
    for (hash, length) in HASHES {
        for prehashed in [false, true] {
            let input = base64(vec![0xa5; if prehashed { length } else { 100 }]);
            let mut call = json!({"input": input, "prehashed": prehashed});
            if !hash.is_empty() {
                call["hash_algorithm"] = hash.into();
            }
            for marshaling in ["asn1", "jws"].map(|name| json!({"marshaling_algorithm": name})) {
                all.extend(
                    paddings
                        .iter()
                        .map(|padding| with(&with(&call, marshaling.clone()), padding.clone())),
                );
            }
        }
    }
    let odd = [
        json!({"prehashed": true}),
        json!({"prehashed": true, "input": base64([7; 64])}),
        json!({"algorithm": "sha2-384"}),
        json!({"algorithm": "sha2-384", "hash_algorithm": ""}),
        json!({"urlalgorithm": "sha2-384"}),
        json!({"signature_algorithm": "other"}),
        json!({"salt_length": "other"}),
        json!({"salt_length": 500}),
        json!({"salt_length": 500, "signature_algorithm": "pkcs1v15"}),
    ];
    let salts = [0, -1, -2, 222, 223].map(|salt| json!({"salt_length": salt}));
    all.extend(
        odd.into_iter().chain(salts).map(|fields| with(&json!({"input": base64("hello")}), fields)),
    );
    all
}

/// The signature or the verdict, or `null` for a refusal.
async fn answer(server: &Server, verb: &str, key: &str, body: Value) -> Value {
    let reply = server.vault(&format!("POST transit/{verb}/{key}"), body).await;
    let field = if verb == "sign" { "signature" } else { "valid" };
    reply.body.parse::<Value>().unwrap()["data"][field].take()
}

async fn agree(types: &[&str]) {
    let (vault, ours) = (Vault::start().await, Server::start(""));
    for &kind in types {
        vault
            .data(&format!("POST transit/keys/{kind}"), json!({"type": kind, "exportable": true}))
            .await;
        expect(0, vault.as_vault_of(&mut ours.client(&format!("migrate vault {kind}"))));
        for path in [format!("keys/{kind}"), format!("export/public-key/{kind}")] {
            let describe = async |server: &Server| {
                let mut data = server.data(&format!("GET transit/{path}"), Value::Null).await;
                let version = data["keys"]["1"].take();
                let public_key =
                    version.get("public_key").unwrap_or(&version).as_str().unwrap().trim();
                json!([data["type"], version["name"], public_key])
            };
            assert_eq!(describe(&ours).await, describe(&vault).await);
        }
        let (is_rsa, mut signed_by) = (kind.starts_with("rsa"), BTreeSet::new());
        for call in combinations(is_rsa) {
            let [theirs, own] = [
                answer(&vault, "sign", kind, call.clone()).await,
                answer(&ours, "sign", kind, call.clone()).await,
            ];
            let hashes_here = is_rsa || (kind != "ed25519" && call["prehashed"] == false);
            let is_sha1 = call["hash_algorithm"] == "sha1" && hashes_here;
            if kind == "ed25519" && call["hash_algorithm"] == "sha2-512" {
                assert!(theirs.is_null() && own.is_string() == (call["prehashed"] == false));
                continue;
            }
            assert_eq!(own.is_string(), theirs.is_string() && !is_sha1, "{kind} {call}: {theirs}");
            for (signer, signature) in
                [theirs, own].into_iter().enumerate().filter(|(_, made)| made.is_string())
            {
                signed_by.insert(signer);
                let check = with(&call, json!({"signature": signature}));
                assert_eq!(
                    answer(&ours, "verify", kind, check.clone()).await,
                    true,
                    "{kind} {check}"
                );
                // Both sides must also agree on what is wrong.
                let mut changed = crate::api::bytes(&call["input"]);
                changed[0] ^= 1;
                let changes = [
                    json!({}),
                    json!({"input": base64(changed)}),
                    json!({"salt_length": "auto"}),
                    json!({"salt_length": "hash"}),
                ];
                for change in changes.into_iter().take(if is_rsa { 4 } else { 2 }) {
                    let check = with(&check, change);
                    let expected = answer(&vault, "verify", kind, check.clone()).await;
                    assert_eq!(
                        answer(&ours, "verify", kind, check.clone()).await,
                        expected,
                        "{kind} {check}"
                    );
                }
                assert_eq!(
                    answer(&vault, "verify", kind, check.clone()).await,
                    true,
                    "{kind} {check}"
                );
            }
        }
        assert_eq!(signed_by.len(), 2);
        for marshaling in ["asn1", "jws"] {
            let junk = json!({"input": "", "signature": "vault:v1:AAAA", "marshaling_algorithm": marshaling});
            assert_eq!(
                answer(&ours, "verify", kind, junk.clone()).await,
                answer(&vault, "verify", kind, junk).await
            );
        }
    }
    assert_mentions(&manual("reference/vault.md"), "SHA-1 only verifies");
    assert_mentions(&manual("reference/vault.md"), "`sha2-512` with Ed25519");
}

#[tokio::test]
#[ignore = "needs vault"]
async fn ed25519_and_ecdsa_agree_with_vault_in_both_directions() {
    agree(&["ed25519", "ecdsa-p256", "ecdsa-p384", "ecdsa-p521"]).await;
}

#[tokio::test]
#[ignore = "needs vault"]
async fn rsa_agrees_with_vault_in_both_directions() {
    agree(&["rsa-2048", "rsa-3072", "rsa-4096"]).await;
}

#[tokio::test]
async fn a_caller_that_cannot_follow_a_change_of_algorithm_is_told_why() {
    let server = Server::start("--transit-mount signing --transit-mount team/transit");
    server.data("POST signing/keys/k", json!({"type": "ecdsa-p256"})).await;
    let plain = json!({"input": base64([1; 32]), "hash_algorithm": "sha2-256", "signature_algorithm": "pss"});
    let prehashed = with(&plain, json!({"prehashed": true}));
    let signature =
        server.data("POST team/transit/sign/k", prehashed.clone()).await["signature"].clone();
    server.run(0, "key rotate k --algorithm ML-DSA-65");
    assert_eq!(server.data("POST signing/sign/k", plain).await["key_version"], 2);
    let refusal = server.vault("POST signing/sign/k", prehashed.clone()).await;
    refusal.assert_error(400, "is ML-DSA-65, which cannot take `prehashed`");
    server.data("POST signing/sign/k", with(&prehashed, json!({"key_version": 1}))).await;
    let check = with(&prehashed, json!({"signature": signature}));
    assert_eq!(server.data("POST signing/verify/k", check).await["valid"], true);
    let key = server.data("GET signing/keys/k", Value::Null).await;
    assert_eq!(
        [&key["type"], &key["keys"]["1"]["name"], &key["keys"]["2"]["name"]],
        ["ml-dsa", "P-256", "ml-dsa-65"]
    );
    assert_eq!(server.vault("GET transit/keys/k", Value::Null).await.status, 404);
    assert_mentions(&server.home.refusal("--transit-mount keys"), "routes of its own");
}
