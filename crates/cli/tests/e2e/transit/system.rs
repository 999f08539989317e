//! Status, token look-up, headers, and the paths that are not served.

use serde_json::{Value::Null, json};

use super::hello;
use crate::harness::{Home, Server, until};

const LOOK_UP: &str = "GET auth/token/lookup-self";

#[tokio::test]
async fn a_token_describes_itself_from_either_header() {
    let mut server = Server::start("");
    let admin = server.data(LOOK_UP, Null).await;
    assert_eq!((&admin["ttl"], &admin["expire_time"]), (&json!(0), &Null));
    let token = server.new_token("ci", json!({"grants": ["sign:a*"], "ttl_seconds": 1000})).await;
    let bearer = format!("Bearer {token}");
    let bearer = [("authorization", &*bearer)];
    let both = server.vault_with(LOOK_UP, &bearer, String::new()).await.json(200);
    assert_eq!(both["data"]["display_name"], "admin");
    server.token = None;
    let own = server.vault_with(LOOK_UP, &bearer, String::new()).await.json(200)["data"].take();
    assert_eq!([&own["id"], &own["display_name"], &own["policies"][0]], [&*token, "ci", "sign:a*"]);
    assert!((800..=1001).contains(&own["ttl"].as_i64().unwrap()));
    assert!(!server.home.log().contains(&token));
}

#[tokio::test]
async fn a_server_that_cannot_sign_looks_sealed() {
    let server = Home::new().serve_with_file_limit(2000, "--audit-log audit");
    let health = async |query| server.vault(&format!("GET sys/health?{query}"), Null).await;
    assert_eq!(health("standbyok=true&sealedcode=299").await.json(200)["sealed"], false);
    health("activecode=202").await.json(202);
    health("activecode=7").await.assert_error(400, "`activecode`");
    assert_eq!(server.vault("HEAD sys/health", Null).await.status, 200);

    let batch = json!({"batch_input": vec![hello(); 256]});
    let is_full =
        async || server.vault("PUT transit/sign/default", batch.clone()).await.status == 503;
    until("the audit log to fill its disk", is_full).await;
    until("the server to look sealed", async || {
        is_full().await
            && health("").await.status == 503
            && health("sealedcode=299").await.status == 299
            && server.vault("GET sys/seal-status", Null).await.json(200)["sealed"] == true
    })
    .await;
}

#[tokio::test]
async fn what_is_not_served_is_refused_in_vaults_format() {
    let server = Server::start("");
    for (call, status, cause) in [
        ("POST transit/encrypt/default", 404, "unsupported path"),
        ("POST transit/keys/default/csr", 404, "unsupported path"),
        ("POST transit/sign/default/sha2-256/more", 404, "unsupported path"),
        ("GET transit/export/public-key/default/1/more", 404, "unsupported path"),
        ("POST auth/approle/login", 404, "unsupported path"),
        ("POST sys/mounts/transit", 404, "unsupported path"),
        ("GET transit/sign/default", 405, "unsupported operation"),
        ("GET transit/keys", 405, "unsupported operation"),
        ("PATCH transit/keys/default", 405, "unsupported operation"),
        ("POST transit/sign/default?key_version=1", 400, "the query"),
        ("LIST transit/keys?limit=x", 400, "`limit`"),
        ("POST transit/keys/missing/rotate", 400, "no key named `missing`"),
    ] {
        server.vault(call, Null).await.assert_error(status, cause);
    }
    let managed = json!({"managed_key_name": "hsm"});
    let rotation = server.vault("POST transit/keys/default/rotate", managed).await;
    rotation.assert_error(400, "managed_key_name");
    let sign =
        async |header| server.vault_with("PUT transit/sign/default", &[header], "".into()).await;
    for header in [("X-Vault-Namespace", "team"), ("X-Vault-Wrap-TTL", "5m")] {
        sign(header).await.assert_error(400, header.0);
    }
    sign(("X-Vault-Namespace", "root")).await.json(200);
}
