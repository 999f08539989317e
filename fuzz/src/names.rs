//! Small grammars: grants, the names in tokens and certificates, trace headers, and the names of
//! algorithms and hashes. What is accepted means what it spells, and stays plain text.
//!
//! The input is a grammar, and the text.

use std::sync::LazyLock;

use http::{HeaderMap, HeaderValue};
use lattisign_core::{Algorithm, Backend, PreHash, PublicKey};
use lattisign_server::fuzzing;
use x509_cert::{Certificate, der::Decode};

use crate::Target;
use crate::input::{Check, choose, der_of, key_of, tagged};

const GRAMMARS: [(Check<str>, &[&str]); 7] = [
    (grant, &["admin", "sign:release-*", "decapsulate:a.b_c", "read:*"]),
    (san, &["spiffe://example.org/ci", "DNS:Host.example", "email:A@Example.org", "uri:urn:x"]),
    (
        certificate,
        &[
            "CN=Releases+OU=a,O=Example\\, Inc.,C=US\ndns:*.example.org\nip:::1\nemail:a@b.c",
            "/jurisdictionC=DE/O=a\\/b, Inc.+OU=C++/dnQualifier=x/",
            "CN = \"a, \\\"b\"; OID.2.5.4.10=c + E=d@e",
            "2.5.4.3=#0c026869,DC=\\68i,L=Zürich\nuri:urn:x\nspiffe://a/b\nip:192.0.2.1",
        ],
    ),
    (request_id, &["req-1"]),
    (
        traceparent,
        &[
            "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01",
            "fe-00000000000000000000000000000001-0000000000000001-00-more",
        ],
    ),
    (
        aws_signature,
        &["AWS4-HMAC-SHA256 Credential=ID/19700101/eu-1/kms/aws4_request, \
           SignedHeaders=host;x-amz-date;x-amz-target, \
           Signature=00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff\n19700101T000000Z"],
    ),
    (algorithm_or_hash, &["ml-dsa-44", "Kyber512-90s", "sha512-256", "SHAKE-128"]),
];

/// The tag of the one input that is not text.
const CLIENT_CERTIFICATE: u8 = GRAMMARS.len() as u8;

static KEY: LazyLock<PublicKey> =
    LazyLock::new(|| key_of("ML-KEM-512".parse().unwrap(), b"seed").public_key(Backend::detect()));

/// It needs no fixtures.
#[derive(Default)]
pub struct Names;

impl Target for Names {
    fn seeds(&self) -> Vec<Vec<u8>> {
        let sans = ["dns:Host", "email:a@B", "uri:urn:x", "ip:::1"].map(String::from);
        let der = der_of(&fuzzing::certificate(&KEY, "", &sans).unwrap());
        let texts = (0..).zip(GRAMMARS).flat_map(|(tag, (_, examples))| {
            examples.iter().map(move |example| tagged(&[tag], example))
        });
        texts.chain([tagged(&[CLIENT_CERTIFICATE], der)]).collect()
    }

    fn check(&mut self, mut input: &[u8]) -> Option<()> {
        match input {
            [CLIENT_CERTIFICATE, der @ ..] => client_certificate(der),
            _ => choose(&mut input, &GRAMMARS)?.0(str::from_utf8(input).ok()?),
        }
    }
}

fn is_graphic(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_graphic())
}

fn grant(text: &str) -> Option<()> {
    assert_eq!(fuzzing::grant(text)?, text);
    assert!(is_graphic(text) && !text[..text.len() - 1].contains('*'));
    Some(())
}

fn san(text: &str) -> Option<()> {
    let stored = fuzzing::san(text)?;
    assert!(is_graphic(&stored) && !stored.contains('*'));
    assert!(stored.to_ascii_lowercase().ends_with(&text.to_ascii_lowercase()));
    assert_eq!(fuzzing::san(&stored), Some(stored));
    Some(())
}

fn certificate(text: &str) -> Option<()> {
    let mut lines = text.split('\n');
    let (subject, sans) = (lines.next()?, Vec::from_iter(lines.map(String::from)));
    let pem = fuzzing::certificate(&KEY, subject, &sans)?;
    assert_eq!(PublicKey::from_pem(&pem).as_ref(), Ok(&*KEY));

    let der = der_of(&pem);
    for attribute in Certificate::from_der(&der).unwrap().tbs_certificate().subject().iter() {
        let value = str::from_utf8(attribute.value.value()).unwrap();
        assert!(!value.is_empty() && !value.contains(char::is_control));
    }
    // A token for one of the names would know the certificate's holder.
    let presented = fuzzing::client_names(&der).unwrap();
    for name in sans.iter().filter_map(|name| fuzzing::san(name)) {
        assert!(presented.contains(&name), "{name} is not in {presented:?}");
    }
    Some(())
}

fn client_certificate(der: &[u8]) -> Option<()> {
    let folded = String::from_utf8_lossy(der).to_ascii_lowercase();
    for name in fuzzing::client_names(der)? {
        assert!(folded.contains(&name.split_once(':').unwrap().1.to_ascii_lowercase()));
    }
    Some(())
}

fn traced(header: &'static str, text: &str) -> Option<[Option<String>; 2]> {
    let mut headers = HeaderMap::new();
    headers.insert(header, HeaderValue::from_str(text).ok()?);
    Some(fuzzing::trace(&headers))
}

fn request_id(text: &str) -> Option<()> {
    let [id, _] = traced("x-request-id", text)?;
    assert_eq!(id.is_some(), is_graphic(text) && (1..=128).contains(&text.len()));
    id.map(|id| assert_eq!(id, text))
}

fn traceparent(text: &str) -> Option<()> {
    let [_, logged] = traced("traceparent", text)?;
    let logged = logged?;
    let numbers: Vec<_> =
        logged.split('-').map(|it| u128::from_str_radix(it, 16).unwrap()).collect();
    let [version @ 0..0xff, trace @ (1..), parent @ (1..), flags] = numbers[..] else { panic!() };
    assert_eq!(logged, format!("{version:02x}-{trace:032x}-{parent:016x}-{flags:02x}"));
    assert!(text == logged || (version > 0 && text.starts_with(&format!("{logged}-"))));
    Some(())
}

fn aws_signature(text: &str) -> Option<()> {
    let (authorization, time) = text.split_once('\n')?;
    let request = http::Request::post("/").header("authorization", authorization);
    let (head, ()) = request.header("x-amz-date", time).body(()).ok()?.into_parts();
    let region = fuzzing::signed_region(&head, 0)?;
    assert!(is_graphic(&region) && !region.contains([':', '"']) && time.starts_with("19700101"));
    assert!(["host", "x-amz-date", "x-amz-target"].iter().all(|name| authorization.contains(name)));
    Some(())
}

fn algorithm_or_hash(text: &str) -> Option<()> {
    let is_one_line = |error: &lattisign_core::Error| assert!(!error.to_string().contains('\n'));
    let algorithm = text.parse::<Algorithm>().inspect_err(is_one_line).ok();
    let algorithm = algorithm.map(|it| assert!(it.name().eq_ignore_ascii_case(text)));
    let hash = text.parse::<PreHash>().inspect_err(is_one_line).ok();
    hash.map(|hash| assert_eq!(hash.to_string().parse(), Ok(hash))).or(algorithm)
}
