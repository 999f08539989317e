//! The controls of a key's life: the oldest version that signs, notice of a rotation, compromise,
//! protection, and the bundle.

use lattisign_core::PublicKey;
use serde_json::json;

use crate::api::{BOTH, Rpc::*, Via::*, with};
use crate::harness::{Home, Server, assert_mentions, until};
use crate::history::Foreign;

const REFUSED: &str = "FAILED_PRECONDITION";

on_both_databases!(nothing_brings_a_compromised_version_back);

#[tokio::test]
async fn versions_below_the_minimum_verify_and_no_longer_sign() {
    let server = Server::start("");
    let (old, _) = server.sign("default").await;
    assert_mentions(&server.run(2, "key update default --min-signing-version 2"), "cannot pass");
    server.run(0, "key rotate default");
    assert_mentions(&server.run(0, "key update default --min-signing-version 2"), "version 2");
    let pinned = json!({"key": "default", "message": "", "version": 1});
    for via in BOTH {
        server.refused(via, Sign, pinned.clone()).await.assert(REFUSED, "`min_signing_version`");
        assert_eq!(server.ok(via, Verify, old.clone()).await["valid"], true);
    }
    server.ok(Grpc, UpdateKey, json!({"key": "default", "min_signing_version": 0})).await;
    server.ok(Http, Sign, pinned).await;
}

#[tokio::test]
async fn a_scheduled_version_is_in_the_bundle_before_it_signs() {
    let mut server = Server::start("");
    server.run(0, "key create k --published --rotation-period 1 --rotation-notice 1h");
    let versions = async || server.ok(Http, GetKey, json!({"key": "k"})).await["versions"].clone();
    until("a rotation", async || versions().await[1].is_object()).await;
    server.run(0, "key update k --rotation-period 0");
    let second = &versions().await[1];
    assert_eq!(
        second["activates_at"].as_i64().unwrap() - second["created_at"].as_i64().unwrap(),
        3600
    );
    assert_eq!(server.sign("k").await.1, 1);
    // A rotation by hand may be an emergency, so it does not wait.
    let rotated = server.ok(Http, RotateKey, json!({"key": "k"})).await;
    let count = rotated["versions"].as_array().unwrap().len();
    assert_eq!(rotated["current_version"], count);

    server.run(0, "key disable k --version 1");
    let expected = server.run(0, "key public k --all-versions");
    assert_eq!(PublicKey::all_from_pem(&expected).unwrap().len(), count - 1);
    server.run(0, "key create old --algorithm Dilithium2");
    server.refused(Http, GetBundle, json!({"key": "old"})).await.assert(REFUSED, "no PEM");
    server.token = None;
    assert_eq!(server.http("GET", "/v1/keys/k/bundle.pem", "").await.body, expected);
    assert_eq!(server.ok(Grpc, GetBundle, json!({"key": "k"})).await["pem"], expected);
    assert_eq!(server.http("GET", "/v1/keys/default/bundle.pem", "").await.status, 401);
}

async fn nothing_brings_a_compromised_version_back(home: Home) {
    let server = home.serve("");
    let leaked = Foreign::new("Ed25519");
    server.ok(Http, CreateKey, with(&leaked.private(), json!({"name": "k"}))).await;
    let (check, _) = server.sign("k").await;
    for _ in 0..2 {
        server.run(0, "key rotate k --activate-after 0");
    }
    // One version is disabled by the minimum, and the other is waiting to be destroyed.
    server.run(0, "key update k --min-verifying-version 2");
    server.run(0, "key destroy k --version 2");
    for version in [1, 2] {
        assert_mentions(
            &server.run(0, &format!("key disable k --version {version} --compromised")),
            "compromised",
        );
    }
    server.run(0, "key cancel-destruction k --version 2");

    let server = server.stop().serve("");
    for version in [1, 2] {
        assert_mentions(
            &server.run(2, &format!("key enable k --version {version}")),
            "never enabled again",
        );
        assert_mentions(
            &server.run(2, &format!("key update k --min-verifying-version {version}")),
            "compromised",
        );
    }
    for step in [
        "disable k --version 1",
        "destroy k --version 1",
        "cancel-destruction k --version 1",
        "disable k",
        "enable k",
    ] {
        server.run(0, &format!("key {step}"));
    }
    for import in [leaked.private(), leaked.public()] {
        let again = with(&import, json!({"key": "k"}));
        server
            .refused(Http, RotateKey, again)
            .await
            .assert(REFUSED, "version 1, which is compromised");
    }
    assert_eq!(server.ok(Http, Verify, check).await["valid"], false);
    assert_eq!(server.sign("k").await.1, 3);

    server.run(0, "key disable k --compromised");
    assert_mentions(&server.run(2, "key enable k"), "rotate it first");
    server.run(0, "key rotate k --activate-after 0");
    server.run(0, "key enable k");
    assert_eq!(server.sign("k").await.1, 4);
    assert_mentions(&server.run(2, "key enable k --version 3"), "never enabled again");
}

#[tokio::test]
async fn a_protected_key_is_destroyed_by_no_route_until_an_admin_says_so() {
    let mut server = Server::start("");
    let admin = server.token.clone();
    server.token = Some(server.new_token("team", json!({"grants": ["manage:*"]})).await);
    server.ok(Http, CreateKey, json!({"name": "k", "protected": true})).await;
    server.ok(Http, RotateKey, json!({"key": "k"})).await;
    let open = json!({"key": "k", "deletion_allowed": true, "min_verifying_version": 2, "min_signing_version": 2});
    server.ok(Http, UpdateKey, open).await;
    for version in [0, 1] {
        let destroy = json!({"key": "k", "version": version});
        server.refused(Grpc, DestroyKey, destroy).await.assert(REFUSED, "protected");
    }
    for (method, path, body) in
        [("DELETE", "", ""), ("POST", "/trim", r#"{"min_available_version":2}"#)]
    {
        assert_mentions(
            &server.http(method, &format!("/v1/transit/keys/k{path}"), body).await.body,
            "protected",
        );
    }
    let set = |protected| json!({"key": "k", "protected": protected});
    server.refused(Http, UpdateKey, set(false)).await.assert("PERMISSION_DENIED", "`admin`");
    server.token = admin;
    server.refused(Http, DestroyKey, json!({"key": "k"})).await.assert(REFUSED, "protected");
    server.run(0, "key update k --protected false");
    server.run(0, "key destroy k --version 1");
    server.refused(Http, UpdateKey, set(true)).await.assert(REFUSED, "waiting to be destroyed");
}
