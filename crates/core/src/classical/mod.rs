//! Ed25519, ECDSA and RSA, for keys that move here before they become post-quantum. AWS-LC computes
//! them, and wipes its own copies of a key.

pub(crate) mod ecdsa;
pub(crate) mod ed25519;
mod hashing;
pub(crate) mod rsa;
mod rsa_other;

use std::sync::Arc;

use crate::scheme::{Precomputed, PrecomputedPrivate, PrecomputedPublic};
use crate::scheme_error::SchemeError;
use crate::secret::{Secret, wiping_stack_to};
use crate::signed::{Attempts, Signed};
use crate::{Backend, Input, declassify};

/// A private key that AWS-LC has parsed.
trait KeyPair: Send + Sync + 'static {
    /// An estimate, because AWS-LC does not report what it allocates.
    fn heap_bytes(&self) -> usize;

    /// The input has been checked. With a valid key this fails only if the random generator does.
    fn sign(&self, input: Input) -> Option<Vec<u8>>;
}

struct Private<K>(K);

impl<K: KeyPair> PrecomputedPrivate for Private<K> {
    fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    fn sign(&self, _: Backend, input: Input, _: Option<&[u8; 32]>) -> Result<Signed, SchemeError> {
        let mut signature = wiping_stack(|| self.0.sign(input)).ok_or(SchemeError::Random)?;
        declassify::public_bytes(&mut signature);
        Ok(Signed { signature, attempts: Attempts::FIRST })
    }
}

fn precomputed(
    pair: impl KeyPair,
    public_key: &[u8],
    parse: impl FnOnce(&[u8]) -> Arc<dyn PrecomputedPublic>,
) -> Precomputed {
    let mut public_key: Box<[u8]> = public_key.into();
    declassify::public_bytes(&mut public_key);
    Precomputed { private: Box::new(Private(pair)), public: parse(&public_key), public_key }
}

/// Copies a key for AWS-LC. It stays secret, and is exempt from our constant-time check only
/// because none of our code computes with it.
fn for_aws_lc(key: &[u8]) -> Secret<u8> {
    let mut copy = Secret::copy_of(key);
    declassify::public_bytes(&mut copy);
    copy
}

/// AWS-LC uses more stack than our own code, so more of it is wiped.
fn wiping_stack<R>(work: impl FnOnce() -> R) -> R {
    wiping_stack_to::<{ 32 << 10 }, R>(work)
}

const CHECKED: &str = "the key was checked";
const NO_PROVIDED_RANDOMNESS: &str = "take the caller's randomness";
