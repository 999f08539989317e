//! Published values for ML-KEM and Kyber, on every back end.

use lattisign_core::{Algorithm, Backend, Error, PrivateKey, PublicKey};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::backends;
use crate::nist_drbg::Drbg;
use crate::nist_vectors::{Case, cases, vector_file};

/// SHA-256 of the first record of each known-answer file from the competition's third round.
const FIRST_RECORDS: [(&str, &str); 6] = [
    ("Kyber512", "bb0481d3325d828817900b709d23917cefbc10026fc857f098979451f67bb0ca"),
    ("Kyber768", "89e82a5bf2d4ddb2c6444e10409e6d9ca65dafbca67d1a0db2c9b54920a29172"),
    ("Kyber1024", "5afcf2a568ad32d49b55105b032af1850f03f3888ff9e2a72f4059c58e968f60"),
    ("Kyber512-90s", "7bfe0653b63b3fac7ee300a6e4801046c1a3d8d445b271633b6c9d81ed125e5b"),
    ("Kyber768-90s", "68bf2e3914c0b4e053cefc67dd9f10f567946da5720f0b453b347610c3cc2c0a"),
    ("Kyber1024-90s", "a1b564348a126a118fbc49a6aeaebcb74896753fd99f30eeb0f75f0b2d25115f"),
];

/// Returns the digest of the first `records` of a known-answer file, after `heading`.
fn known_answers(algorithm: Algorithm, backend: Backend, heading: &str, records: usize) -> String {
    let mut file = Drbg::for_known_answer_file();
    let records = (0..records).map(|count| {
        let seed = file.bytes(48);
        let mut drbg = Drbg::new(&seed);
        let [d, z, x] = [32; 3].map(|len| drbg.bytes(len));
        let key = PrivateKey::from_seed(algorithm, &[d, z].concat()).unwrap();
        let (public, private) = (key.public_key(backend), key.to_bytes(backend));
        let (ct, ss) = encapsulate(&public, backend, x);
        assert_eq!(decapsulate(&key, backend, &ct), ss);
        let [seed, pk, sk, ct, ss] =
            [&seed[..], public.as_bytes(), &private, &ct, &ss].map(hex::encode_upper);
        format!("count = {count}\nseed = {seed}\npk = {pk}\nsk = {sk}\nct = {ct}\nss = {ss}\n")
    });
    let mut text = records.collect::<Vec<_>>().join("\n");
    if !heading.is_empty() {
        text = format!("# {heading}\n\n{text}\n");
    }
    hex::encode(Sha256::digest(text))
}

fn encapsulate(key: &PublicKey, backend: Backend, random: Vec<u8>) -> (Vec<u8>, Vec<u8>) {
    let encapsulated =
        key.precompute(backend).encapsulate_with(&random.try_into().unwrap()).unwrap();
    (encapsulated.ciphertext, encapsulated.shared_secret.to_vec())
}

/// Decapsulates with both the compact and the precomputed key, which must agree.
fn decapsulate(key: &PrivateKey, backend: Backend, ciphertext: &[u8]) -> Vec<u8> {
    let secret = key.decapsulate(ciphertext, backend).unwrap();
    assert_eq!(*key.precompute(backend).decapsulate(ciphertext).unwrap(), *secret);
    secret.to_vec()
}

fn generated(case: &Case, algorithm: Algorithm) -> PrivateKey {
    PrivateKey::from_seed(algorithm, &[case.bytes("d"), case.bytes("z")].concat()).unwrap()
}

#[test]
fn first_known_answers_of_kyber_match_the_published_digests() {
    for (name, digest) in FIRST_RECORDS {
        for backend in backends() {
            let ours = known_answers(name.parse().unwrap(), backend, "", 1);
            assert_eq!(ours, digest, "{name} on {backend}");
        }
    }
}

#[test]
#[ignore = "needs the Kyber vectors in LATTISIGN_VECTORS"]
fn kyber_cases_and_whole_known_answer_files_pass() {
    for (name, _) in FIRST_RECORDS {
        let algorithm = name.parse().unwrap();
        let file = vector_file(&format!("kyber-r3/{}.json", name.to_lowercase()));
        let file: Value = serde_json::from_str(&file).unwrap();
        let cases = file["cases"].as_array().unwrap();
        assert_eq!(cases.len(), 10);
        for backend in backends() {
            assert_eq!(known_answers(algorithm, backend, name, 100), file["nistKat"]["fileSha256"]);
            for case in cases.iter().cloned().map(Case) {
                let key = generated(&case, algorithm);
                let public = PublicKey::from_bytes(algorithm, &case.bytes("pk")).unwrap();
                assert_eq!(key.public_key(backend), public);
                assert_eq!(*key.to_bytes(backend), case.bytes("sk"));
                let encapsulated = encapsulate(&public, backend, case.bytes("x"));
                assert_eq!(encapsulated, (case.bytes("ct"), case.bytes("ss")));
                let raw = PrivateKey::from_bytes(algorithm, &case.bytes("sk"), backend).unwrap();
                for key in [key, raw] {
                    for (ct, ss) in [("ct", "ss"), ("ctAltered", "ssAltered")] {
                        assert_eq!(decapsulate(&key, backend, &case.bytes(ct)), case.bytes(ss));
                    }
                }
            }
        }
    }
}

#[test]
#[ignore = "needs NIST's ML-KEM vectors in LATTISIGN_VECTORS"]
fn nist_key_generation_passes() {
    for case in cases("ml-kem/keyGen.json", 75) {
        let key = generated(&case, case.algorithm());
        for backend in backends() {
            assert_eq!(key.public_key(backend).as_bytes(), case.bytes("ek"));
            assert_eq!(*key.to_bytes(backend), case.bytes("dk"));
        }
    }
}

#[test]
#[ignore = "needs NIST's ML-KEM vectors in LATTISIGN_VECTORS"]
fn nist_encapsulation_decapsulation_and_key_checks_pass() {
    for case in cases("ml-kem/encapDecap.json", 165) {
        for backend in backends() {
            let public = || PublicKey::from_bytes(case.algorithm(), &case.bytes("ek"));
            let private = || PrivateKey::from_bytes(case.algorithm(), &case.bytes("dk"), backend);
            let passed = match case.0["function"].as_str().unwrap() {
                "encapsulation" => {
                    let encapsulated = encapsulate(&public().unwrap(), backend, case.bytes("m"));
                    encapsulated == (case.bytes("c"), case.bytes("k"))
                }
                "decapsulation" => {
                    decapsulate(&private().unwrap(), backend, &case.bytes("c")) == case.bytes("k")
                }
                "encapsulationKeyCheck" => case.0["testPassed"] == public().is_ok(),
                "decapsulationKeyCheck" => case.0["testPassed"] == private().is_ok(),
                other => panic!("unknown function {other}"),
            };
            assert!(passed, "case {} on {backend}", case.0["tcId"]);
        }
    }
}

#[test]
#[ignore = "needs the examples of RFC 9935 in LATTISIGN_VECTORS"]
fn pem_examples_pass_and_the_bad_ones_are_refused() {
    let example = |name: String| vector_file(&format!("formats/ml-kem-x509/{name}"));
    let lines = |pem: &str| pem.split_whitespace().collect::<Vec<_>>().join(" ");
    for backend in backends() {
        for name in ["ML-KEM-512", "ML-KEM-768", "ML-KEM-1024"] {
            let seed: Vec<u8> = (0..64).collect();
            let expected = PrivateKey::from_seed(name.parse().unwrap(), &seed).unwrap();
            let public = expected.public_key(backend);
            for ending in ["pub", "crt"] {
                assert_eq!(
                    PublicKey::from_pem(&example(format!("{name}.{ending}"))).unwrap(),
                    public
                );
            }
            assert_eq!(lines(&public.to_pem().unwrap()), lines(&example(format!("{name}.pub"))));
            for (form, written) in [("seed", "seed"), ("expanded", "expanded"), ("both", "seed")] {
                let file = |form| example(format!("{name}-{form}.priv"));
                let key = PrivateKey::from_pem(&file(form), backend).unwrap();
                assert_eq!(*key.to_bytes(backend), *expected.to_bytes(backend));
                let pem = key.to_pem().unwrap();
                assert_eq!(lines(str::from_utf8(&pem).unwrap()), lines(&file(written)));
            }
        }
        for number in 1..=4 {
            let bad =
                PrivateKey::from_pem(&example(format!("bad-ML-KEM-512-{number}.priv")), backend);
            assert_eq!(bad.unwrap_err(), Error::InconsistentKey);
        }
    }
}
