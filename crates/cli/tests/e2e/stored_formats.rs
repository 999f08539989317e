//! The files of each stored format open, and only a need or an operator raises the format.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::api::{Rpc::*, Via::*, base64, with};
use crate::database::Cluster;
use crate::harness::{Home, Server, assert_mentions, expect};
use crate::history::Foreign;

on_both_databases!(
    the_backup_of_format_1_restores,
    the_backup_of_format_2_restores,
    released_calls_and_commands_keep_format_1,
);

fn fixture(format: u32, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/format-{format}")).join(name)
}

pub(crate) fn with_fixtures(home: Home, format: u32, names: &[&str]) -> Home {
    names.iter().for_each(|name| home.install(&fixture(format, name), name));
    home
}

/// Checks for the keys and tokens that tests/fixtures/make.sh created.
async fn assert_holds_the_fixture(mut server: Server, format: u32) {
    let run = |arguments: &str| expect(0, &mut server.client(arguments));
    server.home.write("message", "signed when the fixture was made\n");
    for key in ["default", "rotated", "whole"] {
        fs::copy(fixture(format, &format!("{key}.sig")), server.home.path("message.sig")).unwrap();
        run(&format!("verify message --key {key}"));
    }
    let exported = server.ok(Http, ExportKey, json!({"key": "seeded"})).await;
    assert_eq!(exported["seed"], base64("the fixture's thirty-two bytes.."));
    let states = |list: &Value| -> Vec<Value> {
        list.as_array().unwrap().iter().map(|each| each["state"].clone()).collect()
    };
    let keys = &server.ok(Http, ListKeys, json!({})).await["keys"];
    let expected = ["enabled", "pending_destruction", "destroyed", "enabled", "enabled", "enabled"];
    assert_eq!(states(keys)[..6], expected);
    assert_eq!(states(&keys[3]["versions"]), ["disabled", "enabled", "enabled"]);
    assert_eq!((&keys[3]["current_version"], &keys[3]["published"]), (&json!(2), &json!(true)));
    let tokens = &server.ok(Http, ListTokens, json!({})).await["tokens"];
    assert_eq!(states(tokens), ["active", "active", "revoked", "active"]);
    assert_eq!(tokens[3]["san"], "uri:spiffe://example.org/build");
    if format > 1 {
        assert_holds_what_format_2_added(&server, format).await;
    }
    let log = fixture(format, "audit.jsonl");
    assert_mentions(&expect(0, server.client("audit verify").arg(log)), "closed cleanly");
    server.token = Some(fs::read_to_string(fixture(format, "ci.token")).unwrap().trim().into());
    assert!(server.can_sign("rotated").await && !server.can_sign("default").await);
}

async fn assert_holds_what_format_2_added(server: &Server, format: u32) {
    for version in 2..=6 {
        fs::copy(
            fixture(format, &format!("x-moved-{version}.sig")),
            server.home.path("message.sig"),
        )
        .unwrap();
        let status = i32::from(version == 3);
        assert_mentions(
            &server.run(status, "verify message --key x-moved"),
            &format!("version {version}"),
        );
    }
    let key = server.ok(Http, GetKey, json!({"key": "x-moved"})).await;
    let marks =
        [&key["protected"], &key["versions"][1]["verify_only"], &key["versions"][2]["compromised"]];
    assert_eq!((marks, &key["rotation_notice_seconds"]), ([&json!(true); 3], &json!(86400)));
    let set = server.ok(Http, GetJwks, json!({"key": "x-tokens"})).await;
    assert_eq!(set["keys"][0]["alg"], "PS256");
    let wrapping_key = server.http("GET", "/v1/transit/wrapping_key", "").await.outcome().unwrap();
    let saved: Value =
        fs::read_to_string(fixture(format, "wrapping-key.json")).unwrap().parse().unwrap();
    assert_eq!(wrapping_key["data"], saved["data"]);
}

fn stored(format: u32) -> Home {
    with_fixtures(Home::new(), format, &["master.key", "admin.token", "lattisign.db"])
}

fn restored(home: Home, format: u32) -> Home {
    let home = with_fixtures(home, format, &["master.key", "admin.token"]);
    expect(0, home.lattisign("restore").arg(fixture(format, "backup")));
    home
}

pub(crate) async fn format_of(home: &Home) -> String {
    home.sql("SELECT CAST(format AS TEXT) FROM lattisign_store").await.remove(0)
}

#[tokio::test]
async fn the_store_of_each_format_opens() {
    for format in [1, 2] {
        assert_holds_the_fixture(stored(format).serve(""), format).await;
    }
}

async fn the_backup_of_format_1_restores(home: Home) {
    assert_holds_the_fixture(restored(home, 1).serve(""), 1).await;
}

async fn the_backup_of_format_2_restores(home: Home) {
    assert_holds_the_fixture(restored(home, 2).serve(""), 2).await;
}

async fn released_calls_and_commands_keep_format_1(home: Home) {
    let server = restored(home, 1).serve("");
    for command in [
        "key create new --algorithm MLDSA44-Ed25519-SHA512 --first-version 3",
        "key rotate new --activate-after 0",
        "key update new --min-signing-version 4 --protected false --rotation-notice 0",
        "key disable new --version 3",
        "token create t --grant sign:*",
        "store accept",
        "backup saved",
        "master-key generate next.key",
        "recover-admin --out admin.token",
        "master-key rotate next.key",
    ] {
        server.run(0, command);
    }
    assert_eq!(format_of(&server.home).await, "1");
    assert!(server.bytes_of("saved").starts_with(b"lattisign backup 1\n"));
    let rows = server.home.sql("SELECT body FROM lattisign_records WHERE name = 'new'").await;
    let row: Value = rows[0].parse().unwrap();
    let fields =
        |object: &Value| Vec::from_iter(object.as_object().unwrap().keys().cloned()).join(" ");
    assert_eq!(
        fields(&row),
        "algorithm bounds exportable precompute published purpose rotation_period_seconds state versions"
    );
    assert_eq!(
        fields(&row["versions"][3]),
        "activates_at created_at held_back secret state version"
    );
}

/// Each call stores something that format 1 cannot hold.
fn calls_of_format_2() -> [(crate::api::Rpc, Value); 7] {
    [
        (CreateKey, json!({"name": "new", "algorithm": "Ed25519"})),
        (CreateKey, json!({"name": "marked", "protected": true})),
        (RotateKey, json!({"key": "default", "algorithm": "ML-DSA-87"})),
        (RotateKey, with(&Foreign::new("ML-DSA-44").public(), json!({"key": "seeded"}))),
        (UpdateKey, json!({"key": "default", "protected": true})),
        (UpdateKey, json!({"key": "default", "rotation_notice_seconds": 1})),
        (DisableKey, json!({"key": "whole", "version": 1, "compromised": true})),
    ]
}

#[tokio::test]
async fn sqlite_raises_its_format_with_the_first_change_that_needs_it() {
    for (rpc, request) in calls_of_format_2() {
        let server = stored(1).serve("");
        server.refused(Http, CreateKey, json!({"name": "default", "algorithm": "Ed25519"})).await;
        assert_eq!(format_of(&server.home).await, "1");
        server.ok(Http, rpc, request).await;
        assert_eq!(format_of(&server.home).await, "2", "{rpc:?}");
    }
    let server = Server::start("");
    assert_mentions(&server.run(0, "store upgrade"), "already has format 2");
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn postgres_waits_for_the_operator() {
    let cluster = Cluster::start();
    let server = restored(cluster.home(), 1).serve("");
    let before = server.ok(Http, ListKeys, json!({})).await;
    for (rpc, request) in calls_of_format_2() {
        server
            .refused(Grpc, rpc, request)
            .await
            .assert("FAILED_PRECONDITION", "`lattisign store upgrade`");
    }
    assert_eq!(server.ok(Http, ListKeys, json!({})).await, before);
    assert_mentions(&server.run(0, "store upgrade"), "from format 1 to 2");
    for (rpc, request) in calls_of_format_2() {
        server.ok(Http, rpc, request).await;
    }
    server.run(0, "backup saved");
    assert!(server.bytes_of("saved").starts_with(b"lattisign backup 2\n"));
}
