//! Every back end gives the same bytes, and for ML-DSA and ML-KEM so does aws-lc-rs.
//!
//! The input is an algorithm, a seed, a context, edits of the result, and the message.

use aws_lc_rs::kem::{self, DecapsulationKey, EncapsulationKey};
use aws_lc_rs::signature::{self as aws, KeyPair, PqdsaKeyPair, PqdsaVerifier};
use lattisign_core::{Algorithm, Backend, Input, PrivateKey, Randomness, SignRequest, sign_batch};

use crate::Target;
use crate::input::{NO_EDIT, choose, counted, edited, key_of, on_every_backend};

/// The algorithms that have a seed. The hybrids' lattice halves are among them.
pub struct Differential(Vec<Algorithm>);

impl Default for Differential {
    fn default() -> Self {
        Self(Algorithm::all_quick().filter(|algorithm| algorithm.seed_len().is_some()).collect())
    }
}

impl Target for Differential {
    fn seeds(&self) -> Vec<Vec<u8>> {
        let seed = |(index, algorithm): (usize, &Algorithm)| {
            let context: &[u8] = if algorithm.is_ml_dsa() { b"\x03ctx" } else { b"\0" };
            [&[index as u8, 4][..], b"seed", context, &[1], &NO_EDIT, &[b'm'; 66]].concat()
        };
        self.0.iter().enumerate().map(seed).collect()
    }

    fn check(&mut self, mut input: &[u8]) -> Option<()> {
        let key = key_of(*choose(&mut input, &self.0)?, counted(&mut input, 1)?);
        let (context, edits) = (counted(&mut input, 1)?, counted(&mut input, 4)?);
        let rnd = std::array::from_fn(|at| input.get(at).copied().unwrap_or_default());
        if key.algorithm().is_kem() {
            encapsulate(&key, &rnd, edits);
            return Some(());
        }
        let signed = Input::Message { message: input, context };
        key.algorithm().check_input(signed).ok()?;
        let signature = sign(&key, signed, rnd);
        if key.algorithm().is_ml_dsa() {
            cross_signatures(&key, input, context, signature, edits);
        }
        Some(())
    }
}

fn sign(key: &PrivateKey, input: Input, rnd: [u8; 32]) -> Vec<u8> {
    let modes = [Randomness::Deterministic, Randomness::Provided(rnd)];
    let (_, [signature, _]) = on_every_backend(|backend| {
        let key = &key.precompute(backend);
        let alone = modes.map(|mode| key.sign(input, mode).map(|it| it.signature));
        let batch = sign_batch(&modes.map(|randomness| SignRequest { key, input, randomness }));
        assert!(batch.into_iter().map(|it| it.map(|it| it.signature)).eq(alone.clone()));
        let public = key.public().public_key();
        for signature in alone.iter().flatten() {
            assert_eq!(public.verify(input, signature, backend), Ok(()));
        }
        (public.clone(), alone)
    });
    signature.unwrap()
}

fn cross_signatures(key: &PrivateKey, message: &[u8], context: &[u8], ours: Vec<u8>, edits: &[u8]) {
    let set = match key.algorithm() {
        Algorithm::ML_DSA_44 => &aws::ML_DSA_44_SIGNING,
        Algorithm::ML_DSA_65 => &aws::ML_DSA_65_SIGNING,
        _ => &aws::ML_DSA_87_SIGNING,
    };
    let peer = PqdsaKeyPair::from_seed(set, key.seed().unwrap()).unwrap();
    let public = key.public_key(Backend::detect());
    assert_eq!(public.as_bytes(), peer.public_key().as_ref());

    let mut theirs = vec![0; ours.len()];
    peer.sign_with_context(message, context, &mut theirs).unwrap();
    let changed = edited(&ours, edits);
    for (signature, valid) in [(&ours, true), (&theirs, true), (&changed, changed == ours)] {
        let verdict = PqdsaVerifier::from(&peer).verify_with_context(message, context, signature);
        assert_eq!(verdict.is_ok(), valid);
        let input = Input::Message { message, context };
        assert_eq!(
            on_every_backend(|backend| public.verify(input, signature, backend)).is_ok(),
            valid
        );
    }
}

fn encapsulate(key: &PrivateKey, rnd: &[u8; 32], edits: &[u8]) {
    let open = |ciphertext: &[u8]| {
        on_every_backend(|backend| key.decapsulate(ciphertext, backend).ok().map(|it| it.to_vec()))
    };
    let (expanded, public, ciphertext, secret) = on_every_backend(|backend| {
        let public = key.public_key(backend);
        let made = public.precompute(backend).encapsulate_with(rnd).unwrap();
        (key.to_bytes(backend).to_vec(), public, made.ciphertext, made.shared_secret.to_vec())
    });
    assert_eq!(open(&ciphertext), Some(secret));

    let set = match key.algorithm().name() {
        "ML-KEM-512" => &kem::ML_KEM_512,
        "ML-KEM-768" => &kem::ML_KEM_768,
        "ML-KEM-1024" => &kem::ML_KEM_1024,
        _ => return,
    };
    let (theirs, _) = EncapsulationKey::new(set, public.as_bytes()).unwrap().encapsulate().unwrap();
    let peer = DecapsulationKey::new(set, &expanded).unwrap();
    // The secret for a changed ciphertext must agree as well.
    for ciphertext in [&ciphertext[..], theirs.as_ref(), &edited(&ciphertext, edits)] {
        let secret = peer.decapsulate(ciphertext.into()).ok().map(|it| it.as_ref().to_vec());
        assert_eq!(open(ciphertext), secret);
    }
}
