//! Creating and listing keys, and keeping them across restarts.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use futures_util::future::join_all;
use serde_json::json;

use crate::api::{BOTH, Rpc::*, Via::*, base64};
use crate::harness::{Home, Server, assert_mentions};

#[tokio::test]
async fn creation_checks_its_request() {
    let server = Server::start("");
    for via in BOTH {
        for (request, code, cause) in [
            (json!({"name": "default"}), "ALREADY_EXISTS", "`default`"),
            (json!({}), "INVALID_ARGUMENT", "`name`"),
            (json!({"name": ".a"}), "INVALID_ARGUMENT", "`name`"),
            (json!({"name": "a/b"}), "INVALID_ARGUMENT", "`name`"),
            (json!({"name": "a".repeat(129)}), "INVALID_ARGUMENT", "128"),
            (json!({"name": "a", "algorithm": "RSA"}), "INVALID_ARGUMENT", "ML-DSA-65"),
            (json!({"name": "a", "seed": base64([0; 31])}), "INVALID_ARGUMENT", "31"),
            (json!({"name": "a", "private_key": base64([0; 32])}), "INVALID_ARGUMENT", "4032"),
            (json!({"name": "a", "private_key": "", "seed": ""}), "INVALID_ARGUMENT", "only one"),
            (json!({"name": "a", "seed": ""}), "INVALID_ARGUMENT", "32"),
        ] {
            server.refused(via, CreateKey, request).await.assert(code, cause);
        }
    }
    let race =
        (0..6).map(|n| server.call(BOTH[n % 2], CreateKey, json!({"name": "a".repeat(128)})));
    assert_eq!(join_all(race).await.iter().flatten().count(), 1);
    assert_eq!(server.metric("lattisign_keys", &[]).await, 2.0);
}

#[tokio::test]
async fn pages_cover_every_key_once() {
    let server = Server::start("");
    for name in ["b", "Z", "a.1", "a", "Default"] {
        server.ok(Grpc, CreateKey, json!({"name": name})).await;
    }
    for via in BOTH {
        let (mut pages, mut token) = (Vec::new(), json!(""));
        while pages.is_empty() || token != "" {
            let page = server.ok(via, ListKeys, json!({"page_size": 2, "page_token": token})).await;
            pages.push([0, 1].map(|n| page["keys"][n]["name"].clone()));
            token = page["next_page_token"].clone();
        }
        assert_eq!(pages, [["Default", "Z"], ["a", "a.1"], ["b", "default"]]);
        let refusal = server.refused(via, ListKeys, json!({"page_token": "!"})).await;
        refusal.assert("INVALID_ARGUMENT", "`page_token`");
    }
}

#[tokio::test]
async fn keys_survive_a_kill_and_no_secret_is_written_in_the_clear() {
    let server = Server::start("--log-level debug");
    let seed = *b"thirty-two bytes of secret seed!";
    let create = json!({"name": "k", "seed": base64(seed), "precompute": false, "published": true});
    let created = server.ok(Grpc, CreateKey, create).await;
    let now = created["versions"][0]["created_at"].as_i64();
    let expected = json!({
        "name": "k",
        "algorithm": "ML-DSA-65",
        "current_version": 1,
        "versions": [
            {
                "version": 1, "created_at": now, "activates_at": now, "state": "enabled", "destroy_at": 0,
                "algorithm": "ML-DSA-65", "verify_only": false, "compromised": false,
                "jwt_algorithm": "", "last_used_at": 0, "certificate_expires_at": 0,
            },
        ],
        "exportable": false,
        "state": "enabled",
        "destroy_at": 0,
        "rotation_period_seconds": 0,
        "next_rotation_at": 0,
        "precompute": false,
        "published": true,
        "purpose": "sign",
        "warning": "",
        "min_signing_version": 0,
        "protected": false,
        "shared_jwks": false,
        "rotation_notice_seconds": 0,
        "deletion_allowed": false,
    });
    assert_eq!(created, expected);
    let sign = |key| json!({"key": key, "message": "", "deterministic": true});
    let batch = json!({"requests": [sign("k"), sign("default")]});
    let before = server.ok(Http, SignBatch, batch.clone()).await;

    let token = server.token.clone().unwrap();
    let home = server.kill();
    let master = fs::read_to_string(home.data("master.key")).unwrap();
    assert_eq!(fs::metadata(home.data("")).unwrap().permissions().mode() & 0o777, 0o700);
    let mut files: Vec<_> =
        fs::read_dir(home.data("")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(files.contains(&home.data("lattisign.db-wal")));
    for file in &files {
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600, "{file:?}");
    }
    files.retain(|file| !file.ends_with("master.key") && !file.ends_with("admin.token"));
    for file in files.into_iter().chain([home.path("stdout"), home.path("stderr")]) {
        let contents = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        for secret in [str::from_utf8(&seed).unwrap(), &base64(seed), &token, master.trim()] {
            assert!(!contents.contains(secret), "{file:?} holds {secret}");
        }
    }

    let server = home.serve("");
    assert_eq!(server.ok(Http, GetKey, json!({"key": "k"})).await, expected);
    assert_eq!(server.ok(Http, SignBatch, batch).await, before);
}

#[tokio::test]
async fn a_wrong_or_missing_master_key_stops_the_start_and_changes_nothing() {
    let home = Server::start("").stop();
    let contents =
        || ["lattisign.db", "admin.token"].map(|name| fs::read(home.data(name)).unwrap());
    let before = contents();
    fs::rename(home.data("master.key"), home.path("moved.key")).unwrap();
    assert_mentions(&home.refusal(""), "master.key is missing");
    assert!(!home.data("master.key").exists());
    home.write("other.key", "x".repeat(40));
    assert_mentions(&home.refusal("--master-key-file other.key"), "another master key");
    home.write("short.key", "hunter2");
    assert_mentions(&home.refusal("--master-key-file short.key"), "one line of 32");
    assert!(contents() == before);

    // The key is saved as an editor on Windows would save it.
    let text = fs::read_to_string(home.path("moved.key")).unwrap();
    home.write("moved.key", format!("\u{feff}{}\r\n\r\n", text.trim()));
    let server = home.serve("--master-key-file moved.key");
    server.ok(Http, GetKey, json!({"key": "default"})).await;
}

#[test]
fn a_damaged_store_is_not_made_afresh() {
    let home = Server::start("").stop();
    for damage in ["", "not a database, but long enough to have a header"] {
        fs::write(home.data("lattisign.db"), damage).unwrap();
        assert_mentions(&home.refusal(""), "restore it from a backup");
        assert_eq!(fs::read_to_string(home.data("lattisign.db")).unwrap(), damage);
    }
}

#[tokio::test]
async fn the_admin_token_file_is_read_only_when_the_store_is_new() {
    let (home, first, second) = (Home::new(), "the-operators-own-token", "a-later-token-of-theirs");
    home.write("token", format!("{first}\r\n"));
    let home = home.serve("--admin-token-file token").stop();
    home.write("token", second);
    let mut server = home.serve("--admin-token-file token");
    for (token, accepted) in [(first, true), (second, false)] {
        server.token = Some(token.into());
        assert_eq!(server.call(Http, ListKeys, json!({})).await.is_ok(), accepted);
    }
}
