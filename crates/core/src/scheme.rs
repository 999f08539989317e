//! The traits that a scheme implements to become a row in the table of algorithms.
//!
//! The key types check lengths, inputs and the kind of algorithm first, draw the randomness and
//! wipe the stack afterwards, so a scheme does none of that.

use std::any::Any;
use std::sync::Arc;

use crate::family::Family;
use crate::scheme_error::SchemeError;
use crate::secret::Secret;
use crate::{Backend, Encapsulated, Input, Randomness, Rejection, Signed, StandIn};

/// One parameter set of a scheme.
pub(crate) trait Scheme: Sync {
    fn sizes(&self) -> Sizes;

    /// Only the classical schemes have one.
    fn family(&self) -> Option<Family> {
        None
    }

    /// Whether a raw private key can be kept as the seed with which it begins.
    fn raw_key_begins_with_seed(&self) -> bool {
        false
    }

    fn rejection_reasons(&self) -> &'static [Rejection] {
        &[]
    }

    /// Returns the reason why the scheme cannot sign `input`, if there is one. The text completes
    /// the sentence "the algorithm cannot …".
    fn refuses_input(&self, input: Input) -> Option<&'static str> {
        input.extension_used()
    }

    /// Returns the reason why the scheme cannot sign an input that it would verify, or not with this
    /// randomness, worded in the same way.
    fn refuses_signing(&self, _: Input, randomness: Randomness) -> Option<&'static str> {
        self.refuses_randomness(randomness)
    }

    fn stand_in(&self) -> Option<StandIn> {
        None
    }

    /// Returns the reason why the scheme cannot use this randomness for a plain message, worded as
    /// for [`Self::refuses_input`].
    fn refuses_randomness(&self, _: Randomness) -> Option<&'static str> {
        None
    }

    /// Checks an encoded public key of the right length.
    fn check_public(&self, _key: &[u8]) -> Result<(), SchemeError> {
        Ok(())
    }

    /// Checks that the parts of an encoded private key of the right length belong together.
    fn check_private(&'static self, backend: Backend, key: &[u8]) -> Result<(), SchemeError>;

    /// Generates a new encoded private key, for a scheme that has no seed.
    fn generate_without_seed(&self) -> Result<Secret<u8>, SchemeError> {
        unreachable!("the scheme has a seed")
    }

    /// Returns the encoded private key that `seed` expands to.
    fn expand_seed(&'static self, backend: Backend, seed: &[u8]) -> Secret<u8>;

    fn precompute(&'static self, backend: Backend, key: KeyMaterial) -> Precomputed;

    fn precompute_public(&'static self, backend: Backend, key: &[u8])
    -> Arc<dyn PrecomputedPublic>;

    // The remaining methods work on a key that is not precomputed. A scheme overrides those that it
    // can do without precomputing the whole key.

    fn public_key(&'static self, backend: Backend, key: KeyMaterial) -> Box<[u8]> {
        self.precompute(backend, key).public_key
    }

    fn sign(
        &'static self,
        backend: Backend,
        key: KeyMaterial,
        input: Input,
        rnd: Option<&[u8; 32]>,
    ) -> Result<Signed, SchemeError> {
        self.precompute(backend, key).private.sign(backend, input, rnd)
    }

    fn verify(&'static self, backend: Backend, key: &[u8], input: Input, signature: &[u8]) -> bool {
        self.precompute_public(backend, key).verify(backend, input, signature)
    }

    fn encapsulate(&'static self, backend: Backend, key: &[u8], rnd: &[u8; 32]) -> Encapsulated {
        self.precompute_public(backend, key).encapsulate(backend, rnd)
    }

    fn decapsulate(
        &'static self,
        backend: Backend,
        key: KeyMaterial,
        ciphertext: &[u8],
    ) -> Secret<u8> {
        self.precompute(backend, key).private.decapsulate(backend, ciphertext)
    }
}

/// Lengths in bytes. A scheme has either signatures or ciphertexts.
pub(crate) struct Sizes {
    pub(crate) seed: Option<usize>,
    pub(crate) public_key: usize,
    pub(crate) private_key: usize,
    /// The maximum length of a signature.
    pub(crate) signature: Option<usize>,
    pub(crate) ciphertext: Option<usize>,
}

/// A private key that has been checked.
#[derive(Clone, Copy)]
pub(crate) enum KeyMaterial<'a> {
    Seed(&'a [u8]),
    Expanded(&'a [u8]),
}

pub(crate) struct Precomputed {
    /// The private half, which may keep a reference to `public`.
    pub(crate) private: Box<dyn PrecomputedPrivate>,
    pub(crate) public: Arc<dyn PrecomputedPublic>,
    pub(crate) public_key: Box<[u8]>,
}

/// A precomputed public key.
pub(crate) trait PrecomputedPublic: Any + Send + Sync {
    /// The number of bytes that the key owns on the heap.
    fn heap_bytes(&self) -> usize;

    /// Returns whether `signature` is valid. It may have any length.
    fn verify(&self, _: Backend, _: Input, _signature: &[u8]) -> bool {
        unreachable!("a KEM refuses every input")
    }

    fn encapsulate(&self, _: Backend, _rnd: &[u8; 32]) -> Encapsulated {
        unreachable!("the scheme has no ciphertexts")
    }
}

/// A precomputed private key, which wipes its secrets when it is dropped.
pub(crate) trait PrecomputedPrivate: Any + Send + Sync {
    /// The number of bytes that the key owns on the heap, without the public half.
    fn heap_bytes(&self) -> usize;

    /// Signs the input. `rnd` is `None` for a deterministic signature.
    fn sign(&self, _: Backend, _: Input, _rnd: Option<&[u8; 32]>) -> Result<Signed, SchemeError> {
        unreachable!("a KEM refuses every input")
    }

    /// Returns the shared secret.
    fn decapsulate(&self, _: Backend, _ciphertext: &[u8]) -> Secret<u8> {
        unreachable!("the scheme has no ciphertexts")
    }
}
