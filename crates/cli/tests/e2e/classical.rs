//! Ed25519, ECDSA and RSA keys on every transport, and with other programs.

use base64_simd::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use crate::api::{BOTH, Rpc::*, Via::*, base64, bytes, invalid, valid, with};
use crate::harness::{Server, assert_mentions, expect, until};

const INVALID: &str = "INVALID_ARGUMENT";

#[tokio::test]
async fn a_signature_verifies_only_with_the_options_that_made_it() {
    let server = Server::start("");
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA384, b"hi");
    for (algorithm, option, length) in [
        ("ECDSA-P256", json!({"encoding": "raw"}), 64),
        ("ECDSA-P521", json!({"encoding": "RAW"}), 132),
        ("RSA-2048", json!({"padding": "pkcs1v15"}), 256),
    ] {
        let created =
            server.ok(Http, CreateKey, json!({"name": algorithm, "algorithm": algorithm})).await;
        assert_mentions(created["warning"].as_str().unwrap(), "not post-quantum");
        let plain = json!({"key": algorithm, "message": base64("hi")});
        let hashed = with(&plain, json!({"hash": "SHA2-384"}));
        let chosen = with(&hashed, option.clone());
        let by_digest = with(&chosen, json!({"message": null, "digest": base64(digest)}));
        for via in BOTH {
            let signature = server.ok(via, Sign, chosen.clone()).await["signature"].clone();
            assert_eq!(bytes(&signature).len(), length);
            let verdict = async |request: &Value| {
                server.ok(via.other(), Verify, with(request, json!({"signature": signature}))).await
            };
            for request in [&chosen, &by_digest] {
                assert_eq!(verdict(request).await, valid(1, algorithm));
            }
            for request in [&plain, &hashed, &with(&plain, option.clone())] {
                assert_eq!(verdict(request).await, invalid(), "{request}");
            }
        }
    }
    server.ok(Http, CreateKey, json!({"name": "Ed25519", "algorithm": "ed25519"})).await;
    for (key, fields, cause) in [
        ("Ed25519", json!({"hash": "SHA2-512"}), "Ed25519 cannot take"),
        ("Ed25519", json!({"context": "YQ=="}), "a context"),
        ("default", json!({"encoding": "der"}), "ML-DSA-65 cannot take"),
        ("ECDSA-P256", json!({"padding": "pss"}), "a padding"),
        ("ECDSA-P256", json!({"encoding": "jws"}), "`der` or `raw`"),
        ("ECDSA-P256", json!({"deterministic": true}), "deterministically"),
        ("RSA-2048", json!({"hash": "SHA-1"}), "SHA-1, which is broken"),
        ("RSA-2048", json!({"deterministic": true}), "pkcs1v15"),
        ("RSA-2048", json!({"padding": "pss", "context": "YQ=="}), "`context`"),
    ] {
        let request = with(&json!({"key": key, "message": ""}), fields);
        server.refused(Grpc, Sign, request).await.assert(INVALID, cause);
    }
}

#[tokio::test]
async fn signing_goes_on_while_rsa_keys_wait_to_be_made() {
    let server = Server::start("--workers 1");
    let create = |number| {
        server.ok(Grpc, CreateKey, json!({"name": format!("k{number}"), "algorithm": "RSA-4096"}))
    };
    let making = futures_util::future::join_all((0..40).map(create));
    // A message this long is slow work, which would otherwise queue behind the keys.
    let sign = async {
        until("the keys to queue", async || {
            server.metric("lattisign_queue_depth", &[]).await > 20.0
        })
        .await;
        for _ in 0..20 {
            server
                .ok(Grpc, Sign, json!({"key": "default", "message": base64(vec![0; 200_000])}))
                .await;
        }
    };
    tokio::select! {
        _ = making => panic!("the signatures waited for every key"),
        () = sign => {}
    }
    assert!(server.metric("lattisign_keys", &[]).await < 20.0, "each signature waited for a key");
}

#[tokio::test]
async fn a_tokens_alg_must_be_that_of_its_version() {
    let server = Server::start("");
    let create = json!({"name": "k", "algorithm": "RSA-2048", "purpose": "jwt"});
    server.ok(Http, CreateKey, create).await;
    let mut tokens = Vec::new();
    for (rotation, alg) in [
        (None, "RS256"),
        (Some(json!({"jwt_algorithm": "PS256"})), "PS256"),
        (Some(json!({})), "PS256"),
        (Some(json!({"algorithm": "ECDSA-P384"})), "ES384"),
        (Some(json!({"algorithm": "Ed25519"})), "EdDSA"),
        (Some(json!({"algorithm": "ML-DSA-44"})), "ML-DSA-44"),
    ] {
        if let Some(fields) = rotation {
            server.ok(Grpc, RotateKey, with(&fields, json!({"key": "k"}))).await;
        }
        let signed = server
            .ok(Grpc, SignJwt, json!({"key": "k", "ttl_seconds": 600, "typ": "at+jwt"}))
            .await;
        let token = signed["token"].as_str().unwrap().to_owned();
        let header = URL_SAFE_NO_PAD.decode_to_vec(token.split('.').next().unwrap()).unwrap();
        let header: Value = serde_json::from_slice(&header).unwrap();
        assert_eq!([&header["alg"], &header["typ"]], [alg, "at+jwt"]);
        tokens.push((token, header));
    }
    let set = server.ok(Http, GetJwks, json!({"key": "k"})).await;
    assert_eq!(set["keys"], server.ok(Grpc, GetJwks, json!({"key": "k"})).await["keys"]);
    let verify =
        async |token: &str| server.ok(Http, VerifyJwt, json!({"key": "k", "token": token})).await;
    for (index, (token, header)) in tokens.iter().enumerate() {
        assert_eq!(verify(token).await["version"], index + 1);
        let jwk = &set["keys"][index];
        assert_eq!([&jwk["alg"], &jwk["kid"]], [&header["alg"], &header["kid"]]);
        assert_eq!(jwk["pub"] == "", jwk["kty"] != "AKP");
        assert_eq!(jwk.get("n").is_some(), jwk["kty"] == "RSA");
        for alg in
            ["RS256", "PS256", "ES384", "HS256"].into_iter().filter(|alg| header["alg"] != *alg)
        {
            let header =
                URL_SAFE_NO_PAD.encode_to_string(with(header, json!({"alg": alg})).to_string());
            let changed = format!("{header}.{}", token.split_once('.').unwrap().1);
            assert_eq!(verify(&changed).await["reason"], "algorithm");
        }
    }
    server.ok(Http, DisableKey, json!({"key": "k", "version": 1})).await;
    assert_eq!(verify(&tokens[0].0).await["reason"], "unknown_key");

    for (rpc, fields, cause) in [
        (RotateKey, json!({"algorithm": "MLDSA65-Ed25519-SHA512"}), "goes straight to ML-DSA"),
        (RotateKey, json!({"jwt_algorithm": "PS256"}), "must be ML-DSA-44"),
        (RotateKey, json!({"key": "default", "jwt_algorithm": "RS256"}), "purpose is `jwt`"),
        (SignJwt, json!({"ttl_seconds": 1, "typ": r#"a","alg":"none"#}), "`typ`"),
    ] {
        server.refused(Http, rpc, with(&json!({"key": "k"}), fields)).await.assert(INVALID, cause);
    }
}

#[test]
#[ignore = "needs Python with PyJWT and cryptography"]
fn pyjwt_verifies_every_classical_token_from_the_jwks() {
    let server = Server::start("");
    server.run(0, "key create k --purpose jwt --published --algorithm ML-DSA-44");
    let mut tokens = String::new();
    let rsa = ["RSA-2048", "RSA-3072 --jwt-algorithm PS256"];
    for algorithm in ["Ed25519", "ECDSA-P256", "ECDSA-P384", "ECDSA-P521"].iter().chain(&rsa) {
        server.run(0, &format!("key rotate k --activate-after 0 --algorithm {algorithm}"));
        tokens += &server.run(0, "jwt sign --key k --claims {} --ttl 1h");
    }
    let script = "import jwt, sys
keys = jwt.PyJWKClient(sys.argv[1])
for token in sys.argv[2].split():
    key = keys.get_signing_key_from_jwt(token)
    jwt.decode(token, key, algorithms=[key.algorithm_name])
    print(key.algorithm_name)";
    let url = format!("http://{}/.well-known/jwks.json", server.address);
    let printed = expect(0, server.home.command("python3").args(["-c", script, &url, &tokens]));
    assert_eq!(printed, "EdDSA\nES256\nES384\nES512\nRS256\nPS256\n");
}

#[test]
#[ignore = "needs OpenSSL 3.5"]
fn keys_signatures_and_certificates_cross_with_openssl() {
    let server = Server::start("");
    server.home.write("file", "message");
    let (curve, rsa) = ("EC -pkeyopt ec_paramgen_curve", "RSA -pkeyopt rsa_keygen_bits");
    let pss = "-digest sha256 -pkeyopt rsa_padding_mode:pss -pkeyopt rsa_pss_saltlen:digest";
    for (name, generation, theirs, ours) in [
        ("Ed25519", "Ed25519".into(), "", ""),
        ("ECDSA-P256", format!("{curve}:P-256"), "-digest sha256", ""),
        ("ECDSA-P384", format!("{curve}:P-384"), "-digest sha3-224", "--hash SHA3-224"),
        ("ECDSA-P521", format!("{curve}:P-521"), "-digest sha512", ""),
        ("RSA-2048", format!("{rsa}:2048"), pss, ""),
        (
            "RSA-3072",
            format!("{rsa}:3072"),
            "-digest sha3-224",
            "--hash SHA3-224 --padding pkcs1v15",
        ),
        ("RSA-4096", format!("{rsa}:4096"), "-digest sha256", "--padding pkcs1v15"),
    ] {
        server.openssl(&format!("genpkey -algorithm {generation} -out key"));
        server.openssl("pkey -in key -pubout -out public");
        let public = server.home.read("public");
        let (secret, password) = ("-aes256 -passout pass:secret", "--password-file password");
        server.home.write("password", "secret");
        let mut forms =
            vec![(String::new(), ""), ("-outform DER".into(), ""), (secret.into(), password)];
        if name != "Ed25519" {
            forms.extend([
                ("-traditional".into(), ""),
                (format!("-traditional {secret}"), password),
            ]);
        }
        for (index, (form, flags)) in forms.iter().enumerate() {
            server.openssl(&format!("pkey -in key {form} -out form"));
            server.run(0, &format!("key import {name}.{index} form --exportable {flags}"));
            assert_eq!(
                server.run(0, &format!("key public {name}.{index}")),
                public,
                "{name} {form}"
            );
        }
        let key = format!("{name}.0");
        assert_eq!(server.run(0, &format!("key export {key}")), server.home.read("key"));

        server.run(0, &format!("sign file --key {key} {ours}"));
        let input = format!("-rawin -in file {theirs}");
        server.openssl(&format!("pkeyutl -verify -pubin -inkey public -sigfile file.sig {input}"));
        server.openssl(&format!("pkeyutl -sign -inkey key -out file.sig {input}"));
        server.run(0, &format!("verify file --key {key} {ours}"));
        server.run(0, &format!("verify file --public-key public {ours}"));
        if name == "RSA-4096" {
            assert_mentions(
                &server.run(1, "verify file --public-key public"),
                "pass --padding pkcs1v15",
            );
        }

        server.run(0, &format!("key csr {key} --out csr"));
        server.openssl("req -in csr -verify -noout");
        server.run(0, &format!("key certificate {key} --out crt"));
        server.openssl("verify -check_ss_sig -CAfile crt crt");
        server.run(0, &format!("verify file --public-key crt {ours}"));
    }
}

#[test]
fn short_signatures_can_be_made_again_and_replace_no_secret() {
    let server = Server::start("");
    server.home.write("file", "message");
    for (algorithm, flags) in
        [("Ed25519", ""), ("ECDSA-P256", ""), ("ECDSA-P384", "--encoding raw")]
    {
        server.run(0, &format!("key create {algorithm} --algorithm {algorithm}"));
        server.run(0, &format!("sign file --key {algorithm} {flags}"));
        server.run(0, &format!("sign file file.sig --key {algorithm} {flags}"));
        server.run(0, &format!("verify file file.sig --key {algorithm} {flags}"));
        for length in [32, 64] {
            let secret: Vec<u8> = (0..length).map(|byte| 255 - byte).collect();
            server.home.write("secret", &secret);
            server.run(2, &format!("sign file --key {algorithm} --out secret"));
            server.run(2, &format!("key public {algorithm} --format raw --out secret"));
            assert_eq!(server.bytes_of("secret"), secret);
        }
    }
}
