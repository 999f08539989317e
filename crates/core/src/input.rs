//! The input to signing, and how it becomes the message representative μ.

use crate::shake::{Absorb, Shake256};
use crate::{ClassicalOptions, PreHash};

/// The length of μ in ML-DSA. Dilithium round 2 uses a prefix of it.
pub(crate) const MU_BYTES: usize = 64;

/// The data that is signed or verified.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Input<'a> {
    /// A whole message: pure ML-DSA.
    Message {
        /// The message, which may be empty.
        message: &'a [u8],
        /// At most 255 bytes that separate different uses of one key. It is empty by default.
        context: &'a [u8],
    },
    /// FIPS 204's external μ, 64 bytes, as [`MuHasher`](crate::MuHasher) makes it. The signature is
    /// an ordinary one over the message that μ was computed from.
    Mu(&'a [u8]),
    /// The digest of a message: HashML-DSA or HashSLH-DSA. Such a signature does not verify as a pure one.
    /// For a hybrid, ECDSA and RSA it is a [`StandIn`] instead.
    Digest {
        /// The function that made the digest.
        hash: PreHash,
        /// The digest, which has [`PreHash::digest_len`] bytes.
        digest: &'a [u8],
        /// The context, as in [`Input::Message`].
        context: &'a [u8],
    },
    /// A message or its digest, with options that only ECDSA and RSA take.
    Classical {
        /// The message, or its digest if [`ClassicalOptions::prehashed`] is set.
        data: &'a [u8],
        /// The hash, and the padding or encoding.
        options: ClassicalOptions,
    },
}

/// A short value that stands for a message of any size. See
/// [`Algorithm::stand_in`](crate::Algorithm::stand_in).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StandIn {
    /// The message is replaced by [`Input::Mu`].
    Mu,
    /// The message is replaced by its [`Input::Digest`] under this function, which the algorithm
    /// would otherwise compute itself.
    Digest(PreHash),
}

impl<'a> Input<'a> {
    /// A message with the empty context.
    pub fn message(message: &'a [u8]) -> Self {
        Self::Message { message, context: &[] }
    }

    /// Describes what this input needs beyond a plain message, if anything. The text completes the
    /// sentence "the algorithm cannot …".
    pub(crate) fn extension_used(self) -> Option<&'static str> {
        match self {
            Self::Message { context: [], .. } => None,
            Self::Message { .. } => Some("take a context"),
            Self::Mu(_) => Some("take mu: send the message"),
            Self::Digest { .. } => Some("take a digest: send the message"),
            Self::Classical { .. } => Some(
                "take the options of ECDSA and RSA: `padding`, `encoding` or a choice of `hash`",
            ),
        }
    }

    /// Returns the job that leaves ML-DSA's μ at the start of `sponge`'s output. The input must
    /// have been checked.
    pub(crate) fn mu(self, tr: &[u8; 64], sponge: &'a mut Shake256) -> Absorb<'a> {
        if let Self::Mu(mu) = self {
            return Absorb::finished(sponge, mu);
        }
        let (header, parts) = self.formatted();
        sponge.start(&[tr, &header]);
        Absorb::last(sponge, parts)
    }

    /// Passes on the pieces of M′, which FIPS 204 and FIPS 205 form alike.
    pub(crate) fn with_formatted<R>(self, consume: impl FnOnce(&[&[u8]]) -> R) -> R {
        let (header, [context, oid, body]) = self.formatted();
        consume(&[&header, context, oid, body])
    }

    fn formatted(self) -> ([u8; 2], [&'a [u8]; 3]) {
        let (domain, context, oid, body) = match self {
            Self::Message { message, context } => (0, context, &[][..], message),
            Self::Digest { hash, digest, context } => (1, context, hash.oid(), digest),
            Self::Mu(_) | Self::Classical { .. } => unreachable!("the input was checked"),
        };
        ([domain, context.len() as u8], [context, oid, body])
    }
}
