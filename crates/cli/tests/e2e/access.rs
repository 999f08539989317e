//! What callers without a valid token can and cannot do.

use futures_util::stream;
use serde_json::{Value, json};

use crate::api::{BOTH, Failure, Rpc::*, Via::*, base64, with};
use crate::harness::Server;

/// Starts a server with the published key `open`. Also returns two valid verify requests: one names
/// that key, and the other carries its public key.
async fn with_published_key(flags: &str) -> (Server, Value, Value) {
    let mut server = Server::start(flags);
    server.ok(Http, CreateKey, json!({"name": "open", "published": true})).await;
    let signed = server.ok(Http, Sign, json!({"key": "open", "message": ""})).await;
    let public = server.ok(Http, GetPublicKey, json!({"key": "open"})).await;
    let check = json!({"message": "", "signature": signed["signature"]});
    server.token = None;
    let inline = with(&check, json!({"public_key_pem": public["pem"]}));
    (server, with(&check, json!({"key": "open"})), inline)
}

#[tokio::test]
async fn anonymous_callers_may_only_verify_and_read_what_is_public() {
    let (mut server, published, inline) = with_published_key("").await;
    let open = [
        (Verify, published.clone()),
        (Verify, inline.clone()),
        (GetKey, json!({"key": "open"})),
        (GetPublicKey, json!({"key": "open"})),
    ];
    let mut closed = vec![
        (Sign, json!({"key": "open", "message": ""})),
        (SignBatch, json!({})),
        (VerifyBatch, json!({"requests": [inline]})),
        (CreateKey, json!({"name": "new"})),
        (ListKeys, json!({})),
    ];
    // A key that is not published looks like one that does not exist.
    for key in ["default", "missing"] {
        let key = json!({"key": key});
        closed.extend([
            (Verify, with(&published, key.clone())),
            (GetKey, key.clone()),
            (GetPublicKey, key),
        ]);
    }
    for via in BOTH {
        for (rpc, request) in open.clone() {
            assert_ne!(server.ok(via, rpc, request).await["valid"], false);
        }
        for (rpc, request) in closed.clone() {
            server.refused(via, rpc, request).await.assert("UNAUTHENTICATED", "needs a token");
        }
    }
    let streams = [
        server.signing().sign_stream(stream::empty()).await.unwrap_err(),
        server.signing().verify_stream(stream::empty()).await.unwrap_err(),
    ];
    for status in streams {
        Failure::from(status).assert("UNAUTHENTICATED", "needs a token");
    }

    server.token = Some("lst_not-the-admin-token".into());
    for via in BOTH {
        for (rpc, request) in open.iter().chain(&closed).cloned() {
            server.refused(via, rpc, request).await.assert("UNAUTHENTICATED", "not valid");
        }
    }
}

#[tokio::test]
async fn a_large_anonymous_request_uses_up_the_rate_but_not_for_tokens_or_probes() {
    let (mut server, published, _) = with_published_key("--anonymous-rate 1").await;
    server.ok(Grpc, Verify, with(&published, json!({"message": base64(vec![0; 200_000])}))).await;
    for via in BOTH {
        let refusal = server.refused(via, Verify, published.clone()).await;
        refusal.assert("RESOURCE_EXHAUSTED", "--anonymous-rate");
    }
    assert_eq!(server.metric("lattisign_requests_refused_total", &["rate"]).await, 2.0);
    assert_eq!(server.http("GET", "/readyz", "").await.status, 200);
    let token = std::fs::read_to_string(server.home.data("admin.token")).unwrap();
    server.token = Some(token.trim().into());
    assert_eq!(server.ok(Http, Verify, published).await["valid"], true);
}

#[tokio::test]
async fn a_rate_of_zero_closes_the_anonymous_routes() {
    let (server, published, inline) = with_published_key("--anonymous-rate 0").await;
    for via in BOTH {
        for request in [published.clone(), inline.clone()] {
            server.refused(via, Verify, request).await.assert("UNAUTHENTICATED", "needs a token");
        }
    }
    assert_eq!(server.http("GET", "/healthz", "").await.status, 200);
}
