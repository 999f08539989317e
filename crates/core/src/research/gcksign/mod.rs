//! GCKSign (Woo, Lee and Park): Fiat–Shamir with aborts over t = Σ aᵢ·sᵢ, with no error term and
//! no rounding. The published parameters are not secure: see [`WARNING`].

mod keys;
mod params;
mod sample;
mod signature;
mod tag;

use std::sync::Arc;

use keys::{Private, Public};
use params::Params;
pub(crate) use params::{II, III, V};

use super::SEED_BYTES;
use crate::scheme::{KeyMaterial, Precomputed, PrecomputedPublic, Scheme, Sizes};
use crate::scheme_error::SchemeError;
use crate::secret::Secret;
use crate::{Backend, Rejection};

pub(crate) const WARNING: &str = "GCKSign is for study only: by this project's estimate, its \
    declassified parameters allow the private key to be recovered from the public key";

impl Scheme for Params {
    fn sizes(&self) -> Sizes {
        Sizes {
            seed: Some(SEED_BYTES),
            public_key: self.public_key_bytes(),
            private_key: self.private_key_bytes(),
            signature: Some(self.signature_bytes()),
            ciphertext: None,
        }
    }

    fn rejection_reasons(&self) -> &'static [Rejection] {
        &[Rejection::ZNorm]
    }

    fn check_public(&self, key: &[u8]) -> Result<(), SchemeError> {
        keys::check_public(self, key)
    }

    fn check_private(&'static self, _: Backend, key: &[u8]) -> Result<(), SchemeError> {
        keys::check_private(key)
    }

    fn expand_seed(&'static self, backend: Backend, seed: &[u8]) -> Secret<u8> {
        keys::generate(self, self.hasher(backend), seed)
    }

    fn precompute(&'static self, backend: Backend, key: KeyMaterial) -> Precomputed {
        let encoded = match key {
            KeyMaterial::Seed(seed) => self.expand_seed(backend, seed),
            KeyMaterial::Expanded(key) => Secret::copy_of(key),
        };
        let (private, public_key) = Private::decode(self, self.hasher(backend), encoded);
        Precomputed { public: private.public.clone(), private: Box::new(private), public_key }
    }

    fn precompute_public(
        &'static self,
        backend: Backend,
        key: &[u8],
    ) -> Arc<dyn PrecomputedPublic> {
        Arc::new(Public::decode(self, self.hasher(backend), key))
    }
}
