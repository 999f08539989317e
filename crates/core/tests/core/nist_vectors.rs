//! NIST's ACVP vectors for ML-DSA and SLH-DSA, on every back end.

use std::path::PathBuf;

use lattisign_core::{Algorithm, Input, PreHash, PrivateKey, PublicKey, Randomness};
use serde_json::Value;
use sha3::Digest;
use sha3::digest::{ExtendableOutput, Update};

use crate::backends;

/// Reads a file of the folder that `LATTISIGN_VECTORS` names.
pub(crate) fn vector_file(name: &str) -> String {
    let folder = std::env::var_os("LATTISIGN_VECTORS").expect(
        "set LATTISIGN_VECTORS to the folder of test vectors: see docs/internals/testing.md",
    );
    let path = PathBuf::from(folder).join(name);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// One test, with the options of its group.
pub(crate) struct Case(pub(crate) Value);

pub(crate) fn cases(file: &str, expected: usize) -> Vec<Case> {
    let mut json: Value = serde_json::from_str(&vector_file(file)).unwrap();
    let mut cases = Vec::new();
    for group in json["testGroups"].as_array_mut().unwrap() {
        let Value::Array(tests) = group["tests"].take() else { panic!("a group has no tests") };
        for mut test in tests {
            test.as_object_mut().unwrap().extend(group.as_object().unwrap().clone());
            cases.push(Case(test));
        }
    }
    assert_eq!(cases.len(), expected);
    cases
}

impl Case {
    pub(crate) fn algorithm(&self) -> Algorithm {
        self.0["parameterSet"].as_str().unwrap().parse().unwrap()
    }

    pub(crate) fn bytes(&self, field: &str) -> Vec<u8> {
        hex::decode(self.0[field].as_str().unwrap_or_else(|| panic!("no {field}"))).unwrap()
    }

    fn with_input<R>(&self, public_key: &PublicKey, check: impl FnOnce(Input) -> R) -> R {
        if self.0["externalMu"] == true {
            return check(Input::Mu(&self.bytes("mu")));
        }
        let message = &self.bytes("message");
        if self.0["signatureInterface"] == "internal" {
            let tr = shake::<sha3::Shake256>(&[public_key.as_bytes()], 64);
            return check(Input::Mu(&shake::<sha3::Shake256>(&[&tr, message], 64)));
        }
        let context = &self.bytes("context");
        if self.0["preHash"] == "preHash" {
            let hash = self.0["hashAlg"].as_str().unwrap().parse().unwrap();
            return check(Input::Digest { hash, digest: &digest(hash, message), context });
        }
        check(Input::Message { message, context })
    }
}

pub(crate) fn shake<X: Default + Update + ExtendableOutput>(
    parts: &[&[u8]],
    len: usize,
) -> Vec<u8> {
    let mut output = vec![0; len];
    parts.iter().fold(X::default(), Update::chain).finalize_xof_into(&mut output);
    output
}

fn digest(hash: PreHash, message: &[u8]) -> Vec<u8> {
    match hash {
        PreHash::Sha224 => sha2::Sha224::digest(message).to_vec(),
        PreHash::Sha256 => sha2::Sha256::digest(message).to_vec(),
        PreHash::Sha384 => sha2::Sha384::digest(message).to_vec(),
        PreHash::Sha512 => sha2::Sha512::digest(message).to_vec(),
        PreHash::Sha512_224 => sha2::Sha512_224::digest(message).to_vec(),
        PreHash::Sha512_256 => sha2::Sha512_256::digest(message).to_vec(),
        PreHash::Sha3_224 => sha3::Sha3_224::digest(message).to_vec(),
        PreHash::Sha3_256 => sha3::Sha3_256::digest(message).to_vec(),
        PreHash::Sha3_384 => sha3::Sha3_384::digest(message).to_vec(),
        PreHash::Sha3_512 => sha3::Sha3_512::digest(message).to_vec(),
        PreHash::Shake128 => shake::<sha3::Shake128>(&[message], 32),
        PreHash::Shake256 => shake::<sha3::Shake256>(&[message], 64),
        other => panic!("no test digest for {other}"),
    }
}

#[test]
#[ignore = "needs NIST's vectors in LATTISIGN_VECTORS"]
fn key_generation() {
    for case in cases("ml-dsa/keyGen.json", 75) {
        let key = PrivateKey::from_seed(case.algorithm(), &case.bytes("seed")).unwrap();
        for backend in backends() {
            let id = format!("case {} on {backend}", case.0["tcId"]);
            assert!(key.public_key(backend).as_bytes() == case.bytes("pk"), "{id}");
            assert!(*key.to_bytes(backend) == case.bytes("sk"), "{id}");
        }
    }
}

#[test]
#[ignore = "needs NIST's vectors in LATTISIGN_VECTORS"]
fn signing() {
    for case in cases("ml-dsa/sigGen.json", 360) {
        let randomness = if case.0["deterministic"].as_bool().unwrap() {
            Randomness::Deterministic
        } else {
            Randomness::Provided(case.bytes("rnd").try_into().unwrap())
        };
        for backend in backends() {
            let id = format!("case {} on {backend}", case.0["tcId"]);
            let key = PrivateKey::from_bytes(case.algorithm(), &case.bytes("sk"), backend);
            let key = key.expect(&id);
            let held = key.precompute(backend);
            case.with_input(held.public().public_key(), |input| {
                let expected = case.bytes("signature");
                assert!(
                    key.sign(input, randomness, backend).unwrap().signature == expected,
                    "{id}"
                );
                assert!(held.sign(input, randomness).unwrap().signature == expected, "{id}");
                assert_eq!(held.public().verify(input, &expected), Ok(()), "{id}");
            });
        }
    }
}

#[test]
#[ignore = "needs NIST's vectors in LATTISIGN_VECTORS"]
fn verification() {
    for case in cases("ml-dsa/sigVer.json", 180) {
        let key = PublicKey::from_bytes(case.algorithm(), &case.bytes("pk")).unwrap();
        let (signature, expected) = (case.bytes("signature"), case.0["testPassed"] == true);
        for backend in backends() {
            let valid = case.with_input(&key, |input| key.verify(input, &signature, backend));
            assert_eq!(valid, crate::verdict(expected), "case {} on {backend}", case.0["tcId"]);
        }
    }
}

#[test]
#[ignore = "needs NIST's vectors in LATTISIGN_VECTORS"]
fn slh_dsa_key_generation() {
    for case in cases("slh-dsa/keyGen.json", 36) {
        let seed = ["skSeed", "skPrf", "pkSeed"].map(|field| case.bytes(field)).concat();
        let key = PrivateKey::from_seed(case.algorithm(), &seed).unwrap();
        for backend in backends() {
            let id = format!("case {} on {backend}", case.0["tcId"]);
            assert!(key.public_key(backend).as_bytes() == case.bytes("pk"), "{id}");
            assert!(*key.to_bytes(backend) == case.bytes("sk"), "{id}");
        }
    }
}

#[test]
#[ignore = "needs NIST's vectors in LATTISIGN_VECTORS"]
fn slh_dsa_signing() {
    for case in cases("slh-dsa/sigGen.json", 24) {
        let mut randomness = Randomness::Deterministic;
        if case.0["deterministic"] == false {
            let mut bytes = case.bytes("additionalRandomness");
            bytes.resize(32, 0);
            randomness = Randomness::Provided(bytes.try_into().unwrap());
        }
        for backend in backends() {
            let key = PrivateKey::from_bytes(case.algorithm(), &case.bytes("sk"), backend);
            let (key, id) = (key.unwrap().precompute(backend), &case.0["tcId"]);
            case.with_input(key.public().public_key(), |input| {
                let signature = key.sign(input, randomness).unwrap().signature;
                assert!(signature == case.bytes("signature"), "case {id} on {backend}");
                assert_eq!(
                    key.public().verify(input, &signature),
                    Ok(()),
                    "case {id} on {backend}"
                );
            });
        }
    }
}
