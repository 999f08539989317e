//! Keys, signatures and tokens as people save them.

use serde_json::Value;

use crate::api::base64;
use crate::harness::{Server, assert_mentions};

fn as_saved(text: &str) -> [String; 4] {
    [
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        format!("\n{text}\n\n  \n"),
        text.trim_end().into(),
    ]
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn signed_file() -> Server {
    let server = Server::start("");
    server.home.write("file", "\u{feff}text\r\n\r\n");
    server.run(0, "key create k --exportable");
    server.run(0, "sign file --key k");
    server
}

#[test]
fn a_public_key_is_read_or_the_fault_is_named() {
    let server = signed_file();
    let verify = |status, saved: &[u8], flags| {
        server.home.write("key", saved);
        server.run(status, &format!("verify file --public-key key {flags}"))
    };
    for source in ["public k", "public k --format jwk", "public k --all-versions", "certificate k"]
    {
        let text = server.run(0, &format!("key {source}"));
        for saved in as_saved(&text) {
            verify(0, saved.as_bytes(), "");
        }
        verify(0, &utf16(&text), "");
    }
    let pem = server.run(0, "key public k");
    verify(0, format!("Our key – since May:\n\n{pem}Regards").as_bytes(), "");
    assert_mentions(&verify(2, pem.as_bytes(), "--algorithm ML-DSA-44"), "the key is ML-DSA-65");

    server.run(0, "key public k --format der --out der");
    let der = server.bytes_of("der");
    verify(0, &der, "");
    verify(0, (base64(&der[22..]) + "\r\n").as_bytes(), "--algorithm ml-dsa-65");
    assert_mentions(&verify(2, &der[22..], ""), "a raw key needs --algorithm");
    for (source, name) in [("export k", "a private key"), ("csr k", "a certificate request")] {
        assert_mentions(&verify(2, server.run(0, &format!("key {source}")).as_bytes(), ""), name);
    }
    assert_mentions(&verify(2, &vec![b'\n'; (1 << 20) + 1], ""), "larger than 1 MiB");
}

#[test]
fn a_private_key_is_read_or_the_fault_is_named() {
    let server = signed_file();
    let pem = server.run(0, "key export k");
    let mut jwk: Value = serde_json::from_str(&server.run(0, "key public k --format jwk")).unwrap();
    server.run(0, "key export k --format seed --out seed");
    jwk["priv"] = base64_simd::URL_SAFE_NO_PAD.encode_to_string(server.bytes_of("seed")).into();
    let texts = [format!("Key of k\n{pem}"), format!("{jwk:#}\n")];
    for (number, saved) in texts.iter().flat_map(|text| as_saved(text)).enumerate() {
        server.home.write("key", saved);
        server.run(0, &format!("key import copy{number} key"));
        server.run(0, &format!("verify file --key copy{number}"));
    }
    for (saved, cause) in [
        (utf16(&pem[..60]), "no matching END"),
        (Vec::new(), "it is empty"),
        (format!("```json\n{jwk}\n```").into(), "not JSON (line 1"),
        (pem[..60].into(), "no matching END"),
        (server.run(0, "key public k").into(), "a public key, not a private key"),
    ] {
        server.home.write("key", saved);
        assert_mentions(&server.run(2, "key import refused key"), cause);
    }
}

#[test]
fn a_signature_is_read_or_the_fault_is_named() {
    let server = signed_file();
    let raw = server.bytes_of("file.sig");
    let wrapped: String = raw.chunks(57).map(|line| base64(line) + "\n").collect();
    let url_safe = base64_simd::URL_SAFE_NO_PAD.encode_to_string(&raw);
    for saved in as_saved(&wrapped).into_iter().chain([url_safe]) {
        server.home.write("file.sig", saved);
        server.run(0, "verify file --key k");
    }
    for (saved, cause) in [
        ([&raw[..], b"\n"].concat(), "holds 3310 bytes, and a signature of ML-DSA-65 has 3309"),
        (Vec::new(), "holds 0 bytes"),
        (format!("Signature:\n{wrapped}").into(), "not base64"),
        (utf16(&wrapped), "UTF-16"),
    ] {
        server.home.write("file.sig", saved);
        server.run(1, "verify file --key k");
        assert_mentions(&server.stderr_of("verify file --key k"), cause);
    }
}

#[test]
fn a_token_is_read_or_the_fault_is_named() {
    let server = Server::start("");
    let token = server.run(0, "token create reader --grant read:*");
    for saved in as_saved(&token) {
        server.home.write("token", saved);
        assert_mentions(&server.run(0, "key list --token-file token"), "default");
    }
    for (saved, cause) in [
        (utf16(&token), "UTF-8"),
        (format!("CI:\n{token}").into(), "one line"),
        (Vec::new(), "is empty"),
    ] {
        server.home.write("token", saved);
        assert_mentions(&server.run(2, "key list --token-file token"), cause);
    }
}

#[test]
fn the_signed_file_is_never_normalised() {
    let server = signed_file();
    assert_eq!(server.home.read("file"), "\u{feff}text\r\n\r\n");
    server.run(0, "verify file --key k");
    for tidied in ["text\r\n\r\n", "\u{feff}text\n\n", "\u{feff}text\r\n"] {
        server.home.write("file", tidied);
        server.run(1, "verify file --key k");
    }
}
