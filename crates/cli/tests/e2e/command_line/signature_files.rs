//! Signatures, ciphertexts and JWTs in the wrappings that tools give them.

use serde_json::json;

use super::outputs;
use crate::api::base64;
use crate::harness::{Server, assert_mentions};

fn signed_file() -> (Server, Vec<u8>) {
    let server = Server::start("");
    server.home.write("file", "text");
    server.run(0, "sign file");
    server.run(0, "key public --out key.pem");
    let signature = server.bytes_of("file.sig");
    (server, signature)
}

fn lines(bytes: &[u8], encode: fn(&[u8]) -> String) -> String {
    bytes.chunks(48).map(|line| encode(line) + "\r\n").collect()
}

#[tokio::test]
async fn a_signature_in_a_common_wrapping_verifies() {
    let (server, raw) = signed_file();
    let (text, wrapped) = (base64(&raw), lines(&raw, |line| base64(line)));
    let input = base64("text");
    let reply = async |path, body: serde_json::Value| {
        server.http("POST", path, &body.to_string()).await.body
    };
    let texts = [
        format!("vault:v1:{text}\n"),
        format!("\u{feff}vault:v1:{wrapped}"),
        format!("vault:v1:{}", base64_simd::URL_SAFE_NO_PAD.encode_to_string(&raw)),
        format!("\"vault:v1:{text}\"\n"),
        format!(
            "Key            Value\n---            -----\nkey_version    1\nsignature      vault:v1:{text}\n"
        ),
        reply("/v1/transit/sign/default", json!({"input": input})).await,
        reply("/v1/keys/default/sign", json!({"message": input})).await,
        server.run(0, "sign file --out - --json"),
        format!("{:#}", json!({"KeyId": "k", "Signature": text})),
        json!(text).to_string().replace('/', "\\/"),
        json!(raw).to_string(),
        hex::encode(&raw),
        format!("0x{}\n", hex::encode_upper(&raw)),
        lines(&raw, |line| hex::encode(line)),
        raw.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":"),
        format!("ML-DSA-65(file)= {}\n", hex::encode(&raw)),
        format!("Release 1.4\n-----BEGIN SIGNATURE-----\n{wrapped}-----END SIGNATURE-----\n"),
        format!("-----BEGIN ML-DSA-65 SIGNATURE-----\n{wrapped}-----END ML-DSA-65 SIGNATURE-----"),
        format!("data:application/octet-stream;base64,{text}"),
        base64(&text),
        base64(format!("vault:v1:{text}\n")),
    ];
    let der = [
        [&[4, 0x82, 0x0c, 0xed][..], &raw].concat(),
        [&[3, 0x82, 0x0c, 0xee, 0][..], &raw].concat(),
    ];
    server.home.write("other", "other text");
    for saved in texts.map(String::into_bytes).into_iter().chain(der) {
        server.home.write("file.sig", &saved);
        let start = String::from_utf8_lossy(&saved[..30]);
        for keys in ["", "--public-key key.pem"] {
            assert_eq!(
                outputs(0, &mut server.client(&format!("verify file {keys}"))).1,
                "",
                "{start}"
            );
        }
        server.run(1, "verify other --signature file.sig");
    }
}

#[test]
fn any_other_format_is_named_and_gets_no_size() {
    let (server, raw) = signed_file();
    let text = base64(&raw);
    let armored =
        |label| format!("-----BEGIN {label}-----\n{text}\n-----END {label}-----\n").into_bytes();
    server.run(0, "key create j --purpose jwt");
    for (saved, cause) in [
        (armored("PGP SIGNATURE"), "OpenPGP"),
        (armored("SSH SIGNATURE"), "bad SSH signature"),
        (armored("PKCS7"), "bad CMS signature"),
        (server.bytes_of("key.pem"), "PEM block of type \"PUBLIC KEY\""),
        ([&[0x30, 0x82, 0x0c, 0xed][..], &raw].concat(), "a DER structure"),
        ([&[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3][..], &raw].concat(), "gzip"),
        (server.run(0, "jwt sign --key j --claims {} --ttl 1h").into(), "jwt verify"),
        (format!("untrusted comment: signature\n{text}").into(), "minisign"),
        (br#"{"payloadType":"x","signatures":[]}"#.into(), "DSSE"),
        (br#"{"errors":["permission denied"]}"#.into(), "JSON without a `signature`"),
        (br#"{"signature":"AAAA"#.into(), "begins like JSON"),
        (String::from_utf8_lossy(&raw).into_owned().into(), "damaged by being saved as text"),
    ] {
        server.home.write("file.sig", saved);
        let warning = outputs(1, &mut server.client("verify file")).1;
        assert_mentions(&warning, cause);
        assert!(!warning.contains(" bytes"), "{warning}");
    }
}

#[test]
fn a_wrong_length_comes_with_its_likely_cause() {
    let (server, raw) = signed_file();
    for (saved, cause) in [
        ([&raw[..], b"\r\n"].concat(), "a line break was added"),
        (hex::encode(&raw[..3000]).into(), "holds 3000 bytes in hex"),
        (raw[..2420].to_vec(), "the length of a signature of ML-DSA-44"),
    ] {
        server.home.write("file.sig", saved);
        assert_mentions(&outputs(1, &mut server.client("verify file")).1, cause);
    }
}

#[test]
fn a_jwt_is_read_from_json_or_a_header() {
    let server = Server::start("");
    server.run(0, "key create j --purpose jwt");
    let sign = |flags| server.run(0, &format!("jwt sign --key j --claims {{}} --ttl 1h {flags}"));
    let token = sign("");
    for saved in [
        sign("--json"),
        json!(token.trim()).to_string(),
        format!("Bearer {token}"),
        format!("Authorization: Bearer {token}"),
    ] {
        server.home.write("jwt", saved);
        server.run(0, "jwt verify jwt --key j");
    }
}

#[test]
fn a_ciphertext_is_read_from_json_or_hex() {
    let server = Server::start("");
    server.run(0, "key create kem --algorithm ML-KEM-768");
    let reply = server.run(0, "encapsulate --key kem --out raw --json");
    let secret = server.run(0, "decapsulate raw --key kem");
    for saved in [reply, hex::encode(server.bytes_of("raw"))] {
        server.home.write("saved", saved);
        assert_eq!(server.run(0, "decapsulate saved --key kem"), secret);
    }
}
