//! Bad requests get the documented error, and the next request succeeds.

use futures_util::future::join_all;
use lattisign_proto::v1;
use serde_json::json;

use crate::api::{BOTH, Failure, Rpc::*, Via::*, base64, with};
use crate::harness::{Server, assert_mentions};

const INVALID: &str = "INVALID_ARGUMENT";

async fn still_signs(server: &Server) {
    for via in BOTH {
        server.ok(via, Sign, json!({"key": "default", "message": ""})).await;
    }
}

#[tokio::test]
async fn bad_inputs_are_refused_alike_by_sign_and_verify() {
    let server = Server::start("--max-message-bytes 1KiB");
    let zeros = |length| base64(vec![0; length]);
    for (fields, code, cause) in [
        (json!({}), INVALID, "exactly one of `message`"),
        (json!({"message": "", "mu": zeros(64)}), INVALID, "exactly one of `message`"),
        (json!({"mu": zeros(63), "version": 1}), INVALID, "63"),
        (json!({"mu": zeros(65), "version": 1}), INVALID, "65"),
        (json!({"mu": zeros(64)}), INVALID, "needs `version`"),
        (json!({"mu": zeros(64), "version": 1, "context": "YQ=="}), INVALID, "`context`"),
        (json!({"message": "", "context": zeros(256)}), INVALID, "255"),
        (json!({"digest": zeros(32)}), INVALID, "`hash`"),
        (json!({"message": "", "hash": "SHA2-256"}), INVALID, "`hash`"),
        (json!({"digest": zeros(31), "hash": "SHA2-256"}), INVALID, "31"),
        (json!({"digest": zeros(16), "hash": "MD5"}), INVALID, "MD5"),
        (json!({"message": "", "key": "missing"}), "NOT_FOUND", "`missing`"),
        (json!({"message": "", "version": 2}), "NOT_FOUND", "no version 2"),
        (json!({"message": zeros(1025)}), "OUT_OF_RANGE", "limit is 1024"),
        (json!({"message": zeros(3 << 20)}), "OUT_OF_RANGE", "limit"),
    ] {
        let request = with(&json!({"key": "default"}), fields);
        for via in BOTH {
            for rpc in [Sign, Verify] {
                server.refused(via, rpc, request.clone()).await.assert(code, cause);
            }
        }
        still_signs(&server).await;
    }
    server.ok(Http, Sign, json!({"key": "default", "message": zeros(1024)})).await;
    assert_eq!(server.metric("lattisign_requests_refused_total", &["size"]).await, 8.0);
}

#[tokio::test]
async fn bad_keys_and_batches_are_refused() {
    let server = Server::start("");
    let public = server.ok(Http, GetPublicKey, json!({"key": "default"})).await;
    let (raw, pem) = (&public["public_key"], &public["pem"]);
    for via in BOTH {
        for (key, cause) in [
            (json!({}), "exactly one of `key`"),
            (json!({"key": "default", "public_key_pem": pem}), "exactly one of `key`"),
            (json!({"public_key": raw}), "needs `algorithm`"),
            (json!({"public_key": raw, "algorithm": "ML-DSA-44"}), "1952"),
            (json!({"public_key_pem": pem, "algorithm": "ML-DSA-44"}), "the key is ML-DSA-65"),
            (json!({"public_key_pem": pem, "version": 1}), "`version`"),
            (json!({"public_key_pem": "hello"}), "BEGIN PUBLIC KEY"),
        ] {
            let request = with(&key, json!({"message": ""}));
            server.refused(via, Verify, request).await.assert(INVALID, cause);
        }
        for rpc in [SignBatch, VerifyBatch] {
            let batch = json!({"requests": vec![json!({}); 513]});
            server.refused(via, rpc, batch).await.assert("OUT_OF_RANGE", "512");
        }
    }
    still_signs(&server).await;
}

#[tokio::test]
async fn bad_http_gets_errors_of_the_one_shape() {
    let server = Server::start("");
    let sign = "/v1/keys/default/sign";
    for (method, path, body, code, cause) in [
        ("POST", sign, "", INVALID, "`message`"),
        ("POST", sign, r#"{"message": "#, INVALID, "JSON"),
        ("POST", sign, r#"["default", ""]"#, INVALID, "object"),
        ("POST", sign, r#"{"message": "a!"}"#, INVALID, "message: not valid base64"),
        ("POST", sign, r#"{"message": "", "contxt": ""}"#, INVALID, "`contxt`"),
        ("POST", sign, r#"{"message": "", "message": ""}"#, INVALID, "duplicate field `message`"),
        ("POST", sign, r#"{"message": "", "key": "other"}"#, INVALID, "differs"),
        ("POST", "/v1/keys/default/sign?context=YQ", r#"{"message": ""}"#, INVALID, "query"),
        ("POST", "/v1/sign-batch", r#"{"requests": [{"mesage": ""}]}"#, INVALID, "`mesage`"),
        ("GET", "/v1/keys?pagesize=1", "", INVALID, "`pagesize`"),
        ("GET", "/v1/keys/default/public-key?version=x", "", INVALID, "version"),
        ("GET", "/v1/keys/default/public-key", r#"{"version": 2}"#, INVALID, "body"),
        ("GET", "/v1/keys/%FF", "", INVALID, "UTF-8"),
        ("GET", "/v2/keys", "", "NOT_FOUND", "no such route"),
    ] {
        server.http(method, path, body).await.outcome().unwrap_err().assert(code, cause);
        still_signs(&server).await;
    }
    for (method, path, allowed) in [("GET", sign, "POST"), ("POST", "/healthz", "GET")] {
        let reply = server.http(method, path, "").await;
        assert_eq!(reply.status, 405);
        assert_mentions(reply.headers["allow"].to_str().unwrap(), allowed);
        assert_mentions(&reply.body, r#"{"error":{"code":"UNIMPLEMENTED","message":"wrong method"#);
    }
}

#[tokio::test]
async fn the_longest_message_is_signed() {
    let server = Server::start("");
    let request = |length| json!({"key": "default", "message": base64(vec![1; length])});
    for via in BOTH {
        let signature = server.ok(via, Sign, request(4 << 20)).await["signature"].clone();
        let check = with(&request(4 << 20), json!({"signature": signature}));
        assert_eq!(server.ok(via, Verify, check).await["valid"], true);
        server.refused(via, Sign, request((4 << 20) + 1)).await.assert("OUT_OF_RANGE", "4194304");
    }
}

#[tokio::test]
async fn a_full_queue_refuses_and_recovers() {
    let server = Server::start("--workers 1 --queue 1 --backend portable --precompute-budget 0");
    let batch = json!({"requests": vec![json!({"key": "default", "message": ""}); 512]});
    for via in BOTH {
        let outcomes = join_all((0..8).map(|_| server.call(via, SignBatch, batch.clone()))).await;
        let refusals: Vec<_> =
            outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
        assert!((1..8).contains(&refusals.len()), "{refusals:?}");
        refusals.iter().for_each(|refusal| refusal.assert("UNAVAILABLE", "queue is full"));
    }
    still_signs(&server).await;
    assert!(server.metric("lattisign_requests_refused_total", &["overload"]).await >= 2.0);
}

#[tokio::test]
async fn work_past_its_deadline_is_not_done() {
    let server = Server::start("");
    // The test uses a bare HTTP/2 connection, because tonic's client would time out before sending.
    let stream = tokio::net::TcpStream::connect(&server.address).await.unwrap();
    let (executor, io) =
        (hyper_util::rt::TokioExecutor::new(), hyper_util::rt::TokioIo::new(stream));
    let (mut sender, connection) =
        hyper::client::conn::http2::handshake(executor, io).await.unwrap();
    tokio::spawn(connection);
    let message =
        v1::SignRequest { key: "default".into(), message: Some("".into()), ..Default::default() };
    let message = prost::Message::encode_to_vec(&message);
    let frame = [&[0, 0, 0, 0, message.len() as u8], &message[..]].concat();
    let request = http::Request::post("http://server/lattisign.v1.SigningService/Sign")
        .header("content-type", "application/grpc")
        .header("authorization", format!("Bearer {}", server.token.as_ref().unwrap()))
        .header("grpc-timeout", "1n")
        .body(http_body_util::Full::new(std::io::Cursor::new(frame)));
    let response = sender.send_request(request.unwrap()).await.unwrap();
    let status = tonic::Status::from_header_map(response.headers()).unwrap();
    Failure::from(status).assert("DEADLINE_EXCEEDED", "deadline");
    assert_eq!(server.metric("lattisign_signatures_total", &[]).await, 0.0);
    assert_eq!(server.metric("lattisign_requests_refused_total", &["deadline"]).await, 1.0);
}
