//! Computes μ incrementally, for a message that is too large to hold in memory.

use std::fmt;

use crate::checks::check_context;
use crate::input::MU_BYTES;
use crate::shake::Shake256;
use crate::{Backend, Error, Input, PublicKey};

/// Computes μ for a message that arrives in pieces, from the public key alone.
///
/// ```
/// use lattisign_core::{Algorithm, Backend, Input, MuHasher, PrivateKey, Randomness};
///
/// let backend = Backend::detect();
/// let key = PrivateKey::generate(Algorithm::ML_DSA_65)?.precompute(backend);
///
/// let mut hasher = MuHasher::new(key.public().public_key(), b"", backend)?;
/// hasher.update(b"a very ");
/// hasher.update(b"large file");
/// let signed = key.sign(Input::Mu(&hasher.finish()), Randomness::Hedged)?;
///
/// key.public().verify(Input::message(b"a very large file"), &signed.signature)?;
/// # Ok::<(), lattisign_core::Error>(())
/// ```
#[derive(Clone)]
pub struct MuHasher {
    backend: Backend,
    sponge: Shake256,
}

impl MuHasher {
    /// Starts a message for `key`. The resulting μ is valid for that key only.
    ///
    /// # Errors
    /// If `key` is not plain ML-DSA, or `context` has more than 255 bytes.
    pub fn new(key: &PublicKey, context: &[u8], backend: Backend) -> Result<Self, Error> {
        key.algorithm().check_input(Input::Mu(&[0; MU_BYTES]))?;
        check_context(context)?;
        let mut hasher = Self { backend, sponge: Shake256::EMPTY };
        hasher.update(key.as_bytes());
        let tr = hasher.clone().finish();
        hasher.sponge.start(&[&tr, &[0, context.len() as u8]]);
        hasher.update(context);
        Ok(hasher)
    }

    /// Appends a piece of the message.
    pub fn update(&mut self, bytes: &[u8]) {
        self.sponge.absorb(self.backend.kernels(), bytes);
    }

    /// Returns the value for [`Input::Mu`].
    pub fn finish(mut self) -> [u8; 64] {
        self.sponge.finish(self.backend.kernels());
        *self.sponge.output()
    }
}

impl fmt::Debug for MuHasher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MuHasher").finish_non_exhaustive()
    }
}
