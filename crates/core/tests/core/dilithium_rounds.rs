//! Tests Dilithium rounds 3.1 and 2 against the NIST competition's known answers.

use lattisign_core::Randomness::Deterministic;
use lattisign_core::{Algorithm, Backend, Input, PreHash, PrivateKey, PublicKey};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::nist_drbg::Drbg;
use crate::nist_vectors::vector_file;
use crate::{backends, random_key, seeded};

/// The SHA-256 of the first record of each known-answer file.
#[rustfmt::skip]
const FIRST_RECORDS: [(&str, &str); 14] = [
    ("Dilithium2", "faa8998108fa541309c9df5044018c5d26cc23654594bef639dd64b838646cbd"),
    ("Dilithium2-AES", "62569a8c8cf8781a60c88753dfa8806afac09e39f01df1bb6598ca29bac7f425"),
    ("Dilithium3", "8439f580566c46b99449b2cbbd597ce59bcd5d184b90c1108b79a08f6bdbbcb1"),
    ("Dilithium3-AES", "199db029b177b368d71bac8689e16394621b84ddc5517e8476312165288e63d3"),
    ("Dilithium5", "984ea5f06b13778292f60ecc07301af76e375f1bb9f4a39d676513439e1e83a2"),
    ("Dilithium5-AES", "5734f0f32acf7190130448bbc121994a29fa4355deeee167ef65dbed014f6ee0"),
    ("Dilithium-R2-I", "2817ab215f26b94fca8c506f3c3ea1c71cb35a11d9bd0ada0f51f590c193ada0"),
    ("Dilithium-R2-I-AES", "07d1ecb80f54c8be13fb54e88e965dda47405916ef7f6feb6a6d4d88556d4f9d"),
    ("Dilithium-R2-II", "23b7d52a268bbd8633d139b64a1b0e3263777cb2b074f7af0a7fd315afe94d18"),
    ("Dilithium-R2-II-AES", "5947565f6f54303a5414c45d186707bc50b3ebfc0db90d5a3908dd509344c972"),
    ("Dilithium-R2-III", "900268789819cc81b03e6384d97336b7bc700a5a9ffd5d3c993deacb6fe7f5b6"),
    ("Dilithium-R2-III-AES", "114a36075888efc147a4eb35d9421c1a55ea4b8a2e2c5739f40263c4749c95a9"),
    ("Dilithium-R2-IV", "87844f967b4340d60dc4d83aac0f1d3a244fa8f9490017f72fd4969bba168f88"),
    ("Dilithium-R2-IV-AES", "7bf5863e01808214d1aa04021ea8817f59b2ce2c446eb7053de9bf5b966e6f2b"),
];

#[test]
fn the_first_known_answer_has_the_published_digest() {
    let mut file = Drbg::for_known_answer_file();
    let (seed, message) = (file.bytes(48), file.bytes(33));
    for (name, digest) in FIRST_RECORDS {
        let algorithm: Algorithm = name.parse().unwrap();
        let key_seed = Drbg::new(&seed).bytes(algorithm.seed_len().unwrap());
        let key = PrivateKey::from_seed(algorithm, &key_seed).unwrap();
        for backend in backends() {
            let signed = key.sign(Input::message(&message), Deterministic, backend).unwrap();
            let signed = [&signed.signature[..], &message].concat();
            let (public, private) = (key.public_key(backend), key.to_bytes(backend));
            let [seed, msg, pk, sk, sm] =
                [&seed[..], &message, public.as_bytes(), &private, &signed].map(hex::encode_upper);
            let record = format!(
                "count = 0\nseed = {seed}\nmlen = 33\nmsg = {msg}\npk = {pk}\nsk = {sk}\n\
                 smlen = {}\nsm = {sm}\n",
                signed.len()
            );
            assert_eq!(hex::encode(Sha256::digest(record)), digest, "{name} on {backend}");
        }
    }
}

#[test]
fn inputs_that_came_with_the_standard_are_refused() {
    let key = random_key(&mut seeded(1), "Dilithium3".parse().unwrap());
    let digest = Input::Digest { hash: PreHash::Sha256, digest: &[0; 32], context: b"" };
    for (input, message) in [
        (Input::Message { message: b"", context: b"a" }, "Dilithium3 cannot take a context"),
        (Input::Mu(&[0; 64]), "Dilithium3 cannot take mu: send the message"),
        (digest, "Dilithium3 cannot take a digest: send the message"),
    ] {
        let error = key.sign(input, Deterministic, Backend::detect()).unwrap_err();
        assert_eq!(error.to_string(), message);
    }
}

#[test]
fn a_key_under_another_name_of_the_same_size_accepts_nothing() {
    let (backend, input) = (Backend::detect(), Input::message(b"message"));
    let names = ["ML-DSA-44", "Dilithium2", "Dilithium2-AES"];
    let family = names.map(|name| name.parse::<Algorithm>().unwrap());
    for signer in family {
        let key = random_key(&mut seeded(2), signer).precompute(backend);
        let signature = key.sign(input, Deterministic).unwrap().signature;
        for claimed in family {
            let renamed = PublicKey::from_bytes(claimed, key.public().public_key().as_bytes());
            assert_eq!(
                renamed.unwrap().verify(input, &signature, backend),
                crate::verdict(claimed == signer)
            );
        }
    }
}

#[test]
#[ignore = "needs the Dilithium vectors in LATTISIGN_VECTORS"]
fn every_vector_passes() {
    for (name, _) in FIRST_RECORDS {
        let file: Value = serde_json::from_str(&vector_file(&file_name(name))).unwrap();
        let [cases, invalid] = ["cases", "invalid"].map(|list| file[list].as_array().unwrap());
        assert!(cases.len() == 10 && invalid.len() >= 7);
        let algorithm = name.parse().unwrap();
        for backend in backends() {
            cases.iter().for_each(|case| check_case(algorithm, backend, case));
            for change in invalid {
                let [case, offset] =
                    ["case", "offset"].map(|n| change[n].as_u64().unwrap() as usize);
                let (mut signature, new) =
                    (bytes(&cases[case], "signature"), bytes(change, "bytes"));
                signature[offset..][..new.len()].copy_from_slice(&new);
                let valid = verify(algorithm, backend, &cases[case], &signature);
                assert!(!valid, "{name}: {}", change["note"]);
            }
        }
    }
}

fn check_case(algorithm: Algorithm, backend: Backend, case: &Value) {
    let key = PrivateKey::from_seed(algorithm, &bytes(case, "seed")).unwrap();
    assert!(key.public_key(backend).as_bytes() == bytes(case, "pk"), "{algorithm} on {backend}");
    assert!(*key.to_bytes(backend) == bytes(case, "sk"), "{algorithm} on {backend}");

    let imported = PrivateKey::from_bytes(algorithm, &bytes(case, "sk"), backend).unwrap();
    for key in [key, imported] {
        let signed =
            key.sign(Input::message(&bytes(case, "message")), Deterministic, backend).unwrap();
        assert!(signed.signature == bytes(case, "signature"), "{algorithm} on {backend}");
        assert_eq!(signed.attempts.total(), case["attempts"]);
    }
    for field in ["signature", "signatureRandomized"] {
        assert!(verify(algorithm, backend, case, &bytes(case, field)), "{algorithm} on {backend}");
    }
}

fn verify(algorithm: Algorithm, backend: Backend, case: &Value, signature: &[u8]) -> bool {
    let key = PublicKey::from_bytes(algorithm, &bytes(case, "pk")).unwrap();
    crate::is_valid(key.verify(Input::message(&bytes(case, "message")), signature, backend))
}

fn bytes(case: &Value, field: &str) -> Vec<u8> {
    hex::decode(case[field].as_str().unwrap()).unwrap()
}

/// The files have the submissions' own names, in which round 2's sets are numbered 1 to 4.
fn file_name(name: &str) -> String {
    let (set, variant) = name.strip_suffix("-AES").map_or((name, ""), |set| (set, "-aes"));
    let numeral = set.strip_prefix("Dilithium-R2-");
    match ["I", "II", "III", "IV"].iter().position(|&known| Some(known) == numeral) {
        Some(n) => format!("dilithium-r2/dilithium{}{variant}.json", n + 1),
        None => format!("dilithium-r3/{}{variant}.json", set.to_lowercase()),
    }
}
