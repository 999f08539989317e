//! Tests the parsing of names, and public keys as PEM.

use lattisign_core::{Algorithm, Backend, PreHash, PrivateKey, PublicKey};

use crate::nist_vectors::vector_file;
use crate::{random_key, seeded};

#[test]
fn names_parse_in_any_case() {
    assert_eq!("ml-dsa-87".parse(), Ok(Algorithm::ML_DSA_87));
    assert_eq!("Auto".parse(), Ok(Backend::detect()));
    assert_eq!("PORTABLE".parse(), Ok(Backend::portable()));
    for (name, hash) in [
        ("SHA2-256", PreHash::Sha256),
        ("sha256", PreHash::Sha256),
        ("SHA-224", PreHash::Sha224),
        ("sha512-256", PreHash::Sha512_256),
        ("SHA3_384", PreHash::Sha3_384),
        ("SHA-384", PreHash::Sha384),
        ("shake128", PreHash::Shake128),
    ] {
        assert_eq!(name.parse(), Ok(hash));
    }
    assert!("sha1".parse::<PreHash>().is_err() && "sse2".parse::<Backend>().is_err());
    let unknown = "RSA\n".parse::<Algorithm>().unwrap_err().to_string();
    assert!(unknown.starts_with(r#"unknown algorithm "RSA\n"; the choices are ML-DSA-44, "#));
}

#[test]
fn pem_reads_as_people_save_it() {
    let key = random_key(&mut seeded(1), Algorithm::ML_DSA_65).public_key(Backend::detect());
    let pem = key.to_pem().unwrap();
    for saved in [
        pem.clone(),
        pem.replace('\n', "\r\n"),
        pem.replace('\n', " \n  "),
        format!("\u{feff}{pem}\n\n"),
        format!("Our release key:\n\n{pem}Thanks!"),
    ] {
        assert_eq!(PublicKey::from_pem(&saved).as_ref(), Ok(&key));
    }

    let x25519 = format!("MCowBQYDK2VuAyEA{}=", "A".repeat(43));
    for (text, cause) in [
        (String::new(), "no whole \"BEGIN PUBLIC KEY\" block"),
        (pem[..200].to_owned(), "no whole \"BEGIN PUBLIC KEY\" block"),
        (pem.replace("PUBLIC", "PRIVATE"), "it is a private key, not a public key"),
        (pem.replacen("MII", "M!I", 1), "not base64"),
        (pem.replacen("MII", "AII", 1), "not a SubjectPublicKeyInfo"),
        (format!("-----BEGIN PUBLIC KEY-----\n{x25519}\n-----END PUBLIC KEY-----"), "1.3.101.110"),
    ] {
        let message = PublicKey::from_pem(&text).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
#[ignore = "needs the examples of RFC 9881 in LATTISIGN_VECTORS"]
fn pem_matches_the_rfc_examples() {
    let seed: Vec<u8> = (0..32).collect();
    for algorithm in crate::ml_dsa() {
        let key = PrivateKey::from_seed(algorithm, &seed).unwrap().public_key(Backend::detect());
        let example = vector_file(&format!("formats/ml-dsa-x509/{algorithm}.pub"));
        assert_eq!(key.to_pem().unwrap().trim(), example.trim());
        assert_eq!(PublicKey::from_pem(&example), Ok(key));
    }
}
