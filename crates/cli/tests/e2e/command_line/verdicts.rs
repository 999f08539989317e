//! What `verify` says of digests and of versions.

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::json;

use super::{outputs, shell};
use crate::api::{Rpc::*, Via::*, base64, bytes};
use crate::harness::{Server, assert_mentions};

#[tokio::test]
async fn a_signature_of_a_digest_needs_its_hash_and_the_verdict_names_it() {
    let server = Server::start("");
    server.home.write("file", "text");
    server.run(0, "key public --out key.pem");
    let request = json!({
        "key": "default", "hash": "SHA2-256", "digest": base64(digest(&SHA256, b"text")),
        "context": base64("v1"), "deterministic": true,
    });
    let signature = bytes(&server.ok(Http, Sign, request).await["signature"]);
    server.run(0, "sign file --hash sha256 --context v1 --deterministic");
    assert_eq!(server.bytes_of("file.sig"), signature);
    server.run(0, "key rotate default");
    for keys in ["", "--public-key key.pem"] {
        let verify =
            |status, flags| server.run(status, &format!("verify file --context v1 {keys} {flags}"));
        verify(0, "--hash SHA-256");
        assert_mentions(&verify(1, ""), "pass --hash SHA2-256");
        assert_mentions(&verify(1, "--hash SHA3-256"), "pass --hash SHA2-256");
    }
    assert_mentions(&server.stderr_of("verify file --context v1 --json"), "--hash SHA2-256");
    assert_mentions(
        &shell(&server, 1, "verify - --signature file.sig --context v1 < file").1,
        "--hash",
    );
    server.home.write("file", "changed");
    assert_mentions(
        &server.run(1, "verify file --context v1 --hash sha256"),
        "is not a signature of",
    );

    for hash in lattisign_client::internal::PRE_HASHES {
        server.run(0, &format!("sign file --hash {hash}"));
        assert_mentions(&server.run(1, "verify file"), &format!("pass --hash {hash} "));
    }
    server.run(0, "sign file");
    assert_mentions(&server.run(1, "verify file --hash sha512"), "leave out --hash");
    assert_mentions(&server.run(2, "verify file --hash md5"), "SHA2-256");
    server.run(0, "key create old --algorithm Dilithium2");
    assert_mentions(&server.run(2, "sign file --key old --hash sha256"), "digest");
}

#[test]
fn a_disabled_versions_signature_does_not_read_as_tampering() {
    let server = Server::start("");
    server.home.write("file", "text");
    server.run(0, "sign file");
    let prefixed = |version| format!("vault:v{version}:{}", base64(server.bytes_of("file.sig")));
    server.home.write("first", prefixed(1));
    server.home.write("second", prefixed(2));
    server.run(0, "key rotate default");
    for (change, state) in [("disable", "disabled"), ("destroy", "waiting to be destroyed")] {
        server.run(0, &format!("key {change} default --version 1"));
        let verdict = server.run(1, "verify file");
        assert_mentions(
            &verdict,
            &format!(
                "INVALID: no enabled version of default signed file, and version 1 is {state}"
            ),
        );
        assert!(!verdict.contains("not a signature"), "{verdict}");
        let verdict = server.run(1, "verify file --signature first");
        assert_mentions(&verdict, &format!("names version 1 of default, which is {state}"));
        assert_mentions(&outputs(1, &mut server.client("verify file --json")).1, state);
    }
    assert_mentions(&server.run(1, "verify file --signature second"), "is not a signature of");
}

#[tokio::test]
async fn verify_fetches_only_the_versions_that_it_needs() {
    let server = Server::start("");
    for name in ["oldest", "newest"] {
        server.home.write(name, name);
    }
    server.run(0, "sign oldest");
    for _ in 1..100 {
        server.ok(Grpc, RotateKey, json!({"key": "default"})).await;
    }
    server.run(0, "sign newest");
    let calls = async || server.metric("lattisign_request_duration_seconds_count", &["grpc"]).await;
    for (line, version, expected) in [
        ("verify newest", 100, 3.0),
        ("verify - --signature newest.sig < newest", 100, 3.0),
        ("verify oldest oldest", 1, 103.0),
    ] {
        let before = calls().await;
        assert_mentions(&shell(&server, 0, line).0, &format!("(version {version})"));
        assert_eq!(calls().await - before, expected, "{line}");
    }
}
