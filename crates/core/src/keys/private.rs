//! Private keys, in compact and in precomputed form.

use std::fmt;

use zeroize::{ZeroizeOnDrop, Zeroizing};

use super::public::{PrecomputedPublicKey, PublicKey};
use crate::scheme::{KeyMaterial, Precomputed, PrecomputedPrivate};
use crate::scheme_error::SchemeError;
use crate::secret::{Secret, wiping_stack};
use crate::{Algorithm, Backend, Error, Input, Randomness, SecretBytes, Signed, random};

/// A private key in its compact form: a seed or, if it was imported without one, the standard's
/// raw encoding. It is erased when dropped.
#[derive(Clone)]
pub struct PrivateKey {
    algorithm: Algorithm,
    form: Form,
}

#[derive(Clone)]
enum Form {
    Seed(Secret<u8>),
    /// A raw private key that has passed its scheme's checks.
    Expanded(Secret<u8>),
}

impl PrivateKey {
    /// Makes a new key with randomness from the operating system.
    ///
    /// # Errors
    /// If the system's generator fails.
    pub fn generate(algorithm: Algorithm) -> Result<Self, Error> {
        let Some(len) = algorithm.seed_len() else {
            let key = wiping_stack(|| algorithm.scheme().generate_without_seed())?;
            return Ok(Self { algorithm, form: Form::Expanded(key) });
        };
        let mut seed = Secret::zeroed(len);
        random::fill(&mut seed)?;
        Ok(Self { algorithm, form: Form::Seed(seed) })
    }

    /// The key that the standard's key generation makes from `seed`.
    ///
    /// # Errors
    /// If `seed` does not have [`Algorithm::seed_len`] bytes, or the algorithm has no seed.
    pub fn from_seed(algorithm: Algorithm, seed: &[u8]) -> Result<Self, Error> {
        let what = "be made from a seed: give its whole private key";
        let len = algorithm.seed_len().ok_or(Error::Unsupported { algorithm, what })?;
        Error::check_length("seed", len, seed)?;
        Ok(Self { algorithm, form: Form::Seed(Secret::copy_of(seed)) })
    }

    /// Reads the standard's raw private key, which is the expanded key or a hybrid's two halves,
    /// and checks every part that can be recomputed. For a seed, use [`Self::from_seed`].
    ///
    /// # Errors
    /// If the length is wrong, or the key's parts do not belong together.
    pub fn from_bytes(algorithm: Algorithm, bytes: &[u8], backend: Backend) -> Result<Self, Error> {
        Error::check_length("the private key", algorithm.private_key_len(), bytes)?;
        wiping_stack(|| algorithm.scheme().check_private(backend, bytes))?;
        if let Some(length) =
            algorithm.seed_len().filter(|_| algorithm.scheme().raw_key_begins_with_seed())
        {
            return Self::from_seed(algorithm, &bytes[..length]);
        }
        Ok(Self { algorithm, form: Form::Expanded(Secret::copy_of(bytes)) })
    }

    /// The key's algorithm.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// The seed, unless the key came from [`Self::from_bytes`] or its algorithm has none. A raw key of
    /// Ed25519 or SLH-DSA holds its seed.
    pub fn seed(&self) -> Option<&[u8]> {
        match &self.form {
            Form::Seed(seed) => Some(seed),
            Form::Expanded(_) => None,
        }
    }

    /// The standard's raw private key. From a seed, this runs key generation; [`Self::seed`] is far
    /// smaller to store.
    pub fn to_bytes(&self, backend: Backend) -> SecretBytes {
        SecretBytes(match &self.form {
            Form::Seed(seed) => wiping_stack(|| self.algorithm.scheme().expand_seed(backend, seed)),
            Form::Expanded(key) => key.clone(),
        })
    }

    /// The public key. This runs key generation.
    pub fn public_key(&self, backend: Backend) -> PublicKey {
        let bytes = wiping_stack(|| self.algorithm.scheme().public_key(backend, self.material()));
        PublicKey::new(self.algorithm, bytes)
    }

    /// Does the work that depends only on the key, so that later operations are faster.
    pub fn precompute(&self, backend: Backend) -> PrecomputedPrivateKey {
        let Precomputed { private, public, public_key } =
            wiping_stack(|| self.algorithm.scheme().precompute(backend, self.material()));
        let key = PublicKey::new(self.algorithm, public_key);
        let public = PrecomputedPublicKey { key, backend, inner: public };
        PrecomputedPrivateKey { inner: private, public }
    }

    /// Expands the key, signs once, and discards the expansion. To sign more than once, use
    /// [`Self::precompute`]: the signatures are the same.
    ///
    /// # Errors
    /// As [`PrecomputedPrivateKey::sign`].
    pub fn sign(
        &self,
        input: Input<'_>,
        randomness: Randomness,
        backend: Backend,
    ) -> Result<Signed, Error> {
        checked_sign(self.algorithm, input, randomness, |rnd| {
            self.algorithm.scheme().sign(backend, self.material(), input, rnd)
        })
    }

    /// Expands the key, decapsulates once, and discards the expansion.
    ///
    /// # Errors
    /// As [`PrecomputedPrivateKey::decapsulate`].
    pub fn decapsulate(&self, ciphertext: &[u8], backend: Backend) -> Result<SecretBytes, Error> {
        checked_decapsulate(self.algorithm, ciphertext, || {
            self.algorithm.scheme().decapsulate(backend, self.material(), ciphertext)
        })
    }

    pub(super) fn material(&self) -> KeyMaterial<'_> {
        match &self.form {
            Form::Seed(seed) => KeyMaterial::Seed(seed),
            Form::Expanded(key) => KeyMaterial::Expanded(key),
        }
    }
}

impl ZeroizeOnDrop for PrivateKey {}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrivateKey").field("algorithm", &self.algorithm).finish_non_exhaustive()
    }
}

/// A private key with its matrix and secrets expanded, for use many times. Its secrets are
/// erased when it is dropped.
pub struct PrecomputedPrivateKey {
    pub(crate) inner: Box<dyn PrecomputedPrivate>,
    public: PrecomputedPublicKey,
}

impl PrecomputedPrivateKey {
    /// Signs `input`.
    ///
    /// # Errors
    /// If a context, μ or digest has a wrong length, the algorithm cannot honour `input` or
    /// `randomness`, or the system's generator fails.
    pub fn sign(&self, input: Input<'_>, randomness: Randomness) -> Result<Signed, Error> {
        checked_sign(self.algorithm(), input, randomness, |rnd| {
            self.inner.sign(self.public.backend, input, rnd)
        })
    }

    /// Recovers the shared secret. A ciphertext that was altered gives an unrelated secret rather
    /// than an error.
    ///
    /// # Errors
    /// If the algorithm is not a KEM, or `ciphertext` has the wrong length.
    pub fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, Error> {
        checked_decapsulate(self.algorithm(), ciphertext, || {
            self.inner.decapsulate(self.public.backend, ciphertext)
        })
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
        size_of_val(&*self.inner) + self.inner.heap_bytes() + self.public.memory_bytes()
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

fn checked_sign(
    algorithm: Algorithm,
    input: Input,
    randomness: Randomness,
    sign: impl FnOnce(Option<&[u8; 32]>) -> Result<Signed, SchemeError>,
) -> Result<Signed, Error> {
    algorithm.check_signing(input, randomness)?;
    let mut rnd = Zeroizing::new([0; 32]);
    Ok(wiping_stack(|| sign(randomness.resolve(&mut rnd, random::fill)?))?)
}

fn checked_decapsulate(
    algorithm: Algorithm,
    ciphertext: &[u8],
    decapsulate: impl FnOnce() -> Secret<u8>,
) -> Result<SecretBytes, Error> {
    Error::check_length("the ciphertext", algorithm.check_kem()?, ciphertext)?;
    Ok(SecretBytes(wiping_stack(decapsulate)))
}
