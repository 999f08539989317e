//! Composite ML-DSA (draft-ietf-lamps-pq-composite-sigs): an ML-DSA signature and a classical one
//! over the same representative, valid only together.
//!
//! Keys and signatures are the ML-DSA part followed by the classical part. A caller cannot sign or
//! verify with one half alone.

mod classical;

use std::sync::Arc;

use aws_lc_rs::digest::{SHA512, digest};
use aws_lc_rs::signature::ParsedPublicKey;

use self::classical::{Classical, KeyPair};
use crate::scheme::{
    KeyMaterial, Precomputed, PrecomputedPrivate, PrecomputedPublic, Scheme, Sizes,
};
use crate::scheme_error::SchemeError;
use crate::secret::{Secret, wiping_stack_to};
use crate::{Backend, Input, PreHash, Randomness, Rejection, Signed, StandIn, dilithium, random};

const PREFIX: &[u8] = b"CompositeAlgorithmSignatures2025";
const SEED_BYTES: usize = 32;

pub(crate) struct Composite {
    label: &'static [u8],
    ml_dsa: &'static dyn Scheme,
    classical: &'static Classical,
}

pub(crate) static MLDSA44_ED25519: Composite = Composite {
    label: b"COMPSIG-MLDSA44-Ed25519-SHA512",
    ml_dsa: &dilithium::ML_DSA_44,
    classical: &classical::ED25519,
};
pub(crate) static MLDSA65_ED25519: Composite = Composite {
    label: b"COMPSIG-MLDSA65-Ed25519-SHA512",
    ml_dsa: &dilithium::ML_DSA_65,
    classical: &classical::ED25519,
};
pub(crate) static MLDSA65_P256: Composite = Composite {
    label: b"COMPSIG-MLDSA65-ECDSA-P256-SHA512",
    ml_dsa: &dilithium::ML_DSA_65,
    classical: &classical::P256,
};
pub(crate) static MLDSA87_P384: Composite = Composite {
    label: b"COMPSIG-MLDSA87-ECDSA-P384-SHA512",
    ml_dsa: &dilithium::ML_DSA_87,
    classical: &classical::P384,
};

impl Scheme for Composite {
    fn sizes(&self) -> Sizes {
        let ml_dsa = self.ml_dsa.sizes();
        Sizes {
            seed: None,
            public_key: ml_dsa.public_key + self.classical.public_key_bytes,
            private_key: SEED_BYTES + self.classical.private_key_bytes(),
            signature: ml_dsa.signature.map(|len| len + self.classical.signature_bytes),
            ciphertext: None,
        }
    }

    fn rejection_reasons(&self) -> &'static [Rejection] {
        self.ml_dsa.rejection_reasons()
    }

    fn refuses_input(&self, input: Input) -> Option<&'static str> {
        match input {
            Input::Message { .. } | Input::Digest { hash: PreHash::Sha512, .. } => None,
            Input::Digest { .. } => Some("take a digest other than SHA2-512"),
            Input::Mu(_) => Some("take mu: a hybrid takes the message, or its SHA2-512 digest"),
            Input::Classical { .. } => input.extension_used(),
        }
    }

    fn stand_in(&self) -> Option<StandIn> {
        Some(StandIn::Digest(PreHash::Sha512))
    }

    fn refuses_randomness(&self, randomness: Randomness) -> Option<&'static str> {
        let refused = self.classical.is_randomized() && !matches!(randomness, Randomness::Hedged);
        refused.then_some("sign deterministically: its ECDSA half draws randomness of its own")
    }

    fn check_public(&self, key: &[u8]) -> Result<(), SchemeError> {
        self.classical.public_key(self.split_public(key).1).map(drop)
    }

    fn check_private(&'static self, _: Backend, key: &[u8]) -> Result<(), SchemeError> {
        self.classical.key_pair(&key[SEED_BYTES..]).map(drop)
    }

    fn generate_without_seed(&self) -> Result<Secret<u8>, SchemeError> {
        let mut key = Secret::zeroed(self.sizes().private_key);
        let (seed, classical) = key.split_at_mut(SEED_BYTES);
        random::fill(seed)?;
        self.classical.generate(classical)?;
        Ok(key)
    }

    fn expand_seed(&'static self, _: Backend, _: &[u8]) -> Secret<u8> {
        unreachable!("a hybrid has no seed")
    }

    fn precompute(&'static self, backend: Backend, key: KeyMaterial) -> Precomputed {
        let (seed, classical) = self.split_private(key);
        let ml_dsa = self.ml_dsa.precompute(backend, seed);
        let classical_public = classical.public_key();
        Precomputed {
            public_key: [&ml_dsa.public_key[..], &classical_public].concat().into(),
            public: self.precomputed_public(ml_dsa.public, &classical_public),
            private: Box::new(Private { scheme: self, ml_dsa: ml_dsa.private, classical }),
        }
    }

    fn precompute_public(
        &'static self,
        backend: Backend,
        key: &[u8],
    ) -> Arc<dyn PrecomputedPublic> {
        let (ml_dsa, classical) = self.split_public(key);
        self.precomputed_public(self.ml_dsa.precompute_public(backend, ml_dsa), classical)
    }

    fn public_key(&'static self, backend: Backend, key: KeyMaterial) -> Box<[u8]> {
        let (seed, classical) = self.split_private(key);
        [&self.ml_dsa.public_key(backend, seed)[..], &classical.public_key()].concat().into()
    }
}

impl Composite {
    fn split_public<'a>(&self, key: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        key.split_at(self.ml_dsa.sizes().public_key)
    }

    fn split_private<'a>(&self, key: KeyMaterial<'a>) -> (KeyMaterial<'a>, KeyPair) {
        let KeyMaterial::Expanded(key) = key else { unreachable!("a hybrid has no seed") };
        let (seed, classical) = key.split_at(SEED_BYTES);
        (KeyMaterial::Seed(seed), self.classical.key_pair(classical).expect("the key was checked"))
    }

    fn precomputed_public(
        &'static self,
        ml_dsa: Arc<dyn PrecomputedPublic>,
        classical: &[u8],
    ) -> Arc<Public> {
        let classical = self.classical.public_key(classical).expect("the key was checked");
        Arc::new(Public { scheme: self, ml_dsa, classical })
    }

    /// Returns the draft's M′, which both halves sign. The input must have been checked.
    fn representative(&self, input: Input) -> Vec<u8> {
        let join = |context: &[u8], digest: &[u8]| {
            [PREFIX, self.label, &[context.len() as u8], context, digest].concat()
        };
        match input {
            Input::Message { message, context } => join(context, digest(&SHA512, message).as_ref()),
            Input::Digest { digest, context, .. } => join(context, digest),
            Input::Mu(_) | Input::Classical { .. } => unreachable!("a hybrid refuses these"),
        }
    }

    /// The label is ML-DSA's context, so the ML-DSA half is not valid as a plain signature.
    fn ml_dsa_input<'a>(&self, representative: &'a [u8]) -> Input<'a> {
        Input::Message { message: representative, context: self.label }
    }
}

struct Public {
    scheme: &'static Composite,
    ml_dsa: Arc<dyn PrecomputedPublic>,
    classical: ParsedPublicKey,
}

impl PrecomputedPublic for Public {
    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.ml_dsa) + self.ml_dsa.heap_bytes() + classical::HEAP_BYTES
    }

    fn verify(&self, backend: Backend, input: Input, signature: &[u8]) -> bool {
        let cut = self.scheme.ml_dsa.sizes().signature;
        let Some((ml_dsa, classical)) = cut.and_then(|cut| signature.split_at_checked(cut)) else {
            return false;
        };
        let representative = self.scheme.representative(input);
        self.ml_dsa.verify(backend, self.scheme.ml_dsa_input(&representative), ml_dsa)
            && self.classical.verify_sig(&representative, classical).is_ok()
    }
}

struct Private {
    scheme: &'static Composite,
    ml_dsa: Box<dyn PrecomputedPrivate>,
    classical: KeyPair,
}

impl PrecomputedPrivate for Private {
    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.ml_dsa) + self.ml_dsa.heap_bytes() + classical::HEAP_BYTES
    }

    fn sign(
        &self,
        backend: Backend,
        input: Input,
        rnd: Option<&[u8; 32]>,
    ) -> Result<Signed, SchemeError> {
        let representative = self.scheme.representative(input);
        let mut signed =
            self.ml_dsa.sign(backend, self.scheme.ml_dsa_input(&representative), rnd)?;
        // AWS-LC's ECDSA uses more stack than our own code, so more of it is wiped.
        let classical = wiping_stack_to::<{ 32 << 10 }, _>(|| self.classical.sign(&representative));
        signed.signature.extend(classical?);
        Ok(signed)
    }
}
