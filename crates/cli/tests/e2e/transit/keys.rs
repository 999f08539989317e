//! A key's life through Transit, and how the API's own routes see it.

use serde_json::{Value, Value::Null, json};

use super::{hello, hello_signed};
use crate::api::{Rpc::*, Via::*, with};
use crate::harness::{Home, Server, assert_mentions, until};

const CONFIGURE: &str = "POST transit/keys/k/config";
const TRIM: &str = "POST transit/keys/k/trim";

async fn states(server: &Server) -> Vec<Value> {
    let key = server.ok(Http, GetKey, json!({"key": "k"})).await;
    key["versions"].as_array().unwrap().iter().map(|version| version["state"].clone()).collect()
}

#[tokio::test]
async fn every_spelling_of_a_type_makes_the_same_key() {
    let server = Server::start("");
    for set in [44, 65, 87] {
        let spellings = [
            json!({"type": "ml-dsa", "parameter_set": set.to_string()}),
            json!({"type": "ml-dsa", "parameter_set": set}),
            json!({"type": format!("mldsa-{set}"), "derived": false, "key_size": 0}),
            json!({"type": format!("ml-dsa-{set}"), "exportable": "false"}),
            json!({"type": format!("ML-DSA-{set}"), "parameter_set": set}),
        ];
        for (number, fields) in spellings.into_iter().enumerate() {
            let name = format!("k{set}-{number}");
            let key = server.data(&format!("PUT transit/keys/{name}"), fields).await;
            assert_eq!([&key["type"], &key["parameter_set"]], ["ml-dsa", &set.to_string()]);
            let public = server.ok(Grpc, GetPublicKey, json!({"key": name})).await;
            assert_eq!(public["algorithm"], format!("ML-DSA-{set}"));
            assert_eq!(key["keys"]["1"]["public_key"], public["public_key"]);
            assert_eq!(key["keys"]["1"]["name"], format!("ml-dsa-{set}"));
        }
    }
}

#[tokio::test]
async fn what_is_not_supported_makes_no_key() {
    let server = Server::start("");
    let base = json!({"type": "mldsa-65"});
    for (fields, cause) in [
        (json!({"type": null}), "AES"),
        (json!({"type": "hmac"}), "unsupported key type `hmac`"),
        (json!({"type": "ml-kem-768"}), "unsupported key type"),
        (json!({"type": "ml-dsa"}), "`parameter_set` is missing"),
        (json!({"parameter_set": "44"}), "does not agree"),
        (json!({"type": "hybrid", "hybrid_key_type_ec": "ed25519"}), "`hybrid` keys"),
        (json!({"derived": true}), "derived: this option is not supported"),
        (json!({"convergent_encryption": "true"}), "convergent_encryption: "),
        (json!({"allow_plaintext_backup": true}), "allow_plaintext_backup: "),
        (json!({"managed_key_name": "hsm"}), "managed_key_name: "),
        (json!({"auto_rotate_period": "59m"}), "from an hour"),
        (json!({"auto_rotate_period": -1}), "auto_rotate_period: "),
        (json!({"exportable": "perhaps"}), "exportable: expected true or false"),
        (json!({"name": "other"}), "`name` differs"),
    ] {
        server.vault("POST transit/keys/k", with(&base, fields)).await.assert_error(400, cause);
    }
    server.vault("POST transit/keys/_k", base).await.assert_error(400, "begin with a letter");
    server.vault("GET transit/keys/k", Null).await.assert_absent();
}

#[tokio::test]
async fn an_unknown_field_gets_a_warning_and_openbaos_parameters_work() {
    let server = Server::start("");
    for name in ["a", "b"] {
        let fields = json!({"type": "mldsa-44", "exportible": true});
        let reply = server.vault(&format!("POST transit/keys/{name}"), fields).await.json(200);
        assert_eq!(reply["data"]["exportable"], false);
        assert!(reply["warnings"][0].as_str().unwrap().ends_with("parameters: [exportible]"));
    }
    for (query, keys) in [
        ("limit=2", json!(["a", "b"])),
        ("after=a&limit=1", json!(["b"])),
        ("after=a&limit=0", json!(["b", "default"])),
    ] {
        assert_eq!(server.data(&format!("LIST transit/keys?{query}"), Null).await["keys"], keys);
    }
    let pem = server.data("GET transit/export/public-key/a?format=pem", Null).await;
    assert_eq!(pem["keys"]["1"], server.run(0, "key public a").trim_end());
}

#[tokio::test]
async fn a_key_is_described_listed_rotated_and_exported() {
    let server = Server::start("");
    let fields = json!({"type": "mldsa-44", "exportable": true, "auto_rotate_period": "1h30m0s"});
    let created = server.vault("POST transit/keys/k", fields.clone()).await.json(200);
    let first = &created["data"]["keys"]["1"];
    humantime::parse_rfc3339(first["creation_time"].as_str().unwrap()).unwrap();
    let description = json!({
        "name": "k", "type": "ml-dsa", "parameter_set": "44", "latest_version": 1,
        "min_available_version": 0, "min_decryption_version": 1, "min_encryption_version": 0,
        "deletion_allowed": false, "derived": false, "exportable": true,
        "allow_plaintext_backup": false, "auto_rotate_period": 5400, "supports_signing": true,
        "supports_encryption": false, "supports_decryption": false, "supports_derivation": false,
        "imported_key": false, "keys": {"1": first},
    });
    let envelope = json!({
        "request_id": created["request_id"].as_str().unwrap(), "lease_id": "", "renewable": false,
        "lease_duration": 0, "data": description, "wrap_info": null, "warnings": null, "auth": null,
    });
    assert_eq!(created, envelope);
    for (fields, warnings) in [(fields, 1), (json!({"type": "mldsa-87"}), 2)] {
        let again = server.vault("POST transit/keys/k", fields).await.json(200);
        assert_eq!(again["data"], description);
        assert_eq!(again["warnings"][0], "key k already existed");
        assert_eq!(again["warnings"].as_array().unwrap().len(), warnings);
    }
    for call in ["LIST transit/keys", "LIST transit/keys/", "GET transit/keys/?list=true"] {
        assert_eq!(server.data(call, Null).await, json!({"keys": ["default", "k"]}));
    }

    let rotated =
        server.vault_with("PUT transit/keys/k/rotate", &[], String::new()).await.json(200);
    assert_eq!(rotated["data"]["latest_version"], 2);
    let (one, two) = (&first["public_key"], &rotated["data"]["keys"]["2"]["public_key"]);
    assert_ne!(one, two);
    let export = async |rest| server.vault(&format!("GET transit/export/{rest}"), Null).await;
    for (rest, keys) in [
        ("public-key/k", json!({"1": one, "2": two})),
        ("public-key/k/1", json!({"1": one})),
        ("public-key/k/latest", json!({"2": two})),
    ] {
        assert_eq!(export(rest).await.json(200)["data"]["keys"], keys);
    }
    for rest in ["public-key/k/0", "public-key/k/3", "public-key/k/x"] {
        export(rest).await.assert_error(400, "version does not exist");
    }
    export("public-key/missing").await.assert_absent();
    export("signing-key/k").await.assert_error(400, "only `public-key`");

    // A version that is not yet active is published, but does not sign yet.
    server.ok(Http, RotateKey, json!({"key": "k", "activate_after_seconds": 3600})).await;
    let read = server.vault("GET transit/keys/k", Null).await.json(200);
    assert_eq!(read["data"]["latest_version"], 2);
    assert!(read["data"]["keys"]["3"].is_object());
    assert_mentions(read["warnings"][0].as_str().unwrap(), "becomes the latest at");
}

on_both_databases!(bounds_hold_on_every_transport_and_outlast_a_restart);

async fn bounds_hold_on_every_transport_and_outlast_a_restart(home: Home) {
    let server = home.serve("");
    let signatures = server.key_with_versions("k", 4).await;
    server.ok(Http, DisableKey, json!({"key": "k", "version": 2})).await;
    for (fields, cause) in [
        (json!({"min_decryption_version": 5}), "cannot pass the latest version, 4"),
        (json!({"min_encryption_version": 5}), "cannot pass the latest version, 4"),
        (json!({"min_decryption_version": 4, "min_encryption_version": 3}), "at least"),
        (json!({"min_decryption_version": 2}), "version 2 of the key `k` is disabled"),
        (json!({"min_decryption_version": 3, "exportable": true}), "never changes"),
        (json!({"allow_plaintext_backup": true}), "not supported"),
    ] {
        server.vault(CONFIGURE, fields).await.assert_error(400, cause);
        assert_eq!(states(&server).await, ["enabled", "disabled", "enabled", "enabled"]);
    }
    let bounds = json!({"min_decryption_version": "3", "min_encryption_version": "4"});
    server.data(CONFIGURE, with(&bounds, json!({"auto_rotate_period": 7200}))).await;

    let server = server.stop().serve("");
    let key = server.data("GET transit/keys/k", Null).await;
    assert_eq!([&key["min_decryption_version"], &key["min_encryption_version"]], [3, 4]);
    assert_eq!(key["auto_rotate_period"], 7200);
    assert_mentions(
        &server.run(0, "key show k"),
        "oldest to sign   version 4\nrotation period  2h\n",
    );
    assert_eq!(Vec::from_iter(key["keys"].as_object().unwrap().keys()), ["3", "4"]);
    let verify = async |version: usize| {
        server.vault("POST transit/verify/k", hello_signed(&signatures[version - 1])).await
    };
    verify(1).await.assert_error(400, "disallowed by policy (too old)");
    assert_eq!(verify(3).await.json(200)["data"]["valid"], true);
    let old = with(&hello(), json!({"key_version": 3}));
    server.vault("POST transit/sign/k", old).await.assert_error(400, "less than the minimum");
    let old = json!({"key": "k", "message": "", "version": 3});
    server.refused(Grpc, Sign, old).await.assert("FAILED_PRECONDITION", "no longer signs");
    for rpc in [CreateCsr, CreateCertificate] {
        let refusal = server.refused(Http, rpc, json!({"key": "k", "version": 3})).await;
        refusal.assert("FAILED_PRECONDITION", "no longer signs");
    }
    assert_eq!(server.ok(Grpc, GetKey, json!({"key": "k"})).await["min_signing_version"], 4);

    // Version 2 was disabled explicitly, so lowering the bound does not enable it.
    server.data(CONFIGURE, json!({"min_decryption_version": 0})).await;
    assert_eq!(states(&server).await, ["enabled", "disabled", "enabled", "enabled"]);
    assert_eq!(verify(1).await.json(200)["data"]["valid"], true);
}

#[tokio::test]
async fn lowering_the_bound_leaves_a_version_that_was_since_disabled_by_name() {
    let server = Server::start("--audit-log audit");
    server.key_with_versions("k", 4).await;
    server.data(CONFIGURE, json!({"min_decryption_version": 4})).await;
    server.ok(Http, DisableKey, json!({"key": "k", "version": 2})).await;
    let line = server.last_audited();
    assert!(line["action"] == "disable_key" && line["version"] == 2, "{line}");
    for rpc in [EnableKey, DisableKey] {
        server.ok(Http, rpc, json!({"key": "k", "version": 3})).await;
    }
    server.data(CONFIGURE, json!({"min_decryption_version": 1})).await;
    assert_eq!(states(&server).await, ["enabled", "disabled", "disabled", "enabled"]);
}

#[tokio::test]
async fn trimming_and_deleting_start_the_waiting_period() {
    let server = Server::start("");
    server.key_with_versions("k", 4).await;
    let from = |version: u32| json!({"min_available_version": version});
    server.data(CONFIGURE, json!({"min_decryption_version": 3})).await;
    server.vault(TRIM, from(2)).await.assert_error(400, "set `min_encryption_version`");
    server.data(CONFIGURE, json!({"min_encryption_version": 4})).await;
    server.vault(TRIM, Null).await.assert_error(400, "missing field `min_available_version`");
    server.vault(TRIM, from(4)).await.assert_error(400, "the lower of which is 3");
    assert_eq!(server.data(TRIM, from(2)).await["min_available_version"], 2);
    assert_eq!(states(&server).await, ["pending_destruction", "disabled", "enabled", "enabled"]);
    server.vault(TRIM, from(1)).await.assert_error(400, "cannot be less than 2");
    let all = json!({"min_decryption_version": 1});
    server.vault(CONFIGURE, all.clone()).await.assert_error(400, "waiting to be destroyed");
    server.ok(Http, CancelDestruction, json!({"key": "k", "version": 1})).await;
    assert_eq!(server.data(CONFIGURE, all).await["min_available_version"], 0);
    assert_eq!(states(&server).await, ["enabled"; 4]);

    let delete = async || server.vault("DELETE transit/keys/k", Null).await;
    delete().await.assert_error(400, "deletion is not allowed");
    assert_eq!(
        server.data(CONFIGURE, json!({"deletion_allowed": "true"})).await["deletion_allowed"],
        true
    );
    let deleted = delete().await;
    assert_eq!((deleted.status, &*deleted.body), (204, ""));
    server.vault("GET transit/keys/k", Null).await.assert_absent();
    assert_eq!(server.data("LIST transit/keys", Null).await["keys"], json!(["default"]));
    server.vault("POST transit/sign/k", hello()).await.assert_error(400, "waiting to be destroyed");
    let again = server.vault("POST transit/keys/k", json!({"type": "mldsa-44"})).await;
    again.assert_error(400, "never used again");
    server.ok(Http, CancelDestruction, json!({"key": "k"})).await;
    assert_eq!(server.data("POST transit/sign/k", hello()).await["key_version"], 4);
}

#[tokio::test]
async fn a_trimmed_version_is_erased_after_the_waiting_period() {
    let server = Server::start("--destruction-delay 1s");
    server.key_with_versions("k", 2).await;
    server.data(CONFIGURE, json!({"min_decryption_version": 2, "min_encryption_version": 2})).await;
    server.data(TRIM, json!({"min_available_version": 2})).await;
    until("the erasure", async || states(&server).await == ["destroyed", "enabled"]).await;
    assert_eq!(server.data("GET transit/keys/k", Null).await["min_available_version"], 2);
}

#[tokio::test]
async fn an_imported_key_says_so() {
    use crate::api::{Rpc::CreateKey, Via::Http, base64};

    let server = Server::start("");
    server.ok(Http, CreateKey, json!({"name": "k", "seed": base64([9; 32])})).await;
    let server = server.stop().serve("");
    assert_eq!(server.data("GET transit/keys/k", json!({})).await["imported_key"], true);
}

#[tokio::test]
async fn a_description_has_the_newest_512_versions() {
    use crate::api::{Rpc::RotateKey, Via::Http};

    let server = Server::start("");
    for _ in 1..512 {
        server.ok(Http, RotateKey, json!({"key": "default"})).await;
    }
    let whole = server.vault("GET transit/keys/default", json!({})).await.json(200);
    let cut = server.vault("POST transit/keys/default/rotate", json!({})).await.json(200);
    for (description, oldest) in [(&whole, 1), (&cut, 2)] {
        let versions = description["data"]["keys"].as_object().unwrap();
        assert_eq!(versions.len(), 512);
        assert_eq!(versions.keys().map(|number| number.parse().unwrap()).min(), Some(oldest));
    }
    assert_eq!(whole["warnings"], Value::Null);
    assert_mentions(cut["warnings"][0].as_str().unwrap(), "only the newest 512");
}
