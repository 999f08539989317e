//! A JWT as the bearer token.

use aws_lc_rs::hmac;
use futures_util::stream;
use lattisign_client::{Client, Credentials};
use lattisign_proto::v1;
use serde_json::json;

use super::issuer::{Issuer, SUBJECT, base64url, now};
use crate::api::{BOTH, Rpc::*, Via::*};
use crate::harness::{Home, Server, assert_mentions, expect, until};

on_both_databases!(a_job_signs_on_every_transport_until_its_role_is_revoked);

async fn a_job_signs_on_every_transport_until_its_role_is_revoked(home: Home) {
    let issuer = Issuer::start();
    let mut server = home.serve(&format!("--audit-log audit {}", issuer.flag()));
    let bind = format!("--issuer {} --audience lattisign --claim sub=repo:example/*", issuer.url);
    server.run(0, &format!("token create ci --grant sign:default {bind}"));
    assert_mentions(&server.run(0, "token list"), r#"{"sub":"repo:example/*"}"#);
    let jwt = issuer.jwt(json!({"aud": ["other", "lattisign"]}));
    server.token = Some(jwt.clone());
    for via in BOTH {
        server.ok(via, Sign, json!({"key": "default", "message": ""})).await;
        let line = server.last_audited();
        assert_eq!([&line["who"], &line["caller_subject"]], ["token:ci", SUBJECT]);
        let denied = server.refused(via, CreateKey, json!({"name": "k"})).await;
        denied.assert("PERMISSION_DENIED", "manage:k");
    }
    server.vault("POST transit/sign/default", json!({"input": ""})).await.json(200);
    server.home.write("jwt", format!("{jwt}\r\n"));
    server.run(0, "sign jwt --token-file jwt");
    assert_mentions(
        &expect(0, server.client("whoami").env("LATTISIGN_TOKEN_FILE", "jwt")),
        SUBJECT,
    );
    // The role is shared by every job that matches it.
    assert_eq!(
        server.refused(Http, RevokeToken, json!({"name": "ci"})).await.code,
        "PERMISSION_DENIED"
    );

    server.run(0, "token revoke ci");
    for token in [jwt.clone(), issuer.jwt(json!({}))] {
        server.token = Some(token);
        server.refused(Grpc, WhoAmI, json!({})).await.assert("UNAUTHENTICATED", "revoked");
    }
    let logs = server.home.log() + &server.home.read("audit");
    assert!(!logs.contains(jwt.rsplit('.').next().unwrap()));
}

#[tokio::test]
async fn a_jwt_that_is_wrong_in_one_way_is_refused_with_the_cause() {
    let [issuer, second, stranger] = [(); 3].map(|()| Issuer::start());
    let mut server = Server::start(&format!("{} {}", issuer.flag(), second.flag()));
    issuer.bind(&server, "ci").await;
    let without_signature = |alg: &str| {
        let jwt = issuer.jwt_with_header(json!({"alg": alg}), json!({}));
        jwt.rsplit_once('.').unwrap().0.to_owned()
    };
    let hs256 = without_signature("HS256");
    let mac = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, b"made-up"), hs256.as_bytes());
    let own_keys = json!({"jku": format!("{}/keys", stranger.url)});
    for (jwt, cause) in [
        (stranger.jwt(json!({})), "`iss`"),
        (issuer.jwt(json!({"iss": format!("{}/", issuer.url)})), "`iss`"),
        (second.jwt(json!({})), "no token"),
        (issuer.jwt(json!({"aud": "other"})), "audience"),
        (issuer.jwt(json!({"aud": null})), "audience"),
        (issuer.jwt(json!({"sub": "repo:example/application:ref:main"})), "claims"),
        (second.jwt(json!({"iss": issuer.url})), "signature"),
        (stranger.jwt_with_header(own_keys, json!({"iss": issuer.url})), "signature"),
        (issuer.jwt_with_header(json!({"alg": "ES384"}), json!({})), "signature"),
        (format!("{}.", without_signature("none")), "`alg`"),
        (format!("{hs256}.{}", base64url(mac)), "`alg`"),
        (issuer.jwt_with_header(json!({"crit": ["x"]}), json!({})), "critical"),
        (issuer.jwt(json!({"exp": now() - 1})), "expired"),
        (issuer.jwt(json!({"exp": null})), "JWT is not accepted"),
        (issuer.jwt(json!({"nbf": now() + 300})), "`nbf`"),
        ("eyJ.x.y".into(), "malformed"),
    ] {
        server.token = Some(jwt);
        for via in BOTH {
            server.refused(via, WhoAmI, json!({})).await.assert("UNAUTHENTICATED", cause);
        }
    }
    assert!(stranger.state().requests.is_empty());
    server.token = Some(issuer.jwt(json!({})));
    assert!(server.can_sign("default").await);
}

#[tokio::test]
async fn of_several_roles_the_oldest_applies_alone() {
    let issuer = Issuer::start();
    let mut server = Server::start(&issuer.flag());
    let oidc = issuer.binding(json!({"/job/protected": true}));
    let older = json!({"name": "z-older", "grants": ["read:*"], "oidc": oidc});
    server.ok(Http, CreateToken, older).await;
    issuer.bind(&server, "a-newer").await;
    server.token = Some(issuer.jwt(json!({"job": {"protected": "true"}})));
    assert_eq!(server.ok(Http, WhoAmI, json!({})).await["name"], "z-older");
    assert!(!server.can_sign("default").await);
    server.run(0, "token revoke z-older");
    assert!(server.can_sign("default").await);
}

#[tokio::test]
async fn bad_issuers_and_bindings_are_refused_with_the_cause() {
    let issuer = Issuer::start();
    let server = Server::start(&issuer.flag());
    let good = issuer.binding(json!({"sub": "s"}));
    for (change, code, cause) in [
        (json!({"issuer": "https://issuer.invalid"}), "FAILED_PRECONDITION", "--oidc-issuer"),
        (json!({"audience": ""}), "INVALID_ARGUMENT", "`oidc.audience`"),
        (json!({"claims": {}}), "INVALID_ARGUMENT", "`oidc.claims`"),
        (json!({"claims": {"sub": "*"}}), "INVALID_ARGUMENT", "bare `*`"),
    ] {
        let request =
            json!({"name": "t", "grants": ["sign:*"], "oidc": crate::api::with(&good, change)});
        server.refused(Http, CreateToken, request).await.assert(code, cause);
    }
    let (home, url) = (Home::new(), &issuer.url);
    for (table, cause) in [
        ("url = 'http://issuer.invalid'".into(), "https://"),
        ("url = 'issuer'".into(), "not a URL"),
        (format!("url = '{url}'\ntoken_file = 'absent'"), "absent"),
        (format!("url = '{url}'\nca = 'x'"), "`ca`"),
        (format!("url = '{url}'\n[[oidc_issuer]]\nurl = '{url}'"), "twice"),
    ] {
        home.write("settings.toml", format!("[[oidc_issuer]]\n{table}\n"));
        assert_mentions(&home.refusal("--config settings.toml"), cause);
    }
}

#[tokio::test]
async fn expiry_reaches_a_stream_that_is_open() {
    let issuer = Issuer::start();
    let mut server = Server::start(&issuer.flag());
    issuer.bind(&server, "ci").await;
    server.token = Some(issuer.jwt(json!({"exp": now() + 5})));
    let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
    let requests = stream::poll_fn(move |context| receiver.poll_recv(context));
    let mut replies = server.signing().sign_stream(server.authorized(requests)).await.unwrap();
    let mut error_of_next = async || {
        let request = serde_json::from_value(json!({"key": "default", "message": ""})).unwrap();
        sender.send(v1::SignStreamRequest { id: 1, request: Some(request) }).unwrap();
        replies.get_mut().message().await.unwrap().unwrap().result.unwrap().error
    };
    assert_eq!(error_of_next().await, None);
    until("the JWT to expire", async || !server.can_sign("default").await).await;
    assert_eq!(error_of_next().await.unwrap().code, "UNAUTHENTICATED");
}

#[tokio::test]
async fn a_client_takes_up_a_renewed_token_file() {
    let issuer = Issuer::start();
    let server = Server::start(&issuer.flag());
    issuer.bind(&server, "ci").await;
    let renew = |sub: &str| server.home.write("jwt", issuer.jwt(json!({"sub": sub})));
    renew("repo:example/app:1");
    let credentials = Credentials::token_file(server.home.path("jwt")).unwrap();
    let builder = Client::builder(&format!("http://{}", server.address));
    let client = builder.credentials(credentials).connect().await.unwrap();
    let subject = async || client.call(v1::WhoAmIRequest::default()).await.unwrap().subject;
    assert_eq!(subject().await, "repo:example/app:1");
    renew("repo:example/app:2");
    until("the new token", async || subject().await == "repo:example/app:2").await;
}
