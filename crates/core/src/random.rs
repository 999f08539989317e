//! The crate's only source of randomness.

use std::fmt;

use crate::declassify;
use crate::scheme_error::SchemeError;

/// Where a signature's randomness comes from. Verification is the same for all.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub enum Randomness {
    /// Fresh bytes from the operating system, mixed with the key and the message. It hardens signing
    /// against fault and side-channel attacks.
    #[default]
    Hedged,
    /// No randomness is used: the same key and input always give the same signature.
    Deterministic,
    /// The signature is hedged with the caller's bytes in place of the operating system's.
    Provided([u8; 32]),
}

impl Randomness {
    /// Returns the bytes for a scheme to mix in, if any. `draw` fills `buffer` for hedged signing.
    pub(crate) fn resolve(
        self,
        buffer: &mut [u8; 32],
        draw: impl FnOnce(&mut [u8]) -> Result<(), SchemeError>,
    ) -> Result<Option<&[u8; 32]>, SchemeError> {
        match self {
            Self::Hedged => draw(buffer)?,
            Self::Deterministic => return Ok(None),
            Self::Provided(bytes) => *buffer = bytes,
        }
        Ok(Some(buffer))
    }
}

impl fmt::Debug for Randomness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hedged => "Hedged",
            Self::Deterministic => "Deterministic",
            Self::Provided(_) => "Provided(..)",
        })
    }
}

/// Fills `secret` from the operating system. There is no fallback.
pub(crate) fn fill(secret: &mut [u8]) -> Result<(), SchemeError> {
    getrandom::fill(secret).map_err(|_| SchemeError::Random)?;
    declassify::secret_bytes(secret);
    Ok(())
}
