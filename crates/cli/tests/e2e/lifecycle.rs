//! Rotating, disabling, destroying, importing and exporting keys.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::api::{BOTH, Rpc::*, Via::*, base64, valid, with};
use crate::harness::{Home, Server, assert_mentions, expect, until};

const REFUSED: &str = "FAILED_PRECONDITION";

on_both_databases!(
    old_signatures_verify_until_their_version_is_disabled,
    destruction_can_be_undone_until_it_erases_the_secret,
    only_exportable_keys_leave_and_both_forms_come_back,
);

async fn old_signatures_verify_until_their_version_is_disabled(home: Home) {
    let server = home.serve("");
    for (via, name) in [(Grpc, "a"), (Http, "b")] {
        let key = json!({"key": name});
        let (first, sign) = (with(&key, json!({"version": 1})), with(&key, json!({"message": ""})));
        server.ok(via, CreateKey, json!({"name": name})).await;
        let (old, _) = server.sign(name).await;
        let rotated = server.ok(via, RotateKey, with(&key, json!({"activate_after_seconds": 0})));
        assert_eq!(rotated.await["current_version"], 2);
        let (new, version) = server.sign(name).await;
        assert_eq!(version, 2);
        assert_eq!(server.ok(via, Verify, old.clone()).await, valid(1, "ML-DSA-65"));

        let items = [with(&sign, first.clone()), key.clone(), sign.clone()];
        let results = &server.ok(via, SignBatch, json!({"requests": items})).await["results"];
        assert_eq!([&results[0]["version"], &results[2]["version"]], [1, 2]);
        assert_eq!(results[1]["error"]["code"], "INVALID_ARGUMENT");

        let disabled = server.ok(via, DisableKey, first.clone()).await;
        assert_eq!(disabled["versions"][0]["state"], "disabled");
        assert_eq!(server.ok(via, Verify, old.clone()).await["valid"], false);
        assert_eq!(server.ok(via, Verify, new.clone()).await["valid"], true);
        for (rpc, request) in [(Verify, &old), (Sign, &sign), (GetPublicKey, &key)] {
            let refusal = server.refused(via, rpc, with(request, first.clone())).await;
            refusal.assert(REFUSED, "version 1 of the key");
        }
        server.ok(via, EnableKey, first).await;
        assert_eq!(server.ok(via, Verify, old).await["valid"], true);

        // If the current version is disabled, no older version signs in its place.
        server.ok(via, DisableKey, with(&key, json!({"version": 2}))).await;
        server.refused(via, Sign, sign.clone()).await.assert(REFUSED, "version 2");
        server.ok(via, DisableKey, key.clone()).await;
        server.refused(via, Verify, new).await.assert(REFUSED, "is disabled");
        server.ok(via, RotateKey, with(&key, json!({"activate_after_seconds": 0}))).await;
        server.ok(via, EnableKey, key.clone()).await;
        assert_eq!(server.sign(name).await.1, 3);
        let missing = server.refused(via, DisableKey, with(&key, json!({"version": 9}))).await;
        missing.assert("NOT_FOUND", "no version 9");
    }
}

#[tokio::test]
async fn a_new_version_is_published_at_once_and_signs_from_its_time() {
    let server = Server::start("");
    let after = |seconds| json!({"key": "default", "activate_after_seconds": seconds});
    server.ok(Http, RotateKey, after(1)).await;
    until("version 2 to sign", async || server.sign("default").await.1 == 2).await;

    let waiting = server.ok(Grpc, RotateKey, after(3600)).await;
    let third = &waiting["versions"][2];
    assert_eq!(third["activates_at"], third["created_at"].as_i64().unwrap() + 3600);
    server.ok(Http, GetPublicKey, json!({"key": "default", "version": 3})).await;
    let early = json!({"key": "default", "message": "", "version": 3});
    server.refused(Http, Sign, early).await.assert(REFUSED, "activates_at");
    assert_eq!(server.sign("default").await.1, 2);
    // The request has no body, as with `curl -X POST`.
    let rotated = server.http("POST", "/v1/keys/default/rotate", "").await.outcome().unwrap();
    assert_eq!(rotated["current_version"], 4);
}

#[tokio::test]
async fn a_version_withdrawn_before_its_time_does_not_stop_signing() {
    let (server, second) = (Server::start(""), json!({"key": "default", "version": 2}));
    server.ok(Grpc, RotateKey, json!({"key": "default", "activate_after_seconds": 4})).await;
    server.ok(Grpc, DisableKey, second.clone()).await;
    tokio::time::sleep(std::time::Duration::from_secs(4)).await;
    assert_eq!(server.sign("default").await.1, 1);
    server.ok(Grpc, EnableKey, second).await;
    assert_eq!(server.sign("default").await.1, 2);
}

#[tokio::test]
async fn a_schedule_rotates_until_it_is_turned_off() {
    let server = Server::start("");
    server.ok(Http, CreateKey, json!({"name": "k", "rotation_period_seconds": 1})).await;
    until("two rotations", async || server.sign("k").await.1.as_u64() > Some(2)).await;
    let off = server.ok(Grpc, UpdateKey, json!({"key": "k", "rotation_period_seconds": 0})).await;
    assert_eq!(off["next_rotation_at"], 0);
}

#[tokio::test]
async fn turning_precompute_off_takes_a_key_out_of_the_cache() {
    let server = Server::start("");
    let cached = async || server.metric("lattisign_precompute_bytes", &[]).await;
    server.sign("default").await;
    assert!(cached().await > 0.0);
    server.ok(Http, UpdateKey, json!({"key": "default", "precompute": false})).await;
    server.sign("default").await;
    until("the cache to forget it", async || cached().await == 0.0).await;
}

async fn destruction_can_be_undone_until_it_erases_the_secret(home: Home) {
    let (server, key) = (home.serve(""), json!({"key": "default"}));
    for via in BOTH {
        let doomed = server.ok(via, DestroyKey, key.clone()).await;
        let wait = doomed["destroy_at"].as_i64().unwrap()
            - doomed["versions"][0]["created_at"].as_i64().unwrap();
        assert!(wait >= 7 * 86_400, "{doomed}");
        assert!(!server.can_sign("default").await);
        for rpc in [EnableKey, RotateKey, UpdateKey] {
            server.refused(via, rpc, key.clone()).await.assert(REFUSED, "can be cancelled");
        }
        assert_eq!(server.ok(via, CancelDestruction, key.clone()).await["state"], "enabled");
        assert!(server.can_sign("default").await);
    }

    let server = server.stop().serve("--destruction-delay 1");
    server.ok(Http, RotateKey, with(&key, json!({"activate_after_seconds": 0}))).await;
    let stored = async || server.home.sql("SELECT body FROM lattisign_records").await.concat();
    let before = stored().await;
    let sealed = &before.split_once("\"sealed\":\"").unwrap().1[..80];
    server.ok(Http, DestroyKey, with(&key, json!({"version": 1}))).await;
    until("version 1 to be erased", async || !stored().await.contains(sealed)).await;
    assert_eq!(server.sign("default").await.1, 2);
    server.ok(Http, DestroyKey, key.clone()).await;
    until("the key to be erased", async || !stored().await.contains("sealed")).await;
    let cached = async || server.metric("lattisign_precompute_bytes", &[]).await;
    until("the cache to forget it", async || cached().await == 0.0).await;

    server.refused(Http, CancelDestruction, key).await.assert(REFUSED, "destroyed");
    let again = server.refused(Http, CreateKey, json!({"name": "default"})).await;
    again.assert("ALREADY_EXISTS", "destroyed");
    assert_eq!(server.metric("lattisign_keys", &[]).await, 0.0);
    for name in ["lattisign.db", "lattisign.db-wal"] {
        let file = std::fs::read(server.home.data(name)).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&file).contains(sealed), "{name}");
    }
}

#[test]
fn a_cancellation_that_would_save_nothing_is_refused() {
    let server = Server::start("");
    for (code, arguments, says) in [
        (0, "rotate default", "version 2"),
        (0, "destroy default --version 1", "to be destroyed"),
        (0, "destroy default --version 2", "to be destroyed"),
        (2, "cancel-destruction default", "by its `version`: 1, 2"),
        (0, "cancel-destruction default --version 2", "is enabled"),
        (0, "destroy default", "to be destroyed"),
        (2, "cancel-destruction default --version 1", "the whole key"),
        (2, "cancel-destruction default --version 2", "the whole key"),
        (0, "cancel-destruction default", "is enabled"),
        (0, "cancel-destruction default --version 1", "is enabled"),
        (0, "cancel-destruction default", "is enabled"),
    ] {
        assert_mentions(&expect(code, &mut server.client(&format!("key {arguments}"))), says);
    }
}

async fn only_exportable_keys_leave_and_both_forms_come_back(home: Home) {
    let server = home.serve("");
    let create = json!({"name": "k", "seed": base64([9; 32]), "exportable": true});
    server.ok(Http, CreateKey, create).await;
    for via in BOTH {
        let refusal = server.refused(via, ExportKey, json!({"key": "default"})).await;
        refusal.assert(REFUSED, "exportable");
        assert_eq!(server.ok(via, ExportKey, json!({"key": "k"})).await["seed"], base64([9; 32]));
    }
    let run = |code, arguments| expect(code, &mut server.client(arguments));
    run(0, "key export k --format seed --out seed");
    run(0, "key export k --format raw --out whole");
    assert_mentions(&run(2, "key export k --format seed --out seed"), "exists");
    assert_eq!(server.home.path("seed").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    run(0, "key import from-seed --seed seed");
    run(0, "key import from-whole --private-key whole --exportable");
    assert_mentions(&run(2, "key export from-whole --format seed --out none"), "without a seed");
    assert!(!server.home.path("none").exists());

    let mut damaged = std::fs::read(server.home.path("whole")).unwrap();
    damaged[0] ^= 1;
    server.home.write("whole", damaged);
    run(2, "key import damaged --private-key whole");
    server.refused(Http, GetKey, json!({"key": "damaged"})).await.assert("NOT_FOUND", "damaged");

    let server = server.kill().serve("");
    let sign = |key| json!({"key": key, "message": "", "deterministic": true});
    let original = server.ok(Http, Sign, sign("k")).await;
    for copy in ["from-seed", "from-whole"] {
        assert_eq!(server.ok(Http, Sign, sign(copy)).await, original);
    }
}

#[tokio::test]
async fn too_many_bytes_times_versions_need_a_version() {
    let server = Server::start("--verify-after-sign");
    let large = json!({"key": "default", "message": base64(vec![1; 1 << 20])});
    let signature = server.ok(Grpc, Sign, large.clone()).await["signature"].clone();
    let check = with(&large, json!({"signature": signature}));
    for versions in 2..=16 {
        if versions == 16 {
            assert_eq!(server.ok(Grpc, Verify, check.clone()).await["version"], 1);
        }
        server.ok(Grpc, RotateKey, json!({"key": "default"})).await;
    }
    server.refused(Grpc, Verify, check.clone()).await.assert("OUT_OF_RANGE", "`version`");
    assert_eq!(server.ok(Grpc, Verify, with(&check, json!({"version": 1}))).await["valid"], true);
}

#[test]
fn the_command_line_verifies_across_versions_and_says_what_it_changed() {
    let server = Server::start("");
    server.home.write("file", "text");
    for (code, arguments, says) in [
        (0, "sign file", "version 1"),
        (0, "key rotate default", "version 2 signs from 20"),
        (0, "verify file", "version 1"),
        (0, "key disable default --version 1", "Version 1 of default is disabled"),
        (1, "verify file", "INVALID"),
        (0, "key enable default --version 1", "enabled"),
        (0, "key destroy default", "to be destroyed at 20"),
        (2, "verify file", "waiting to be destroyed"),
        (0, "key cancel-destruction default", "is enabled"),
        (0, "key update default --rotation-period 90d --json", ":7776000,"),
        (2, "key destroy default --version 0", "--version"),
    ] {
        assert_mentions(&expect(code, &mut server.client(arguments)), says);
    }
}
