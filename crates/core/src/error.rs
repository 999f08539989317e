//! The crate's one error type.

use std::fmt::Display;

use crate::scheme_error::SchemeError;
use crate::{Algorithm, PreHash};

/// Why an operation failed.
///
/// Messages hold no secret, and are fit to show to whoever sent the input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The signature is not valid. That includes a signature of the wrong length.
    #[error("the signature is invalid")]
    InvalidSignature,

    /// No algorithm has this name.
    #[error("unknown algorithm {}; the choices are {}", quoted(.0), list(Algorithm::all()))]
    UnknownAlgorithm(String),

    /// No pre-hash function has this name.
    #[error("unknown hash {}; the choices are {}", quoted(.0), list(PreHash::all()))]
    UnknownHash(String),

    /// No back end has this name.
    #[error("unknown back end {}; the choices are auto, portable, avx2, avx512, neon, neon-sha3", quoted(.0))]
    UnknownBackend(String),

    /// The processor lacks the instructions of this back end.
    #[error("this processor cannot run the {0} back end")]
    UnsupportedBackend(&'static str),

    /// A value has the wrong length. It may be for another algorithm, or still be in base64.
    #[error("{what} must be {expected} bytes, not {actual}")]
    #[non_exhaustive]
    WrongLength {
        /// The name of the value, such as `seed`.
        what: &'static str,
        /// The required size in bytes.
        expected: usize,
        /// The size that was given.
        actual: usize,
    },

    /// The algorithm lacks an operation, or cannot honour an input or option.
    #[error("{algorithm} cannot {what}")]
    #[non_exhaustive]
    Unsupported {
        /// The key's algorithm.
        algorithm: Algorithm,
        /// What was asked of it, such as `take a context`.
        what: &'static str,
    },

    /// A key's algorithm is not the one that the key type requires.
    #[error("the key is {actual}, not {expected}")]
    #[non_exhaustive]
    WrongAlgorithm {
        /// The algorithm that the type requires.
        expected: Algorithm,
        /// The key's algorithm.
        actual: Algorithm,
    },

    /// A context has more than 255 bytes.
    #[error("context must be at most 255 bytes, not {actual}")]
    #[non_exhaustive]
    ContextTooLong {
        /// The size that was given.
        actual: usize,
    },

    /// The parts of a private key do not belong together. It is probably damaged.
    #[error("the private key is inconsistent: its parts do not come from one key")]
    InconsistentKey,

    /// An encoded key cannot be read. The text says why.
    #[error("cannot read the key: {0}")]
    MalformedKey(String),

    /// The operating system gave no random bytes.
    #[error("the system's random number generator failed")]
    Random,

    /// Signing reached its limit of attempts. The probability of that is below 2⁻²⁰⁰, so suspect
    /// faulty hardware.
    #[error("signing found no acceptable signature, which points to a hardware fault")]
    TooManyAttempts,
}

impl Error {
    pub(crate) fn check_verified(valid: bool) -> Result<(), Self> {
        valid.then_some(()).ok_or(Self::InvalidSignature)
    }

    pub(crate) fn malformed(reason: impl Into<String>) -> Self {
        Self::MalformedKey(reason.into())
    }

    pub(crate) fn check_length(
        what: &'static str,
        expected: usize,
        bytes: &[u8],
    ) -> Result<(), Self> {
        match bytes.len() {
            actual if actual == expected => Ok(()),
            actual => Err(Self::WrongLength { what, expected, actual }),
        }
    }
}

impl From<SchemeError> for Error {
    fn from(error: SchemeError) -> Self {
        match error {
            SchemeError::InconsistentKey => Self::InconsistentKey,
            SchemeError::MalformedKey(reason) => Self::MalformedKey(reason),
            SchemeError::Random => Self::Random,
            SchemeError::TooManyAttempts => Self::TooManyAttempts,
        }
    }
}

/// Escapes and truncates a caller's text, so that it is safe in a log line.
pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(64).collect::<String>())
}

fn list(items: impl Iterator<Item = impl Display>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
