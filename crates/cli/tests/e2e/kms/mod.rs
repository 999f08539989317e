//! AWS KMS's API.

use std::time::SystemTime;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::hmac;
use serde_json::{Value, json};

use crate::api::{Rpc::*, Via::*, base64, with};
use crate::harness::{Home, Server, assert_mentions, until};

impl Server {
    async fn new_access_key(&self, name: &str, grant: &str) -> Value {
        self.ok(Http, CreateToken, json!({"name": name, "grants": [grant], "aws": true})).await
    }

    /// Returns the reply, or the name of the exception. With `Value::Null` the call is not signed.
    async fn kms(&mut self, key: &Value, action: &str, body: Value) -> Result<Value, String> {
        let time = humantime::format_rfc3339_seconds(SystemTime::now())
            .to_string()
            .replace(['-', ':'], "");
        let (body, target) = (body.to_string(), format!("TrentService.{action}"));
        let hash = |text: &str| hex::encode(digest(&SHA256, text.as_bytes()));
        let (names, scope) =
            ("host;x-amz-date;x-amz-target", format!("{}/eu-west-1/kms/aws4_request", &time[..8]));
        let headers = format!("host:{}\nx-amz-date:{time}\nx-amz-target:{target}\n", self.address);
        let request = hash(&format!("POST\n/\n\n{headers}\n{names}\n{}", hash(&body)));
        let text = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{request}");
        self.headers = vec![("x-amz-date", time), ("x-amz-target", target)];
        if let (Some(id), Some(secret)) =
            (key["access_key_id"].as_str(), key["secret_access_key"].as_str())
        {
            let mac = |key: Vec<u8>, part: &str| {
                hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes())
                    .as_ref()
                    .to_vec()
            };
            let signature = hex::encode(
                scope.split('/').chain([&*text]).fold(format!("AWS4{secret}").into(), mac),
            );
            let value = format!(
                "AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}"
            );
            self.headers.push(("authorization", value));
        }
        let token = self.token.take();
        let reply = self.http("POST", "/", &body).await;
        (self.token, self.headers) = (token, Vec::new());
        assert_eq!(reply.headers["content-type"], "application/x-amz-json-1.1");
        assert!(reply.headers.contains_key("x-amzn-requestid"));
        let body: Value = serde_json::from_str(&reply.body).unwrap();
        match reply.status {
            200 => Ok(body),
            400 => Err(body["__type"].as_str().unwrap().into()),
            status => panic!("{status} {body}"),
        }
    }
}

fn hello() -> Value {
    json!({"KeyId": "alias/default", "Message": base64("hello"), "SigningAlgorithm": "ML_DSA_SHAKE_256"})
}

#[tokio::test]
async fn every_action_answers_every_kind_of_caller() {
    let mut server = Server::start("--audit-log audit");
    let admin = server.new_access_key("all", "admin").await;
    assert_eq!(admin["token"], "");
    let signed = server.kms(&admin, "Sign", hello()).await.unwrap();
    let line = server.last_audited();
    assert_eq!(with(&line, json!({"who": "token:all", "action": "sign", "key": "default"})), line);
    let revoked = server.new_access_key("revoked", "admin").await;
    server.ok(Http, RevokeToken, json!({"name": "revoked"})).await;
    let (denied, unknown) = ("AccessDeniedException", "UnrecognizedClientException");
    let one = json!({"KeyId": signed["KeyId"]});
    let calls = [
        ("Sign", hello()),
        ("Verify", with(&hello(), json!({"Signature": signed["Signature"]}))),
        ("GetPublicKey", one.clone()),
        ("DescribeKey", one),
        ("ListKeys", json!({})),
        ("ListAliases", json!({})),
    ];
    for (key, expected) in [
        (admin.clone(), [""; 6]),
        (server.new_access_key("a", "sign:default").await, ["", denied, "", "", "", ""]),
        (server.new_access_key("b", "verify:default").await, [denied, "", "", "", "", ""]),
        (
            server.new_access_key("c", "admin:other*").await,
            [denied, denied, denied, denied, "", ""],
        ),
        (revoked, [unknown; 6]),
        (with(&admin, json!({"access_key_id": "LSAK0"})), [unknown; 6]),
        (with(&admin, json!({"secret_access_key": "wrong"})), ["InvalidSignatureException"; 6]),
        (Value::Null, ["MissingAuthenticationTokenException"; 6]),
    ] {
        for ((action, body), expected) in calls.clone().into_iter().zip(expected) {
            let outcome = server.kms(&key, action, body).await;
            assert_eq!(outcome.err().unwrap_or_default(), expected, "{} {action}", key["name"]);
        }
    }
    server.token = admin["secret_access_key"].as_str().map(String::from);
    assert!(!server.can_sign("default").await);
    assert_eq!(
        server.metric("lattisign_request_duration_seconds_count", &["kms", "sign", "OK"]).await,
        3.0
    );
}

#[tokio::test]
async fn each_fault_is_the_exception_that_clients_expect() {
    let mut server = Server::start("");
    let key = server.new_access_key("all", "admin").await;
    for arguments in
        ["hybrid --algorithm MLDSA44-Ed25519-SHA512", "jwt --purpose jwt", "off", "gone"]
    {
        server.run(0, &format!("key create {arguments}"));
    }
    server.run(0, "key disable off");
    server.run(0, "key destroy gone");
    for (fields, expected) in [
        (json!({"KeyId": "alias/none"}), "NotFound"),
        (json!({"KeyId": "arn:aws:s3:::a"}), "InvalidArn"),
        (json!({"KeyId": "alias/off"}), "Disabled"),
        (json!({"KeyId": "alias/gone"}), "KMSInvalidState"),
        (json!({"KeyId": "alias/hybrid"}), "InvalidKeyUsage"),
        (json!({"KeyId": "alias/jwt"}), "InvalidKeyUsage"),
        (json!({"SigningAlgorithm": "ECDSA_SHA_256"}), "InvalidKeyUsage"),
        (json!({"MessageType": "DIGEST"}), "Validation"),
        (json!({"MessageType": "EXTERNAL_MU"}), "Validation"),
        (json!({"Message": base64([0; 4097])}), "Validation"),
        (json!({"Message": base64([0; 13_000])}), "Validation"),
        (json!({"Context": ""}), "Validation"),
        (json!({"DryRun": true}), "DryRunOperation"),
    ] {
        let (sign, expected) = (with(&hello(), fields), Err(format!("{expected}Exception")));
        assert_eq!(
            server.kms(&key, "Verify", with(&sign, json!({"Signature": "AA=="}))).await,
            expected
        );
        assert_eq!(server.kms(&key, "Sign", sign).await, expected);
    }
    for (action, body, expected) in [
        ("Verify", with(&hello(), json!({"Signature": base64([0; 3309])})), "KMSInvalidSignature"),
        ("Verify", with(&hello(), json!({"Signature": ""})), "KMSInvalidSignature"),
        ("ListKeys", json!({"Marker": "?"}), "InvalidMarker"),
        ("ListKeys", json!({"Limit": 0}), "Validation"),
        ("CreateKey", json!({}), "UnsupportedOperation"),
        ("Encrypt", json!({}), "UnknownOperation"),
    ] {
        assert_eq!(server.kms(&key, action, body).await, Err(format!("{expected}Exception")));
    }
}

on_both_databases!(an_id_stays_with_its_version_and_an_access_key_outlasts_a_new_master_key);

async fn an_id_stays_with_its_version_and_an_access_key_outlasts_a_new_master_key(home: Home) {
    let mut server = home.serve("");
    let key = server.new_access_key("all", "admin").await;
    let mu = with(&hello(), json!({"Message": base64([1; 64]), "MessageType": "EXTERNAL_MU"}));
    let first = server.kms(&key, "Sign", mu.clone()).await.unwrap();
    server.ok(Http, RotateKey, json!({"key": "default", "activate_after_seconds": 0})).await;
    let second = server.kms(&key, "Sign", hello()).await.unwrap();
    assert_eq!(server.kms(&key, "Sign", mu.clone()).await, Err("ValidationException".into()));
    let verify = with(&mu, json!({"KeyId": first["KeyId"], "Signature": first["Signature"]}));
    assert_eq!(server.kms(&key, "Verify", verify).await.unwrap()["SignatureValid"], true);
    let page = server.kms(&key, "ListKeys", json!({"Limit": 1})).await.unwrap();
    let next = server.kms(&key, "ListKeys", json!({"Marker": page["NextMarker"]})).await.unwrap();
    assert_eq!(
        [&page["Keys"][0]["KeyArn"], &next["Keys"][0]["KeyArn"]],
        [&first["KeyId"], &second["KeyId"]]
    );
    assert_eq!([&page["Truncated"], &next["Truncated"]], [true, false]);
    assert_mentions(first["KeyId"].as_str().unwrap(), "arn:aws:kms:eu-west-1:");

    let old = server.home.data("master.key").display().to_string();
    let tokens = server.ok(Http, ListTokens, json!({})).await;
    let mut server =
        server.stop().serve(&format!("--master-key-file {old} --master-key-file next.key"));
    server.home.write("next.key", "k".repeat(32));
    server.run(0, "master-key rotate next.key");
    server.run(0, "key create later --exportable");
    until("the next poll", async || server.can_sign("later").await).await;
    server.kms(&key, "Sign", hello()).await.unwrap();
    let home = server.stop();
    let secret = key["secret_access_key"].as_str().unwrap();
    assert!(!home.log().contains(secret) && !home.log().contains("rolled back"), "{}", home.log());
    let mut server = home.serve("--master-key-file next.key");
    server.kms(&key, "Sign", hello()).await.unwrap();
    assert_eq!(server.ok(Http, ListTokens, json!({})).await, tokens);
}

#[test]
#[ignore = "needs bash, Python with boto3 and cryptography, and Node.js with @aws-sdk/client-kms in NODE_PATH"]
fn boto3_and_the_javascript_sdk_sign_and_verify() {
    let server = Server::start("");
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/kms");
    let output = server.shell(&format!(
        "export AWS_DEFAULT_REGION=us-east-1 AWS_REGION=us-east-1 $(lattisign token create aws --aws --grant admin)
        for name in ML-DSA-44 ML-DSA-65 ML-DSA-87 Ed25519 ECDSA-P256 ECDSA-P384 ECDSA-P521 RSA-2048; do
            lattisign key create $name --algorithm $name > /dev/null
        done
        python3 '{directory}/boto3_session.py'
        node '{directory}/session.cjs'"
    ));
    assert_eq!(output, "14 algorithms\ntrue KMSInvalidSignatureException\n");
}
