//! Issuers whose keys change, or that fail.

use std::time::Instant;

use futures_util::future::join_all;
use serde_json::json;

use super::issuer::{Health, Issuer};
use crate::api::{Rpc::*, Via::*};
use crate::harness::{Server, assert_mentions, until};

const FAILING: &str = "lattisign_oidc_issuers_failing";

#[tokio::test]
async fn a_new_key_works_at_once_and_a_withdrawn_one_stops() {
    let issuer = Issuer::start();
    let mut server = Server::start(&issuer.flag());
    issuer.bind(&server, "ci").await;
    let old = issuer.jwt(json!({}));
    server.token = Some(old.clone());
    assert!(server.can_sign("default").await);
    issuer.add_key("second");
    issuer.state().keys.remove(0);
    server.token = Some(issuer.jwt(json!({})));
    assert!(server.can_sign("default").await);
    server.token = Some(old);
    server.refused(Http, WhoAmI, json!({})).await.assert("UNAUTHENTICATED", "`kid`");
}

#[tokio::test]
async fn an_empty_key_set_withdraws_every_key() {
    let issuer = Issuer::start();
    let mut server = Server::start(&issuer.flag());
    issuer.bind(&server, "ci").await;
    let old = issuer.jwt(json!({}));
    server.token = Some(old.clone());
    assert!(server.can_sign("default").await);
    // An unknown key makes the server fetch the set again.
    server.token = Some(issuer.jwt_with_header(json!({"kid": "unknown"}), json!({})));
    issuer.state().keys.clear();
    assert!(!server.can_sign("default").await);
    server.token = Some(old);
    until("the withdrawal", async || !server.can_sign("default").await).await;
    assert_mentions(&server.home.log(), "no signing key");
}

#[tokio::test]
async fn unknown_key_ids_cause_one_fetch_in_three_seconds() {
    let (issuer, started) = (Issuer::start(), Instant::now());
    let server = Server::start(&issuer.flag());
    let calls = (0..60).map(async |number| {
        let jwt = issuer.jwt_with_header(json!({"kid": format!("unknown-{number}")}), json!({}));
        server.vault("POST auth/jwt/login", json!({"role": "ci", "jwt": jwt})).await.status
    });
    assert!(!join_all(calls).await.contains(&200));
    let fetches = issuer.state().requests.iter().filter(|path| *path == "/keys").count();
    assert!((1..=1 + started.elapsed().as_secs() / 3).contains(&(fetches as u64)), "{fetches}");
}

#[tokio::test]
async fn a_failing_issuer_keeps_its_last_keys_and_affects_no_other() {
    let check = async |health, cause| {
        let [issuer, other] = [(); 2].map(|()| Issuer::start());
        let mut server = Server::start(&format!("{} {}", issuer.flag(), other.flag()));
        issuer.bind(&server, "ci").await;
        other.bind(&server, "other").await;
        server.token = Some(issuer.jwt(json!({})));
        assert!(server.can_sign("default").await);

        issuer.state().health = health;
        let known = issuer.jwt(json!({"jti": "not checked yet"}));
        issuer.add_key("second");
        server.token = Some(issuer.jwt(json!({})));
        server.refused(Http, WhoAmI, json!({})).await.assert("UNAVAILABLE", "cannot be fetched");
        until("the failure", async || server.metric(FAILING, &[]).await == 1.0).await;
        assert_mentions(&server.home.log(), cause);
        for jwt in [known, other.jwt(json!({}))] {
            server.token = Some(jwt);
            assert!(server.can_sign("default").await && server.is_ready().await, "{health:?}");
        }

        issuer.state().health = Health::Good;
        server.token = Some(issuer.jwt(json!({})));
        until("the new key", async || server.can_sign("default").await).await;
        assert_eq!(server.metric(FAILING, &[]).await, 0.0);
        assert!(!issuer.state().requests.contains(&"/elsewhere".into()));
    };
    tokio::join!(
        check(Health::Down, "cannot fetch an issuer's keys"),
        check(Health::Silent, "no answer within 5s"),
        check(Health::Huge, "is over 262144 bytes"),
        check(Health::Redirecting, "302"),
        check(Health::Misnamed, "calls itself"),
    );
}

#[tokio::test]
async fn a_server_starts_and_signs_while_its_issuer_is_silent() {
    let issuer = Issuer::start();
    issuer.state().health = Health::Silent;
    let server = Server::start(&issuer.flag());
    until("a fetch", async || !issuer.state().requests.is_empty()).await;
    assert!(server.can_sign("default").await);
    server.stop();
}
