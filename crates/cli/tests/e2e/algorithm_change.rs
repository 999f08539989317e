//! A key that changes its algorithm under one name.

use serde_json::{Value, json};

use crate::api::{BOTH, Rpc::*, Via::*, base64, valid, with};
use crate::database::Cluster;
use crate::harness::{Home, Server, assert_mentions, until};

const STAGES: [&str; 3] = ["ECDSA-P256", "MLDSA65-ECDSA-P256-SHA512", "ML-DSA-65"];
const INVALID: &str = "INVALID_ARGUMENT";

on_both_databases!(old_versions_verify_under_their_own_algorithms);

async fn rotate(server: &Server, algorithm: &str) -> Value {
    let request = json!({"key": "k", "algorithm": algorithm, "activate_after_seconds": 0});
    server.ok(Grpc, RotateKey, request).await
}

async fn old_versions_verify_under_their_own_algorithms(home: Home) {
    let server = home.serve("");
    server.ok(Http, CreateKey, json!({"name": "k", "algorithm": STAGES[0]})).await;
    let raw = json!({"key": "k", "message": "", "encoding": "raw"});
    let signature = server.ok(Http, Sign, raw.clone()).await["signature"].clone();
    let mut checks = vec![server.sign("k").await.0];
    for algorithm in &STAGES[1..] {
        assert_eq!(rotate(&server, algorithm).await["algorithm"], *algorithm);
        checks.push(server.sign("k").await.0);
    }
    assert_eq!(rotate(&server, "").await["versions"][3]["algorithm"], "ML-DSA-65");

    let server = server.stop().serve("");
    for via in BOTH {
        for (index, check) in checks.iter().enumerate() {
            assert_eq!(
                server.ok(via, Verify, check.clone()).await,
                valid(index + 1, STAGES[index])
            );
            let only_ml_dsa = with(check, json!({"algorithm": "ML-DSA-65"}));
            assert_eq!(server.ok(via, Verify, only_ml_dsa).await["valid"], index == 2);
        }
        // Versions that cannot take the input are skipped.
        let check = with(&raw, json!({"signature": signature}));
        assert_eq!(server.ok(via, Verify, check.clone()).await, valid(1, STAGES[0]));
        server.refused(via, Sign, raw.clone()).await.assert(INVALID, "ML-DSA-65 cannot take");
        server.ok(via, Sign, with(&raw, json!({"version": 1}))).await;
        for (fields, cause) in [
            (json!({"version": 3}), "ML-DSA-65 cannot take"),
            (json!({"padding": "pss"}), "cannot take"),
            (json!({"algorithm": "Ed25519"}), "`algorithm` is Ed25519"),
        ] {
            server.refused(via, Verify, with(&check, fields)).await.assert(INVALID, cause);
        }
    }
}

#[tokio::test]
async fn only_an_admin_changes_a_key_to_a_weaker_tier() {
    let mut server = Server::start("--audit-log audit");
    let admin = server.token.clone();
    server.token = Some(server.new_token("team", json!({"grants": ["manage:*"]})).await);
    server.ok(Http, CreateKey, json!({"name": "k", "algorithm": "Ed25519"})).await;
    rotate(&server, "").await;
    rotate(&server, "Ed25519").await;
    let to = |algorithm| json!({"key": "k", "algorithm": algorithm});
    server.refused(Http, RotateKey, to("ECDSA-P256")).await.assert("PERMISSION_DENIED", "`admin`");
    rotate(&server, "ML-DSA-44").await;
    assert_mentions(server.last_audited()["detail"].as_str().unwrap(), "algorithm=ML-DSA-44");
    for algorithm in ["Ed25519", "Dilithium2"] {
        server.refused(Grpc, RotateKey, to(algorithm)).await.assert("PERMISSION_DENIED", "`admin`");
        assert_eq!(server.last_audited()["outcome"], "PERMISSION_DENIED");
    }
    server
        .refused(Http, RotateKey, to("ML-KEM-768"))
        .await
        .assert(INVALID, "purpose never changes");
    server.token.clone_from(&admin);
    server.token = Some(server.new_token("owner", json!({"grants": ["admin:k*"]})).await);
    let old = json!({"name": "k-old", "algorithm": "Ed25519", "exportable": true});
    server.ok(Http, CreateKey, old).await;
    let private =
        server.ok(Http, ExportKey, json!({"key": "k-old"})).await["private_key_pem"].take();
    let public = server.ok(Http, GetPublicKey, json!({"key": "k-old"})).await["pem"].take();
    for import in [json!({"private_key_pem": private}), json!({"public_key_pem": public})] {
        let refusal = server.refused(Http, RotateKey, with(&import, json!({"key": "k"})));
        refusal.await.assert("PERMISSION_DENIED", "`admin`");
    }
    server.token = admin;
    assert_eq!(rotate(&server, "Ed25519").await["current_version"], 5);
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn a_replica_that_is_behind_neither_misses_a_change_nor_takes_it_back() {
    let cluster = Cluster::start();
    let [a, b] = [(); 2].map(|()| cluster.home().serve(""));
    for round in 0..5 {
        let key = format!("k{round}");
        a.ok(Http, CreateKey, json!({"name": key, "algorithm": "Ed25519"})).await;
        assert!(b.can_sign(&key).await);
        let change = json!({"key": key, "algorithm": "ML-DSA-44", "activate_after_seconds": 0});
        a.ok(Http, RotateKey, change).await;
        if round % 2 == 0 {
            let rotated = b.ok(Http, RotateKey, json!({"key": key})).await;
            assert_eq!(rotated["versions"][2]["algorithm"], "ML-DSA-44");
        } else {
            let request = json!({"key": key, "message": "", "context": base64("new")});
            let signed = json!({"signature": a.ok(Http, Sign, request.clone()).await["signature"]});
            assert_eq!(b.ok(Http, Verify, with(&request, signed)).await, valid(2, "ML-DSA-44"));
        }
    }
}

#[tokio::test]
async fn the_list_and_the_metrics_show_how_far_the_move_has_come() {
    let server = Server::start("");
    let stages = async || {
        let stage = async |stage| server.metric("lattisign_signing_keys", &[stage]).await;
        let open = server.metric("lattisign_keys_with_classical_version", &[]).await;
        [stage("classical").await, stage("hybrid").await, stage("post_quantum").await, open]
    };
    let uses =
        async |labels: &[&str]| server.metric("lattisign_old_version_uses_total", labels).await;
    server.run(0, "key create k --algorithm ECDSA-P256");
    server.run(0, "key create inbox --algorithm ML-KEM-512");
    assert_eq!(stages().await, [1.0, 0.0, 1.0, 1.0]);
    assert_mentions(&server.run(0, "key list"), "1 enabled, no use seen");
    server.home.write("file", "message");
    server.run(0, "sign file --key k");
    assert_mentions(&server.run(0, "key list"), "1 enabled, last used 20");

    let warnings =
        server.stderr_of(&format!("key rotate k --algorithm {} --activate-after 1", STAGES[1]));
    for cause in ["offline needs the new one", "`prehashed`", "until they are disabled"] {
        assert_mentions(&warnings, cause);
    }
    until("the idle key to be counted anew", async || stages().await == [0.0, 1.0, 1.0, 1.0]).await;
    assert_eq!(uses(&[]).await, 0.0);
    server.run(0, "key rotate k --algorithm ML-DSA-65");
    assert_mentions(&server.run(0, "verify file --key k"), "(version 1)");
    assert_eq!([uses(&["verify", "classical"]).await, uses(&[]).await], [1.0; 2]);

    // A bundle has both kinds, and only some of its keys can take a context.
    server.run(0, "key public k --all-versions --out bundle.pem");
    server.run(0, "verify file --public-key bundle.pem");
    server.run(0, "sign file --key k --context v1");
    server.run(0, "verify file --public-key bundle.pem --context v1");
    server.run(0, "verify file --key k --context v1");

    server.run(0, "key disable k --version 1");
    assert_eq!(stages().await, [0.0, 0.0, 2.0, 0.0]);
    assert!(!server.run(0, "key list").contains("1 enabled"));
}
