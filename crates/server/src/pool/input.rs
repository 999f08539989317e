//! What is signed or verified, as it waits in the queue.

use bytes::Bytes;
use lattisign_core::{ClassicalOptions, Input, PreHash};

/// The time of a longer input is mostly hashing, and says little about the algorithm.
pub(super) const MAX_TYPICAL_INPUT_BYTES: usize = 8 << 10;

/// An [`Input`] that owns its bytes, so that it can wait in the queue.
pub(crate) enum OwnedInput {
    Message { message: Bytes, context: Bytes },
    Mu(Bytes),
    Digest { hash: PreHash, digest: Bytes, context: Bytes },
    Classical { data: Bytes, options: ClassicalOptions },
}

impl OwnedInput {
    /// A message with no context, as JOSE and X.509 sign it.
    pub(crate) fn message(message: &[u8], options: Option<ClassicalOptions>) -> Self {
        let message = Bytes::copy_from_slice(message);
        match options {
            Some(options) => Self::Classical { data: message, options },
            None => Self::Message { message, context: Bytes::new() },
        }
    }

    pub(crate) fn as_input(&self) -> Input<'_> {
        match self {
            Self::Message { message, context } => Input::Message { message, context },
            Self::Mu(mu) => Input::Mu(mu),
            Self::Digest { hash, digest, context } => {
                Input::Digest { hash: *hash, digest, context }
            }
            Self::Classical { data, options } => Input::Classical { data, options: *options },
        }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Message { message: bytes, .. }
            | Self::Mu(bytes)
            | Self::Classical { data: bytes, .. }
            | Self::Digest { digest: bytes, .. } => bytes.len(),
        }
    }
}
