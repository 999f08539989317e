//! The errors of the schemes.
//!
//! The public [`Error`](crate::Error) can name an algorithm, so it depends on the table of schemes.
//! The schemes return this type instead, and the key types convert it.

/// Each variant becomes the [`Error`](crate::Error) of the same name.
#[derive(Clone, Debug)]
pub(crate) enum SchemeError {
    InconsistentKey,
    MalformedKey(String),
    Random,
    TooManyAttempts,
}

impl SchemeError {
    pub(crate) fn malformed(reason: impl Into<String>) -> Self {
        Self::MalformedKey(reason.into())
    }
}
