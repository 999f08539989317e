//! Ed25519, ECDSA and RSA: their options, their encodings, and the keys that must be refused.

use aws_lc_rs::signature::{self as aws_lc, UnparsedPublicKey};
use base64ct::{Base64UrlUnpadded, Encoding};
use lattisign_core::ClassicalHash::{Function, Sha1, Unnamed};
use lattisign_core::Randomness::{Deterministic, Hedged};
use lattisign_core::{
    Algorithm, Backend, ClassicalOptions, EcdsaEncoding, Input, Padding, PreHash,
    PrecomputedPrivateKey, PrivateKey, PublicKey, SaltLength, Tier,
};
use serde_json::{Value, json};
use spki::SubjectPublicKeyInfoRef;
use spki::der::Decode;

use crate::is_valid;
use crate::key_formats::{assert_refused, from_der, from_pem, pem, public, tlv};

fn key(name: &str) -> PrivateKey {
    PrivateKey::generate(name.parse().unwrap()).unwrap()
}

fn options(change: impl FnOnce(&mut ClassicalOptions)) -> ClassicalOptions {
    let mut options = ClassicalOptions::default();
    change(&mut options);
    options
}

fn sign(key: &PrecomputedPrivateKey, data: &[u8], options: ClassicalOptions) -> Vec<u8> {
    key.sign(Input::Classical { data, options }, Hedged).unwrap().signature
}

/// The bytes in a SubjectPublicKeyInfo, or in PKCS#8.
fn inner_public(key: &PublicKey) -> Vec<u8> {
    let der = key.to_der().unwrap();
    SubjectPublicKeyInfoRef::from_der(&der).unwrap().subject_public_key.raw_bytes().to_vec()
}

fn inner_private(key: &PrivateKey) -> Vec<u8> {
    let der = key.to_der().unwrap();
    pkcs8::PrivateKeyInfoRef::from_der(&der).unwrap().private_key.as_bytes().to_vec()
}

#[test]
fn the_defaults_are_the_usual_ones() {
    let verifiers: [(_, &dyn aws_lc::VerificationAlgorithm); 5] = [
        ("Ed25519", &aws_lc::ED25519),
        ("ECDSA-P256", &aws_lc::ECDSA_P256_SHA256_ASN1),
        ("ECDSA-P384", &aws_lc::ECDSA_P384_SHA384_ASN1),
        ("ECDSA-P521", &aws_lc::ECDSA_P521_SHA512_ASN1),
        ("RSA-2048", &aws_lc::RSA_PSS_2048_8192_SHA256),
    ];
    for (name, verifier) in verifiers {
        let key = key(name);
        let signed = key.sign(Input::message(b"message"), Hedged, Backend::detect()).unwrap();
        let theirs = UnparsedPublicKey::new(verifier, inner_public(&public(&key)));
        assert!(theirs.verify(b"message", &signed.signature).is_ok(), "{name}");
    }
}

#[test]
fn ecdsa_takes_a_shorter_or_longer_hash_than_its_curves() {
    let pairs: [(_, _, &dyn aws_lc::VerificationAlgorithm); 3] = [
        ("ECDSA-P256", PreHash::Sha512, &aws_lc::ECDSA_P256_SHA512_ASN1),
        ("ECDSA-P384", PreHash::Sha256, &aws_lc::ECDSA_P384_SHA256_ASN1),
        ("ECDSA-P521", PreHash::Sha224, &aws_lc::ECDSA_P521_SHA224_ASN1),
    ];
    for (name, hash, verifier) in pairs {
        let key = key(name).precompute(Backend::detect());
        let signature = sign(&key, b"message", options(|o| o.hash = Some(Function(hash))));
        let theirs = UnparsedPublicKey::new(verifier, key.public().public_key().as_bytes());
        assert!(theirs.verify(b"message", &signature).is_ok(), "{name}");
        assert!(!is_valid(key.public().verify(Input::message(b"message"), &signature)));
    }
}

#[test]
fn pss_verifies_any_salt_unless_one_is_stated() {
    let key = key("RSA-2048").precompute(Backend::detect());
    let salts = [SaltLength::Hash, SaltLength::Longest, SaltLength::Bytes(0), SaltLength::Bytes(7)];
    for hash in [PreHash::Sha256, PreHash::Sha3_224, PreHash::Sha3_512] {
        let with = |salt_length| {
            options(|o| (o.hash, o.salt_length) = (Some(Function(hash)), salt_length))
        };
        for made in salts {
            let signature = sign(&key, b"message", with(Some(made)));
            let verifies = |data, salt| {
                is_valid(
                    key.public().verify(Input::Classical { data, options: with(salt) }, &signature),
                )
            };
            assert!(verifies(b"message", None) && !verifies(b"massage", None), "{hash} {made:?}");
            for stated in salts {
                assert_eq!(verifies(b"message", Some(stated)), stated == made, "{hash} {made:?}");
            }
        }
    }
}

#[test]
fn an_unnamed_digest_gets_no_digest_info() {
    let key = key("RSA-2048").precompute(Backend::detect());
    let pkcs1 = options(|o| o.padding = Some(Padding::Pkcs1v15));
    let mut unnamed = pkcs1;
    (unnamed.hash, unnamed.prehashed) = (Some(Unnamed), true);
    let prefix = hex::decode("3031300d060960864801650304020105000420").unwrap();
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, b"message");
    // The two signatures come from different libraries.
    assert_eq!(
        sign(&key, &[&prefix, digest.as_ref()].concat(), unnamed),
        sign(&key, b"message", pkcs1)
    );
    assert!(key.sign(Input::Classical { data: b"", options: pkcs1 }, Deterministic).is_ok());
    assert_eq!(sign(&key, &[0xff; 245], unnamed).len(), 256);
    assert_refused(
        key.sign(Input::Classical { data: &[1; 246], options: unnamed }, Hedged),
        "this long",
    );
}

#[test]
fn an_option_that_an_algorithm_lacks_is_refused() {
    let raw = options(|o| o.encoding = Some(EcdsaEncoding::Raw));
    let pss = options(|o| o.padding = Some(Padding::Pss));
    let unnamed = options(|o| (o.hash, o.prehashed) = (Some(Unnamed), true));
    let long_salt = options(|o| o.salt_length = Some(SaltLength::Bytes(223)));
    let sha1 = options(|o| o.hash = Some(Sha1));
    for (name, options, cause) in [
        ("ML-DSA-44", raw, "options of ECDSA and RSA"),
        ("MLDSA65-ECDSA-P256-SHA512", raw, "options of ECDSA and RSA"),
        ("Ed25519", pss, "options of ECDSA and RSA"),
        ("ECDSA-P256", pss, "a padding"),
        ("ECDSA-P256", sha1, "SHA-1"),
        ("ECDSA-P256", options(|o| o.hash = Some(Function(PreHash::Shake128))), "SHAKE"),
        ("ECDSA-P256", options(|o| o.hash = Some(Unnamed)), "without a hash"),
        ("ECDSA-P384", options(|o| o.prehashed = true), "must be 48 bytes"),
        ("ECDSA-P521", unnamed, "more than 64 bytes"),
        ("RSA-2048", raw, "an encoding"),
        ("RSA-2048", sha1, "SHA-1"),
        ("RSA-2048", unnamed, "PSS without a hash"),
        ("RSA-2048", long_salt, "a salt that is this long"),
    ] {
        let input = Input::Classical { data: &[1; 65], options };
        assert_refused(name.parse::<Algorithm>().unwrap().check_signing(input, Hedged), cause);
    }
    for algorithm in Algorithm::all().filter(|algorithm| algorithm.tier() == Tier::Classical) {
        assert_refused(
            algorithm.check_input(Input::Message { message: b"", context: b"a" }),
            "context",
        );
        assert_refused(algorithm.check_input(Input::Mu(&[0; 64])), "mu");
    }
}

#[test]
fn pkcs1_and_sec1_are_read_and_checked() {
    let rsa = key("RSA-2048");
    let (private, expected) = (inner_private(&rsa), public(&rsa));
    assert_eq!(public(&from_pem(&pem("RSA PRIVATE KEY", &private)).unwrap()), expected);
    assert_eq!(PublicKey::from_pem(&pem("RSA PUBLIC KEY", &inner_public(&expected))), Ok(expected));
    for at in [100, 400, 600, private.len() - 1] {
        let mut damaged = private.clone();
        damaged[at] ^= 0x10;
        assert!(from_der(&damaged).is_err(), "{at}");
    }

    let [ours, other] = [(); 2].map(|()| key("ECDSA-P256"));
    let p256 = tlv(0xa0, &[&hex::decode("06082a8648ce3d030107").unwrap()]);
    let sec1 = |scalar: &[u8], point: &[u8]| {
        let point = tlv(0xa1, &[&tlv(3, &[&[0], point])]);
        from_der(&tlv(0x30, &[&[2, 1, 1], &tlv(4, &[scalar]), &p256, &point]))
    };
    let (scalar, point) = (ours.to_bytes(Backend::detect()), public(&ours).as_bytes().to_vec());
    let compressed = |parity: u8| [&[2 + (point[64] ^ parity) % 2], &point[1..33]].concat();
    assert_eq!(public(&sec1(&scalar, &point).unwrap()), public(&ours));
    assert_eq!(public(&sec1(&scalar, &compressed(0)).unwrap()), public(&ours));
    assert_refused(sec1(&scalar, &compressed(1)), "does not belong");
    assert_refused(sec1(&scalar, public(&other).as_bytes()), "does not belong");
    assert_refused(sec1(&[0; 32], &point), "out of range");
    assert_refused(sec1(&[0xff; 32], &point), "out of range");
    assert_refused(from_der(&inner_private(&ours)), "does not name its curve");
}

#[test]
fn weak_public_keys_are_refused() {
    let read = |name: &str, bytes: &[u8]| PublicKey::from_bytes(name.parse().unwrap(), bytes);
    for small_order in [
        "0000000000000000000000000000000000000000000000000000000000000080",
        "0100000000000000000000000000000000000000000000000000000000000000",
        "ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
        "eeffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
        "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc85",
        "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
    ] {
        assert_refused(read("Ed25519", &hex::decode(small_order).unwrap()), "weak");
    }
    assert_refused(read("ECDSA-P256", &[4; 65]), "not a point on P-256");
    let rsa = |first: u8, last: u8, e: u32| {
        read("RSA-2048", &[&[first], &[7; 254][..], &[last], &e.to_be_bytes()].concat())
    };
    assert!(rsa(0x80, 1, 65537).is_ok());
    assert_refused(rsa(0x7f, 1, 65537), "2047 bits, which is too weak");
    assert_refused(rsa(0x80, 2, 65537), "modulus is even");
    assert_refused(rsa(0x80, 1, 1), "exponent");
    assert_refused(rsa(0x80, 1, 65536), "exponent");
}

#[test]
fn jwks_go_both_ways() {
    let text = |bytes: &[u8]| json!(Base64UrlUnpadded::encode_string(bytes));
    for name in ["Ed25519", "ECDSA-P256", "ECDSA-P521", "RSA-2048"] {
        let [key, other] = [(); 2].map(|()| key(name));
        let jwk = public(&key).to_jwk().unwrap();
        assert_eq!(PublicKey::from_jwk(&jwk), Ok(public(&key)));
        let with_secrets_of = |secret: &PrivateKey| {
            let (mut jwk, raw) =
                (jwk.parse::<Value>().unwrap(), secret.to_bytes(Backend::detect()));
            jwk["d"] = text(&raw);
            for (member, number) in ["d", "p", "q", "dp", "dq", "qi"]
                .iter()
                .zip(raw.get(260..).unwrap_or_default().chunks(256))
            {
                jwk[member] = text(number);
            }
            jwk.to_string()
        };
        let read = |jwk: &str| PrivateKey::from_jwk(jwk, Backend::detect());
        assert_eq!(public(&read(&with_secrets_of(&key)).unwrap()), public(&key));
        assert!(read(&with_secrets_of(&other)).is_err(), "{name}");
        assert_refused(PublicKey::from_jwk(&with_secrets_of(&key)), "a private key");
    }
}

/// The values are those of RFC 8037, appendix A.
#[test]
fn a_thumbprint_is_the_published_one() {
    let jwk =
        json!({"kty": "OKP", "crv": "Ed25519", "x": "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"});
    let thumbprint = PublicKey::from_jwk(&jwk.to_string()).unwrap().jwk_thumbprint().unwrap();
    assert_eq!(thumbprint, "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k");
}

#[test]
fn a_classical_key_beside_a_post_quantum_one_does_not_take_its_place() {
    let keys = [key("Ed25519"), key("ML-DSA-44")].map(|key| public(&key));
    let bundle: String = keys.iter().map(|key| key.to_pem().unwrap()).collect();
    assert_eq!(PublicKey::all_from_pem(&bundle).unwrap(), keys);
    assert_eq!(PublicKey::from_pem(&bundle).unwrap(), keys[1]);
}
