//! JSON Web Tokens, and the JWK sets that check them.

use aws_lc_rs::digest::{SHA256, digest};
use base64_simd::URL_SAFE_NO_PAD;
use lattisign_core::{Algorithm, Backend, Input, PrivateKey, PublicKey, Randomness};
use lattisign_proto::v1;
use serde_json::{Value, json};

use crate::api::{BOTH, Rpc::*, Via::*, base64, with};
use crate::database::Cluster;
use crate::harness::{Home, Server, assert_mentions, until};

const SEED: [u8; 32] = [7; 32];
const ALL_KEYS: &str = "/.well-known/jwks.json";

async fn start(home: Home, flags: &str) -> Server {
    let server = home.serve(flags);
    let create = json!({"name": "jwt", "purpose": "jwt", "seed": base64(SEED), "published": true});
    assert_eq!(server.ok(Grpc, CreateKey, create).await["purpose"], "jwt");
    server
}

fn part(token: &Value, index: usize) -> Vec<u8> {
    URL_SAFE_NO_PAD.decode_to_vec(token.as_str().unwrap().split('.').nth(index).unwrap()).unwrap()
}

impl Server {
    async fn issue(&self) -> Value {
        self.ok(Http, SignJwt, json!({"key": "jwt", "claims": {}, "ttl_seconds": 600})).await
    }

    async fn jwks(&self, path: &str) -> Vec<Value> {
        self.http("GET", path, "").await.outcome().unwrap()["keys"].as_array().unwrap().clone()
    }
}

#[tokio::test]
async fn a_token_verifies_under_the_jwk_that_its_kid_names() {
    let server = Server::start("");
    for name in Algorithm::all().filter(|algorithm| algorithm.is_ml_dsa()).map(Algorithm::name) {
        server
            .ok(Grpc, CreateKey, json!({"name": name, "algorithm": name, "purpose": "jwt"}))
            .await;
        let key = json!({"key": name});
        let jwk = server.ok(Grpc, GetPublicKey, key.clone()).await["jwk"].clone();
        assert_eq!(
            server.ok(Http, GetJwks, key.clone()).await,
            json!({"keys": [jwk], "max_age_seconds": 0})
        );
        let members = format!(r#"{{"alg":"{name}","kty":"AKP","pub":{}}}"#, jwk["pub"]);
        assert_eq!(
            jwk["kid"],
            URL_SAFE_NO_PAD.encode_to_string(digest(&SHA256, members.as_bytes()))
        );
        for via in BOTH {
            let claims = json!({"iss": "us", "aud": ["you"], "exp": 4e9 as u64, "é": "\n"});
            let signed = server.ok(via, SignJwt, with(&key, json!({"claims": claims}))).await;
            let token = &signed["token"];
            let header: Value = serde_json::from_slice(&part(token, 0)).unwrap();
            assert_eq!(header, json!({"alg": name, "kid": jwk["kid"], "typ": "JWT"}));
            let input =
                Input::message(token.as_str().unwrap().rsplit_once('.').unwrap().0.as_bytes());
            let public = PublicKey::from_jwk(&jwk.to_string()).unwrap();
            assert!(public.verify(input, &part(token, 2), Backend::detect()).is_ok());

            let check = with(&key, json!({"token": token, "issuer": "us", "audience": "you"}));
            let valid = json!({"valid": true, "reason": "", "claims": claims, "version": 1});
            assert_eq!(server.ok(via.other(), VerifyJwt, check.clone()).await, valid);
            for reason in ["issuer", "audience"] {
                let verdict = server.ok(via, VerifyJwt, with(&check, json!({reason: "x"}))).await;
                assert_eq!(
                    verdict,
                    json!({"valid": false, "reason": reason, "claims": {}, "version": 0})
                );
            }
        }
    }
}

#[tokio::test]
async fn numbers_are_kept_exactly_and_the_longest_claims_verify() {
    let server = start(Home::new(), "").await;
    let numbers = r#""id":123456789012345678901234567890,"price":1.10,"tiny":1E-400"#;
    let claims = format!(r#"{{{numbers},"exp":4000000000.0,"pad":"{}"}}"#, "x".repeat(65_000));
    let body = format!(r#"{{"claims": {claims}}}"#);
    let by_http = server.http("POST", "/v1/keys/jwt/jwt", &body).await.outcome().unwrap();
    let request =
        v1::SignJwtRequest { key: "jwt".into(), claims: claims.clone(), ..Default::default() };
    let by_grpc = server.signing().sign_jwt(server.authorized(request)).await.unwrap().into_inner();
    for token in [by_http["token"].clone(), by_grpc.token.into()] {
        assert!(part(&token, 1) == claims.as_bytes());
        let body = json!({"token": token}).to_string();
        let verdict = server.http("POST", "/v1/keys/jwt/jwt/verify", &body).await.body;
        assert!(verdict.contains(&format!(r#""claims":{claims},"#)));
    }
    let twice = r#"{"claims": {"sub": "a", "sub": "b"}, "ttl_seconds": 1}"#;
    let refusal = server.http("POST", "/v1/keys/jwt/jwt", twice).await.outcome().unwrap_err();
    refusal.assert("INVALID_ARGUMENT", "`sub` is repeated");
}

#[tokio::test]
async fn each_invalid_token_gets_its_reason() {
    let mut server = start(Home::new(), "").await;
    server.ok(Grpc, RotateKey, json!({"key": "jwt"})).await;
    server.token = None;
    let made_with = |seed: &[u8], header: &str, claims: &str| {
        let signed = [header, claims].map(|json| URL_SAFE_NO_PAD.encode_to_string(json)).join(".");
        let key = PrivateKey::from_seed(Algorithm::default(), seed).unwrap();
        let signature =
            key.sign(Input::message(signed.as_bytes()), Randomness::Hedged, Backend::detect());
        format!("{signed}.{}", URL_SAFE_NO_PAD.encode_to_string(signature.unwrap().signature))
    };
    let made = |header, claims| made_with(&SEED, header, claims);
    let (header, claims) = (r#"{"alg":"ML-DSA-65"}"#, r#"{"exp":4000000000}"#);
    let unsigned = |token: String| token[..=token.rfind('.').unwrap()].to_owned();
    for (token, reason) in [
        (made(header, claims), ""),
        (String::new(), "malformed"),
        (made(header, r#"{"exp":1,"exp":4000000000}"#), "malformed"),
        (unsigned(made(r#"{"alg":"none"}"#, claims)), "algorithm"),
        (made(r#"{"alg":"ML-DSA-44"}"#, claims), "algorithm"),
        (made(r#"{"alg":"ML-DSA-65","crit":["x"],"x":1}"#, claims), "critical_header"),
        (made(r#"{"alg":"ML-DSA-65","kid":"other"}"#, claims), "unknown_key"),
        (unsigned(made(header, claims)), "signature"),
        (made_with(&[8; 32], header, r#"{"exp":1}"#), "signature"),
        (made(header, "{}"), "no_expiry"),
        (made(header, r#"{"exp":1}"#), "expired"),
        (made(header, r#"{"exp":4000000000,"nbf":3999999999}"#), "not_yet_valid"),
    ] {
        for via in BOTH {
            let verdict = server.ok(via, VerifyJwt, json!({"key": "jwt", "token": token})).await;
            assert_eq!(verdict["reason"], reason);
            assert_eq!(verdict["valid"], reason.is_empty());
        }
    }
}

#[tokio::test]
async fn no_key_signs_both_bytes_and_tokens() {
    // The restart shows that the key's purpose is stored.
    let server = start(Home::new(), "").await.stop().serve("");
    let (bytes_only, tokens_only) = ("the purpose `jwt`", "nothing but JWTs");
    for (rpc, request, cause) in [
        (Sign, json!({"key": "jwt", "message": ""}), tokens_only),
        (Sign, json!({"key": "jwt", "mu": base64([0; 64]), "version": 1}), tokens_only),
        (CreateCsr, json!({"key": "jwt"}), tokens_only),
        (CreateCertificate, json!({"key": "jwt"}), tokens_only),
        (SignJwt, json!({"key": "default", "ttl_seconds": 1}), bytes_only),
        (VerifyJwt, json!({"key": "default"}), bytes_only),
        (GetJwks, json!({"key": "default"}), bytes_only),
    ] {
        for via in BOTH {
            server.refused(via, rpc, request.clone()).await.assert("FAILED_PRECONDITION", cause);
        }
    }
    let batch = json!({"requests": [{"key": "jwt", "message": ""}]});
    assert_mentions(&server.ok(Grpc, SignBatch, batch).await.to_string(), tokens_only);
    let by_vault = server.http("POST", "/v1/transit/sign/jwt", r#"{"input": "aGk="}"#).await;
    assert_mentions(&by_vault.body, tokens_only);
}

on_both_databases!(a_new_version_is_in_every_cached_set_before_it_signs);

async fn a_new_version_is_in_every_cached_set_before_it_signs(home: Home) {
    let lag = if home.database_url.is_some() { 3 } else { 0 };
    let server = start(home, "--jwks-cache-time 1h").await;
    let wait = |key: Value| {
        let newest = key["versions"].as_array().unwrap().last().unwrap();
        newest["activates_at"].as_i64().unwrap() - newest["created_at"].as_i64().unwrap()
    };
    let old = server.issue().await;
    assert_eq!(wait(server.ok(Http, RotateKey, json!({"key": "jwt"})).await), 3600 + lag.max(2));
    assert_eq!(server.jwks(ALL_KEYS).await.len(), 2);
    assert_eq!(server.issue().await["version"], 1);

    server.ok(Http, RotateKey, json!({"key": "jwt", "activate_after_seconds": 0})).await;
    assert_eq!(server.issue().await["version"], 3);
    let check = json!({"key": "jwt", "token": old["token"]});
    assert_eq!(server.ok(Http, VerifyJwt, check.clone()).await["version"], 1);
    let before = server.jwks(ALL_KEYS).await;
    server.ok(Http, DisableKey, json!({"key": "jwt", "version": 1})).await;
    assert_eq!(server.ok(Http, VerifyJwt, check).await["reason"], "unknown_key");
    assert_eq!(server.jwks(ALL_KEYS).await, before[1..]);

    server.ok(Http, UpdateKey, json!({"key": "jwt", "rotation_period_seconds": 1})).await;
    let describe = async || server.ok(Http, GetKey, json!({"key": "jwt"})).await;
    until("a scheduled rotation", async || describe().await["versions"][3].is_object()).await;
    assert_eq!(wait(describe().await), 3600 + lag.max(2));
    server.ok(Http, UpdateKey, json!({"key": "jwt", "published": false})).await;
    assert_eq!(wait(server.ok(Http, RotateKey, json!({"key": "jwt"})).await), lag);
}

#[tokio::test]
async fn only_published_sets_are_open_and_may_be_cached() {
    let mut server = start(Home::new(), "").await;
    server.ok(Http, CreateKey, json!({"name": "inner", "purpose": "jwt"})).await;
    server.ok(Http, UpdateKey, json!({"key": "default", "published": true})).await;
    let inner = "/v1/keys/inner/jwks.json";
    assert_eq!(server.http("GET", inner, "").await.headers["cache-control"], "private, no-cache");

    let admin = server.token.take();
    assert_eq!(server.http("GET", inner, "").await.status, 401);
    assert_eq!(server.jwks(ALL_KEYS).await, server.jwks("/v1/keys/jwt/jwks.json").await);
    let narrowed = server.http("GET", &format!("{ALL_KEYS}?key=jwt"), "").await.outcome();
    narrowed.unwrap_err().assert("INVALID_ARGUMENT", "unknown field `key`");
    assert_eq!(server.ok(Grpc, GetJwks, json!({})).await["max_age_seconds"], 300);
    let first = server.http("GET", ALL_KEYS, "").await.headers;
    assert_eq!(first["cache-control"], "public, max-age=300");
    server.headers = vec![("if-none-match", format!("W/{}", first["etag"].to_str().unwrap()))];
    let again = server.http("GET", ALL_KEYS, "").await;
    assert_eq!((again.status, &*again.body, &again.headers["etag"]), (304, "", &first["etag"]));

    server.token = admin;
    for (rpc, request, keys) in [
        (UpdateKey, json!({"key": "inner", "published": true}), 2),
        (DisableKey, json!({"key": "jwt"}), 1),
        (UpdateKey, json!({"key": "inner", "published": false}), 0),
    ] {
        server.ok(Http, rpc, request).await;
        assert_eq!(server.jwks(ALL_KEYS).await.len(), keys);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn a_replica_that_is_cut_off_lets_nobody_keep_its_set() {
    let cluster = Cluster::start();
    let server = start(cluster.home(), "").await;
    let control = async || server.http("GET", ALL_KEYS, "").await.headers["cache-control"].clone();
    until("a current set", async || control().await == "public, max-age=300").await;
    cluster.halt();
    assert_eq!(control().await, "private, no-cache");
    let set = server.ok(Grpc, GetJwks, json!({"key": "jwt"})).await;
    assert!(set["max_age_seconds"] == 0 && set["keys"][0].is_object());
}

#[tokio::test]
async fn the_audit_log_has_a_tokens_lifetime() {
    let server = start(Home::new(), "--audit-log audit").await;
    server.issue().await;
    let line = server.last_audited();
    assert!(line["action"] == "sign_jwt" && line["ttl_seconds"] == 600, "{line}");
}

#[tokio::test]
async fn each_version_that_is_tried_counts_against_the_rate() {
    let mut server = start(Home::new(), "").await;
    for key in ["default", "jwt"].repeat(60) {
        server.ok(Http, RotateKey, json!({"key": key})).await;
    }
    let token = URL_SAFE_NO_PAD.encode_to_string(r#"{"alg":"ML-DSA-65"}"#) + ".e30.";
    let message = json!({"key": "default", "message": ""});
    let admin = server.token.clone();
    for (name, rpc, request, tries_all) in [
        ("named", Verify, with(&message, json!({"version": 1})), false),
        ("unnamed", Verify, message, true),
        ("no-kid", VerifyJwt, json!({"key": "jwt", "token": token}), true),
    ] {
        server.token = admin.clone();
        server.token =
            Some(server.new_token(name, json!({"grants": ["verify:*"], "rate": 2})).await);
        assert_eq!(server.ok(Http, rpc, request.clone()).await["valid"], false);
        let next = server.call(Http, rpc, request).await.err().map(|failure| failure.code);
        assert_eq!(next, tries_all.then_some("RESOURCE_EXHAUSTED"), "{name}");
    }
}
