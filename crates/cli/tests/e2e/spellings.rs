//! Requests as other software and its users really write them.

use std::time::SystemTime;

use serde_json::json;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Tag, Tagged};

use crate::api::{BOTH, Failure, Rpc::*, Via::*, base64, with};
use crate::harness::Server;

#[tokio::test]
async fn json_may_be_written_as_proto3_and_the_base64_command_write_it() {
    let server = Server::start("");
    let message = base64([7; 100]);
    let request = json!({"key": "default", "message": message, "deterministic": true});
    let expected = server.ok(Http, Sign, request.clone()).await;
    for end in ["\n", "\r\n"] {
        let wrapped = format!("{}{end}{}{end}", &message[..76], &message[76..]);
        let spelt = with(&request, json!({"message": wrapped, "version": "1"}));
        assert_eq!(server.ok(Http, Sign, spelt).await, expected);
    }
    let key =
        server.ok(Http, CreateKey, json!({"name": "k", "rotationPeriodSeconds": "3600"})).await;
    assert_eq!(key["rotation_period_seconds"], 3600);
    let page = server.ok(Http, ListKeys, json!({"pageSize": 1})).await;
    assert_eq!(page["keys"].as_array().unwrap().len(), 1);

    let twice = json!({"name": "j", "rotationPeriodSeconds": 1, "rotation_period_seconds": 2});
    server.refused(Http, CreateKey, twice).await.assert("INVALID_ARGUMENT", "duplicate");
    for version in ["", "one", "-1", "1.5", "4294967296"] {
        let refusal = server.refused(Http, Sign, with(&request, json!({"version": version}))).await;
        refusal.assert("INVALID_ARGUMENT", "version");
    }
}

#[tokio::test]
async fn a_denial_names_the_token_and_the_grant_and_is_the_same_for_a_missing_key() {
    let mut server = Server::start("");
    server.token = Some(server.new_token("ci", json!({"grants": ["read:other"]})).await);
    for via in BOTH {
        for key in ["default", "missing"] {
            let Failure { code, message } =
                server.refused(via, Sign, json!({"key": key, "message": ""})).await;
            assert_eq!(code, "PERMISSION_DENIED");
            assert!(message.ends_with(&format!("`ci` lacks the grant `sign:{key}`")), "{message}");
        }
        let rotate = server.refused(via, RotateKey, json!({"key": "default"})).await;
        rotate.assert("PERMISSION_DENIED", "`manage:default`");
        server.refused(via, ListTokens, json!({})).await.assert("PERMISSION_DENIED", "`admin`");
    }
}

#[tokio::test]
async fn any_web_page_can_read_a_published_jwk_set_and_no_other() {
    let mut server = Server::start("");
    server.run(0, "key create public --purpose jwt --published");
    server.run(0, "key create private --purpose jwt");
    let private = server.http("GET", "/v1/keys/private/jwks.json", "").await;
    assert!(private.status == 200 && !private.headers.contains_key("access-control-allow-origin"));
    server.token = None;
    for path in ["/.well-known/jwks.json", "/v1/keys/public/jwks.json"] {
        let plain = server.http("GET", path, "").await;
        for query in ["", "?_=1798200000", "?1798200000", "?nocache=1&t=%"] {
            let reply = server.http("GET", &format!("{path}{query}"), "").await;
            assert_eq!((reply.status, &reply.body), (200, &plain.body));
            assert_eq!(reply.headers["access-control-allow-origin"], "*");
        }
        let preflight = server.http("OPTIONS", path, "").await;
        assert_eq!(preflight.status, 204);
        assert_eq!(preflight.headers["access-control-allow-origin"], "*");
    }
    assert_eq!(server.http("OPTIONS", "/v1/keys/public/sign", "").await.status, 405);
}

#[tokio::test]
async fn subjects_are_read_in_each_common_spelling_and_certificates_are_backdated() {
    let server = Server::start("");
    let make = async |subject: &str| {
        let request = json!({"key": "default", "subject": subject});
        let reply = server.call(Http, CreateCertificate, request).await?;
        let der = pem::parse(reply["pem"].as_str().unwrap()).unwrap().into_contents();
        Ok::<_, Failure>(Certificate::from_der(&der).unwrap().tbs_certificate().clone())
    };
    let expected = make("CN=a,O=b\\, Inc.").await.unwrap();
    for subject in ["/O=b, Inc./CN=a", "CN=a, O=b\\, Inc.", " cn = a ; o = \"b, Inc.\" "] {
        assert_eq!(make(subject).await.unwrap().subject(), expected.subject(), "{subject}");
    }
    for subject in ["CN=a/O=b", "/CN=a,O=b"] {
        make(subject).await.unwrap_err().assert("INVALID_ARGUMENT", "mixes two spellings");
    }
    let typed = make("dnQualifier=q,jurisdictionC=US,C=US,serialNumber=1").await.unwrap();
    let tags: Vec<_> = typed.subject().iter().map(|part| part.value.tag()).collect();
    assert_eq!(tags, [Tag::PrintableString; 4]);

    let start = SystemTime::UNIX_EPOCH + expected.validity().not_before.to_unix_duration();
    assert!((300..420).contains(&start.elapsed().unwrap().as_secs()));
}

#[tokio::test]
async fn watching_an_unknown_service_says_so() {
    let server = Server::start("");
    let mut health = HealthClient::new(server.channel());
    let request = HealthCheckRequest { service: "other".into() };
    let mut statuses = health.watch(request.clone()).await.unwrap().into_inner();
    assert_eq!(statuses.message().await.unwrap().unwrap().status(), ServingStatus::ServiceUnknown);
    assert_eq!(health.check(request).await.unwrap_err().code(), tonic::Code::NotFound);
}
