//! What is signed, and how it becomes the message representative μ.

use crate::dilithium::MU_BYTES;
use crate::shake::{Absorb, Shake256};
use crate::{Error, PreHash};

/// What a signature is over.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Input<'a> {
    /// A whole message: pure ML-DSA.
    Message {
        /// Any bytes, or none.
        message: &'a [u8],
        /// At most 255 bytes that keep uses of one key apart. Empty by default.
        context: &'a [u8],
    },
    /// FIPS 204's external μ, 64 bytes, as [`MuHasher`](crate::MuHasher) makes it. The signature is
    /// an ordinary one over the message behind it.
    Mu(&'a [u8]),
    /// The digest of a message: HashML-DSA. Such a signature does not verify as pure ML-DSA.
    /// For a hybrid it is a [`StandIn`] instead.
    Digest {
        /// The function that made the digest.
        hash: PreHash,
        /// [`PreHash::digest_len`] bytes.
        digest: &'a [u8],
        /// As for [`Input::Message`].
        context: &'a [u8],
    },
}

/// A short value that stands for a message of any size. See
/// [`Algorithm::stand_in`](crate::Algorithm::stand_in).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StandIn {
    /// [`Input::Mu`].
    Mu,
    /// [`Input::Digest`] under this function, which the algorithm applies to a message anyway.
    Digest(PreHash),
}

impl<'a> Input<'a> {
    /// A message with the empty context.
    pub fn message(message: &'a [u8]) -> Self {
        Self::Message { message, context: &[] }
    }

    /// What a scheme that signs bare messages alone cannot do, if this input needs it.
    pub(crate) fn beyond_a_plain_message(self) -> Option<&'static str> {
        match self {
            Self::Message { context: [], .. } => None,
            Self::Message { .. } => Some("take a context"),
            Self::Mu(_) => Some("take mu: send the message"),
            Self::Digest { .. } => Some("take a digest: send the message"),
        }
    }

    pub(crate) fn check(self) -> Result<(), Error> {
        match self {
            Self::Message { context, .. } => check_context(context),
            Self::Mu(mu) => Error::check_length("mu", MU_BYTES, mu),
            Self::Digest { hash, digest, context } => {
                Error::check_length("digest", hash.digest_len(), digest)?;
                check_context(context)
            }
        }
    }

    /// The job that leaves ML-DSA's μ at the start of `sponge`'s output. The input must have been
    /// checked.
    pub(crate) fn mu(self, tr: &[u8; 64], sponge: &'a mut Shake256) -> Absorb<'a> {
        let (domain, context, oid, body) = match self {
            Self::Mu(mu) => return Absorb::known(sponge, mu),
            Self::Message { message, context } => (0, context, &[][..], message),
            Self::Digest { hash, digest, context } => (1, context, hash.oid(), digest),
        };
        sponge.start(&[tr, &[domain, context.len() as u8]]);
        Absorb::last(sponge, [context, oid, body])
    }
}

pub(crate) fn check_context(context: &[u8]) -> Result<(), Error> {
    match context.len() {
        ..=255 => Ok(()),
        actual => Err(Error::ContextTooLong { actual }),
    }
}
