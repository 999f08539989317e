//! BLISS (Ducas, Durmus, Lepoint and Lyubashevsky) and BLISS-B (Ducas): signatures over NTRU keys
//! with bimodal Gaussian masks.
//!
//! The two share their encodings and verification. BLISS bounds the secret shift S·c by discarding
//! keys; BLISS-B chooses the signs of c to keep the shift short, and so rejects fewer attempts.

mod coding;
#[cfg(feature = "unstable-fuzzing")]
pub mod fuzzing;
mod gaussian;
mod keygen;
mod keys;
mod n_kappa;
mod params;
mod sets;
mod signature;
mod tag;

use std::sync::Arc;

use keygen::KeyPair;
use keys::{Private, Public};
use params::Params;
pub(crate) use sets::{GREEDY, ORIGINAL};

use super::SEED_BYTES;
use crate::scheme::{KeyMaterial, Precomputed, PrecomputedPublic, Scheme, Sizes};
use crate::scheme_error::SchemeError;
use crate::secret::Secret;
use crate::{Backend, Rejection};

pub(crate) const WARNING: &str = "BLISS is for study only: it is not standardized, its security \
    claims date from 2013, and other implementations have lost their keys to side channels";

pub(crate) const TOY_WARNING: &str = "BLISS is for study only, and set 0 is a toy: even its authors claim at most 60 bits of security";

impl Scheme for Params {
    fn sizes(&self) -> Sizes {
        Sizes {
            seed: Some(SEED_BYTES),
            public_key: self.set.public_key_bytes(),
            private_key: self.set.private_key_bytes(),
            signature: Some(self.set.code.max_bytes),
            ciphertext: None,
        }
    }

    fn rejection_reasons(&self) -> &'static [Rejection] {
        &[Rejection::Bimodal, Rejection::SignatureNorm, Rejection::SignatureLength]
    }

    fn check_public(&self, key: &[u8]) -> Result<(), SchemeError> {
        keys::check_public(self.set, key)
    }

    fn check_private(&'static self, _: Backend, key: &[u8]) -> Result<(), SchemeError> {
        KeyPair::import(self, key).map(drop)
    }

    fn expand_seed(&'static self, backend: Backend, seed: &[u8]) -> Secret<u8> {
        self.key_pair(backend, KeyMaterial::Seed(seed)).private_key
    }

    fn precompute(&'static self, backend: Backend, key: KeyMaterial) -> Precomputed {
        let KeyPair { s, private_key, public_key } = self.key_pair(backend, key);
        let public = Arc::new(Public::decode(self.set, backend, &public_key));
        let private = Box::new(Private::new(self, public.clone(), &s, private_key));
        Precomputed { private, public, public_key }
    }

    fn precompute_public(
        &'static self,
        backend: Backend,
        key: &[u8],
    ) -> Arc<dyn PrecomputedPublic> {
        Arc::new(Public::decode(self.set, backend, key))
    }

    fn public_key(&'static self, backend: Backend, key: KeyMaterial) -> Box<[u8]> {
        self.key_pair(backend, key).public_key
    }
}

impl Params {
    fn key_pair(&self, backend: Backend, key: KeyMaterial) -> KeyPair {
        match key {
            KeyMaterial::Seed(seed) => KeyPair::generate(self, self.set.hasher(backend), seed),
            KeyMaterial::Expanded(key) => KeyPair::decode(self.set, key),
        }
    }
}
