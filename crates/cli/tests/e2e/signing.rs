//! Signing and verifying, in every form and on both transports.

use futures_util::{StreamExt, stream};
use lattisign_core::{Algorithm, Backend, Input, MuHasher, PrivateKey, Randomness};
use lattisign_proto::v1;
use serde_json::{Value, json};

use crate::api::{BOTH, Rpc::*, Via::*, base64, bytes, invalid, valid, with};
use crate::harness::Server;

#[tokio::test]
async fn an_imported_seed_signs_as_the_library_does() {
    let (server, backend) = (Server::start(""), Backend::portable());
    for algorithm in Algorithm::all().filter(|algorithm| algorithm.is_ml_dsa()) {
        let (name, seed) = (algorithm.name(), [7; 32]);
        let create = json!({"name": name, "algorithm": name.to_lowercase(), "seed": base64(seed)});
        server.ok(Http, CreateKey, create).await;
        let secret = PrivateKey::from_seed(algorithm, &seed).unwrap();
        let public = secret.public_key(backend);

        let (message, context, digest) = (&b"hello"[..], &[9; 255][..], &[3; 32][..]);
        let mut hasher = MuHasher::new(&public, context, Backend::detect()).unwrap();
        hasher.update(message);
        let hash = "SHA2-256".parse().unwrap();
        let inputs = [
            (json!({"message": ""}), Input::message(b"")),
            (
                json!({"message": base64(message), "context": base64(context)}),
                Input::Message { message, context },
            ),
            (json!({"mu": base64(hasher.finish())}), Input::Message { message, context }),
            (
                json!({"digest": base64(digest), "hash": "sha2-256", "context": base64(context)}),
                Input::Digest { hash, digest, context },
            ),
        ];
        for (via, (fields, input)) in
            BOTH.iter().flat_map(|via| inputs.iter().map(|input| (*via, input)))
        {
            let expected = secret.sign(*input, Randomness::Deterministic, backend).unwrap();
            let signature = base64(expected.signature);
            let request = with(fields, json!({"key": name, "version": 1, "deterministic": true}));
            let reply = json!({"signature": signature, "version": 1, "algorithm": name});
            assert_eq!(server.ok(via, Sign, request).await, reply);

            let signed = with(fields, json!({"signature": signature}));
            for (key, version) in [
                (json!({"key": name, "version": 1}), 1),
                (json!({"algorithm": name, "public_key": base64(public.as_bytes())}), 0),
                (json!({"public_key_pem": public.to_pem()}), 0),
            ] {
                let verdict = server.ok(via, Verify, with(&signed, key)).await;
                assert_eq!(verdict, valid(version, algorithm.name()));
            }
        }
        for via in BOTH {
            let expected = json!({
                "public_key": base64(public.as_bytes()),
                "pem": public.to_pem(),
                "jwk": public.to_jwk().unwrap().parse::<serde_json::Value>().unwrap(),
                "algorithm": name,
                "version": 1,
                "chain_pem": "",
            });
            assert_eq!(server.ok(via, GetPublicKey, json!({"key": name})).await, expected);
        }
    }
}

#[tokio::test]
async fn a_wrong_signature_is_invalid_and_not_an_error() {
    let server = Server::start("");
    let request = json!({"key": "default", "message": "aGk=", "context": "YQ=="});
    for via in BOTH {
        let signature = server.ok(via, Sign, request.clone()).await["signature"].clone();
        let again = server.ok(via, Sign, request.clone()).await;
        assert_ne!(again["signature"], signature, "signing is hedged");
        let (good, raw) = (with(&request, json!({"signature": signature})), bytes(&signature));
        assert_eq!(server.ok(via, Verify, good.clone()).await, valid(1, "ML-DSA-65"));
        for change in [
            json!({"message": "aG8="}),
            json!({"context": "Yg=="}),
            json!({"context": null}),
            json!({"signature": ""}),
            json!({"signature": base64(&raw[1..])}),
            json!({"signature": base64([&raw[..], &[0]].concat())}),
            json!({"signature": base64([&[!raw[0]], &raw[1..]].concat())}),
        ] {
            let verdict = server.ok(via, Verify, with(&good, change)).await;
            assert_eq!(verdict, invalid());
        }
    }
}

#[tokio::test]
async fn a_full_batch_keeps_its_order_around_a_bad_item() {
    let server = Server::start("");
    server.ok(Grpc, CreateKey, json!({"name": "small", "algorithm": "ML-DSA-44"})).await;
    for via in BOTH {
        let item = |n: usize| json!({"key": (["default", "small"][n % 2]), "message": base64(n.to_string())});
        let mut requests: Vec<_> = (0..512).map(item).collect();
        requests[100]["key"] = "missing".into();
        requests[300]["message"] = base64(vec![1; 200_000]).into();
        let signed = server.ok(via, SignBatch, json!({"requests": requests})).await;
        let missing = json!({"code": "NOT_FOUND", "message": "there is no key named `missing`"});
        assert_eq!(signed["results"][100], json!({"error": missing}));

        for (request, result) in requests.iter_mut().zip(signed["results"].as_array().unwrap()) {
            request["signature"] = result["signature"].clone();
        }
        requests[200]["message"] = "".into();
        let mut expected =
            Vec::from_iter((0..512).map(|index| valid(1, ["ML-DSA-65", "ML-DSA-44"][index % 2])));
        expected[100] = json!({"error": missing});
        expected[200] = invalid();
        let verified = server.ok(via, VerifyBatch, json!({"requests": requests})).await;
        assert_eq!(verified["results"], Value::from(expected));
        assert_eq!(server.ok(via, SignBatch, json!({})).await, json!({"results": []}));
    }
}

fn sign_item(id: u64) -> v1::SignStreamRequest {
    let key = if id == 77 { "missing" } else { "default" }.into();
    let request =
        v1::SignRequest { key, message: Some(id.to_string().into()), ..Default::default() };
    v1::SignStreamRequest { id, request: Some(request) }
}

#[tokio::test]
async fn streams_answer_every_id_in_order() {
    let server = Server::start("");
    let requests = server.authorized(stream::iter((0..700).map(sign_item)));
    let signed = server.signing().sign_stream(requests).await.unwrap().into_inner();
    let checks = signed.map(|reply| {
        let v1::SignStreamResponse { id, result } = reply.unwrap();
        let result = result.unwrap();
        assert_eq!(result.error.map(|error| error.code), (id == 77).then(|| "NOT_FOUND".into()));
        let request = v1::VerifyRequest {
            key: "default".into(),
            message: Some(id.to_string().into()),
            signature: result.signature,
            ..Default::default()
        };
        v1::VerifyStreamRequest { id, request: Some(request) }
    });
    let verified = server.signing().verify_stream(server.authorized(checks)).await.unwrap();
    let verdicts = verified
        .into_inner()
        .map(Result::unwrap)
        .map(|reply| (reply.id, reply.result.unwrap().valid));
    let expected: Vec<_> = (0..700).map(|id| (id, id != 77)).collect();
    assert_eq!(verdicts.collect::<Vec<_>>().await, expected);
}

#[tokio::test]
async fn an_open_stream_is_answered_at_once_and_told_of_a_shutdown() {
    let server = Server::start("");
    let requests = server.authorized(stream::iter([sign_item(5)]).chain(stream::pending()));
    let mut replies = server.signing().sign_stream(requests).await.unwrap().into_inner();
    assert_eq!(replies.message().await.unwrap().unwrap().id, 5);
    server.send_sigterm();
    let end = crate::api::Failure::from(replies.message().await.unwrap_err());
    end.assert("UNAVAILABLE", "shutting down");
}
