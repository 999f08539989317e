//! Private keys: compact, or precomputed.

use std::fmt;

use lattisign_core_simd::Kernels;
use subtle::ConstantTimeEq;
use zeroize::ZeroizeOnDrop;

use super::{PrecomputedPublicKey, PublicKey};
use crate::batch::sign_one;
use crate::dilithium::{self, KeyPair, Secrets, SigningKey};
use crate::secret::{Secret, wiping_stack};
use crate::{Algorithm, Backend, Error, Input, Randomness, SecretBytes, Signed};

/// A private key in its compact form: a seed or, if it was imported without one, the standard's
/// expanded encoding. It is erased when dropped.
#[derive(Clone)]
pub struct PrivateKey {
    algorithm: Algorithm,
    form: Form,
}

#[derive(Clone)]
enum Form {
    Seed(Secret<u8>),
    /// Known to be consistent.
    Expanded(Secret<u8>),
}

impl PrivateKey {
    /// Draws a new seed from the operating system.
    ///
    /// # Errors
    /// If the system's generator fails.
    pub fn generate(algorithm: Algorithm) -> Result<Self, Error> {
        let mut seed = Secret::blank(algorithm.seed_len());
        getrandom::fill(&mut seed)?;
        Ok(Self { algorithm, form: Form::Seed(seed) })
    }

    /// The key that the standard's key generation makes from `seed`.
    ///
    /// # Errors
    /// If `seed` does not have [`Algorithm::seed_len`] bytes.
    pub fn from_seed(algorithm: Algorithm, seed: &[u8]) -> Result<Self, Error> {
        Error::check_length("seed", algorithm.seed_len(), seed)?;
        Ok(Self { algorithm, form: Form::Seed(Secret::copy_of(seed)) })
    }

    /// Reads the standard's expanded private key, and recomputes all of it that can be.
    ///
    /// # Errors
    /// If the length is wrong, or the key's parts do not belong together.
    pub fn from_expanded(
        algorithm: Algorithm,
        key: &[u8],
        backend: Backend,
    ) -> Result<Self, Error> {
        let (params, kernels) = (algorithm.params(), backend.kernels());
        Error::check_length("the expanded private key", params.private_key_bytes(), key)?;
        let consistent = wiping_stack(|| {
            let pair = KeyPair::from_expanded(kernels, params, key);
            pair.is_some_and(|pair| pair.encode_private(kernels).ct_eq(key).into())
        });
        if !consistent {
            return Err(Error::InconsistentKey);
        }
        Ok(Self { algorithm, form: Form::Expanded(Secret::copy_of(key)) })
    }

    /// The key's algorithm.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// The seed, unless the key came from [`Self::from_expanded`].
    pub fn seed(&self) -> Option<&[u8]> {
        match &self.form {
            Form::Seed(seed) => Some(seed),
            Form::Expanded(_) => None,
        }
    }

    /// The standard's expanded private key. This runs key generation.
    pub fn to_expanded(&self, backend: Backend) -> SecretBytes {
        let kernels = backend.kernels();
        SecretBytes(wiping_stack(|| self.key_pair(kernels).encode_private(kernels)))
    }

    /// The public key. This runs key generation.
    pub fn public_key(&self, backend: Backend) -> PublicKey {
        let bytes = wiping_stack(|| self.key_pair(backend.kernels()).public_key().into());
        PublicKey::new(self.algorithm, bytes)
    }

    /// Does all the work that depends on the key alone.
    pub fn precompute(&self, backend: Backend) -> PrecomputedPrivateKey {
        let kernels = backend.kernels();
        let (secrets, expanded, bytes) =
            wiping_stack(|| self.key_pair(kernels).precompute(kernels));
        let key = PublicKey::new(self.algorithm, bytes.into());
        PrecomputedPrivateKey { secrets, public: PrecomputedPublicKey { key, backend, expanded } }
    }

    /// Expands the key, signs once, and forgets the expansion. To sign more than once, use
    /// [`Self::precompute`]: the signatures are the same.
    ///
    /// # Errors
    /// As [`PrecomputedPrivateKey::sign`].
    pub fn sign(
        &self,
        backend: Backend,
        input: Input<'_>,
        randomness: Randomness,
    ) -> Result<Signed, Error> {
        let Form::Expanded(encoded) = &self.form else {
            return self.precompute(backend).sign(input, randomness);
        };
        let kernels = backend.kernels();
        wiping_stack(|| {
            dilithium::with_signing_key(kernels, self.algorithm.params(), encoded, |key| {
                sign_one(kernels, key, input, randomness)
            })
        })
    }

    fn key_pair(&self, kernels: &dyn Kernels) -> KeyPair {
        let params = self.algorithm.params();
        match &self.form {
            Form::Seed(seed) => KeyPair::from_seed(kernels, params, seed),
            Form::Expanded(key) => {
                KeyPair::from_expanded(kernels, params, key).expect("the key was checked")
            }
        }
    }
}

impl ZeroizeOnDrop for PrivateKey {}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrivateKey").field("algorithm", &self.algorithm).finish_non_exhaustive()
    }
}

/// A private key with its matrix and secrets expanded, for signing many times. Its secrets are
/// erased when it is dropped.
pub struct PrecomputedPrivateKey {
    secrets: Secrets,
    public: PrecomputedPublicKey,
}

impl PrecomputedPrivateKey {
    /// Signs `input`.
    ///
    /// # Errors
    /// If a context, μ or digest has a wrong length, or the system's generator fails.
    pub fn sign(&self, input: Input<'_>, randomness: Randomness) -> Result<Signed, Error> {
        let kernels = self.public.backend.kernels();
        wiping_stack(|| sign_one(kernels, self.signing_key(), input, randomness))
    }

    /// The public half, which shares the matrix.
    pub fn public(&self) -> &PrecomputedPublicKey {
        &self.public
    }

    /// The key's algorithm.
    pub fn algorithm(&self) -> Algorithm {
        self.public.algorithm()
    }

    /// The memory that the key takes, its public half included.
    pub fn memory_bytes(&self) -> usize {
        size_of::<Secrets>() + self.secrets.heap_bytes() + self.public.memory_bytes()
    }

    pub(crate) fn signing_key(&self) -> SigningKey<'_> {
        self.public.expanded.signing_key(&self.secrets)
    }
}

impl ZeroizeOnDrop for PrecomputedPrivateKey {}

impl fmt::Debug for PrecomputedPrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrecomputedPrivateKey")
            .field("public", &self.public)
            .finish_non_exhaustive()
    }
}
