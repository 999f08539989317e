//! SLH-DSA as a row in the table of algorithms.

use std::sync::Arc;

use super::params::Params;
use super::signature::{SigningKey, verify};
use crate::scheme::{
    KeyMaterial, Precomputed, PrecomputedPrivate, PrecomputedPublic, Scheme, Sizes,
};
use crate::scheme_error::SchemeError;
use crate::secret::Secret;
use crate::{Attempts, Backend, Input, Signed, declassify};

impl Scheme for Params {
    fn sizes(&self) -> Sizes {
        Sizes {
            seed: Some(3 * self.n),
            public_key: 2 * self.n,
            private_key: 4 * self.n,
            signature: Some(self.signature_bytes()),
            ciphertext: None,
        }
    }

    fn raw_key_begins_with_seed(&self) -> bool {
        true
    }

    fn refuses_input(&self, input: Input) -> Option<&'static str> {
        match input {
            Input::Message { .. } | Input::Digest { .. } => None,
            _ => input.extension_used(),
        }
    }

    fn check_private(&'static self, backend: Backend, key: &[u8]) -> Result<(), SchemeError> {
        let mut stated = key[2 * self.n..].to_vec();
        // The second half is the public key.
        declassify::public_bytes(&mut stated);
        let derived = SigningKey::new(self, backend.kernels(), &key[..3 * self.n]);
        if derived.public_key() == stated { Ok(()) } else { Err(SchemeError::InconsistentKey) }
    }

    fn expand_seed(&'static self, backend: Backend, seed: &[u8]) -> Secret<u8> {
        SigningKey::new(self, backend.kernels(), seed).encoded
    }

    fn precompute(&'static self, backend: Backend, key: KeyMaterial) -> Precomputed {
        let (KeyMaterial::Seed(bytes) | KeyMaterial::Expanded(bytes)) = key;
        let private = Box::new(SigningKey::new(self, backend.kernels(), &bytes[..3 * self.n]));
        let public_key: Box<[u8]> = private.public_key().into();
        Precomputed { private, public: self.precompute_public(backend, &public_key), public_key }
    }

    fn precompute_public(&'static self, _: Backend, key: &[u8]) -> Arc<dyn PrecomputedPublic> {
        Arc::new(VerifyingKey { params: self, encoded: key.into() })
    }
}

struct VerifyingKey {
    params: &'static Params,
    encoded: Box<[u8]>,
}

impl PrecomputedPublic for VerifyingKey {
    fn heap_bytes(&self) -> usize {
        self.encoded.len()
    }

    fn verify(&self, backend: Backend, input: Input, signature: &[u8]) -> bool {
        input.with_formatted(|message| {
            verify(self.params, backend.kernels(), &self.encoded, message, signature)
        })
    }
}

impl PrecomputedPrivate for SigningKey {
    fn heap_bytes(&self) -> usize {
        self.encoded.len() + self.top.heap_bytes()
    }

    fn sign(
        &self,
        backend: Backend,
        input: Input,
        rnd: Option<&[u8; 32]>,
    ) -> Result<Signed, SchemeError> {
        let signature = input.with_formatted(|message| self.sign(backend.kernels(), message, rnd));
        Ok(Signed { signature, attempts: Attempts::FIRST })
    }
}
