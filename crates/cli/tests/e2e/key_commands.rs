//! Keys in and out, JWTs and shared secrets on the command line.

use std::os::unix::fs::PermissionsExt;

use lattisign_core::Algorithm;
use serde_json::Value;

use crate::api::base64;
use crate::harness::{Home, Server, assert_mentions, expect};

#[test]
fn every_exported_form_imports_as_the_same_key() {
    let server = Server::start("");
    for (algorithm, formats) in [
        ("ML-DSA-87", "pem der raw seed"),
        ("ML-KEM-512", "pem der raw seed"),
        ("MLDSA65-ECDSA-P256-SHA512", "pem der raw"),
        ("Dilithium3", "raw seed"),
    ] {
        server.run(0, &format!("key create {algorithm} --algorithm {algorithm} --exportable"));
        let public = |name: &str| server.run(0, &format!("key public {name} --json"));
        server.run(0, &format!("key export {algorithm} --out {algorithm}"));
        for (format, flag) in
            [("pem", ""), ("der", ""), ("raw", "--private-key"), ("seed", "--seed")]
        {
            let name = format!("{algorithm}.{format}");
            let export = format!("key export {algorithm} --format {format} --out {name}");
            if !formats.contains(format) {
                assert_mentions(&server.run(2, &export), "has no");
                assert!(!server.home.path(&name).exists());
                continue;
            }
            server.run(0, &export);
            assert_eq!(server.home.path(&name).metadata().unwrap().permissions().mode() & 0o77, 0);
            assert_eq!(
                server.bytes_of(&name) == server.bytes_of(algorithm),
                formats.starts_with(format)
            );
            let raw = if flag.is_empty() { "" } else { &format!("--algorithm {algorithm} {flag}") };
            server.run(0, &format!("key import {name} {raw} {name}"));
            assert_eq!(public(&name), public(algorithm));
        }
    }
    assert_eq!(server.run(0, "key export ML-DSA-87"), server.home.read("ML-DSA-87.pem"));
    for (arguments, cause) in [
        ("ML-DSA-87.pem --algorithm ML-DSA-44", "the key is ML-DSA-87"),
        ("--private-key ML-DSA-87.pem", "not raw bytes"),
        ("ML-DSA-87.raw", "--private-key"),
        ("--private-key ML-DSA-87.raw", "raw bytes of ML-DSA-65"),
        ("--seed ML-DSA-87.seed --algorithm MLDSA44-Ed25519-SHA512", "seed"),
    ] {
        assert_mentions(&server.run(2, &format!("key import refused {arguments}")), cause);
    }
}

#[test]
fn a_password_protects_an_export_and_never_reaches_the_server() {
    let server = Server::start("");
    server.run(0, "key create k --exportable");
    server.home.write("password", "\u{feff}pass word \r\nignored\r\n");
    server.run(0, "key export k --out k.pem --password-file password");
    assert_mentions(&server.home.read("k.pem"), "-----BEGIN ENCRYPTED PRIVATE KEY-----");

    assert_mentions(&server.run(2, "key import copy k.pem"), "--password-file");
    expect(0, server.client("key import copy k.pem").env("LATTISIGN_KEY_PASSWORD", "pass word "));
    assert_eq!(server.run(0, "key public copy"), server.run(0, "key public k"));

    server.home.write("password", "\n");
    assert_mentions(&server.run(2, "key export k --password-file password"), "empty");
    assert_mentions(&server.run(2, "key export k --encrypt --format seed"), "only PEM and DER");
}

#[test]
fn a_jwt_is_signed_and_verified() {
    let server = Server::start("");
    server.run(0, "key create login --purpose jwt --published");
    server
        .home
        .write("claims", "\u{feff}{\"iss\": \"us\",\r\n \"n\": 12345678901234567890123}\r\n");
    let token = server.run(0, "jwt sign claims --key login --ttl 1h");
    server.home.write("jwt", format!("\u{feff}{}\r\n{}\r\n", &token[..76], &token[76..]));
    let claims = server.run(0, "jwt verify jwt --key login --issuer us");
    assert_mentions(&claims, "12345678901234567890123");
    assert_mentions(&server.run(1, "jwt verify jwt --key login --issuer them"), "another issuer");
    assert_mentions(&server.run(1, "jwt verify jwt --key login --audience me"), "audience");
    assert!(!server.run(2, &format!("jwt verify {token} --key login")).contains("eyJ"));

    server.home.write("old", server.run(0, r#"jwt sign --key login --claims {"exp":1}"#));
    assert_mentions(&server.run(1, "jwt verify old --key login"), "expired");
    assert_mentions(&server.run(2, "sign claims --key login"), "jwt");

    let json = |arguments| serde_json::from_str::<Value>(&server.run(0, arguments)).unwrap();
    assert_eq!(json("jwt keys")["keys"][0], json("key public login --format jwk"));
}

#[test]
fn both_sides_get_the_same_secret() {
    let server = Server::start("");
    server.run(0, "key create inbox --algorithm ML-KEM-768");
    let sent = server.run(0, "encapsulate --key inbox --out first");
    assert_eq!(server.run(0, "decapsulate first --key inbox"), sent);

    server.run(0, "key rotate inbox");
    assert_mentions(&server.run(2, "decapsulate first --key inbox"), "give the `version`");
    server.home.write("first", base64(server.bytes_of("first")) + "\r\n");
    assert_eq!(server.run(0, "decapsulate first --key inbox --version 1"), sent);

    server.run(0, "key public inbox --out inbox.pem");
    let offline = "encapsulate --public-key inbox.pem --out second --secret-out secret";
    expect(0, server.client(offline).env("LATTISIGN_SERVER", "none"));
    let recovered = server.run(0, "decapsulate second --key inbox --version 2");
    assert_eq!(recovered.trim_end(), base64(server.bytes_of("secret")));

    assert_mentions(&server.run(2, "sign first --key inbox"), "KEM");
    assert_mentions(
        &server.run(2, "encapsulate --key inbox --out x --secret-out ./x"),
        "same file",
    );
}

#[test]
fn the_algorithms_are_listed() {
    let listed = Server::start("--allow-research-algorithms").run(0, "algorithms");
    let rows: Vec<Vec<_>> =
        listed.lines().skip(1).map(|line| line.split_whitespace().collect()).collect();
    assert!(rows.iter().map(|row| row[0]).eq(Algorithm::all().map(Algorithm::name)));
    assert_eq!(rows[1], ["ML-DSA-65", "standard", "sign,jwt,ca", "1952", "3309", "-", "5.14"]);
}

#[test]
#[ignore = "needs bash"]
fn bash_completes_commands_and_options() {
    let home = Home::new();
    home.write("script", expect(0, &mut home.lattisign("completions bash")));
    let complete = "source ./script; COMP_WORDS=(lattisign key public --all); COMP_CWORD=3
        _lattisign lattisign --all public; echo ${COMPREPLY[*]}";
    assert_eq!(expect(0, home.command("bash").args(["-c", complete])), "--all-versions\n");
}
