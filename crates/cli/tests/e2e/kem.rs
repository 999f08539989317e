//! Encapsulating and decapsulating.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::kem::{EncapsulationKey, ML_KEM_768};
use serde_json::json;

use crate::api::{BOTH, Rpc::*, Via::*, base64, bytes, with};
use crate::database::Cluster;
use crate::harness::{Server, assert_mentions};

async fn start(flags: &str) -> Server {
    let server = Server::start(flags);
    server.ok(Grpc, CreateKey, json!({"name": "kem", "algorithm": "ML-KEM-768"})).await;
    server
}

#[tokio::test]
async fn a_ciphertext_belongs_to_its_version() {
    let server = start("").await;
    let old = server.ok(Http, Encapsulate, json!({"key": "kem"})).await;
    assert_eq!((&old["version"], &old["algorithm"]), (&json!(1), &json!("ML-KEM-768")));
    server.ok(Grpc, RotateKey, json!({"key": "kem"})).await;
    let request = json!({"key": "kem", "ciphertext": old["ciphertext"]});
    let named = with(&request, json!({"version": 1}));
    for via in BOTH {
        let expected = json!({"shared_secret": old["shared_secret"], "version": 1});
        assert_eq!(server.ok(via, Decapsulate, named.clone()).await, expected);
        server
            .refused(via, Decapsulate, request.clone())
            .await
            .assert("INVALID_ARGUMENT", "`version`");
    }
    server.ok(Grpc, DisableKey, json!({"key": "kem", "version": 1})).await;
    server.refused(Http, Decapsulate, named).await.assert("FAILED_PRECONDITION", "disabled");

    // Another implementation encapsulates to a version that is published but not yet current.
    server.ok(Grpc, RotateKey, json!({"key": "kem", "activate_after_seconds": 1000})).await;
    assert_eq!(server.ok(Http, Encapsulate, json!({"key": "kem"})).await["version"], 2);
    let next = json!({"key": "kem", "version": 3});
    let public = bytes(&server.ok(Http, GetPublicKey, next.clone()).await["public_key"]);
    let (ciphertext, secret) =
        EncapsulationKey::new(&ML_KEM_768, &public).unwrap().encapsulate().unwrap();
    let request = with(&next, json!({"ciphertext": base64(ciphertext)}));
    assert_eq!(server.ok(Grpc, Decapsulate, request).await["shared_secret"], base64(secret));
}

#[tokio::test]
async fn each_kind_of_key_does_only_its_own_work() {
    let server = start("").await;
    let public = server.ok(Http, GetPublicKey, json!({"key": "kem"})).await;
    for (rpc, request, code, cause) in [
        (Sign, json!({"key": "kem", "message": ""}), "FAILED_PRECONDITION", "cannot sign"),
        (Verify, json!({"key": "kem", "message": ""}), "FAILED_PRECONDITION", "cannot sign"),
        (SignJwt, json!({"key": "kem"}), "FAILED_PRECONDITION", "cannot sign"),
        (CreateCsr, json!({"key": "kem"}), "FAILED_PRECONDITION", "cannot sign"),
        (Encapsulate, json!({"key": "default"}), "FAILED_PRECONDITION", "cannot encapsulate"),
        (Decapsulate, json!({"key": "default"}), "FAILED_PRECONDITION", "cannot encapsulate"),
        (Decapsulate, json!({"key": "kem"}), "INVALID_ARGUMENT", "1088 bytes, not 0"),
        (
            Verify,
            json!({"public_key_pem": public["pem"], "message": ""}),
            "INVALID_ARGUMENT",
            "KEM",
        ),
    ] {
        for via in BOTH {
            server.refused(via, rpc, request.clone()).await.assert(code, cause);
        }
    }
}

#[tokio::test]
async fn anyone_encapsulates_to_a_published_key_and_no_log_has_the_secret() {
    let mut server = start("--audit-log audit --log-level debug").await;
    server.ok(Http, UpdateKey, json!({"key": "kem", "published": true})).await;
    let admin = server.token.take();
    let sent = server.ok(Http, Encapsulate, json!({"key": "kem"})).await;
    let request = json!({"key": "kem", "ciphertext": sent["ciphertext"]});
    server.refused(Http, Decapsulate, request.clone()).await.assert("UNAUTHENTICATED", "token");
    server.token = admin;
    server.ok(Grpc, Decapsulate, request).await;

    let audit = server.home.read("audit");
    let input = hex::encode(digest(&SHA256, &bytes(&sent["ciphertext"])));
    let line =
        format!(r#""action":"decapsulate","key":"kem","version":1,"input":"sha256:{input}""#);
    assert_mentions(&audit, &line);
    let secret = bytes(&sent["shared_secret"]);
    let logs = audit + &server.stop().log();
    assert!(!logs.contains(&base64(&secret)) && !logs.contains(&hex::encode(&secret)));
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn no_replica_guesses_the_version() {
    let cluster = Cluster::start();
    let [a, b] = [(); 2].map(|()| cluster.home().serve(""));
    let unnamed = |key| json!({"key": key, "ciphertext": base64([0; 768])});
    for name in ["k1", "k2", "k3", "never-rotated"] {
        a.ok(Http, CreateKey, json!({"name": name, "algorithm": "ML-KEM-512"})).await;
        assert_eq!(b.ok(Http, Decapsulate, unnamed(name)).await["version"], 1);
    }
    for key in ["k1", "k2", "k3"] {
        a.ok(Http, RotateKey, json!({"key": key})).await;
        b.refused(Http, Decapsulate, unnamed(key)).await.assert("INVALID_ARGUMENT", "rotated");
    }
    cluster.halt();
    let request = unnamed("never-rotated");
    b.refused(Http, Decapsulate, request.clone()).await.assert("UNAVAILABLE", "give `version`");
    b.ok(Http, Decapsulate, with(&request, json!({"version": 1}))).await;
}
