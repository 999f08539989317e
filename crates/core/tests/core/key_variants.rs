//! Tests keys in the forms that other software writes, and as they arrive after passing through
//! environment files, shells and cloud services.

use base64ct::{Base64, Encoding};
use lattisign_core::{Algorithm, Backend, PrivateKey, PublicKey, Tier};
use serde_json::json;

use crate::key_formats::{
    assert_refused, certificate, from_der, from_pem, identifier, pem, pkcs8, private_pem, public,
    tlv,
};
use crate::{random_key, seeded};

fn wrapped(bytes: &[u8], line_bytes: usize) -> String {
    bytes.chunks(line_bytes).map(|line| Base64::encode_string(line) + "\n").collect()
}

/// Returns one key in many wrappings, given its PEM and its DER.
fn wrappings(pem: &str, der: &[u8]) -> Vec<String> {
    let (escaped, in_json) =
        (pem.replace('\n', "\\n"), json!({"name": "k/1", "pem": pem}).to_string());
    let [base64_pem, base64_der] = [pem.as_bytes(), der].map(Base64::encode_string);
    let utf16: Vec<_> = pem.encode_utf16().flat_map(u16::to_le_bytes).collect();
    vec![
        // Environment files and shells.
        format!("KEY={escaped}\nOTHER=1\n"),
        format!("export KEY=\"{}\"", pem.replace('\n', "\\r\\n")),
        format!("KEY='{pem}'"),
        format!("KEY={}", pem.replace('\n', " ")),
        format!("$key = \"{}\"", pem.replace('\n', "`r`n")),
        pem.replace('\n', "\\n\\\n"),
        pem.replace('\n', ""),
        // YAML, web pages and chat.
        format!("key: |\n    {}", pem.replace('\n', "\n    ")),
        pem.replace(' ', "\u{a0}").replace('\n', "\u{200b}\n\u{a0}"),
        format!("```\n{pem}```"),
        pem.replace("-----", "—–"),
        // JSON: plain, as a string inside JSON, and as PHP, .NET and Gson escape it.
        in_json.clone(),
        json!({"SecretString": in_json}).to_string(),
        in_json.replace('/', "\\/").replace('+', "\\u002B").replace('=', "\\u003d"),
        // A whole file in base64.
        wrapped(pem.as_bytes(), 57),
        wrapped(pem.as_bytes(), 48).replace('\n', "\r\n"),
        format!("data:\n  tls.key: {base64_pem}\nkind: Secret\n"),
        Base64::encode_string(&utf16),
        // DER in base64.
        format!("KEY={base64_der}\nOTHER=1\n"),
        wrapped(der, 48),
        json!({"KeyId": "a".repeat(64), "PublicKey": base64_der}).to_string(),
    ]
}

fn standard_sets() -> impl Iterator<Item = Algorithm> {
    Algorithm::all()
        .filter(|algorithm| algorithm.tier() == Tier::Standard && algorithm.seed_len().is_some())
        .filter(|algorithm| !algorithm.is_slh_dsa())
}

#[test]
fn the_forms_that_predate_the_rfcs_are_read_and_checked() {
    for algorithm in standard_sets() {
        let [key, other] = [1, 2].map(|seed| random_key(&mut seeded(seed), algorithm));
        let (seed, expanded) = (key.seed().unwrap(), &key.to_bytes(Backend::detect())[..]);
        let read = |content: &[u8]| from_der(&pkcs8(algorithm.oid().unwrap(), content, None));
        let with_public = |of| tlv(4, &[expanded, public(of).as_bytes()]);
        for (content, has_seed) in
            [(seed, true), (&tlv(4, &[seed]), true), (expanded, false), (&with_public(&key), false)]
        {
            let read = read(content).unwrap();
            assert_eq!((read.seed(), public(&read)), (has_seed.then_some(seed), public(&key)));
        }
        assert_refused(read(&with_public(&other)), "does not belong");
        assert_refused(read(&[&[!expanded[0]], &expanded[1..]].concat()), "inconsistent");

        // A bare seed is a seed even if it happens to start like one of the tagged forms.
        for tag in [0x04, 0x30, 0x80] {
            let seed = tlv(tag, &[&seed[2..]]);
            assert_eq!(read(&seed).unwrap().seed(), Some(&seed[..]));
        }
    }
}

#[test]
fn attributes_and_trust_settings_are_ignored() {
    let key = random_key(&mut seeded(3), Algorithm::ML_DSA_44);
    let attributes = tlv(0xa0, &[&identifier("2.5.29.15")]);
    let der = tlv(0x30, &[&key.to_der().unwrap()[2..], &attributes]);
    assert_eq!(from_der(&der).unwrap().seed(), key.seed());

    let plain = certificate("a", "a", &public(&key).to_der().unwrap());
    let trusted = [&plain[..], &tlv(0x30, &[&identifier("1.3.6.1.5.5.7.3.1")])].concat();
    for (label, der) in [("X509 CERTIFICATE", &plain), ("TRUSTED CERTIFICATE", &trusted)] {
        assert_eq!(PublicKey::from_pem(&pem(label, der)), Ok(public(&key)));
    }
    assert_refused(
        PublicKey::from_pem(&pem("CERTIFICATE", &trusted)),
        "not a SubjectPublicKeyInfo",
    );
}

#[test]
fn every_wrapping_gives_the_same_key() {
    let classical = Algorithm::all().filter(|algorithm| algorithm.tier() == Tier::Classical);
    for algorithm in standard_sets().chain(classical) {
        let (key, backend) = (random_key(&mut seeded(4), algorithm), Backend::detect());
        let expanded = PrivateKey::from_bytes(algorithm, &key.to_bytes(backend), backend).unwrap();
        let expected = public(&key);
        for key in [key, expanded] {
            for text in wrappings(&private_pem(&key), &key.to_der().unwrap()) {
                assert_eq!(from_pem(&text).map(|key| public(&key)), Ok(expected.clone()), "{text}");
                assert_refused(PublicKey::from_pem(&text), "a private key, not a public key");
            }
        }
        for text in wrappings(&expected.to_pem().unwrap(), &expected.to_der().unwrap()) {
            assert_eq!(PublicKey::from_pem(&text).as_ref(), Ok(&expected), "{text}");
            assert_refused(from_pem(&text), "a public key, not a private key");
        }
    }
}

#[test]
fn damage_to_a_wrapping_never_gives_another_key_or_quotes_this_one() {
    let key = random_key(&mut seeded(5), Algorithm::ML_DSA_65);
    let (text, der) = (private_pem(&key), key.to_der().unwrap());
    let secrets = [&der[..], text.as_bytes()].map(Base64::encode_string);
    for text in wrappings(&text, &der) {
        let chars: Vec<_> = text.chars().collect();
        for at in 0..chars.len() {
            let damaged: String = [&chars[..at], &chars[at + 1..]].concat().into_iter().collect();
            let private =
                from_pem(&damaged).inspect(|read| assert_eq!(read.seed(), key.seed(), "{damaged}"));
            for error in private.err().into_iter().chain(PublicKey::from_pem(&damaged).err()) {
                let message = error.to_string();
                let is_quoted = |secret: &String| {
                    (0..secret.len() - 8).any(|i| message.contains(&secret[i..i + 8]))
                };
                assert!(!secrets.iter().any(is_quoted), "{message}");
            }
        }
    }
}

#[test]
fn a_wrapping_that_is_not_read_is_named() {
    let key = random_key(&mut seeded(6), Algorithm::ML_DSA_44);
    let (text, seed) = (private_pem(&key), key.seed().unwrap());
    let headers = "KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n";
    let pkcs12 = tlv(0x30, &[&[2, 1, 3], &tlv(0x30, &[&[0x86; 64]])]);
    let with_oid = |oid| pem("PRIVATE KEY", &pkcs8(oid, seed, None));
    for (text, cause) in [
        (text.replace(' ', "%20").replace('\n', "%0A"), "URL-encoded"),
        (text.replacen("KEY-----", "KEY----", 1), "BEGIN line is damaged"),
        (text.replace("PRIVATE", "ML-DSA-44 PRIVATE"), "is a \"ML-DSA-44 PRIVATE KEY\""),
        (text.replacen("KEY-----\n", headers, 1), "encrypted with a password"),
        (format!("ML-DSA-44 Private-Key:\nseed:\n    {}", hex::encode(seed)), "leave out -noout"),
        (Base64::encode_string(seed), "a raw key needs its algorithm"),
        (Base64::encode_string(&pkcs12), "`openssl pkcs12 -in FILE`"),
        (pem("PKCS7", b"data"), "`openssl pkcs7 -print_certs -in FILE`"),
        (with_oid("2.16.840.1.101.3.4.3.32"), "HashML-DSA"),
        (with_oid("2.16.840.1.114027.80.9.1.2"), "an earlier draft"),
        (with_oid("1.3.6.1.4.1.22554.5.6.1"), "pre-standard Kyber"),
    ] {
        assert_refused(from_pem(&text), cause);
    }
    assert_refused(PrivateKey::from_jwk(r#"{"keys": []}"#, Backend::detect()), "a JWK set");
}

#[test]
fn a_bundle_skips_other_algorithms_but_not_damaged_keys() {
    let key = public(&random_key(&mut seeded(7), Algorithm::ML_DSA_44));
    let info = |oid| tlv(0x30, &[&identifier(oid), &tlv(3, &[&[0; 33]])]);
    let [ed25519, unknown, damaged] = ["1.3.101.112", "1.2.3.4", key.algorithm().oid().unwrap()]
        .map(|oid| pem("PUBLIC KEY", &info(oid)));
    let ours = key.to_pem().unwrap();
    let read = |parts: &[&str]| PublicKey::all_from_pem(&parts.concat());
    assert_eq!(read(&[&ed25519, &ours, &unknown]), Ok(vec![key.clone()]));
    assert_refused(read(&[&ed25519, &unknown]), "a weak Ed25519 key");
    assert_refused(read(&[&ours, &damaged]), "must be 1312 bytes");

    // An authority's key must not take the place of a leaf that was skipped.
    let leaf = pem("CERTIFICATE", &certificate("root", "us", &info("1.3.101.112")));
    let root = pem("CERTIFICATE", &certificate("root", "root", &key.to_der().unwrap()));
    assert_refused(read(&[&leaf, &root]), "a weak Ed25519 key");
}
