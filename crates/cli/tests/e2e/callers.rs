//! Every route and RPC against every kind of caller.

use std::collections::BTreeSet;

use futures_util::stream;
use lattisign_proto::v1;
use prost::Message;
use serde_json::{Value, json};

use crate::api::{BOTH, Failure, Rpc, Rpc::*, Via, Via::*, base64};
use crate::harness::{Home, Server, until};
use crate::workloads::issuer::Issuer;

const ACTIONS: [&str; 7] = ["sign", "verify", "read", "decapsulate", "manage", "export", "issue"];
const OPEN_ROUTES: [&str; 3] = ["GET /healthz", "GET /readyz", "GET /metrics"];

/// Who may make a call, besides `admin`.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Nothing,
    /// Any token may list keys. It sees only those that it may read.
    AnyToken,
    AnyGrantOnTheKey,
    Grant(&'static str),
    /// The grant `admin`, or that of a team's admin.
    Admin,
}

/// The calls are ordered so that each succeeds after those before it.
const TABLE: [(Rpc, &str, Needs); 34] = [
    (CreateKey, "POST /v1/keys", Needs::Grant("manage")),
    (Sign, "POST /v1/keys/{key}/sign", Needs::Grant("sign")),
    (Verify, "POST /v1/keys/{key}/verify", Needs::Grant("verify")),
    (Verify, "POST /v1/verify", Needs::Nothing),
    (SignBatch, "POST /v1/sign-batch", Needs::Grant("sign")),
    (VerifyBatch, "POST /v1/verify-batch", Needs::Grant("verify")),
    (SignJwt, "POST /v1/keys/{key}/jwt", Needs::Grant("sign")),
    (VerifyJwt, "POST /v1/keys/{key}/jwt/verify", Needs::Grant("verify")),
    (GetJwks, "GET /v1/keys/{key}/jwks.json", Needs::AnyGrantOnTheKey),
    (GetJwks, "GET /.well-known/jwks.json", Needs::Nothing),
    (Encapsulate, "POST /v1/keys/{key}/encapsulate", Needs::AnyGrantOnTheKey),
    (Decapsulate, "POST /v1/keys/{key}/decapsulate", Needs::Grant("decapsulate")),
    (CreateCsr, "POST /v1/keys/{key}/csr", Needs::Grant("manage")),
    (CreateCertificate, "POST /v1/keys/{key}/certificate", Needs::Grant("manage")),
    (SetCertificate, "POST /v1/keys/{key}/set-certificate", Needs::Grant("manage")),
    (IssueCertificate, "POST /v1/keys/{key}/issue", Needs::Grant("issue")),
    (RevokeCertificate, "POST /v1/keys/{key}/revoke-certificate", Needs::Grant("issue")),
    (GetCrl, "GET /v1/keys/{key}/crl.pem", Needs::AnyGrantOnTheKey),
    (ListAlgorithms, "GET /v1/algorithms", Needs::AnyToken),
    (ListKeys, "GET /v1/keys", Needs::AnyToken),
    (GetKey, "GET /v1/keys/{key}", Needs::AnyGrantOnTheKey),
    (GetPublicKey, "GET /v1/keys/{key}/public-key", Needs::AnyGrantOnTheKey),
    (GetBundle, "GET /v1/keys/{key}/bundle.pem", Needs::AnyGrantOnTheKey),
    (ExportKey, "POST /v1/keys/{key}/export", Needs::Grant("export")),
    (RotateKey, "POST /v1/keys/{key}/rotate", Needs::Grant("manage")),
    (UpdateKey, "POST /v1/keys/{key}/update", Needs::Grant("manage")),
    (DisableKey, "POST /v1/keys/{key}/disable", Needs::Grant("manage")),
    (EnableKey, "POST /v1/keys/{key}/enable", Needs::Grant("manage")),
    (DestroyKey, "POST /v1/keys/{key}/destroy", Needs::Grant("manage")),
    (CancelDestruction, "POST /v1/keys/{key}/cancel-destruction", Needs::Grant("manage")),
    (CreateToken, "POST /v1/tokens", Needs::Admin),
    (ListTokens, "GET /v1/tokens", Needs::Admin),
    (RevokeToken, "POST /v1/tokens/{name}/revoke", Needs::Admin),
    (WhoAmI, "GET /v1/whoami", Needs::AnyToken),
];

const STREAMS: [(&str, Needs); 2] =
    [("SignStream", Needs::Grant("sign")), ("VerifyStream", Needs::Grant("verify"))];

#[tokio::test]
async fn the_table_has_every_rpc_and_route() {
    let api = prost_types::FileDescriptorSet::decode(lattisign_proto::FILE_DESCRIPTOR_SET).unwrap();
    let methods =
        api.file.iter().flat_map(|file| &file.service).flat_map(|service| &service.method);
    let listed = TABLE.iter().map(|(rpc, ..)| format!("{rpc:?}"));
    assert_eq!(
        methods.map(|method| method.name().to_owned()).collect::<BTreeSet<_>>(),
        listed.chain(STREAMS.map(|(name, _)| name.into())).collect()
    );
    let document = Server::start("").http("GET", "/openapi.json", "").await.outcome().unwrap();
    let routes = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods
            .as_object()
            .unwrap()
            .keys()
            .map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    let listed =
        TABLE.iter().map(|(_, route, _)| *route).chain(OPEN_ROUTES).chain(["GET /openapi.json"]);
    assert_eq!(routes.collect::<BTreeSet<_>>(), listed.map(String::from).collect());
}

on_both_databases!(every_call_answers_every_kind_of_caller_as_the_table_says);

async fn every_call_answers_every_kind_of_caller_as_the_table_says(home: Home) {
    let issuer = Issuer::start();
    let mut server = home.serve(&issuer.flag());
    let admin = server.token.clone();
    server.ok(Http, CreateKey, json!({"name": "key", "exportable": true})).await;
    server.ok(Http, CreateKey, json!({"name": "key.jwt", "purpose": "jwt"})).await;
    server.ok(Http, CreateKey, json!({"name": "key.kem", "algorithm": "ML-KEM-512"})).await;
    let pem = server.ok(Http, GetPublicKey, json!({"key": "key"})).await["pem"].clone();
    let (chain, csr) = (server.new_root("key.ca").await, server.csr("CN=leaf", &[]).await);
    let expired = server.new_token("expired", json!({"grants": ["admin"], "ttl_seconds": 1})).await;
    let revoked = server.new_token("revoked", json!({"grants": ["admin"]})).await;
    server.ok(Http, RevokeToken, json!({"name": "revoked"})).await;
    let elsewhere = ACTIONS.map(|action| format!("{action}:other*"));
    let mut callers = vec![
        ("none", None),
        ("unknown", Some("lst_not-a-token".into())),
        ("revoked", Some(revoked)),
        ("expired", Some(expired.clone())),
        ("elsewhere", Some(server.new_token("elsewhere", json!({"grants": elsewhere})).await)),
        ("admin", admin),
        ("team", Some(server.new_token("team", json!({"grants": ["admin:key*"]})).await)),
        ("other-team", Some(server.new_token("other", json!({"grants": ["admin:o*"]})).await)),
    ];
    issuer.bind(&server, "workload").await;
    let jwt = issuer.jwt(json!({}));
    let login = server.vault("POST auth/jwt/login", json!({"role": "workload", "jwt": jwt})).await;
    let login = login.json(200)["auth"]["client_token"].as_str().map(String::from);
    callers.extend([("jwt", Some(jwt)), ("login", login)]);
    for action in ACTIONS {
        let grants = json!({"grants": [format!("{action}:key*")]});
        callers.push((action, Some(server.new_token(action, grants).await)));
    }
    server.token = Some(expired);
    until("the token to expire", async || !server.can_sign("key").await).await;

    for (caller, token) in callers {
        server.token = token;
        for via in BOTH {
            for (rpc, route, needs) in TABLE {
                let fresh = format!("key-{caller}-{via:?}");
                let item = json!({"key": "key", "message": ""});
                let request = match rpc {
                    Verify if needs == Needs::Nothing => {
                        json!({"public_key_pem": pem, "message": ""})
                    }
                    Sign | Verify => item,
                    SignBatch | VerifyBatch => json!({"requests": [item]}),
                    CreateKey | RevokeToken => json!({"name": fresh}),
                    CreateToken => json!({"name": fresh, "grants": ["read:key"]}),
                    GetJwks if needs == Needs::Nothing => json!({}),
                    ListKeys | ListTokens | ListAlgorithms | WhoAmI => json!({}),
                    SignJwt => json!({"key": "key.jwt", "ttl_seconds": 1}),
                    VerifyJwt | GetJwks => json!({"key": "key.jwt"}),
                    Encapsulate => json!({"key": "key.kem"}),
                    Decapsulate => json!({"key": "key.kem", "ciphertext": base64([0; 768])}),
                    SetCertificate => json!({"key": "key.ca", "pem": chain}),
                    IssueCertificate => json!({"key": "key.ca", "csr_pem": csr}),
                    RevokeCertificate => json!({"key": "key.ca", "serial": "01", "version": 1}),
                    GetCrl => json!({"key": "key.ca"}),
                    _ => json!({"key": "key"}),
                };
                let outcome = code_of(&server, via, rpc, request).await;
                let expected = match (caller, rpc) {
                    // Another team's admin manages tokens, but does not see or make these.
                    ("other-team", ListTokens) => "OK",
                    ("other-team", RevokeToken) => "NOT_FOUND",
                    _ => expected(caller, needs),
                };
                assert_eq!(outcome, expected, "{caller}, {via:?}, {route}");
            }
        }
        for (name, needs) in STREAMS {
            assert_eq!(
                stream_code(&server, name).await,
                expected(caller, needs),
                "{caller}, {name}"
            );
        }
        let document = server.http("GET", "/openapi.json", "").await.outcome();
        assert_eq!(
            document.map_or_else(|failure| failure.code, |_| "OK"),
            expected(caller, Needs::Nothing)
        );
        for (method, path) in OPEN_ROUTES.map(|route| route.split_once(' ').unwrap()) {
            assert_eq!(server.http(method, path, "").await.status, 200);
        }
    }
}

fn expected(caller: &str, needs: Needs) -> &'static str {
    match (caller, needs) {
        ("unknown" | "expired" | "revoked", _) => "UNAUTHENTICATED",
        ("admin" | "team", _) | (_, Needs::Nothing) => "OK",
        ("none", _) => "UNAUTHENTICATED",
        (_, Needs::AnyToken) => "OK",
        (_, Needs::AnyGrantOnTheKey) if !["elsewhere", "other-team"].contains(&caller) => "OK",
        ("jwt" | "login", Needs::Grant("sign")) => "OK",
        (_, Needs::Grant(action)) if caller == action => "OK",
        _ => "PERMISSION_DENIED",
    }
}

/// Returns the status code of the call, or that of a batch's only item.
async fn code_of(server: &Server, via: Via, rpc: Rpc, request: Value) -> String {
    match server.call(via, rpc, request).await {
        Ok(reply) => reply["results"][0]["error"]["code"].as_str().unwrap_or("OK").into(),
        Err(failure) => failure.code.into(),
    }
}

async fn stream_code(server: &Server, name: &str) -> String {
    macro_rules! first {
        ($method:ident, $message:ident) => {{
            let item = serde_json::from_value(json!({"key": "key", "message": ""})).unwrap();
            let items = stream::iter([v1::$message { id: 1, request: Some(item) }]);
            match server.signing().$method(server.authorized(items)).await {
                Ok(replies) => {
                    let reply = replies.into_inner().message().await.unwrap().unwrap();
                    reply.result.unwrap().error.map_or("OK".into(), |error| error.code)
                }
                Err(status) => Failure::from(status).code.into(),
            }
        }};
    }
    match name {
        "SignStream" => first!(sign_stream, SignStreamRequest),
        _ => first!(verify_stream, VerifyStreamRequest),
    }
}
