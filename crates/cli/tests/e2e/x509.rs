//! A key's certificates and its requests for them.

use aws_lc_rs::digest::{SHA256, digest};
use lattisign_core::{Algorithm, Backend, ClassicalOptions, Input, Padding, PublicKey};
use serde_json::{Value, json};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::{BasicConstraints, KeyUsage, SubjectAltName};
use x509_cert::{Certificate, request::CertReq};

use crate::api::{BOTH, Rpc::*, Via::*, bytes, with};
use crate::harness::{Server, assert_mentions, expect};

const SUBJECT: &str = r"CN=Zoë,O=Example\, Inc.,C=US";
const SANS: [&str; 5] =
    ["dns:*.example.org", "IP:::1", "uri:urn:x", "email:a@example.org", "spiffe://example.org/a"];

fn der(reply: &Value) -> Vec<u8> {
    let lines = reply["pem"].as_str().unwrap().lines().filter(|line| !line.starts_with('-'));
    bytes(&lines.collect::<String>().into())
}

#[tokio::test]
async fn every_signing_algorithm_with_an_identifier_has_both() {
    let server = Server::start("--allow-research-algorithms");
    for algorithm in Algorithm::all_quick() {
        let (name, via) = (algorithm.name(), BOTH[algorithm.index() % 2]);
        server.ok(via, CreateKey, json!({"name": name, "algorithm": name})).await;
        let order = json!({"key": name, "subject": SUBJECT, "sans": SANS});
        if algorithm.is_kem() || algorithm.oid().is_none() {
            let cause = if algorithm.is_kem() { "cannot sign" } else { "X.509" };
            server.refused(via, CreateCsr, order).await.assert("FAILED_PRECONDITION", cause);
            continue;
        }
        let public = server.ok(via, GetPublicKey, json!({"key": name})).await;
        let key = PublicKey::from_pem(public["pem"].as_str().unwrap()).unwrap();
        let is_signed = |content: Vec<u8>, signature: &[u8]| {
            let mut options = ClassicalOptions::default();
            options.padding = Some(Padding::Pkcs1v15);
            let input = if name.starts_with("RSA") {
                Input::Classical { data: &content, options }
            } else {
                Input::message(&content)
            };
            key.verify(input, signature, Backend::detect()).is_ok()
        };

        let request =
            CertReq::from_der(&der(&server.ok(via, CreateCsr, order.clone()).await)).unwrap();
        assert!(is_signed(request.info.to_der().unwrap(), request.signature.raw_bytes()));
        assert_eq!(request.info.subject.to_string(), SUBJECT);
        assert_eq!(request.info.public_key.to_der().ok(), key.to_der());

        let reply = server.ok(via.other(), CreateCertificate, order).await;
        let certificate = Certificate::from_der(&der(&reply)).unwrap();
        let content = certificate.tbs_certificate();
        assert!(is_signed(content.to_der().unwrap(), certificate.signature().raw_bytes()));
        let signature_oid = match name {
            "ECDSA-P256" => "1.2.840.10045.4.3.2",
            "ECDSA-P384" => "1.2.840.10045.4.3.3",
            "ECDSA-P521" => "1.2.840.10045.4.3.4",
            _ if name.starts_with("RSA") => "1.2.840.113549.1.1.11",
            _ => algorithm.oid().unwrap(),
        };
        assert_eq!(content.signature().oid.to_string(), signature_oid);
        assert_eq!(content.get_extension::<SubjectAltName>().unwrap().unwrap().1.0.len(), 5);
        assert_eq!(PublicKey::from_pem(reply["pem"].as_str().unwrap()).unwrap(), key);
    }
}

#[tokio::test]
async fn a_certificate_says_what_was_asked_and_is_audited() {
    let server = Server::start("--audit-log audit");
    server.ok(Http, RotateKey, json!({"key": "default", "activate_after_seconds": 1000})).await;
    let most = json!({"version": 2, "ca": true, "ttl_seconds": u32::MAX});
    for (fields, version, ca, seconds) in
        [(json!({}), 1, false, 365 * 86400), (most, 2, true, u32::MAX)]
    {
        let reply =
            server.ok(Http, CreateCertificate, with(&fields, json!({"key": "default"}))).await;
        assert_eq!(reply["version"], version);
        let certificate = Certificate::from_der(&der(&reply)).unwrap();
        let content = certificate.tbs_certificate();
        assert_eq!(
            [content.subject(), content.issuer()].map(|name| name.to_string()),
            ["CN=default"; 2]
        );
        assert_eq!(content.get_extension::<BasicConstraints>().unwrap().unwrap().1.ca, ca);
        assert_eq!(content.get_extension::<KeyUsage>().unwrap().unwrap().1.key_cert_sign(), ca);
        let (from, to) = (content.validity().not_before, content.validity().not_after);
        let lifetime = (to.to_unix_duration() - from.to_unix_duration()).as_secs();
        assert_eq!(lifetime, 300 + u64::from(seconds), "it is backdated by five minutes");
        let line = server.last_audited();
        let fingerprint = format!("sha256:{}", hex::encode(digest(&SHA256, &der(&reply))));
        assert_eq!(
            json!([line["version"], line["output"], line["ttl_seconds"], line["detail"]]),
            json!([version, fingerprint, seconds, format!("ca={ca}")])
        );
    }
}

#[tokio::test]
async fn no_name_hides_or_forges_another_in_the_audit_log() {
    let server = Server::start("--audit-log audit");
    let subject = format!("CN=a sans=dns:forged,O={}", "é".repeat(500));
    // The names have the maximum total length, and nearly every byte needs escaping.
    let sans = vec![format!("uri:a:{}", "\"".repeat(1018)); 16];
    for rpc in [CreateCsr, CreateCertificate] {
        server.ok(Grpc, rpc, json!({"key": "default", "subject": subject, "sans": sans})).await;
        let line = server.last_audited();
        assert_eq!(json!([line["subject"], line["sans"]]), json!([subject, sans]));
    }
    let more = [sans, vec!["dns:a".into()]].concat();
    let refusal = server.refused(Grpc, CreateCsr, json!({"key": "default", "sans": more})).await;
    refusal.assert("OUT_OF_RANGE", "16384 bytes");
    expect(0, &mut server.stop().lattisign("audit verify audit"));
}

#[tokio::test]
async fn an_escape_means_the_same_after_any_number_of_backslashes() {
    let server = Server::start("");
    for (subject, expected) in [
        (r"O=x\\\,CN=admin", &[r"x\,CN=admin"][..]),
        (r"O=x\\\+CN=admin", &[r"x\+CN=admin"]),
        (r"O=x\\,CN=admin", &["admin", r"x\"]),
        (r"O=x\\\\,CN=\\4", &[r"\4", r"x\\"]),
        (r"O=\41\5c\,", &[r"A\,"]),
    ] {
        let reply = server.ok(Http, CreateCsr, json!({"key": "default", "subject": subject})).await;
        let name = CertReq::from_der(&der(&reply)).unwrap().info.subject;
        let values = name.iter().map(|attribute| str::from_utf8(attribute.value.value()).unwrap());
        assert_eq!(Vec::from_iter(values), expected, "{subject}");
    }
}

#[tokio::test]
async fn a_caller_supplies_nothing_but_printable_names() {
    let server = Server::start("");
    let refusal = async |fields| {
        server.refused(Http, CreateCsr, with(&fields, json!({"key": "default"}))).await
    };
    for (subject, cause) in [
        ("Releases", "RFC 4514"),
        (r"CN=a\", "RFC 4514"),
        (r"CN=a\4", "RFC 4514"),
        (r"CN=a\4,O=b", "RFC 4514"),
        (r"CN=a\\\", "RFC 4514"),
        ("CN=", "is empty"),
        ("CN=a\nb", "characters"),
        (r"CN=a\00b", "characters"),
        (r"CN=\ff", "characters"),
        ("CN=#0403010203", "characters"),
        ("C=é", "characters"),
        ("C=USA", "two letters"),
        (&format!("CN={}", "x".repeat(65)), "64"),
    ] {
        refusal(json!({"subject": subject})).await.assert("INVALID_ARGUMENT", cause);
    }
    for san in ["example.org", "dns:", "dns:a..b", "dns:é.org", "ip:1.2.3", "email:a", "uri:a b:c"]
    {
        refusal(json!({"sans": [san]})).await.assert("INVALID_ARGUMENT", "`sans`");
    }
    refusal(json!({"subject": "x".repeat(1025)})).await.assert("OUT_OF_RANGE", "1024");
    refusal(json!({"sans": vec!["dns:a"; 101]})).await.assert("OUT_OF_RANGE", "100");
}

#[tokio::test]
#[ignore = "needs OpenSSL 3.5 or later"]
async fn openssl_accepts_requests_and_certificates() {
    let server = Server::start("");
    let openssl = |line: &str| expect(0, server.home.command("openssl").args(line.split(' ')));
    openssl("req -x509 -newkey ed25519 -noenc -keyout ca.key -out ca.crt -subj /CN=CA");
    for name in Algorithm::all().filter(|algorithm| algorithm.is_ml_dsa()).map(Algorithm::name) {
        server.ok(Grpc, CreateKey, json!({"name": name, "algorithm": name})).await;
        let save = async |rpc, file, ca: bool| {
            let order = json!({"key": name, "subject": SUBJECT, "sans": SANS, "ca": ca});
            server.home.write(file, server.ok(Http, rpc, order).await["pem"].as_str().unwrap());
        };
        save(CreateCsr, "key.csr", false).await;
        // Issuing checks the request's signature.
        openssl(
            "x509 -req -in key.csr -CA ca.crt -CAkey ca.key -copy_extensions copy -out key.crt",
        );
        let issued = openssl("x509 -in key.crt -noout -text -nameopt utf8");
        for expected in [name, "CN=Zoë", "DNS:*.example.org, IP Address:0:0:0:0:0:0:0:1, URI:urn:x"]
        {
            assert_mentions(&issued, expected);
        }
        for ca in [false, true] {
            save(CreateCertificate, "own.crt", ca).await;
            let verdict = openssl("verify -x509_strict -check_ss_sig -CAfile own.crt own.crt");
            assert_mentions(&verdict, "OK");
        }
    }
}
