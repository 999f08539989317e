//! The result of encapsulation.

use crate::SecretBytes;

/// A fresh secret, and the ciphertext from which the private key's holder recovers it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Encapsulated {
    /// The value to send to the holder of the private key.
    pub ciphertext: Vec<u8>,
    /// The shared secret, which has 32 bytes.
    pub shared_secret: SecretBytes,
}
