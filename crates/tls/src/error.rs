//! The crate's one error type.

/// Why TLS cannot be set up. The message names the setting, the file and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);
