//! The crate lattisign-client against the real server. Its own tests cover retries, with a mock.

use std::io::{Read, repeat};

use lattisign_client::{Builder, Client, Code, Content, Credentials, Error, Verifier, v1};
use lattisign_core::{Backend, Input};
use serde_json::json;

use crate::api::{Rpc::*, Via::*};
use crate::certificates::{Authority, Issued};
use crate::harness::{Home, Server, assert_mentions};

fn builder(server: &Server, scheme: &str) -> Builder {
    let credentials = Credentials::token(server.token.as_ref().unwrap()).unwrap();
    Client::builder(&format!("{scheme}://{}", server.address)).credentials(credentials)
}

#[tokio::test]
async fn files_bytes_and_streams_get_the_same_ordinary_signature() {
    let server = Server::start("--max-message-bytes 1KiB");
    let client = builder(&server, "http").connect().await.unwrap();
    // This is longer than the part of a stream that a verifier buffers.
    let message = vec![7; 5 << 20];
    server.home.write("file", &message);
    let contents = || {
        let stream = Content::reader(repeat(7).take(message.len() as u64));
        [Content::file(server.home.path("file")), Content::bytes(message.clone()), stream]
            .map(|content| content.context(b"v1"))
    };
    let signer = client.signer("default").await.unwrap().deterministic(true);
    for _ in 0..2 {
        client
            .call(v1::RotateKeyRequest { key: "default".into(), ..Default::default() })
            .await
            .unwrap();
    }

    let signed = signer.sign(Content::bytes(message.clone()).context(b"v1")).await.unwrap();
    assert_eq!(signed.version, 1, "a signer stays with its version");
    let whole = Input::Message { message: &message, context: b"v1" };
    assert_eq!(signer.public_key().verify(whole, &signed.signature, Backend::portable()), Ok(()));
    for content in contents() {
        assert_eq!(signer.sign(content).await.unwrap(), signed);
    }
    let offline = Verifier::offline(vec![signer.public_key().clone()]);
    for (mut verifier, version) in [(client.verifier("default").await.unwrap(), 1), (offline, 0)] {
        for content in contents() {
            let verdict = verifier.verify(content, &signed.signature).await.unwrap();
            assert_eq!((verdict.valid, verdict.version), (true, version));
        }
        let without_context = Content::bytes(message.clone());
        assert!(!verifier.verify(without_context, &signed.signature).await.unwrap().valid);
    }
}

#[tokio::test]
async fn the_server_has_the_last_word_on_a_stored_key() {
    let server = Server::start("");
    let client = builder(&server, "http").connect().await.unwrap();
    let signed = client.signer("default").await.unwrap().sign(Content::bytes("a")).await.unwrap();
    let mut verifier = client.verifier("default").await.unwrap();
    assert!(verifier.verify(Content::bytes("a"), &signed.signature).await.unwrap().valid);

    server.ok(Http, DisableKey, json!({"key": "default", "version": 1})).await;
    let refusal = verifier.verify(Content::bytes("a"), &signed.signature).await.unwrap_err();
    assert!(matches!(refusal, Error::Status { code: Code::FailedPrecondition, .. }), "{refusal}");
    assert!(matches!(client.verifier("default").await, Err(Error::KeyUnusable { .. })));
}

#[tokio::test]
async fn a_call_gets_through_tls_or_the_error_says_why_not() {
    let home = Home::new();
    let [ca, other] = ["ca", "other"].map(|name| Authority::new(&home.path(""), name));
    ca.server("server");
    let server = home.serve("--tls-cert server.crt --tls-key server.key --tls-client-ca ca.crt");
    let call = async |trusted: &Authority, shown: Option<Issued>| {
        let mut builder = builder(&server, "https").ca_file(&trusted.certificate);
        if let Some(Issued { certificate, key }) = shown {
            builder = builder.client_certificate(certificate, key);
        }
        builder.connect().await?.call(v1::ListKeysRequest::default()).await
    };
    assert_eq!(call(&ca, None).await.unwrap().keys.len(), 1);
    assert_eq!(call(&ca, Some(ca.client("ci", &["ci.example"]))).await.unwrap().keys.len(), 1);

    let error = call(&other, None).await.unwrap_err();
    assert_mentions(&error.to_string(), "name its CA with `ca_file`");
    let error = call(&ca, Some(other.client("forged", &["ci.example"]))).await.unwrap_err();
    assert_mentions(&error.to_string(), "the certificate in `client_certificate` (UnknownCA)");
}
