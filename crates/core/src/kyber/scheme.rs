//! Implements the [`Scheme`] traits for ML-KEM and Kyber.

use std::sync::Arc;

use lattisign_core_simd::kyber::{Multiplier, NttPoly};

use super::engine::Engine;
use super::kem::Decapsulator;
use super::params::Params;
use super::workspace::Workspace;
use crate::scheme::{
    KeyMaterial, Precomputed, PrecomputedPrivate, PrecomputedPublic, Scheme, Sizes,
};
use crate::scheme_error::SchemeError;
use crate::scratch::Scratch;
use crate::secret::Secret;
use crate::shake::{Absorb, Shake256};
use crate::{Backend, Encapsulated, declassify};

impl Scheme for Params {
    fn sizes(&self) -> Sizes {
        Sizes {
            seed: Some(64),
            public_key: self.public_key_bytes(),
            private_key: self.private_key_bytes(),
            signature: None,
            ciphertext: Some(self.ciphertext_bytes()),
        }
    }

    fn check_public(&self, key: &[u8]) -> Result<(), SchemeError> {
        let reason = "the encapsulation key has a coefficient of 3329 or more";
        let valid = super::keygen::is_public_key(Backend::detect().kyber_kernels(), key);
        valid.then_some(()).ok_or_else(|| SchemeError::malformed(reason))
    }

    fn check_private(&'static self, backend: Backend, key: &[u8]) -> Result<(), SchemeError> {
        let valid = Engine::new(self, backend).is_private_key(&mut workspace()[0], key);
        valid.then_some(()).ok_or(SchemeError::InconsistentKey)
    }

    fn expand_seed(&'static self, backend: Backend, seed: &[u8]) -> Secret<u8> {
        let mut matrix = Scratch::take(self.matrix_entries());
        Engine::new(self, backend).generate(&mut workspace()[0], seed, &mut matrix)
    }

    fn public_key(&'static self, backend: Backend, key: KeyMaterial) -> Box<[u8]> {
        match key {
            KeyMaterial::Seed(seed) => self.public_key_in(&self.expand_seed(backend, seed)),
            KeyMaterial::Expanded(key) => self.public_key_in(key),
        }
    }

    fn precompute(&'static self, backend: Backend, key: KeyMaterial) -> Precomputed {
        let mut matrix: Box<[_]> = vec![NttPoly::ZERO; self.matrix_entries()].into();
        let mut s = Secret::zeroed(self.k);
        let engine = Engine::new(self, backend);
        let key = engine.expand_private(&mut workspace()[0], key, &mut matrix, &mut s, None);
        let parts = self.split_private(&key);
        let public = Arc::new(Public { params: self, matrix, hash: *parts.public_hash });
        let private = Private { public: Arc::clone(&public), s, z: Secret::copy_of(parts.z) };
        Precomputed { private: Box::new(private), public, public_key: self.public_key_in(&key) }
    }

    fn precompute_public(
        &'static self,
        backend: Backend,
        key: &[u8],
    ) -> Arc<dyn PrecomputedPublic> {
        let mut matrix: Box<[_]> = vec![NttPoly::ZERO; self.matrix_entries()].into();
        let hash = Engine::new(self, backend).expand_and_hash(key, &mut matrix);
        Arc::new(Public { params: self, matrix, hash })
    }

    fn encapsulate(&'static self, backend: Backend, key: &[u8], rnd: &[u8; 32]) -> Encapsulated {
        let (engine, mut matrix) =
            (Engine::new(self, backend), Scratch::take(self.matrix_entries()));
        let hash = engine.expand_and_hash(key, &mut matrix);
        engine.encapsulate(&mut workspace()[0], &matrix, &hash, rnd)
    }

    fn decapsulate(
        &'static self,
        backend: Backend,
        key: KeyMaterial,
        ciphertext: &[u8],
    ) -> Secret<u8> {
        let (engine, work) = (Engine::new(self, backend), &mut workspace()[0]);
        let (mut matrix, mut s) = (Scratch::take(self.matrix_entries()), Scratch::take(self.k));
        let (KeyMaterial::Seed(bytes) | KeyMaterial::Expanded(bytes)) = key;
        let (z, mut sponge) = (&bytes[bytes.len() - 32..], Shake256::EMPTY);
        let mut hash = engine.start_ciphertext_hash(&mut sponge, z, ciphertext);
        let key = engine.expand_private(work, key, &mut matrix, &mut s, Some(&mut hash));
        let public_hash = self.split_private(&key).public_hash;
        let key = Decapsulator { matrix: &matrix, s: &s, public_hash, z };
        engine.decapsulate(work, &key, ciphertext, &mut hash)
    }
}

impl Params {
    fn public_key_in(&self, private_key: &[u8]) -> Box<[u8]> {
        let mut key: Box<[u8]> = self.split_private(private_key).public_key.into();
        // These bytes are the public key.
        declassify::public_bytes(&mut key);
        key
    }
}

impl Engine {
    /// Fills `matrix`, and returns H(`key`).
    fn expand_and_hash(self, key: &[u8], matrix: &mut [NttPoly]) -> [u8; 32] {
        let mut sponge = Shake256::EMPTY;
        let mut hash = self.start_h(&mut sponge, key, 0);
        self.expand_public(key, matrix, Some(&mut hash));
        self.digest(&mut hash)
    }

    /// Fills `matrix` and `s`, and returns the encoded key. `hash` may run in a parallel lane.
    fn expand_private(
        self,
        work: &mut Workspace,
        key: KeyMaterial,
        matrix: &mut [NttPoly],
        s: &mut [Multiplier],
        hash: Option<&mut Absorb>,
    ) -> Secret<u8> {
        match key {
            KeyMaterial::Seed(seed) => {
                let key = self.generate(work, seed, matrix);
                self.transpose(matrix);
                s.clone_from_slice(&work.column[..s.len()]);
                key
            }
            KeyMaterial::Expanded(key) => {
                let parts = self.params.split_private(key);
                self.expand_public(parts.public_key, matrix, hash);
                self.expand_secret(work, parts.s, s);
                Secret::copy_of(key)
            }
        }
    }
}

fn workspace() -> Scratch<Workspace> {
    Scratch::take(1)
}

struct Public {
    params: &'static Params,
    matrix: Box<[NttPoly]>,
    hash: [u8; 32],
}

impl PrecomputedPublic for Public {
    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.matrix)
    }

    fn encapsulate(&self, backend: Backend, rnd: &[u8; 32]) -> Encapsulated {
        Engine::new(self.params, backend).encapsulate(
            &mut workspace()[0],
            &self.matrix,
            &self.hash,
            rnd,
        )
    }
}

struct Private {
    public: Arc<Public>,
    s: Secret<Multiplier>,
    z: Secret<u8>,
}

impl PrecomputedPrivate for Private {
    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.s) + self.z.len()
    }

    fn decapsulate(&self, backend: Backend, ciphertext: &[u8]) -> Secret<u8> {
        let Public { params, matrix, hash: public_hash } = &*self.public;
        let (engine, mut sponge) = (Engine::new(params, backend), Shake256::EMPTY);
        let mut hash = engine.start_ciphertext_hash(&mut sponge, &self.z, ciphertext);
        let key = Decapsulator { matrix, s: &self.s, public_hash, z: &self.z };
        engine.decapsulate(&mut workspace()[0], &key, ciphertext, &mut hash)
    }
}
