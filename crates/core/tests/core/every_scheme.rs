//! Tests the properties that every row of the table of algorithms must have.

use lattisign_core::Randomness::{Deterministic, Hedged};
use lattisign_core::{
    Algorithm, Backend, Encapsulated, Error, Input, MuHasher, PreHash, PrecomputedPrivateKey,
    PrivateKey, PublicKey, SignRequest, StandIn, Tier, VerifyRequest, sign_batch, verify_batch,
};
use rand_core::Rng;
use sha2::{Digest, Sha256, Sha384};

use crate::{backends, random_bytes, random_key, seeded};

fn signers() -> impl Iterator<Item = Algorithm> {
    Algorithm::all_quick().filter(|algorithm| !algorithm.is_kem())
}

fn held_key(seed: u64, algorithm: Algorithm) -> PrecomputedPrivateKey {
    random_key(&mut seeded(seed), algorithm).precompute(Backend::detect())
}

/// Signs deterministically if the algorithm can, so that runs are repeatable.
fn sign(key: &PrecomputedPrivateKey, input: Input) -> Vec<u8> {
    let randomness =
        key.algorithm().check_randomness(Deterministic).map_or(Hedged, |()| Deterministic);
    key.sign(input, randomness).unwrap().signature
}

#[test]
fn rows_are_complete() {
    let named = [Algorithm::ML_DSA_44, Algorithm::ML_DSA_65, Algorithm::ML_DSA_87];
    assert_eq!(named.map(Algorithm::name), ["ML-DSA-44", "ML-DSA-65", "ML-DSA-87"]);
    let named = [Algorithm::ML_KEM_512, Algorithm::ML_KEM_768, Algorithm::ML_KEM_1024];
    assert_eq!(named.map(Algorithm::name), ["ML-KEM-512", "ML-KEM-768", "ML-KEM-1024"]);
    for algorithm in Algorithm::all() {
        assert_eq!(algorithm.name().to_lowercase().parse(), Ok(algorithm));
        assert_eq!(algorithm.warning().is_none(), algorithm.tier() == Tier::Standard);
        let is_classical = algorithm.tier() == Tier::Classical;
        assert_eq!(algorithm.oid().is_some(), algorithm.tier() == Tier::Standard || is_classical);
        assert_eq!(algorithm.is_kem(), algorithm.max_signature_len().is_none());
        assert_eq!(algorithm.is_kem(), algorithm.expected_attempts().is_none());
        let never_rejects = algorithm.is_kem() || is_classical || algorithm.is_slh_dsa();
        assert_eq!(never_rejects, algorithm.rejection_reasons().is_empty());
    }
}

#[test]
fn a_stand_in_gets_the_signature_of_its_message() {
    let (backend, message) = (Backend::detect(), b"message");
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA512, message);
    let digest = Input::Digest { hash: PreHash::Sha512, digest: digest.as_ref(), context: &[] };
    for algorithm in Algorithm::all_quick() {
        let Some(stand_in) = algorithm.stand_in() else {
            let refused = |input| algorithm.check_input(input).is_err();
            assert!(refused(Input::Mu(&[0; 64])), "{algorithm}");
            // HashSLH-DSA takes a digest, but its signature is not that of the message.
            assert_eq!(refused(digest), !algorithm.is_slh_dsa(), "{algorithm}");
            continue;
        };
        let key = random_key(&mut seeded(2), algorithm).precompute(backend);
        let signed = match stand_in {
            StandIn::Mu => {
                let mut hasher = MuHasher::new(key.public().public_key(), b"", backend).unwrap();
                hasher.update(message);
                key.sign(Input::Mu(&hasher.finish()), Hedged)
            }
            StandIn::Digest(PreHash::Sha512) => key.sign(digest, Hedged),
            StandIn::Digest(hash @ PreHash::Sha256) => key.sign(
                Input::Digest { hash, digest: &Sha256::digest(message), context: &[] },
                Hedged,
            ),
            StandIn::Digest(hash @ PreHash::Sha384) => key.sign(
                Input::Digest { hash, digest: &Sha384::digest(message), context: &[] },
                Hedged,
            ),
            other => panic!("{other:?} has no test"),
        };
        let verdict = key.public().verify(Input::message(message), &signed.unwrap().signature);
        assert_eq!(verdict, Ok(()), "{algorithm}");
    }
}

#[test]
fn every_form_of_a_key_works_alike_on_every_back_end() {
    let input = Input::message(b"message");
    for algorithm in Algorithm::all_quick() {
        let key = random_key(&mut seeded(1), algorithm);
        let reference = key.precompute(Backend::portable());
        for backend in backends() {
            let expanded = PrivateKey::from_bytes(algorithm, &key.to_bytes(backend), backend);
            let (expanded, bytes) = (expanded.unwrap(), key.public_key(backend));
            let public = PublicKey::from_bytes(algorithm, bytes.as_bytes()).unwrap();
            let held = expanded.precompute(backend);
            assert_eq!(&public, reference.public().public_key());
            assert_eq!(&public, held.public().public_key());

            if algorithm.is_kem() {
                for encapsulated in [public.encapsulate(backend), held.public().encapsulate()] {
                    let Encapsulated { shared_secret, ciphertext, .. } = encapsulated.unwrap();
                    assert_eq!(*reference.decapsulate(&ciphertext).unwrap(), *shared_secret);
                    assert_eq!(*held.decapsulate(&ciphertext).unwrap(), *shared_secret);
                    assert_eq!(
                        *expanded.decapsulate(&ciphertext, backend).unwrap(),
                        *shared_secret
                    );
                }
                continue;
            }
            let signed = [held.sign(input, Hedged), expanded.sign(input, Hedged, backend)];
            let signatures = signed.map(|signed| signed.unwrap().signature);
            assert_eq!(
                signatures[0] == signatures[1],
                algorithm.name() == "Ed25519",
                "{algorithm}"
            );
            for signature in signatures {
                assert!(signature.len() <= algorithm.max_signature_len().unwrap());
                assert_eq!(reference.public().verify(input, &signature), Ok(()), "{algorithm}");
                assert_eq!(public.verify(input, &signature, backend), Ok(()), "{algorithm}");
                assert_eq!(
                    public.verify(Input::message(b""), &signature, backend),
                    Err(Error::InvalidSignature)
                );
            }
            if algorithm.check_randomness(Deterministic).is_ok() {
                assert!(sign(&held, input) == sign(&reference, input), "{algorithm} on {backend}");
            }
        }
    }
}

#[test]
fn any_changed_byte_cut_or_extension_is_invalid() {
    for algorithm in signers() {
        let (key, input) = (held_key(2, algorithm), Input::message(b"message"));
        let signature = sign(&key, input);
        let verify = |signature: &[u8]| crate::is_valid(key.public().verify(input, signature));
        assert!(verify(&signature));

        // SLH-DSA's signature is a thousand hashes of 16 bytes, which are slow to verify.
        for i in (0..signature.len()).step_by(if algorithm.is_slh_dsa() { 15 } else { 1 }) {
            let mut changed = signature.clone();
            changed[i] ^= 1 << (i % 8);
            assert!(!verify(&changed) && !verify(&signature[..i]), "{algorithm}, byte {i}");
        }
        assert!(!verify(&[&signature[..], &[0]].concat()), "{algorithm}");
        assert!(!verify(&vec![0xff; signature.len()]) && !verify(&vec![0; signature.len()]));
    }
}

#[test]
fn a_signature_is_valid_for_its_own_algorithm_alone() {
    let input = Input::message(b"message");
    let keys: Vec<_> = signers().map(|algorithm| held_key(3, algorithm)).collect();
    let signs: Vec<_> =
        keys.iter().map(|key| SignRequest { key, input, randomness: Hedged }).collect();
    for (signer, signed) in keys.iter().zip(sign_batch(&signs)) {
        let signature = &signed.unwrap().signature;
        let checks = keys.iter().map(|key| VerifyRequest { key: key.public(), input, signature });
        // BLISS and BLISS-B share their verification, and one seed often gives both the same key.
        let verifier = |key: &PrecomputedPrivateKey| {
            let bytes = key.public().public_key().as_bytes().to_vec();
            (key.algorithm().name().replace("BLISS-B", "BLISS"), bytes)
        };
        let expected = keys.iter().map(|key| crate::verdict(verifier(key) == verifier(signer)));
        assert_eq!(verify_batch(&checks.collect::<Vec<_>>()), expected.collect::<Vec<_>>());
    }
}

#[test]
fn signing_and_encapsulation_keys_do_not_mix() {
    for algorithm in Algorithm::all_quick() {
        let (key, input) = (held_key(4, algorithm), Input::message(b""));
        let errors = if algorithm.is_kem() {
            [key.sign(input, Hedged).err(), key.public().verify(input, &[]).err()]
        } else {
            [key.public().encapsulate().err(), key.decapsulate(&[]).err()]
        };
        assert!(errors.iter().all(|error| matches!(error, Some(Error::Unsupported { .. }))));
    }
}

#[test]
fn arbitrary_bytes_are_refused_without_a_panic() {
    let (rng, backend, input) = (&mut seeded(5), Backend::detect(), Input::message(b""));
    for algorithm in Algorithm::all_quick() {
        let key = random_key(rng, algorithm);
        let (private, public) = (key.to_bytes(backend), key.public_key(backend));
        for round in 0..20 {
            let noise = random_bytes(rng, private.len());
            let noise = [noise, vec![0xff; private.len()]];
            let imported = PrivateKey::from_bytes(algorithm, &noise[round % 2], backend);
            // Any bytes are a key of Ed25519, and nearly any are one of ECDSA.
            let takes_noise =
                ["Ed25519", "ECDSA"].iter().any(|name| algorithm.name().contains(name));
            assert!(imported.is_err() || takes_noise, "{algorithm}");

            let mut damaged = public.as_bytes().to_vec();
            let at = rng.next_u32() as usize % damaged.len();
            damaged[at..].iter_mut().take(round).for_each(|byte| *byte = rng.next_u32() as u8);
            let Ok(public) = PublicKey::from_bytes(algorithm, &damaged) else { continue };
            match algorithm.max_signature_len() {
                Some(len) => {
                    assert_eq!(
                        public.verify(input, &random_bytes(rng, len), backend),
                        Err(Error::InvalidSignature)
                    );
                }
                None => assert!(public.encapsulate(backend).is_ok()),
            }
        }
    }
}
