//! What a scheme implements to become a row in the table of algorithms.
//!
//! The key types check lengths, inputs and the kind of algorithm first, draw the randomness and
//! wipe the stack afterwards, so a scheme does none of that.

use std::any::Any;
use std::sync::Arc;

use crate::secret::Secret;
use crate::{Backend, Encapsulated, Error, Input, Randomness, Rejection, Signed, StandIn};

/// One parameter set of a scheme.
pub(crate) trait Scheme: Sync {
    fn sizes(&self) -> Sizes;

    fn rejection_reasons(&self) -> &'static [Rejection] {
        &[]
    }

    /// What is wrong with signing `input`, to follow "the algorithm cannot".
    fn refuses_input(&self, input: Input) -> Option<&'static str> {
        input.beyond_a_plain_message()
    }

    fn stand_in(&self) -> Option<StandIn> {
        None
    }

    /// As [`Self::refuses_input`].
    fn refuses_randomness(&self, _: Randomness) -> Option<&'static str> {
        None
    }

    /// Checks an encoded public key of the right length.
    fn check_public(&self, _key: &[u8]) -> Result<(), Error> {
        Ok(())
    }

    /// Checks that the parts of an encoded private key of the right length belong together.
    fn check_private(&'static self, backend: Backend, key: &[u8]) -> Result<(), Error>;

    /// A new encoded private key, for a scheme that has no seed.
    fn generate_without_seed(&self) -> Result<Secret<u8>, Error> {
        unreachable!("the scheme has a seed")
    }

    /// The encoded private key that `seed` stands for.
    fn expand_seed(&'static self, backend: Backend, seed: &[u8]) -> Secret<u8>;

    fn precompute(&'static self, backend: Backend, key: Material) -> Precomputed;

    fn precompute_public(&'static self, backend: Backend, key: &[u8]) -> Arc<dyn HeldPublic>;

    // The cold operations. A scheme overrides those that need less than a whole precomputed key.

    fn public_key(&'static self, backend: Backend, key: Material) -> Box<[u8]> {
        self.precompute(backend, key).public_key
    }

    fn sign(
        &'static self,
        backend: Backend,
        key: Material,
        input: Input,
        rnd: Option<&[u8; 32]>,
    ) -> Result<Signed, Error> {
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
        key: Material,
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
    /// The longest.
    pub(crate) signature: Option<usize>,
    pub(crate) ciphertext: Option<usize>,
}

/// A private key that has been checked.
#[derive(Clone, Copy)]
pub(crate) enum Material<'a> {
    Seed(&'a [u8]),
    Expanded(&'a [u8]),
}

pub(crate) struct Precomputed {
    /// It may hold on to `public`.
    pub(crate) private: Box<dyn HeldPrivate>,
    pub(crate) public: Arc<dyn HeldPublic>,
    pub(crate) public_key: Box<[u8]>,
}

/// A precomputed public key.
pub(crate) trait HeldPublic: Any + Send + Sync {
    /// The memory behind its pointers.
    fn heap_bytes(&self) -> usize;

    /// `signature` may have any length.
    fn verify(&self, _: Backend, _: Input, _signature: &[u8]) -> bool {
        unreachable!("a KEM refuses every input")
    }

    fn encapsulate(&self, _: Backend, _rnd: &[u8; 32]) -> Encapsulated {
        unreachable!("the scheme has no ciphertexts")
    }
}

/// A precomputed private key, which wipes its secrets when it is dropped.
pub(crate) trait HeldPrivate: Any + Send + Sync {
    /// The memory behind its pointers, without the public half.
    fn heap_bytes(&self) -> usize;

    /// `rnd` is `None` for a deterministic signature.
    fn sign(&self, _: Backend, _: Input, _rnd: Option<&[u8; 32]>) -> Result<Signed, Error> {
        unreachable!("a KEM refuses every input")
    }

    /// The shared secret.
    fn decapsulate(&self, _: Backend, _ciphertext: &[u8]) -> Secret<u8> {
        unreachable!("the scheme has no ciphertexts")
    }
}
