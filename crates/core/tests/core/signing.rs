//! Tests the behaviour of signing and verifying that NIST's vectors do not cover.

use lattisign_core::Randomness::{Deterministic, Hedged};
use lattisign_core::ml_dsa::{MlDsa44, MlDsa87, Signature, SigningKey, VerifyingKey};
use lattisign_core::signature::{Keypair, RandomizedSigner, Signer, Verifier};
use lattisign_core::{Algorithm, Backend, Error, Input, MuHasher, PreHash, PrivateKey};

use crate::{combinations, random_bytes, random_key, seeded};

#[test]
fn every_form_of_a_key_signs_alike_on_every_back_end() {
    for (algorithm, backend) in combinations() {
        let rng = &mut seeded(1);
        let seed = random_key(rng, algorithm);
        let reference = seed.precompute(Backend::portable());
        let expanded = PrivateKey::from_bytes(algorithm, &seed.to_bytes(backend), backend);
        let (expanded, held) = (expanded.unwrap(), seed.precompute(backend));
        assert_eq!(&expanded.public_key(backend), reference.public().public_key());

        for len in (0..300).step_by(17) {
            let message = random_bytes(rng, len);
            let input = Input::message(&message);
            let expected = reference.sign(input, Deterministic).unwrap();
            let cold = [&seed, &expanded].map(|key| key.sign(input, Deterministic, backend));
            for signed in cold.into_iter().chain([held.sign(input, Deterministic)]) {
                let signed = signed.unwrap();
                assert!(signed.signature == expected.signature, "{algorithm} on {backend}");
                assert_eq!(signed.attempts, expected.attempts);
            }
        }
    }
}

#[test]
fn a_signature_has_one_encoding() {
    const OMEGA: usize = 55;
    let key = random_key(&mut seeded(3), Algorithm::ML_DSA_65).precompute(Backend::detect());
    let input = Input::message(b"message");
    let signature = key.sign(input, Deterministic).unwrap().signature;
    let start = signature.len() - OMEGA - 6;
    assert!(signature[start + OMEGA] >= 2 && usize::from(signature[signature.len() - 1]) < OMEGA);

    let reordered = |hints: &mut [u8]| hints.swap(0, 1);
    let repeated = |hints: &mut [u8]| {
        hints.copy_within(..OMEGA - 1, 1);
        hints[OMEGA..].iter_mut().for_each(|total| *total += 1);
    };
    let padded = |hints: &mut [u8]| hints[OMEGA - 1] = 1;
    for change in [reordered, repeated, padded] {
        let mut changed = signature.clone();
        change(&mut changed[start..]);
        assert_eq!(key.public().verify(input, &changed), Err(Error::InvalidSignature));
    }
}

#[test]
fn contexts_and_interfaces_are_kept_apart() {
    let key = random_key(&mut seeded(4), Algorithm::ML_DSA_44).precompute(Backend::detect());
    let (message, digest) = (&[7; 32], &[7; 32]);
    let inputs = [
        Input::message(message),
        Input::Message { message, context: b"a" },
        Input::Message { message, context: &[0; 255] },
        Input::Digest { hash: PreHash::Sha256, digest, context: b"" },
        Input::Digest { hash: PreHash::Sha256, digest, context: b"a" },
        Input::Digest { hash: PreHash::Sha3_256, digest, context: b"" },
    ];
    for (i, &signed_input) in inputs.iter().enumerate() {
        let signature = key.sign(signed_input, Hedged).unwrap().signature;
        for (j, &input) in inputs.iter().enumerate() {
            assert_eq!(key.public().verify(input, &signature), crate::verdict(i == j));
        }
    }
}

#[test]
fn bad_inputs_are_errors_that_name_the_cause() {
    let key = random_key(&mut seeded(5), Algorithm::ML_DSA_44).precompute(Backend::detect());
    let (hash, context) = (PreHash::Sha512, &[0; 256]);
    let too_long = "context must be at most 255 bytes, not 256";
    for (input, message) in [
        (Input::Message { message: b"", context }, too_long),
        (Input::Digest { hash, digest: &[0; 64], context }, too_long),
        (Input::Digest { hash, digest: &[0; 32], context: b"" }, "digest must be 64 bytes, not 32"),
        (Input::Mu(&[0; 63]), "mu must be 64 bytes, not 63"),
        (Input::Mu(&[0; 65]), "mu must be 64 bytes, not 65"),
    ] {
        assert_eq!(key.sign(input, Hedged).unwrap_err().to_string(), message);
        assert_eq!(key.public().verify(input, &[]).unwrap_err().to_string(), message);
    }
    assert_eq!(
        MuHasher::new(key.public().public_key(), context, Backend::detect())
            .unwrap_err()
            .to_string(),
        too_long
    );
}

#[test]
fn mu_is_the_same_however_the_message_is_cut() {
    let rng = &mut seeded(6);
    let key = random_key(rng, Algorithm::ML_DSA_65).precompute(Backend::detect());
    let (message, context) = (&random_bytes(rng, 1000), &random_bytes(rng, 200));
    let expected = key.sign(Input::Message { message, context }, Deterministic).unwrap().signature;
    for backend in crate::backends() {
        for piece in [1, 6, 135, 136, 137, 1000] {
            let mut hasher = MuHasher::new(key.public().public_key(), context, backend).unwrap();
            message.chunks(piece).for_each(|bytes| hasher.update(bytes));
            let signed = key.sign(Input::Mu(&hasher.finish()), Deterministic).unwrap();
            assert!(signed.signature == expected, "{backend}");
        }
    }
}

#[test]
fn a_damaged_expanded_key_is_refused() {
    for (algorithm, backend) in combinations() {
        let key = random_key(&mut seeded(7), algorithm).to_bytes(backend);
        // The changes are in ρ, in tr, in s₁, in s₁ so that it is out of range, and in t₀.
        for (at, bits) in [(0, 1), (64, 1), (130, 1), (128, !key[128]), (key.len() - 1, 0x80)] {
            let mut damaged = key.to_vec();
            damaged[at] ^= bits;
            let result = PrivateKey::from_bytes(algorithm, &damaged, backend);
            assert_eq!(result.unwrap_err(), Error::InconsistentKey);
        }
        let cut = PrivateKey::from_bytes(algorithm, &key[1..], backend);
        assert!(matches!(cut, Err(Error::WrongLength { .. })));
    }
}

#[test]
fn typed_keys_sign_through_the_traits() {
    let key = SigningKey::<MlDsa87>::from_seed(&[0xab; 32]);
    let signature = key.sign(b"message");
    assert!(key.verifying_key().verify(b"message", &signature).is_ok());
    assert!(key.verifying_key().verify(b"massage", &signature).is_err());
    assert_ne!(signature, key.sign(b"message"));
    assert_eq!(key.sign_with_rng(&mut seeded(8), b""), key.sign_with_rng(&mut seeded(8), b""));
    assert!(Signature::<MlDsa87>::try_from(&signature.as_ref()[1..]).is_err());

    let shown = format!("{key:?}");
    assert!(!shown.contains("171") && !shown.contains("abab"), "{shown}");
}

#[test]
fn typed_keys_convert_from_keys_of_their_own_set_alone() {
    let (backend, seeded) = (Backend::detect(), SigningKey::<MlDsa87>::from_seed(&[9; 32]));
    assert_eq!(seeded.private_key().seed(), Some(&[9; 32][..]));
    let raw = seeded.private_key().to_bytes(backend);
    let seedless = PrivateKey::from_bytes(Algorithm::ML_DSA_87, &raw, backend).unwrap();
    let public = seedless.public_key(backend);

    let signature = SigningKey::<MlDsa87>::try_from(seedless.clone()).unwrap().sign(b"message");
    let verifying = VerifyingKey::<MlDsa87>::try_from(public.clone()).unwrap();
    assert_eq!(verifying, seeded.verifying_key());
    assert!(verifying.verify(b"message", &signature).is_ok());

    let refusal = "the key is ML-DSA-87, not ML-DSA-44";
    assert_eq!(SigningKey::<MlDsa44>::try_from(seedless).unwrap_err().to_string(), refusal);
    assert_eq!(VerifyingKey::<MlDsa44>::try_from(public).unwrap_err().to_string(), refusal);
}
