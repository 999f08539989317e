//! Public keys: encoded, or precomputed.

use std::fmt;

use crate::dilithium::{self, Public, VerifyTask};
use crate::{Algorithm, Backend, Error, Input};

/// A public key in the standard's encoding.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PublicKey {
    algorithm: Algorithm,
    bytes: Box<[u8]>,
}

impl PublicKey {
    /// Takes the standard's raw bytes.
    ///
    /// # Errors
    /// If there are not [`Algorithm::public_key_len`] of them.
    pub fn from_bytes(algorithm: Algorithm, bytes: &[u8]) -> Result<Self, Error> {
        Error::check_length("the public key", algorithm.public_key_len(), bytes)?;
        Ok(Self::new(algorithm, bytes.into()))
    }

    /// The key's algorithm.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// The standard's raw bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Does all the work that depends on the key alone.
    pub fn precompute(&self, backend: Backend) -> PrecomputedPublicKey {
        PrecomputedPublicKey { key: self.clone(), backend, expanded: self.expand(backend) }
    }

    /// Expands the key, verifies once, and forgets the expansion. To verify more than once, use
    /// [`Self::precompute`].
    ///
    /// # Errors
    /// As [`PrecomputedPublicKey::verify`].
    pub fn verify(
        &self,
        backend: Backend,
        input: Input<'_>,
        signature: &[u8],
    ) -> Result<bool, Error> {
        verify_one(backend, &self.expand(backend), input, signature)
    }

    pub(super) fn new(algorithm: Algorithm, bytes: Box<[u8]>) -> Self {
        Self { algorithm, bytes }
    }

    fn expand(&self, backend: Backend) -> Public {
        Public::decode(backend.kernels(), self.algorithm.params(), &self.bytes)
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({}, ", self.algorithm)?;
        self.bytes.iter().take(8).try_for_each(|byte| write!(f, "{byte:02x}"))?;
        f.write_str("…)")
    }
}

/// A public key with its matrix expanded, for verifying many times.
#[derive(Clone)]
pub struct PrecomputedPublicKey {
    pub(super) key: PublicKey,
    pub(crate) backend: Backend,
    pub(crate) expanded: Public,
}

impl PrecomputedPublicKey {
    /// Whether `signature` is valid. One that is wrong in any way, its length included, gives
    /// `Ok(false)`, so look at the value and not only at the `Result`.
    ///
    /// # Errors
    /// If a context, μ or digest has a wrong length.
    pub fn verify(&self, input: Input<'_>, signature: &[u8]) -> Result<bool, Error> {
        verify_one(self.backend, &self.expanded, input, signature)
    }

    /// The encoded key.
    pub fn public_key(&self) -> &PublicKey {
        &self.key
    }

    /// The key's algorithm.
    pub fn algorithm(&self) -> Algorithm {
        self.key.algorithm
    }

    /// The memory that the key takes.
    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.key.bytes.len() + self.expanded.heap_bytes()
    }
}

impl fmt::Debug for PrecomputedPublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PrecomputedPublicKey").field(&self.key).field(&self.backend).finish()
    }
}

fn verify_one(
    backend: Backend,
    key: &Public,
    input: Input,
    signature: &[u8],
) -> Result<bool, Error> {
    input.check()?;
    let mut valid = false;
    dilithium::verify(backend.kernels(), &[VerifyTask { key, input, signature }], |_| valid = true);
    Ok(valid)
}
