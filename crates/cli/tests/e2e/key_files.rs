//! Key files that other software wrote, or that a shell or a cloud service changed on the way.

use base64_simd::STANDARD;
use lattisign_core::{Algorithm, Backend, PrivateKey};
use serde_json::{Value, json};

use crate::harness::{Server, assert_mentions};

/// Returns each PEM block of the fixture, with the title above it.
fn fixtures() -> impl Iterator<Item = &'static str> {
    include_str!("../fixtures/key-files.pem").split_inclusive("KEY-----\n\n")
}

fn fixture(title: &str) -> &'static str {
    fixtures().find(|text| text.contains(title)).unwrap()
}

/// Returns the key that every fixture holds.
fn key() -> PrivateKey {
    PrivateKey::from_seed(Algorithm::ML_DSA_44, &(0..32).collect::<Vec<_>>()).unwrap()
}

fn der_of(pem: &str) -> Vec<u8> {
    base64_simd::forgiving_decode_to_vec(pem.split("-----").nth(2).unwrap().as_bytes()).unwrap()
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
}

fn start() -> Server {
    let server = Server::start("");
    server.home.write("password", "pässword\n");
    server.home.write("guess", "päßword\n");
    server
}

#[track_caller]
fn assert_imports(server: &Server, name: &str, file: impl AsRef<[u8]>) {
    server.home.write(name, file);
    server.run(0, &format!("key import {name} {name} --password-file password"));
    let expected = key().public_key(Backend::detect()).to_pem().unwrap();
    assert_eq!(server.run(0, &format!("key public {name}")), expected, "{name}");
}

#[test]
fn keys_of_bouncy_castle_and_openssl_import_with_their_password_alone() {
    let server = start();
    assert_eq!(fixtures().count(), 14);
    for (number, text) in fixtures().enumerate() {
        assert_imports(&server, &format!("k{number}"), text);
        if text.contains("ENCRYPTED") {
            let guess = format!("key import refused k{number} --password-file guess");
            assert_mentions(&server.run(2, &guess), "the password is wrong");
        }
    }
}

#[test]
fn a_private_key_imports_however_it_travelled() {
    let server = start();
    for title in ["the bare seed", "PBKDF2 with SHA-512", "JcePEMEncryptorBuilder"] {
        let pem = &fixture(title)[fixture(title).find("-----BEGIN").unwrap()..];
        let mut files = vec![
            utf16(&pem.replace('\n', "\r\n"), u16::to_le_bytes),
            utf16(pem, u16::to_be_bytes),
            [b"Schl\xfcssel\r\n", pem.as_bytes()].concat(),
            format!("KEY=\"{}\"\n", pem.replace('\n', "\\n")).into(),
            pem.replace('\n', " ").into(),
            format!("{:#}", json!({"id": 7, "private_key": pem})).into(),
            STANDARD.encode_to_string(pem).into(),
        ];
        if !pem.contains("DEK-Info") {
            let der = der_of(pem);
            files.extend([
                STANDARD.encode_to_string(&der).into(),
                [&der[..], b"\r\n"].concat(),
                der,
            ]);
        }
        for (number, file) in files.iter().enumerate() {
            assert_imports(&server, &format!("{}-{number}", title.replace(' ', "-")), file);
        }
    }
}

#[test]
fn a_private_key_that_cannot_be_read_gets_its_cause() {
    let server = start();
    let der = der_of(fixture("PBKDF2 with SHA-512"));
    // Changes the byte that follows `prefix`.
    let changed = |prefix: &[u8], byte| {
        let at = der.windows(prefix.len()).position(|window| window == prefix).unwrap();
        let mut der = der.clone();
        der[at + prefix.len()] = byte;
        der
    };
    let dek_info = |from, to| fixture("JcePEMEncryptorBuilder").replace(from, to).into_bytes();
    let redirected = utf16(&String::from_utf8_lossy(&der), u16::to_le_bytes);
    for (file, cause) in [
        (changed(b"\xf7\x0d\x01\x05", 3), "a scheme that is not supported (1.2.840.113549.1.5.3)"),
        (changed(b"\xf7\x0d\x02", 5), "a hash that is not supported (1.2.840.113549.2.5)"),
        (changed(b"\x65\x03\x04\x01", 47), "a cipher that is not supported"),
        (changed(b"\x65\x03\x04\x01\x2a", 2), "the parameters of its encryption are damaged"),
        (dek_info("AES-256", "BF"), "the cipher in its DEK-Info header is not supported"),
        (dek_info("CBC,", "CBC,x"), "the parameters of its encryption are damaged"),
        ([fixture("the bare seed"), fixture("scrypt")].concat().into(), "2 private keys"),
        (redirected, "damaged by being saved as UTF-16"),
        (b"\x30\x80\x02\x01\x03\x30\x80".into(), "PKCS#12"),
    ] {
        server.home.write("key", file);
        assert_mentions(&server.run(2, "key import refused key --password-file password"), cause);
    }
}

#[test]
fn public_keys_are_found_in_replies_and_among_other_algorithms() {
    let server = start();
    assert_imports(&server, "k", fixture("the bare seed"));
    server.home.write("file", "message");
    server.run(0, "sign file --key k");
    let verify = |status, text: String, flags| {
        server.home.write("public", text);
        server.run(status, &format!("verify file --public-key public {flags}"))
    };

    let public = key().public_key(Backend::detect());
    let base64 = STANDARD.encode_to_string(public.to_der().unwrap());
    verify(0, json!({"KeySpec": "ML_DSA_44", "PublicKey": base64}).to_string(), "");
    verify(0, json!({"data": {"keys": {"1": {"pem": public.to_pem()}}}}).to_string(), "");
    verify(0, base64.clone(), "--algorithm ML-DSA-44");
    assert_mentions(&verify(2, base64, "--algorithm ML-DSA-65"), "the key is ML-DSA-44");

    let ours: Value = serde_json::from_str(&public.to_jwk().unwrap()).unwrap();
    let slh_dsa = json!({"kty": "AKP", "alg": "SLH-DSA-SHA2-128s", "pub": "AA"});
    let kem = json!({"kty": "AKP", "alg": "ML-KEM-768", "pub": "AA"});
    let ed25519 = json!({"kty": "OKP", "crv": "Ed25519", "x": "AA"});
    verify(0, json!({"keys": [slh_dsa, kem, ed25519, ours]}).to_string(), "");
    let damaged = json!({"kty": "AKP", "alg": "ML-DSA-44", "pub": "AA"});
    for (keys, cause) in [
        (json!([slh_dsa, ed25519]), "no signing key of a supported type"),
        (json!([]), "no signing key"),
        (json!([ours, damaged]), "must be 1312 bytes"),
    ] {
        assert_mentions(&verify(2, format!("{:#}", json!({"keys": keys})), ""), cause);
    }
}
