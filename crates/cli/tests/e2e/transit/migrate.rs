//! `lattisign migrate vault`, from a real Vault.

use serde_json::{Value, json};

use super::real_vault::Vault;
use super::{hello, hello_signed};
use crate::api::{Rpc::*, Via::*};
use crate::database::free_port;
use crate::harness::{Home, Server, assert_mentions, expect};

/// Makes a key with this many versions, and returns each version's signature of `hello()`.
async fn history(vault: &Server, name: &str, settings: Value, versions: usize) -> Vec<Value> {
    vault.data(&format!("POST transit/keys/{name}"), settings).await;
    let mut signatures = vec![sign(vault, name).await];
    for _ in 1..versions {
        signatures.push(rotate(vault, name).await);
    }
    signatures
}

async fn rotate(vault: &Server, name: &str) -> Value {
    vault.data(&format!("POST transit/keys/{name}/rotate"), json!({})).await;
    sign(vault, name).await
}

async fn sign(server: &Server, name: &str) -> Value {
    server.data(&format!("POST transit/sign/{name}"), hello()).await["signature"].take()
}

async fn verifies(server: &Server, name: &str, signature: &Value) -> bool {
    let reply = server.vault(&format!("POST transit/verify/{name}"), hello_signed(signature)).await;
    reply.status == 200 && reply.json(200)["data"]["valid"] == true
}

/// Returns each key's entry in the report, by its name.
fn migrate(status: i32, vault: &Server, server: &Server, arguments: &str) -> Value {
    let mut command = server.client(&format!("migrate vault --json {arguments}"));
    let report: Value = expect(status, vault.as_vault_of(&mut command)).parse().unwrap();
    let entries = report["keys"].as_array().unwrap().iter();
    entries.map(|entry| (entry["name"].as_str().unwrap(), entry.clone())).collect()
}

async fn settings(server: &Server, name: &str) -> Value {
    let key = server.data(&format!("GET transit/keys/{name}"), Value::Null).await;
    let fields = "type latest_version min_decryption_version min_encryption_version exportable \
                  deletion_allowed auto_rotate_period";
    fields.split(' ').map(|field| (field, key[field].clone())).collect()
}

#[tokio::test]
#[ignore = "needs vault"]
async fn keys_come_over_with_their_numbers_and_settings_and_later_rotations_follow() {
    let (vault, server) = (Vault::start().await, Server::start(""));
    let exportable =
        json!({"type": "ecdsa-p384", "exportable": true, "auto_rotate_period": "720h"});
    let mut trimmed = history(&vault, "trimmed", exportable, 4).await;
    let limits =
        json!({"min_decryption_version": 3, "min_encryption_version": 4, "deletion_allowed": true});
    vault.data("POST transit/keys/trimmed/config", limits).await;
    let locked = history(&vault, "locked", json!({"type": "ed25519"}), 2).await;
    vault.data("POST transit/keys/aes", json!({})).await;

    let plan = migrate(0, &vault, &server, "--dry-run");
    assert_eq!(server.data("LIST transit/keys", Value::Null).await["keys"], json!(["default"]));
    let report = migrate(0, &vault, &server, "");
    assert_eq!(plan, report);
    assert_eq!(report["trimmed"]["copied_versions"], json!([3, 4]));
    assert_mentions(&report["trimmed"]["notes"].to_string(), "count as destroyed");
    assert_eq!(report["aes"]["outcome"], "skipped");
    assert_eq!(
        [&report["trimmed"]["needs_rotation"], &report["locked"]["needs_rotation"]],
        [false, true]
    );
    assert!(verifies(&server, "locked", &locked[0]).await && !server.can_sign("locked").await);
    for name in ["trimmed", "locked"] {
        assert_eq!(settings(&server, name).await, settings(&vault, name).await);
        assert_eq!(migrate(0, &vault, &server, name)[name]["outcome"], "unchanged");
    }

    trimmed.push(rotate(&vault, "trimmed").await);
    vault.data("POST transit/keys/trimmed/config", json!({"min_decryption_version": 4})).await;
    vault.data("POST transit/keys/locked/config", json!({"exportable": true})).await;
    let report = migrate(0, &vault, &server, "");
    assert_eq!(
        [&report["trimmed"]["copied_versions"], &report["locked"]["copied_versions"]],
        [&json!([5]), &json!([1, 2])]
    );
    assert_eq!(settings(&server, "trimmed").await, settings(&vault, "trimmed").await);
    for (index, signature) in trimmed.iter().enumerate() {
        assert_eq!(verifies(&server, "trimmed", signature).await, index >= 3);
    }
    assert_eq!(sign(&server, "locked").await, locked[1]);

    // A key that has moved on here keeps its own settings.
    server.run(0, "key rotate trimmed --algorithm ML-DSA-65");
    server.run(0, "key update trimmed --rotation-period 0");
    assert_eq!(migrate(0, &vault, &server, "")["trimmed"]["outcome"], "unchanged");
}

#[tokio::test]
#[ignore = "needs vault"]
async fn a_different_key_is_never_overwritten_and_the_others_still_come_over() {
    let (vault, server) = (Vault::start().await, Server::start(""));
    let ed25519 = json!({"type": "ed25519", "exportable": true});
    for name in ["default", "parted", "hidden", "_odd", "z"] {
        history(&vault, name, ed25519.clone(), 2).await;
    }
    vault.data("POST transit/keys/derived", json!({"type": "ed25519", "derived": true})).await;
    vault.data("POST transit/keys/hidden/config", json!({"min_decryption_version": 2})).await;
    server.run(0, "key create hidden --algorithm Ed25519");
    migrate(0, &vault, &server, "parted");
    server.run(0, "key rotate parted");
    for _ in 0..2 {
        rotate(&vault, "parted").await;
    }
    let before = server.ok(Http, ListKeys, json!({})).await["keys"].take();
    let report = migrate(1, &vault, &server, "");
    for (name, cause) in [
        ("default", "a different key has that name here"),
        ("parted", "rotated both here and in Vault: version 3 differs"),
        ("hidden", "may be a different one"),
        ("derived", "derives a key"),
        ("_odd", "begin with a letter"),
    ] {
        assert_eq!(report[name]["outcome"], "failed");
        assert_mentions(report[name]["notes"][0].as_str().unwrap(), cause);
    }
    let after = server.ok(Http, ListKeys, json!({})).await["keys"].take();
    assert_eq!(after.as_array().unwrap()[..3], before.as_array().unwrap()[..]);
    assert_eq!(after[3]["name"], "z");
    assert_mentions(&migrate(1, &vault, &server, "missing")["missing"].to_string(), "no such key");
    assert_mentions(
        &expect(2, vault.as_vault_of(&mut server.client("migrate vault --mount none"))),
        "check --mount",
    );
}

#[tokio::test]
#[ignore = "needs vault"]
async fn an_interrupted_run_resumes_with_a_token_that_can_only_read() {
    let (vault, server) = (Vault::start().await, Server::start("--audit-log audit"));
    let signatures = history(&vault, "k", json!({"type": "rsa-2048", "exportable": true}), 3).await;
    vault.data("POST transit/keys/k/config", json!({"min_encryption_version": 3})).await;
    let allow = async |export: &str| {
        let policy = format!(
            r#"path "transit/keys" {{ capabilities = ["list"] }}
               path "transit/keys/*" {{ capabilities = ["read"] }}
               path "transit/export/signing-key/{export}" {{ capabilities = ["read"] }}"#
        );
        assert_eq!(
            vault.vault("PUT sys/policy/reader", json!({"policy": policy})).await.status,
            204
        );
    };
    allow("k/1").await;
    let created =
        vault.vault("POST auth/token/create", json!({"policies": ["reader"]})).await.json(200);
    let run = |status| {
        let mut command = server.client("migrate vault");
        vault
            .as_vault_of(&mut command)
            .env("VAULT_TOKEN", created["auth"]["client_token"].as_str().unwrap());
        expect(status, &mut command)
    };
    assert_mentions(&run(1), "check VAULT_TOKEN and its policy");
    assert!(
        verifies(&server, "k", &signatures[0]).await
            && !verifies(&server, "k", &signatures[1]).await
    );
    allow("*").await;
    assert_mentions(&run(0), "2-3");
    assert_eq!(settings(&server, "k").await, settings(&vault, "k").await);
    assert!(verifies(&vault, "k", &sign(&server, "k").await).await);

    let exported =
        vault.data("GET transit/export/signing-key/k/3", Value::Null).await["keys"]["3"].take();
    let line = exported.as_str().unwrap().lines().nth(10).unwrap();
    expect(1, server.home.command("grep").args(["-rF", "--", line, "."]));
}

#[test]
fn what_is_missing_for_a_migration_is_named() {
    let server = Home::new().serve("");
    let nowhere = format!("http://127.0.0.1:{}", free_port());
    let refusal = |flags: &str, variables: &[(&str, &str)]| {
        expect(2, server.client(&format!("migrate vault {flags}")).envs(variables.iter().copied()))
    };
    let complete = [("VAULT_ADDR", &*nowhere), ("VAULT_TOKEN", "made-up")];
    assert_mentions(&refusal("", &[]), "set VAULT_ADDR");
    assert_mentions(&refusal("", &complete[..1]), "set VAULT_TOKEN");
    assert_mentions(&refusal("k", &complete), "check VAULT_ADDR");
    server.run(0, "token create team --grant manage:* --out team.token");
    assert_mentions(&refusal("--token-file team.token", &complete), "needs the grant `admin`");
}
