//! Public keys, in encoded and in precomputed form.

use std::fmt;
use std::sync::Arc;

use zeroize::Zeroizing;

use crate::scheme::PrecomputedPublic;
use crate::secret::wiping_stack;
use crate::{Algorithm, Backend, Encapsulated, Error, Input, random};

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
    /// If the length is not [`Algorithm::public_key_len`], or the bytes are not a valid key.
    pub fn from_bytes(algorithm: Algorithm, bytes: &[u8]) -> Result<Self, Error> {
        Error::check_length("the public key", algorithm.public_key_len(), bytes)?;
        algorithm.scheme().check_public(bytes)?;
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

    /// Does the work that depends only on the key, so that later operations are faster.
    pub fn precompute(&self, backend: Backend) -> PrecomputedPublicKey {
        let inner = self.algorithm.scheme().precompute_public(backend, &self.bytes);
        PrecomputedPublicKey { key: self.clone(), backend, inner }
    }

    /// Expands the key, verifies once, and discards the expansion. To verify more than once, use
    /// [`Self::precompute`].
    ///
    /// # Errors
    /// As [`PrecomputedPublicKey::verify`].
    pub fn verify(
        &self,
        input: Input<'_>,
        signature: &[u8],
        backend: Backend,
    ) -> Result<(), Error> {
        self.algorithm.check_input(input)?;
        Error::check_verified(self.algorithm.scheme().verify(
            backend,
            &self.bytes,
            input,
            signature,
        ))
    }

    /// Expands the key, encapsulates once, and discards the expansion.
    ///
    /// # Errors
    /// As [`PrecomputedPublicKey::encapsulate`].
    pub fn encapsulate(&self, backend: Backend) -> Result<Encapsulated, Error> {
        self.algorithm.check_kem()?;
        let rnd = fresh_bytes()?;
        Ok(wiping_stack(|| self.algorithm.scheme().encapsulate(backend, &self.bytes, &rnd)))
    }

    pub(super) fn new(algorithm: Algorithm, bytes: Box<[u8]>) -> Self {
        Self { algorithm, bytes }
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({}, ", self.algorithm)?;
        self.bytes.iter().take(8).try_for_each(|byte| write!(f, "{byte:02x}"))?;
        f.write_str("…)")
    }
}

/// A public key with its matrix expanded, for use many times.
#[derive(Clone)]
pub struct PrecomputedPublicKey {
    pub(super) key: PublicKey,
    pub(crate) backend: Backend,
    pub(crate) inner: Arc<dyn PrecomputedPublic>,
}

impl PrecomputedPublicKey {
    /// Succeeds only if `signature` is valid.
    ///
    /// # Errors
    /// [`Error::InvalidSignature`]. Any other error means that the signature was not checked: a
    /// context, μ or digest has a wrong length, or the algorithm cannot honour `input`.
    pub fn verify(&self, input: Input<'_>, signature: &[u8]) -> Result<(), Error> {
        self.algorithm().check_input(input)?;
        Error::check_verified(self.inner.verify(self.backend, input, signature))
    }

    /// Makes a fresh shared secret for the holder of the private key.
    ///
    /// # Errors
    /// If the algorithm is not a KEM, or the system's generator fails.
    pub fn encapsulate(&self) -> Result<Encapsulated, Error> {
        self.encapsulate_with(&*fresh_bytes()?)
    }

    /// Encapsulates with given randomness, for test vectors. Whoever knows `randomness` knows the
    /// shared secret.
    #[doc(hidden)]
    pub fn encapsulate_with(&self, randomness: &[u8; 32]) -> Result<Encapsulated, Error> {
        self.algorithm().check_kem()?;
        Ok(wiping_stack(|| self.inner.encapsulate(self.backend, randomness)))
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
        size_of::<Self>()
            + self.key.bytes.len()
            + size_of_val(&*self.inner)
            + self.inner.heap_bytes()
    }
}

impl fmt::Debug for PrecomputedPublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PrecomputedPublicKey").field(&self.key).field(&self.backend).finish()
    }
}

fn fresh_bytes() -> Result<Zeroizing<[u8; 32]>, Error> {
    let mut bytes = Zeroizing::new([0; 32]);
    random::fill(&mut *bytes)?;
    Ok(bytes)
}
