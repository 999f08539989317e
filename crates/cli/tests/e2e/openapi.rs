//! The OpenAPI document.

use std::{fs, path::Path};

use serde_json::json;

use crate::api::{Rpc::*, Via::*};
use crate::harness::{Server, expect};

#[tokio::test]
async fn the_committed_document_is_the_served_one() {
    let served = Server::start("").http("GET", "/openapi.json", "").await.body;
    let committed = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../proto/openapi.json");
    let fresh = Path::new(env!("CARGO_TARGET_TMPDIR")).join("openapi.json");
    fs::write(&fresh, &served).unwrap();
    let same = fs::read_to_string(&committed).is_ok_and(|text| text.lines().eq(served.lines()));
    assert!(same, "the API has changed: copy {} to {}", fresh.display(), committed.display());
}

#[tokio::test]
async fn without_a_token_it_has_the_anonymous_rate() {
    for (rate, expected) in [(0, [401, 401]), (1, [200, 429])] {
        let mut server = Server::start(&format!("--anonymous-rate {rate}"));
        assert_eq!(server.http("GET", "/openapi.json", "").await.status, 200);
        server.token = None;
        let status = async || server.http("GET", "/openapi.json", "").await.status;
        assert_eq!([status().await, status().await], expected);
    }
}

/// Gives each call a key that can answer it. The calls that change keys get a different key.
const SETTINGS: &str = r#"
[[operations]]
include-path-regex = "/(jwt|jwt/verify|jwks.json)$"
parameters = { "path.key" = "jwt" }

[[operations]]
include-path-regex = "capsulate$"
parameters = { "path.key" = "kem" }

[[operations]]
include-path-regex = "/(sign|verify|public-key|csr|certificate|export|\\{key\\})$"
exclude-path-regex = "/jwt/"
parameters = { "path.key" = "signer" }

[[operations]]
include-path-regex = "/(rotate|update|disable|enable|destroy|cancel-destruction)$"
parameters = { "path.key" = "default" }

[[operations]]
include-path-regex = "/revoke$"
parameters = { "path.name" = "spare" }
"#;

#[tokio::test]
#[ignore = "needs schemathesis"]
async fn schemathesis_finds_no_server_error_and_no_reply_outside_the_schema() {
    let server = Server::start("--allow-research-algorithms");
    for key in [
        json!({"name": "jwt", "purpose": "jwt", "published": true}),
        json!({"name": "kem", "algorithm": "ML-KEM-512"}),
        json!({"name": "signer", "exportable": true}),
    ] {
        server.ok(Http, CreateKey, key).await;
    }
    server.new_token("spare", json!({"grants": ["read:*"]})).await;
    let headers = r#"headers = { Authorization = "Bearer ${TOKEN}" }"#;
    server.home.write("schemathesis.toml", format!("{headers}\n{SETTINGS}"));
    let mut schemathesis = server.home.command("schemathesis");
    schemathesis.env("TOKEN", server.token.as_ref().unwrap());
    schemathesis.args(["run", &format!("http://{}/openapi.json", server.address)]);
    let options = "--seed 1 --max-examples 15 --phases coverage,fuzzing --no-color \
        --generation-database none --suppress-health-check all --max-redirects 0 --checks \
        not_a_server_error,status_code_conformance,content_type_conformance,\
        response_headers_conformance,response_schema_conformance";
    let report = expect(0, schemathesis.args(options.split_whitespace()));

    // Some calls must have succeeded, or only error replies would have been checked.
    for operation in ["sign", "sign_jwt", "verify_jwt", "encapsulate", "create_csr", "export_key"] {
        let count = "lattisign_request_duration_seconds_count";
        assert!(server.metric(count, &[operation, "OK"]).await > 0.0, "{operation}\n{report}");
    }
}
