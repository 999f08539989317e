//! Private keys as PKCS#8, certificates, bundles and JWKs.

use base64ct::{Base64, Base64UrlUnpadded, Encoding};
use lattisign_core::{Algorithm, Backend, Error, Input, PrivateKey, PublicKey, Randomness, Tier};
use rand_core::Rng;
use serde_json::{Value, json};
use spki::der::asn1::AnyRef;
use spki::der::{Decode, Encode, Reader, SliceReader};

use crate::nist_vectors::vector_file;
use crate::{ml_dsa, random_key, seeded};

pub(crate) fn tlv(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let value = parts.concat();
    let mut der = AnyRef::new(spki::der::Tag::OctetString, &value).unwrap().to_der().unwrap();
    der[0] = tag;
    der
}

pub(crate) fn identifier(oid: &str) -> Vec<u8> {
    tlv(0x30, &[&spki::ObjectIdentifier::new(oid).unwrap().to_der().unwrap()])
}

pub(crate) fn pkcs8(oid: &str, content: &[u8], public: Option<&[u8]>) -> Vec<u8> {
    let version = tlv(2, &[&[public.is_some().into()]]);
    let public = public.map(|key| tlv(0x81, &[&[0], key])).unwrap_or_default();
    tlv(0x30, &[&version, &identifier(oid), &tlv(4, &[content]), &public])
}

fn signed(fields: &[&[u8]]) -> Vec<u8> {
    tlv(0x30, &[&tlv(0x30, fields), &identifier("1.2.3"), &tlv(3, &[&[0, 1]])])
}

/// Builds a minimal version 1 certificate with a dummy signature.
pub(crate) fn certificate(issuer: &str, subject: &str, info: &[u8]) -> Vec<u8> {
    let [issuer, subject] =
        [issuer, subject].map(|name| tlv(0x30, &[&tlv(12, &[name.as_bytes()])]));
    signed(&[&[2, 1, 1], &identifier("1.2.3"), &issuer, &[0x30, 0], &subject, info])
}

pub(crate) fn pem(label: &str, der: &[u8]) -> String {
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", Base64::encode_string(der))
}

pub(crate) fn public(key: &PrivateKey) -> PublicKey {
    key.public_key(Backend::detect())
}

pub(crate) fn from_der(der: &[u8]) -> Result<PrivateKey, Error> {
    PrivateKey::from_der(der, Backend::detect())
}

pub(crate) fn from_pem(text: &str) -> Result<PrivateKey, Error> {
    PrivateKey::from_pem(text, Backend::detect())
}

pub(crate) fn private_pem(key: &PrivateKey) -> String {
    String::from_utf8(key.to_pem().unwrap().to_vec()).unwrap()
}

#[track_caller]
pub(crate) fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, cause: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(cause), "{cause:?} is not in {message:?}");
}

/// Whether `key` signed the certificate.
pub(crate) fn signed_certificate(key: &PublicKey, der: &[u8]) -> bool {
    let mut fields = SliceReader::new(AnyRef::from_der(der).unwrap().value()).unwrap();
    let [body, _algorithm, signature] = [(); 3].map(|()| fields.tlv_bytes().unwrap());
    let signature = &AnyRef::from_der(signature).unwrap().value()[1..];
    crate::is_valid(key.verify(Input::message(body), signature, Backend::detect()))
}

#[test]
fn every_algorithm_with_an_identifier_survives_der_and_pem() {
    let backend = Backend::detect();
    for algorithm in Algorithm::all_quick() {
        let key = random_key(&mut seeded(1), algorithm);
        if algorithm.oid().is_none() {
            assert!(key.to_der().is_none() && key.to_pem().is_none());
            assert!(public(&key).to_pem().is_none() && public(&key).to_jwk().is_none());
            continue;
        }
        let expanded = PrivateKey::from_bytes(algorithm, &key.to_bytes(backend), backend);
        for form in [key.clone(), expanded.unwrap()] {
            for read in [from_der(&form.to_der().unwrap()), from_pem(&private_pem(&form))] {
                let read = read.unwrap();
                assert_eq!((read.seed(), public(&read)), (form.seed(), public(&key)));
            }
        }
        assert_eq!(PublicKey::from_pem(&public(&key).to_pem().unwrap()), Ok(public(&key)));
        assert_eq!(
            public(&key).to_jwk().is_some(),
            algorithm.is_ml_dsa() || algorithm.tier() == Tier::Classical
        );
    }
}

#[test]
fn parts_of_two_keys_are_refused() {
    for algorithm in Algorithm::all()
        .filter(|algorithm| algorithm.tier() == Tier::Standard && algorithm.seed_len().is_some())
        .filter(|algorithm| !algorithm.is_slh_dsa())
    {
        let [key, other] = [1, 2].map(|seed| random_key(&mut seeded(seed), algorithm));
        let (oid, seed) = (algorithm.oid().unwrap(), key.seed().unwrap());
        let both = |expanded: &[u8]| {
            from_der(&pkcs8(oid, &tlv(0x30, &[&tlv(4, &[seed]), &tlv(4, &[expanded])]), None))
        };
        let expanded = key.to_bytes(Backend::detect());
        assert_eq!(both(&expanded).unwrap().seed(), Some(seed));
        assert_refused(both(&other.to_bytes(Backend::detect())), "inconsistent");
        assert_refused(both(&expanded[1..]), "inconsistent");

        let with_public =
            |of| from_der(&pkcs8(oid, &tlv(0x80, &[seed]), Some(public(of).as_bytes())));
        assert_eq!(with_public(&key).unwrap().seed(), Some(seed));
        assert_refused(with_public(&other), "does not belong");

        assert_refused(from_der(&pkcs8(oid, &tlv(4, &[&seed[1..]]), None)), "private key must");
        assert_refused(from_der(&pkcs8(oid, &tlv(0x80, &[&expanded]), None)), "seed must");
        assert_refused(from_der(&pkcs8(oid, &seed[1..], None)), "neither a seed");
    }
}

#[test]
fn a_private_key_reads_as_people_save_it() {
    let key = random_key(&mut seeded(3), Algorithm::ML_DSA_44);
    let text = private_pem(&key);
    for saved in [
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        text.replace('\n', " "),
        text.replace('\n', "\n\n\t"),
        format!("\u{feff}{text}\n\n"),
        format!("Bag Attributes - none\n{}{text}", public(&key).to_pem().unwrap()),
    ] {
        assert_eq!(from_pem(&saved).unwrap().seed(), key.seed());
    }
    assert_refused(from_pem(&text.repeat(2)), "2 private keys");
    assert_refused(from_pem(&text[..70]), "no matching END");
    assert_refused(from_pem(&text.replace("END PRIVATE", "END PUBLIC")), "no matching END");
    assert_refused(from_pem(&text.replacen("MDQ", "M*Q", 1)), "not base64");
}

#[test]
fn something_else_is_called_by_its_name() {
    let key = random_key(&mut seeded(4), Algorithm::ML_DSA_44);
    let info = public(&key).to_der().unwrap();
    let foreign = |oid| tlv(0x30, &[&identifier(oid), &tlv(3, &[&[0; 33]])]);
    let request = signed(&[&[2, 1, 0], &[0x30, 0], &info, &[0xa0, 0]]);
    let encrypted = tlv(0x30, &[&identifier("1.2.840.113549.1.5.13"), &tlv(4, &[&[0; 16]])]);
    for (label, der, name) in [
        ("PUBLIC KEY", foreign("1.2.840.113549.1.1.10"), "an RSA key that is restricted"),
        ("PUBLIC KEY", foreign("1.3.101.113"), "an Ed448 key"),
        ("PUBLIC KEY", foreign("1.3.6.1.4.1.2.267.7.6.5"), "pre-standard Dilithium"),
        (
            "CERTIFICATE",
            certificate("a", "a", &foreign("1.2.840.10045.2.1")),
            "does not name its curve",
        ),
        ("PRIVATE KEY", key.to_der().unwrap().to_vec(), "a private key, not a public key"),
        ("CERTIFICATE REQUEST", request, "a certificate request"),
        ("RSA PUBLIC KEY", tlv(0x30, &[&[2, 1, 5], &[2, 1, 3]]), "an RSA key of 3 bits"),
        ("ENCRYPTED PRIVATE KEY", encrypted.clone(), "an encrypted private key"),
    ] {
        assert_refused(PublicKey::from_der(&der), name);
        assert_refused(PublicKey::from_pem(&pem(label, &der)), name);
    }
    for (label, der, name) in [
        ("PRIVATE KEY", pkcs8("1.3.101.110", &[0; 34], None), "an X25519 key"),
        ("PUBLIC KEY", info.clone(), "a public key, not a private key"),
        ("CERTIFICATE", certificate("a", "a", &info), "a certificate, not a private key"),
        (
            "EC PRIVATE KEY",
            tlv(0x30, &[&[2, 1, 1], &tlv(4, &[&[1; 32]])]),
            "does not name its curve",
        ),
        ("RSA PRIVATE KEY", tlv(0x30, &[&[2, 1, 0][..]; 9]), "an RSA key of 0 bits"),
        ("ENCRYPTED PRIVATE KEY", encrypted, "encrypted with a password"),
    ] {
        assert_refused(from_der(&der), name);
        assert_refused(from_pem(&pem(label, &der)), name);
    }
    assert_refused(from_pem(&pem("OPENSSH PRIVATE KEY", b"key")), "an OpenSSH private key");
    assert_refused(PublicKey::from_pem("ssh-ed25519 AAAA me@host"), "an OpenSSH public key");
    assert_refused(PublicKey::from_pem(&pem("CMS", b"data")), "is a \"CMS\"");
}

#[test]
fn a_bundle_gives_every_key_and_a_chain_its_leaf() {
    let [a, b] = [5, 6].map(|seed| public(&random_key(&mut seeded(seed), Algorithm::ML_DSA_44)));
    let certify = |issuer, subject, key: &PublicKey| {
        pem("CERTIFICATE", &certificate(issuer, subject, &key.to_der().unwrap()))
    };
    let bundle = format!("2\n{}1\n{}", a.to_pem().unwrap(), b.to_pem().unwrap());
    let renewed = certify("us", "us", &a) + &certify("us", "us", &b);
    for text in [&bundle, &renewed] {
        assert_eq!(PublicKey::all_from_pem(text), Ok(vec![a.clone(), b.clone()]));
        assert_refused(PublicKey::from_pem(text), "2 public keys");
    }
    assert_refused(PublicKey::all_from_pem(&bundle[..bundle.len() - 9]), "no matching END");

    let (leaf, root) = (certify("root", "us", &a), certify("root", "root", &b));
    let below_a_gap = certify("missing", "us", &a);
    for parts in
        [[&leaf, &root], [&root, &leaf], [&below_a_gap, &root], [&a.to_pem().unwrap(), &leaf]]
    {
        assert_eq!(PublicKey::from_pem(&parts.map(String::as_str).concat()), Ok(a.clone()));
    }
    assert_refused(PublicKey::all_from_pem(&(leaf + &certify("us", "root", &b))), "leaf");
}

#[test]
fn no_damage_to_a_private_key_gets_it_quoted() {
    let pem = random_key(&mut seeded(9), Algorithm::ML_DSA_65).to_pem().unwrap();
    let pem = std::str::from_utf8(&pem).unwrap();
    let body: String = pem.lines().filter(|line| !line.starts_with('-')).collect();
    for text in [pem.to_owned(), pem.replace('\n', "")] {
        for (at, lost) in (0..text.len() - 5).flat_map(|at| [(at, 1), (at, 5)]) {
            let damaged = [&text[..at], &text[at + lost..]].concat();
            let private = PrivateKey::from_pem(&damaged, Backend::detect()).err();
            for error in private.into_iter().chain(PublicKey::from_pem(&damaged).err()) {
                let message = error.to_string();
                assert!(
                    (0..body.len() - 8).all(|i| !message.contains(&body[i..i + 8])),
                    "{message}"
                );
            }
        }
    }
}

#[test]
fn a_jwk_is_checked_and_never_quoted() {
    let [key, other] = [7, 8].map(|seed| random_key(&mut seeded(seed), Algorithm::ML_DSA_65));
    let text = public(&key).to_jwk().unwrap();
    assert_eq!(PublicKey::from_jwk(&text), Ok(public(&key)));
    let with = |member: &str, value: Value| {
        let mut jwk: Value = serde_json::from_str(&text).unwrap();
        jwk[member] = value;
        jwk.to_string()
    };
    let seed_of = |key: &PrivateKey| Base64UrlUnpadded::encode_string(key.seed().unwrap());
    let read = |text: &str| PrivateKey::from_jwk(text, Backend::detect());

    assert_eq!(read(&with("priv", json!(seed_of(&key)))).unwrap().seed(), key.seed());
    assert_refused(read(&with("priv", json!(seed_of(&other)))), "does not belong");
    assert_refused(read(&with("priv", json!(seed_of(&key) + "="))), "unpadded base64url");
    assert_refused(read(&text), "a public key, not a private key");
    assert!(
        !read(&json!(seed_of(&key)).to_string()).unwrap_err().to_string().contains(&seed_of(&key))
    );
    for (text, cause) in [
        (with("priv", json!(seed_of(&key))), "a private key, not a public key"),
        (with("alg", json!("ML-DSA-44")), "must be 1312 bytes"),
        (with("alg", json!("MLDSA65-Ed25519-SHA512")), "not ML-DSA-44"),
        (with("alg", Value::Null), "no `alg`"),
        (text.replace("\"kid\"", "\"pub\""), "once each"),
        (json!({"kty": "OKP", "crv": "Ed448"}).to_string(), r#"type "OKP" on "Ed448""#),
        (text[..50].to_owned(), "not JSON"),
    ] {
        assert_refused(PublicKey::from_jwk(&text), cause);
    }
}

#[test]
fn damaged_framing_is_refused_without_a_panic() {
    let rng = &mut seeded(9);
    let key = random_key(rng, Algorithm::ML_DSA_44);
    let info = public(&key).to_der().unwrap();
    for der in [key.to_der().unwrap().to_vec(), certificate("a", "b", &info), info] {
        for cut in 0..der.len().min(80) {
            assert!(from_der(&der[..cut]).is_err() && PublicKey::from_der(&der[..cut]).is_err());
        }
        for _ in 0..2000 {
            let mut damaged = der.clone();
            damaged[rng.next_u32() as usize % 54] = rng.next_u32() as u8;
            assert!(from_der(&damaged).is_err() || PublicKey::from_der(&damaged).is_err());
        }
    }
}

#[test]
#[ignore = "needs the examples of RFC 9881 in LATTISIGN_VECTORS"]
fn x509_examples_pass_and_the_bad_ones_are_refused() {
    let example = |name: String| vector_file(&format!("formats/ml-dsa-x509/{name}"));
    let seed: Vec<u8> = (0..32).collect();
    for algorithm in ml_dsa() {
        let expected = PublicKey::from_pem(&example(format!("{algorithm}.pub"))).unwrap();
        for (form, written) in [("seed", "seed"), ("expanded", "expanded"), ("both", "seed")] {
            let key = from_pem(&example(format!("{algorithm}-{form}.priv"))).unwrap();
            assert_eq!(public(&key), expected);
            assert_eq!(key.seed(), (written == "seed").then_some(&seed[..]));
            let written = example(format!("{algorithm}-{written}.priv"));
            assert_eq!(private_pem(&key).trim(), written.trim());
        }
        let text = example(format!("{algorithm}.crt"));
        assert_eq!(PublicKey::from_pem(&text).as_ref(), Ok(&expected));
        let digits: String = text.lines().filter(|line| !line.starts_with('-')).collect();
        assert!(signed_certificate(&expected, &Base64::decode_vec(&digits).unwrap()));
    }
    for number in 1..=3 {
        let bad = from_pem(&example(format!("bad-ML-DSA-44-{number}.priv")));
        assert_eq!(bad.unwrap_err(), Error::InconsistentKey);
    }
}

#[test]
#[ignore = "needs the examples of RFC 9964 in LATTISIGN_VECTORS"]
fn jose_examples_pass() {
    let backend = Backend::detect();
    for algorithm in ml_dsa() {
        let file = format!("formats/jose/{}.jose.json", algorithm.name().replace('-', "_"));
        let mut example: Value = serde_json::from_str(&vector_file(&file)).unwrap();
        let key = PrivateKey::from_jwk(&example["jwk"].to_string(), backend).unwrap();
        assert_eq!((key.algorithm(), key.seed()), (algorithm, Some(&[0; 32][..])));
        assert_eq!(hex::encode(public(&key).as_bytes()), example["raw_public_key"]);
        assert_eq!(public(&key).jwk_thumbprint().unwrap(), example["jwk"]["kid"]);

        example["jwk"].as_object_mut().unwrap().remove("priv");
        let ours: Value = serde_json::from_str(&public(&key).to_jwk().unwrap()).unwrap();
        assert_eq!(ours, example["jwk"]);

        let (signed, signature) = example["jws"].as_str().unwrap().rsplit_once('.').unwrap();
        let (input, signature) =
            (Input::message(signed.as_bytes()), Base64UrlUnpadded::decode_vec(signature).unwrap());
        assert_eq!(public(&key).verify(input, &signature, backend), Ok(()));
        assert!(
            key.sign(input, Randomness::Deterministic, backend).unwrap().signature == signature
        );
    }
}
