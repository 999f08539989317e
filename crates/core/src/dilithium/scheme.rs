//! Implements the [`Scheme`] traits for ML-DSA and Dilithium.

use std::sync::Arc;

use lattisign_core_simd::Kernels;
use subtle::ConstantTimeEq;

use super::keygen::KeyPair;
use super::keys::{Private, Public, SigningKey, with_signing_key};
use super::params::{Params, Revision};
use super::sign::{SignTask, sign};
use super::verify::{VerifyTask, verify};
use crate::scheme::{
    KeyMaterial, Precomputed, PrecomputedPrivate, PrecomputedPublic, Scheme, Sizes,
};
use crate::scheme_error::SchemeError;
use crate::secret::Secret;
use crate::{Backend, Input, Rejection, Signed, StandIn, declassify};

impl Scheme for Params {
    fn sizes(&self) -> Sizes {
        Sizes {
            seed: Some(self.seed_bytes()),
            public_key: self.public_key_bytes(),
            private_key: self.private_key_bytes(),
            signature: Some(self.signature_bytes()),
            ciphertext: None,
        }
    }

    fn rejection_reasons(&self) -> &'static [Rejection] {
        &[Rejection::ZNorm, Rejection::R0Norm, Rejection::Ct0Norm, Rejection::HintCount]
    }

    fn refuses_input(&self, input: Input) -> Option<&'static str> {
        let is_classical = matches!(input, Input::Classical { .. });
        input.extension_used().filter(|_| self.revision != Revision::Fips204 || is_classical)
    }

    fn stand_in(&self) -> Option<StandIn> {
        (self.revision == Revision::Fips204).then_some(StandIn::Mu)
    }

    fn check_private(&'static self, backend: Backend, key: &[u8]) -> Result<(), SchemeError> {
        let kernels = backend.kernels();
        let pair =
            KeyPair::from_expanded(kernels, self, key).ok_or(SchemeError::InconsistentKey)?;
        // Whether the key is refused is public.
        match declassify::public(pair.encode_private(kernels).ct_eq(key).unwrap_u8()) {
            0 => Err(SchemeError::InconsistentKey),
            _ => Ok(()),
        }
    }

    fn expand_seed(&'static self, backend: Backend, seed: &[u8]) -> Secret<u8> {
        KeyPair::from_seed(backend.kernels(), self, seed).encode_private(backend.kernels())
    }

    fn precompute(&'static self, backend: Backend, key: KeyMaterial) -> Precomputed {
        let kernels = backend.kernels();
        let (secrets, public, public_key) = self.key_pair(kernels, key).precompute(kernels);
        let public = Arc::new(public);
        let private = Box::new(Private { secrets, public: public.clone() });
        Precomputed { private, public, public_key: public_key.into() }
    }

    fn precompute_public(
        &'static self,
        backend: Backend,
        key: &[u8],
    ) -> Arc<dyn PrecomputedPublic> {
        Arc::new(Public::decode(backend.kernels(), self, key))
    }

    fn public_key(&'static self, backend: Backend, key: KeyMaterial) -> Box<[u8]> {
        self.key_pair(backend.kernels(), key).public_key().into()
    }

    fn sign(
        &'static self,
        backend: Backend,
        key: KeyMaterial,
        input: Input,
        rnd: Option<&[u8; 32]>,
    ) -> Result<Signed, SchemeError> {
        let KeyMaterial::Expanded(encoded) = key else {
            return self.precompute(backend, key).private.sign(backend, input, rnd);
        };
        let kernels = backend.kernels();
        with_signing_key(kernels, self, encoded, |key| sign_one(kernels, key, input, rnd))
    }
}

impl Params {
    fn key_pair(&'static self, kernels: &dyn Kernels, key: KeyMaterial) -> KeyPair {
        match key {
            KeyMaterial::Seed(seed) => KeyPair::from_seed(kernels, self, seed),
            KeyMaterial::Expanded(key) => {
                KeyPair::from_expanded(kernels, self, key).expect("the key was checked")
            }
        }
    }
}

impl PrecomputedPublic for Public {
    fn heap_bytes(&self) -> usize {
        self.matrix.heap_bytes()
    }

    fn verify(&self, backend: Backend, input: Input, signature: &[u8]) -> bool {
        let (task, mut valid) = (VerifyTask { key: self, input, signature }, false);
        verify(backend.kernels(), &[task], |_| valid = true);
        valid
    }
}

impl PrecomputedPrivate for Private {
    fn heap_bytes(&self) -> usize {
        self.secrets.heap_bytes()
    }

    fn sign(
        &self,
        backend: Backend,
        input: Input,
        rnd: Option<&[u8; 32]>,
    ) -> Result<Signed, SchemeError> {
        sign_one(backend.kernels(), self.signing_key(), input, rnd)
    }
}

fn sign_one(
    kernels: &dyn Kernels,
    key: SigningKey,
    input: Input,
    rnd: Option<&[u8; 32]>,
) -> Result<Signed, SchemeError> {
    let mut signed = Err(SchemeError::TooManyAttempts);
    sign(kernels, &[SignTask { key, input, rnd }], |_, result| signed = result);
    signed
}
