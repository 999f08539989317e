//! Every algorithm over both transports, and the rules of the tiers.

use lattisign_core::{Algorithm, Backend, PrivateKey, Randomness, Tier};
use serde_json::{Value, json};

use crate::api::{BOTH, Rpc::*, Via, Via::*, base64, bytes, with};
use crate::harness::{Home, Server, expect, until};

const RESEARCH: &str = "--allow-research-algorithms";

/// Uses the private key `maker` through one transport, and checks the result with `checker`
/// through the other. Returns the version that was used.
async fn assert_pair(server: &Server, via: Via, algorithm: Algorithm, keys: [&str; 2]) -> Value {
    let ([maker, checker], other) = (keys, via.other());
    if algorithm.is_kem() {
        let sent = server.ok(other, Encapsulate, json!({"key": checker})).await;
        assert_eq!(Some(bytes(&sent["ciphertext"]).len()), algorithm.ciphertext_len());
        // An imported copy has only one version, so the request need not name it.
        let version = if maker == checker { sent["version"].clone() } else { Value::Null };
        let request = json!({"key": maker, "ciphertext": sent["ciphertext"], "version": version});
        let received = server.ok(via, Decapsulate, request).await;
        assert_eq!(received["shared_secret"], sent["shared_secret"], "{algorithm}");
        assert_eq!(bytes(&received["shared_secret"]).len(), 32);
        return received["version"].clone();
    }
    let signed = server.ok(via, Sign, json!({"key": maker, "message": base64("yes")})).await;
    assert_eq!(signed["algorithm"], algorithm.name());
    let public = server.ok(other, GetPublicKey, json!({"key": checker})).await;
    let mut verifiers = vec![
        json!({"key": checker}),
        json!({"algorithm": algorithm.name(), "public_key": public["public_key"]}),
    ];
    verifiers.extend(algorithm.oid().map(|_| json!({"public_key_pem": public["pem"]})));
    for verifier in verifiers {
        for (message, valid) in [("yes", true), ("no", false)] {
            let fields = json!({"message": base64(message), "signature": signed["signature"]});
            let verdict = server.ok(other, Verify, with(&verifier, fields)).await;
            assert_eq!(verdict["valid"], valid, "{algorithm}");
        }
    }
    signed["version"].clone()
}

#[tokio::test]
async fn every_algorithm_is_created_used_rotated_exported_and_imported() {
    let server = Server::start(RESEARCH);
    for algorithm in Algorithm::all_quick() {
        let name = algorithm.name();
        let create = json!({"name": name, "algorithm": name.to_lowercase(), "exportable": true});
        let via = BOTH[algorithm.index() % 2];
        let created = server.ok(via, CreateKey, create).await;
        assert_eq!(created["algorithm"], name);
        assert_eq!(created["warning"] == "", algorithm.tier() == Tier::Standard, "{name}");
        assert_eq!(created["purpose"], if algorithm.is_kem() { "kem" } else { "sign" });
        assert_eq!(assert_pair(&server, via, algorithm, [name; 2]).await, 1);
        server.ok(via, RotateKey, json!({"key": name})).await;
        assert_eq!(assert_pair(&server, via.other(), algorithm, [name; 2]).await, 2);

        let exported = server.ok(via, ExportKey, json!({"key": name})).await;
        for (form, exists) in [
            ("seed", algorithm.seed_len().is_some()),
            ("private_key", true),
            ("private_key_pem", algorithm.oid().is_some()),
        ] {
            assert_eq!(exported[form] != "", exists, "{name} {form}");
            if exists {
                let copy = format!("{name}.{form}");
                let stated = if form == "private_key_pem" { "" } else { name };
                let import = json!({"name": copy, "algorithm": stated, form: exported[form]});
                assert_eq!(server.ok(via, CreateKey, import).await["algorithm"], name);
                assert_pair(&server, via, algorithm, [&copy, name]).await;
            }
        }
    }

    // Every key must be unchanged in a store that was restored from a backup.
    expect(0, &mut server.home.lattisign("backup all.backup"));
    let restore = "restore all.backup --data-dir restored --master-key-file master.key";
    std::fs::copy(server.home.data("master.key"), server.home.path("master.key")).unwrap();
    expect(0, &mut server.home.lattisign(restore));
    let before = public_keys(&server).await;
    let flags = format!("{RESEARCH} --data-dir restored --master-key-file master.key");
    let server = server.stop().serve(&flags);
    assert!(public_keys(&server).await == before);
    for algorithm in Algorithm::all_quick() {
        let (name, raw) = (algorithm.name(), format!("{algorithm}.private_key"));
        assert_pair(&server, Grpc, algorithm, [&raw, name]).await;
        let operation = if algorithm.is_kem() { "decapsulate" } else { "sign" };
        let count = "lattisign_operation_duration_seconds_count";
        if algorithm.tier() == Tier::Standard {
            assert_eq!(server.metric(count, &[operation, name]).await, 1.0, "{name}");
        }
    }
}

async fn public_keys(server: &Server) -> Vec<Value> {
    let mut keys = Vec::new();
    for algorithm in Algorithm::all_quick() {
        keys.push(server.ok(Http, GetPublicKey, json!({"key": algorithm.name()})).await);
    }
    keys
}

#[tokio::test]
async fn a_batch_mixes_every_algorithm_and_refuses_what_one_cannot_honour() {
    let server = Server::start(RESEARCH);
    let mut requests = Vec::new();
    for name in Algorithm::all().map(Algorithm::name) {
        server.ok(Grpc, CreateKey, json!({"name": name, "algorithm": name})).await;
        requests.push(json!({"key": name, "message": "", "deterministic": true}));
    }
    let signed = server.ok(Grpc, SignBatch, json!({"requests": requests})).await;
    let signatures = signed["results"].as_array().unwrap();
    let checks = Algorithm::all().zip(signatures).map(|(algorithm, signed)| {
        json!({"key": algorithm.name(), "message": "", "signature": signed["signature"]})
    });
    let verdicts = server.ok(Http, VerifyBatch, json!({"requests": Vec::from_iter(checks)})).await;
    for algorithm in Algorithm::all() {
        let index = algorithm.index();
        let (code, verdict) = (&signatures[index]["error"]["code"], &verdicts["results"][index]);
        if algorithm.is_kem() {
            assert_eq!([code, &verdict["error"]["code"]], ["FAILED_PRECONDITION"; 2]);
        } else if algorithm.check_randomness(Randomness::Deterministic).is_err() {
            assert_eq!(code, "INVALID_ARGUMENT", "{algorithm}");
        } else {
            assert_eq!(verdict["valid"], true, "{algorithm}");
        }
    }
}

#[tokio::test]
async fn the_list_and_the_metrics_have_what_is_offered() {
    for flags in ["", RESEARCH] {
        let server = Server::start(flags);
        let is_offered =
            |algorithm: &Algorithm| algorithm.tier() != Tier::Research || flags == RESEARCH;
        let list = server.ok(Http, ListAlgorithms, json!({})).await;
        assert_eq!(list, server.ok(Grpc, ListAlgorithms, json!({})).await);
        let names =
            list["algorithms"].as_array().unwrap().iter().map(|entry| entry["name"].clone());
        let offered = Algorithm::all().filter(is_offered).map(Algorithm::name);
        assert_eq!(Vec::from_iter(names), Vec::from_iter(offered));
        let ml_dsa_65 = json!({
            "name": "ML-DSA-65", "tier": "standard", "purposes": ["sign", "jwt", "ca"], "warning": "",
            "public_key_bytes": 1952, "private_key_bytes": 4032, "seed_bytes": 32,
            "max_signature_bytes": 3309, "ciphertext_bytes": 0, "expected_attempts": 5.14,
        });
        assert_eq!(list["algorithms"][1], ml_dsa_65);

        let page = server.http("GET", "/metrics", "").await.body;
        for algorithm in Algorithm::all() {
            let has = |more| page.contains(&format!("algorithm=\"{algorithm}\"{more}"));
            assert_eq!(has(""), is_offered(&algorithm), "{algorithm}");
            assert_eq!(has(",operation=\"sign\""), has("") && !algorithm.is_kem());
            assert_eq!(has(",operation=\"encapsulate\""), has("") && algorithm.is_kem());
        }
    }
}

#[tokio::test]
async fn research_algorithms_do_not_run_without_the_flag() {
    let research = || Algorithm::all().filter(|algorithm| algorithm.tier() == Tier::Research);
    assert!(research().count() > 0);
    let server = Home::new().serve(RESEARCH);
    for name in research().map(Algorithm::name) {
        let create = json!({"name": name, "algorithm": name, "exportable": true});
        server.ok(Grpc, CreateKey, create).await;
    }
    let server = server.stop().serve("");
    for algorithm in research() {
        let (name, secret) = (algorithm.name(), PrivateKey::generate(algorithm).unwrap());
        let (raw, public) =
            (secret.to_bytes(Backend::detect()), secret.public_key(Backend::detect()));
        let (new, stored) = (json!({"name": "new", "algorithm": name}), json!({"key": name}));
        let inline = json!({"algorithm": name, "public_key": base64(public.as_bytes())});
        for (rpc, request) in [
            (CreateKey, with(&new, json!({"seed": secret.seed().map(base64)}))),
            (CreateKey, with(&new, json!({"private_key": base64(raw)}))),
            (CreateKey, new),
            (Sign, with(&stored, json!({"message": ""}))),
            (Verify, with(&stored, json!({"message": ""}))),
            (Verify, with(&inline, json!({"message": ""}))),
            (GetPublicKey, stored.clone()),
            (ExportKey, stored.clone()),
            (RotateKey, stored.clone()),
        ] {
            for via in BOTH {
                server
                    .refused(via, rpc, request.clone())
                    .await
                    .assert("FAILED_PRECONDITION", RESEARCH);
            }
        }
        // Without the flag, the key can still be described and destroyed.
        let destroyed = server.ok(Http, DestroyKey, stored).await;
        assert_eq!(destroyed["warning"], algorithm.warning().unwrap());
    }
}

#[tokio::test]
async fn the_rotation_of_a_research_key_waits_for_the_flag() {
    let research = Algorithm::all().find(|algorithm| algorithm.tier() == Tier::Research).unwrap();
    let server = Server::start(RESEARCH);
    server.ok(Grpc, CreateKey, json!({"name": "weak", "algorithm": research.name()})).await;
    let server = server.stop().serve("");
    for key in ["weak", "default"] {
        server.ok(Grpc, UpdateKey, json!({"key": key, "rotation_period_seconds": 1})).await;
    }
    let current = async |key| {
        server.ok(Http, GetKey, json!({"key": key})).await["current_version"].as_u64().unwrap()
    };
    until("two rotations of another key", async || current("default").await > 2).await;
    assert_eq!(current("weak").await, 1);
    assert!(!server.home.log().contains("ERROR"));
}

#[tokio::test]
async fn an_import_says_what_is_wrong_with_it() {
    let server = Server::start("");
    let key = PrivateKey::generate(Algorithm::ML_DSA_44).unwrap();
    let pem = String::from_utf8(key.to_pem().unwrap().to_vec()).unwrap();
    let hybrid = "MLDSA65-Ed25519-SHA512";
    for (fields, cause) in [
        (json!({"private_key_pem": pem, "algorithm": "ML-DSA-87"}), "the key is ML-DSA-44"),
        (json!({"private_key_pem": pem, "seed": ""}), "only one of"),
        (json!({"private_key_pem": key.public_key(Backend::detect()).to_pem()}), "public key"),
        (json!({"private_key_pem": ""}), "cannot read the key"),
        (json!({"algorithm": hybrid, "seed": base64([0; 32])}), "seed"),
        (json!({"algorithm": hybrid, "purpose": "jwt"}), "`purpose` must be `sign` or `ca` for"),
        (json!({"purpose": "kem"}), "`purpose` must be `sign` or `jwt`"),
        (json!({"algorithm": "RSA"}), "`GET /v1/algorithms` lists all"),
    ] {
        for via in BOTH {
            let refusal = server.refused(via, CreateKey, with(&fields, json!({"name": "k"}))).await;
            refusal.assert("INVALID_ARGUMENT", cause);
        }
    }
    let as_saved = format!("\u{feff}My key\r\n{}\r\n", pem.replace('\n', "\r\n"));
    let import = json!({"name": "k", "private_key_pem": as_saved, "exportable": true});
    server.ok(Http, CreateKey, import).await;
    assert_eq!(server.ok(Http, ExportKey, json!({"key": "k"})).await["private_key_pem"], pem);
}
