//! The crate's one error type.

use std::fmt::Display;

use crate::{Algorithm, PreHash};

/// Why an operation failed.
///
/// Messages hold no secret, and are fit to show to whoever sent the input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The signature is wrong in some way, which may be its length.
    #[error("the signature is invalid")]
    InvalidSignature,

    /// No algorithm has this name.
    #[error("unknown algorithm {}; the choices are {}", quoted(.0), list(Algorithm::all()))]
    UnknownAlgorithm(String),

    /// No pre-hash function has this name.
    #[error("unknown hash {}; the choices are {}", quoted(.0), list(PreHash::all()))]
    UnknownHash(String),

    /// No back end has this name.
    #[error("unknown back end {}; the choices are auto, portable, avx2, avx512", quoted(.0))]
    UnknownBackend(String),

    /// The processor lacks the instructions of this back end.
    #[error("this processor cannot run the {0} back end")]
    UnsupportedBackend(&'static str),

    /// A value of fixed size has another. It may be for another algorithm, or still in base64.
    #[error("{what} must be {expected} bytes, not {actual}")]
    #[non_exhaustive]
    WrongLength {
        /// The value, such as `seed`.
        what: &'static str,
        /// Its size in bytes.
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

    /// A key is of another algorithm than its type stands for.
    #[error("the key is {actual}, not {expected}")]
    #[non_exhaustive]
    WrongAlgorithm {
        /// The type's algorithm.
        expected: Algorithm,
        /// The key's.
        actual: Algorithm,
    },

    /// A context has more than 255 bytes.
    #[error("context must be at most 255 bytes, not {actual}")]
    #[non_exhaustive]
    ContextTooLong {
        /// The size that was given.
        actual: usize,
    },

    /// The parts of an expanded private key do not belong together. It is probably damaged.
    #[error("the expanded private key is inconsistent: its parts do not come from one key")]
    InconsistentKey,

    /// An encoded key cannot be read. The text says why.
    #[error("cannot read the key: {0}")]
    MalformedKey(String),

    /// The operating system gave no random bytes.
    #[error("the system's random number generator failed")]
    Random,

    /// Signing gave up. By chance this is rarer than one in 2²⁰⁰, so suspect faulty hardware.
    #[error("signing found no acceptable signature, which points to a hardware fault")]
    TooManyAttempts,
}

impl Error {
    pub(crate) fn unless_valid(valid: bool) -> Result<(), Self> {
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

/// A caller's text, escaped and cut short, so that it can stand in a log line.
pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(64).collect::<String>())
}

fn list(items: impl Iterator<Item = impl Display>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
