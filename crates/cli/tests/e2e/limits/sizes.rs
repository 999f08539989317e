//! The limits of one request.

use serde_json::json;

use super::*;
use crate::api::{BOTH, Rpc::*, Via::*, base64, with};
use crate::harness::assert_mentions;

const TOO_LARGE: &str = "OUT_OF_RANGE";
/// The body limits that follow from `--max-message-bytes 3KiB`.
const SINGLE: usize = 4096 + (64 << 10);
const BATCH: usize = 4096 + (8 << 20);

/// Pads a message to `length` with an unknown field, which the decoder skips.
pub(super) fn padded(mut message: Vec<u8>, length: usize) -> Vec<u8> {
    let filling = length - message.len() - 6;
    let digit = |place: usize| (filling >> (7 * place)) as u8 & 0x7f;
    message.extend([0x9a, 0x06, digit(0) | 0x80, digit(1) | 0x80, digit(2) | 0x80, digit(3)]);
    message.resize(length, 0);
    message
}

#[tokio::test]
async fn json_bodies() {
    let server = capped("--max-message-bytes 3KiB");
    server.ok(Http, CreateKey, json!({"name": "jwt", "purpose": "jwt"})).await;
    for (path, fields, limit) in [
        ("/v1/keys/default/sign", r#"{"message":""}"#, SINGLE),
        ("/v1/keys/default/verify", r#"{"message":""}"#, SINGLE),
        ("/v1/sign-batch", r#"{"requests":[{}]}"#, BATCH),
        ("/v1/transit/sign/default", r#"{"batch_input":[{"input":""}]}"#, SINGLE),
        ("/v1/transit/keys/default/rotate", "{}", 64 << 10),
        ("/v1/keys/jwt/jwt", r#"{"claims":{},"ttl_seconds":60}"#, 64 << 10),
        ("/v1/keys/jwt/jwt/verify", r#"{"token":"a.b.c"}"#, 128 << 10),
        ("/v1/keys/default/rotate", "{}", 64 << 10),
    ] {
        let body = |length: usize| fields.to_owned() + &" ".repeat(length - fields.len());
        let reply = server.http("POST", path, &body(limit)).await;
        assert_eq!(reply.status, 200, "{path}: {}", reply.body);
        let reply = server.http("POST", path, &body(limit + 1)).await;
        assert_eq!(reply.status, 413, "{path}");
        assert_mentions(&reply.body, &format!("limit of {limit} bytes"));
    }
}

#[tokio::test]
async fn grpc_bodies_and_the_messages_of_streams() {
    let server = capped("--max-message-bytes 3KiB");
    let client = Http2::connect(&server).await;
    for (path, message, limit, frame_header) in [
        (SIGN, sign_request(0).encode_to_vec(), SINGLE, 5),
        ("/lattisign.v1.SigningService/VerifyBatch", vec![0x0a, 0], BATCH, 5),
        ("/lattisign.v1.KeyService/ListKeys", Vec::new(), 64 << 10, 5),
        (SIGN_STREAM, stream_message(0), SINGLE, 0),
        (HEALTH, Vec::new(), 1024, 0),
    ] {
        let body = |length| framed(&padded(message.clone(), length - frame_header));
        assert_eq!(client.grpc(path, body(limit)).await, Ok(()), "{path}");
        let refusal = client.grpc(path, body(limit + 1)).await.unwrap_err();
        refusal.assert(TOO_LARGE, &format!("{limit} bytes"));
    }
}

#[tokio::test]
async fn millions_of_empty_items_are_refused_without_being_built() {
    let server = capped("");
    let client = Http2::connect(&server).await;
    for path in
        ["SignBatch", "VerifyBatch"].map(|method| format!("/lattisign.v1.SigningService/{method}"))
    {
        let batch = |items| client.grpc(&path, framed(&[0x0a, 0].repeat(items)));
        assert_eq!(batch(512).await, Ok(()));
        for items in [513, 6_000_000] {
            batch(items).await.unwrap_err().assert(TOO_LARGE, "512");
        }
    }
    for (path, list) in
        [("/v1/sign-batch", "requests"), ("/v1/transit/sign/default", "batch_input")]
    {
        for items in [512, 513, 1_000_000] {
            let first = if list == "requests" { "{}" } else { r#"{"input":""}"# };
            let body = format!(r#"{{"{list}":[{first}{}]}}"#, ",{}".repeat(items - 1));
            let reply = server.http("POST", path, &body).await;
            assert_eq!(reply.status == 413, items > 512, "{path}: {:.200}", reply.body);
            assert_eq!(reply.body.contains("at most 512"), items > 512);
        }
    }
    // If the server had decoded the items, they would have taken over a gibibyte.
    assert!(server.mebibytes("VmHWM") < 200.0);
}

#[tokio::test]
async fn nesting_takes_no_stack() {
    let server = capped("");
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let deep = nested(500_000);
    for (path, body, status) in [
        ("/v1/keys/default/sign", format!(r#"{{"message":{deep}}}"#), 400),
        ("/v1/sign-batch", format!(r#"{{"requests":{deep}}}"#), 400),
        ("/v1/sign-batch", format!(r#"{{"requests":[{}{deep}]}}"#, "{},".repeat(513)), 413),
        ("/v1/transit/sign/default", format!(r#"{{"salt_length":{deep}}}"#), 400),
    ] {
        assert_eq!(server.http("POST", path, &body).await.status, status, "{path}");
    }

    // Claims are kept as text, so only their length is limited.
    server.ok(Http, CreateKey, json!({"name": "jwt", "purpose": "jwt"})).await;
    for (claim, verdict) in
        [(r#""aud":"shop","deep""#, r#""valid":true"#), (r#""aud""#, r#""valid":false"#)]
    {
        let body = format!(r#"{{"ttl_seconds":600,"claims":{{{claim}:{}}}}}"#, nested(32_700));
        let signed = server.http("POST", "/v1/keys/jwt/jwt", &body).await.outcome().unwrap();
        let request = json!({"token": signed["token"], "audience": "shop"}).to_string();
        let reply = server.http("POST", "/v1/keys/jwt/jwt/verify", &request).await;
        assert_mentions(&reply.body, verdict);
    }

    // In protobuf only unknown groups can nest.
    let client = Http2::connect(&server).await;
    let groups = |depth| {
        let (open, close) = ([0x9b, 0x06].repeat(depth), [0x9c, 0x06].repeat(depth));
        client.grpc(SIGN, framed(&[sign_request(0).encode_to_vec(), open, close].concat()))
    };
    assert_eq!(groups(100).await, Ok(()));
    for depth in [101, 500_000] {
        groups(depth).await.unwrap_err().assert("INVALID_ARGUMENT", "recursion limit");
    }
}

#[tokio::test]
async fn headers() {
    let mut server = capped("");
    server.token = None;
    let client = Http2::connect(&server).await;
    let check =
        async |head| grpc_outcome(client.send(head, stream::iter([framed(b"")])).await).await;
    let room = 16384 - HEALTH.len() - "content-typeapplication/grpcx".len();
    let long = |bytes| grpc_head(HEALTH).header("x", "y".repeat(bytes));
    assert_eq!(check(long(room)).await, Ok(()));
    check(long(room + 1)).await.unwrap_err().assert(TOO_LARGE, "16384 bytes");
    let many = |count| (1..count).fold(grpc_head(HEALTH), |head, _| head.header("x", "y"));
    assert_eq!(check(many(100)).await, Ok(()));
    check(many(101)).await.unwrap_err().assert(TOO_LARGE, "100 headers");

    for (path, error) in [("/healthz", r#"{"error":"#), ("/v1/sys/health", r#"{"errors":["#)] {
        let room = 16384 - path.len() - "hostx".len() - server.address.len();
        server.headers = vec![("x", "y".repeat(room))];
        assert_eq!(server.http("GET", path, "").await.status, 200);
        server.headers = vec![("x", "y".repeat(room + 1))];
        let reply = server.http("GET", path, "").await;
        assert_eq!(reply.status, 413);
        assert!(reply.body.starts_with(error) && reply.body.contains("16384"), "{}", reply.body);
    }
    for (count, status) in [(100, 200), (101, 431)] {
        server.headers = vec![("x", "y".into()); count - 1];
        assert_eq!(server.http("GET", "/healthz", "").await.status, status);
    }
    let unparsed = client.send(long(70_000), stream::empty()).await;
    assert_eq!(unparsed.status(), 431);
}

#[tokio::test]
async fn fields() {
    let server = capped("");
    let public = server.ok(Http, GetPublicKey, json!({"key": "default"})).await;
    let pem = public["pem"].as_str().unwrap();
    let pem = |length: usize| json!({"message": "", "public_key_pem": "\n".repeat(length - pem.len()) + pem});
    let grants = |count| json!({"name": "t", "grants": vec!["read:k"; count]});
    let default = json!({"key": "default"});
    let subject =
        |length: usize| with(&default, json!({"subject": format!("O={}", "x".repeat(length - 2))}));
    let sans = |count| with(&default, json!({"sans": vec!["dns:a"; count]}));
    let san = |length: usize| {
        with(&default, json!({"sans": [format!("uri:a:{}", "x".repeat(length - 6))]}))
    };
    // With four versions, the input and 16 KiB of overhead for each reach the limit of 16 MiB.
    for _ in 1..4 {
        server.ok(Grpc, RotateKey, default.clone()).await;
    }
    let trials = |length: usize| with(&default, json!({"message": base64(vec![0; length])}));
    let holder = |length: usize| json!({"name": "u", "grants": ["read:k"], "san": format!("uri:a:{}", "x".repeat(length - 6))});
    let common_name =
        |length| with(&default, json!({"subject": format!("CN={}", "x".repeat(length))}));
    server.ok(Http, CreateKey, json!({"name": "jwt", "purpose": "jwt"})).await;
    let leeway = |seconds| json!({"key": "jwt", "token": "a.b.c", "leeway_seconds": seconds});
    let cases: [(_, &dyn Fn(usize) -> _, _, _); 9] = [
        (Verify, &pem, 32768, "32768"),
        (CreateToken, &grants, 256, "256"),
        (CreateCsr, &subject, 1024, "1024"),
        (CreateCsr, &san, 1024, "1024"),
        (CreateCsr, &sans, 100, "100"),
        (Verify, &trials, (4 << 20) - (16 << 10), "give `version`"),
        (CreateToken, &holder, 2048, "2048"),
        (CreateCsr, &common_name, 64, "64"),
        (VerifyJwt, &leeway, 300, "300"),
    ];
    for ((rpc, request, limit, cause), via) in cases.into_iter().zip(BOTH.into_iter().cycle()) {
        server.ok(via, rpc, request(limit)).await;
        assert_mentions(&server.refused(via, rpc, request(limit + 1)).await.message, cause);
    }
}
