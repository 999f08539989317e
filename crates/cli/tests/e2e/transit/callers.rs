//! Every Transit route against every kind of caller, and what the calls leave behind.

use std::collections::BTreeSet;

use lattisign_core::{Algorithm, Backend, PrivateKey};
use serde_json::{Value, json};

use super::{hello, hello_signed};
use crate::api::{Rpc::*, Via::*, audit_events, base64};
use crate::harness::{Home, Server, assert_mentions, manual, until};

const ACTIONS: [&str; 6] = ["sign", "verify", "read", "decapsulate", "manage", "export"];
const OPEN_ROUTES: [&str; 4] =
    ["GET sys/health", "GET sys/seal-status", "GET sys/init", "GET sys/leader"];

/// These have tests of their own, because they make or end a caller.
const LOGIN_ROUTES: [&str; 3] =
    ["POST auth/jwt/login", "POST auth/kubernetes/login", "POST auth/token/revoke-self"];

/// Each row has a call on the key `NAME`, the grant that it needs besides `admin`, its operation
/// and its body. The rows are ordered so that each call succeeds.
fn table(signature: &Value) -> [(&'static str, &'static str, &'static str, Value); 18] {
    let bounds = json!({
        "min_decryption_version": 2, "min_encryption_version": 2, "deletion_allowed": true,
    });
    let public_key =
        PrivateKey::generate(Algorithm::ML_DSA_44).unwrap().public_key(Backend::detect());
    let import = json!({"type": "mldsa-44", "public_key": public_key.to_pem()});
    let (signed, none) = (hello_signed(signature), Value::Null);
    [
        ("GET auth/token/lookup-self", "any token", "look_up_token", none.clone()),
        ("POST transit/keys/NAME", "manage", "create_key", json!({"type": "mldsa-44"})),
        ("LIST transit/keys", "list", "list_keys", none.clone()),
        ("GET transit/keys/NAME", "read", "get_key", none.clone()),
        ("GET transit/export/public-key/NAME", "read", "get_public_key", none.clone()),
        ("GET transit/export/public-key/NAME/1", "read", "get_public_key", none.clone()),
        ("POST transit/sign/NAME", "sign", "sign", hello()),
        ("POST transit/sign/NAME/sha2-256", "sign", "sign", hello()),
        ("POST transit/sign/NAME", "sign", "sign_batch", json!({"batch_input": [hello()]})),
        ("POST transit/verify/NAME", "verify", "verify", signed.clone()),
        ("POST transit/verify/NAME", "verify", "verify_batch", json!({"batch_input": [signed]})),
        ("POST transit/keys/NAME/rotate", "manage", "rotate_key", none.clone()),
        ("GET transit/wrapping_key", "manage any", "get_wrapping_key", none.clone()),
        ("POST transit/keys/NEW/import", "admin", "create_key", import.clone()),
        ("POST transit/keys/NAME/import_version", "admin", "rotate_key", import),
        ("POST transit/keys/NAME/config", "manage", "update_key", bounds),
        (
            "POST transit/keys/NAME/trim",
            "manage",
            "destroy_key",
            json!({"min_available_version": 2}),
        ),
        ("DELETE transit/keys/NAME", "manage", "destroy_key", none),
    ]
}

fn expected(caller: &str, needs: &str, call: &str) -> u16 {
    let allowed = match (caller, needs) {
        ("none" | "unknown" | "revoked" | "expired", _) => false,
        // This caller may list keys, but sees none.
        ("elsewhere", "list") => return 404,
        ("admin" | "team", _) | (_, "any token" | "list") => true,
        (_, "read") => caller != "elsewhere",
        (_, "manage any") => matches!(caller, "manage" | "elsewhere"),
        _ => caller == needs,
    };
    if !allowed {
        return 403;
    }
    if call.starts_with("DELETE") || call.contains("/import") { 204 } else { 200 }
}

on_both_databases!(every_route_answers_every_kind_of_caller_as_the_table_says);

async fn every_route_answers_every_kind_of_caller_as_the_table_says(home: Home) {
    let mut server = home.serve("");
    let admin = server.token.clone();
    let mut callers = vec![("admin", admin.clone()), ("none", None)];
    callers.push(("unknown", Some("hvs.not-a-token".into())));
    let grants = |grants: &[String]| json!({"grants": grants});
    let special = [
        ("expired", json!({"grants": ["admin"], "ttl_seconds": 1})),
        ("revoked", json!({"grants": ["admin"]})),
        ("team", json!({"grants": ["admin:key*"]})),
        ("elsewhere", grants(&ACTIONS.map(|action| format!("{action}:other*")))),
    ];
    let plain = ACTIONS.map(|action| (action, grants(&[format!("{action}:key*")])));
    for (name, fields) in special.into_iter().chain(plain) {
        callers.push((name, Some(server.new_token(name, fields).await)));
    }
    server.ok(Http, RevokeToken, json!({"name": "revoked"})).await;

    for (caller, token) in callers {
        server.token = admin.clone();
        let name = format!("key-{caller}");
        let signatures = server.key_with_versions(&name, 2).await;
        server.token = token;
        if caller == "expired" {
            until("the token to expire", async || !server.can_sign(&name).await).await;
        }
        for (call, needs, _, body) in table(&signatures[0]) {
            let call = &call.replace("NEW", "NAME-new");
            let reply = server.vault(&call.replace("NAME", &name), body.clone()).await;
            assert_eq!(reply.status, expected(caller, needs, call), "{caller}, {call}");
            if reply.status == 403 {
                assert_eq!(reply.json(403)["errors"][0], "permission denied");
                // A denial does not tell whether the key exists.
                let missing = server.vault(&call.replace("NAME", "key-missing"), body).await;
                let expected = (403, reply.body.replace(&name, "key-missing"));
                assert_eq!((missing.status, missing.body), expected, "{caller}, {call}");
            }
        }
        for call in OPEN_ROUTES {
            server.vault(call, Value::Null).await.json(200);
        }
    }
}

#[test]
fn the_table_has_every_route_of_the_manual() {
    let page = manual("reference/vault.md");
    let section = page.split("\n## ").find(|text| text.starts_with("Routes")).unwrap();
    let documented =
        section.lines().filter_map(|row| row.strip_prefix("| `")?.split(['`', '[']).next());
    let tested = table(&Value::Null).map(|(call, ..)| {
        call.trim_end_matches("/1").trim_end_matches("/sha2-256").replace("NEW", "NAME")
    });
    assert_eq!(
        documented.map(String::from).collect::<BTreeSet<_>>(),
        tested
            .into_iter()
            .chain(OPEN_ROUTES.into_iter().chain(LOGIN_ROUTES).map(String::from))
            .collect()
    );
}

#[tokio::test]
async fn each_call_is_counted_and_audited_as_its_operation() {
    let mut server = Server::start("--audit-log audit");
    let signatures = server.key_with_versions("k", 1).await;
    let weak = server.new_token("weak", json!({"grants": ["read:other"]})).await;
    let admin = server.token.clone();
    let mut operations =
        BTreeSet::from(["jwt_login", "kubernetes_login", "revoke_token"].map(String::from));
    for (token, who, code) in [(Some(weak), "weak", "PERMISSION_DENIED"), (admin, "admin", "OK")] {
        server.token = token;
        for (call, needs, operation, body) in table(&signatures[0]) {
            operations.insert(operation.to_owned());
            if code != "OK" && matches!(needs, "any token" | "list") {
                continue;
            }
            let labels = ["transit", operation, code];
            let count =
                async || server.metric("lattisign_request_duration_seconds_count", &labels).await;
            let before = (count().await, audit_events(&server.home.read("audit")).len());
            let name = match operation {
                "create_key" if call.contains("NEW") => "imported",
                "create_key" => "new",
                "get_wrapping_key" if code == "OK" => ".wrapping",
                "get_wrapping_key" => "",
                _ => "k",
            };
            server.vault(&call.replace("NEW", name).replace("NAME", name), body).await;
            assert_eq!(count().await, before.0 + 1.0, "{call} by {who}");
            let added = audit_events(&server.home.read("audit")).split_off(before.1);
            if code == "OK" && !matches!(needs, "sign" | "manage" | "manage any" | "admin") {
                assert!(added.is_empty(), "{call}");
                continue;
            }
            let [line] = &added[..] else { panic!("{call}: {added:?}") };
            let fields = ["who", "action", "key", "outcome"]
                .map(|field| line[field].as_str().unwrap_or_default());
            assert_eq!(fields, [&format!("token:{who}"), operation, name, code]);
        }
    }
    assert_mentions(&server.home.read("audit"), "min_available_version=2");

    let page = server.http("GET", "/metrics", "").await.body;
    let ours = page.lines().filter(|line| line.contains("transport=\"transit\""));
    let exported = ours.map(|line| line.split("operation=\"").nth(1).unwrap().split('"').next());
    assert_eq!(exported.flatten().map(String::from).collect::<BTreeSet<_>>(), operations);
}

#[tokio::test]
async fn without_a_token_a_published_key_is_read_and_verifies_singly() {
    let mut server = Server::start("");
    let signatures = server.key_with_versions("k", 1).await;
    server.ok(Http, UpdateKey, json!({"key": "k", "published": true})).await;
    server.token = None;
    for (call, _, operation, body) in table(&signatures[0]) {
        let open = matches!(operation, "get_key" | "get_public_key" | "verify");
        let reply = server.vault(&call.replace("NAME", "k"), body).await;
        assert_eq!(reply.status, if open { 200 } else { 403 }, "{operation}");
    }
}

#[tokio::test]
async fn the_limits_of_size_and_rate_hold() {
    let mut server = Server::start("--max-message-bytes 1000");
    let sign = "POST transit/sign/default";
    let input = |length| json!({"input": base64(vec![0; length])});
    server.data(sign, input(1000)).await;
    server.vault(sign, input(1001)).await.assert_error(413, "the limit is 1000");
    server.vault(sign, input(100_000)).await.assert_error(413, "larger than this call's limit");
    // Items that cannot be read count too.
    let batch = |items| json!({"batch_input": vec![json!({}); items]});
    assert_eq!(server.data(sign, batch(512)).await["batch_results"][511]["error"], "missing input");
    for items in [513, 5000] {
        server.vault(sign, batch(items)).await.assert_error(413, "at most 512");
    }
    assert_eq!(server.metric("lattisign_requests_refused_total", &["size"]).await, 4.0);

    server.token = Some(server.new_token("slow", json!({"grants": ["sign:*"], "rate": 1})).await);
    server.data(sign, json!({"batch_input": vec![hello(); 200]})).await;
    let refused = server.vault(sign, hello()).await;
    refused.assert_error(429, "too many requests");
    assert_eq!(refused.headers["retry-after"], "1");
}

#[tokio::test]
async fn a_call_with_no_readable_item_is_still_authorized_and_audited() {
    let mut server = Server::start("--audit-log audit");
    let unreadable = json!({"batch_input": [{}]});
    let missing = server.vault("POST transit/sign/missing", unreadable.clone()).await;
    missing.assert_error(400, "signing key not found");
    server.token = Some(server.new_token("reader", json!({"grants": ["read:*"]})).await);
    for (call, body, operation) in [
        ("sign", unreadable, "sign_batch"),
        ("sign", json!({"input": "?"}), "sign"),
        ("verify", json!({"batch_input": [{"signature": ""}]}), "verify_batch"),
    ] {
        let reply = server.vault(&format!("POST transit/{call}/default"), body).await;
        reply.assert_error(403, "permission denied");
        let line = server.last_audited();
        assert_eq!([&line["action"], &line["outcome"]], [operation, "PERMISSION_DENIED"]);
    }
}

#[tokio::test]
async fn a_replys_request_id_finds_the_call_in_the_logs() {
    let server = Server::start("--audit-log audit --log-level debug");
    for headers in [&[][..], &[("x-request-id", "the-callers-own")]] {
        let call = "POST transit/sign/default";
        let reply = server.vault_with(call, headers, hello().to_string()).await.json(200);
        let id = reply["request_id"].as_str().unwrap();
        assert_eq!(id == "the-callers-own", !headers.is_empty());
        assert_eq!(server.last_audited()["request_id"], id);
        assert_mentions(&server.home.log(), id);
    }
}
