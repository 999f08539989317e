//! What ECDSA and RSA share: reading an input's options, and hashing its message.

use std::borrow::Cow;

use aws_lc_rs::digest::{self, Algorithm};
use sha3::{Digest, Sha3_224};

use crate::{ClassicalHash, ClassicalOptions, Input, PreHash};

/// An input with its hash chosen.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub(super) data: &'a [u8],
    pub(super) hash: ClassicalHash,
    pub(super) options: ClassicalOptions,
}

impl<'a> Request<'a> {
    /// The error completes the sentence "the algorithm cannot …".
    pub(super) fn new(input: Input<'a>, default_hash: PreHash) -> Result<Self, &'static str> {
        let none = ClassicalOptions::default();
        let (data, options) = match input {
            Input::Message { message, context: [] } => (message, none),
            Input::Digest { hash, digest, context: [] } => {
                let hash = Some(ClassicalHash::Function(hash));
                (digest, ClassicalOptions { hash, prehashed: true, ..none })
            }
            Input::Classical { data, options } => (data, options),
            Input::Mu(_) => return Err("take mu: send the message, or its digest"),
            Input::Message { .. } | Input::Digest { .. } => return Err("take a context"),
        };
        match options.hash.unwrap_or(ClassicalHash::Function(default_hash)) {
            ClassicalHash::Function(
                PreHash::Sha512_224 | PreHash::Shake128 | PreHash::Shake256,
            ) => Err("use SHAKE or SHA2-512/224"),
            ClassicalHash::Unnamed if !options.prehashed => Err("take a message without a hash"),
            hash => Ok(Self { data, hash, options }),
        }
    }

    pub(super) fn refuses_signing(self) -> Option<&'static str> {
        (self.hash == ClassicalHash::Sha1).then_some("sign with SHA-1, which is broken")
    }

    pub(super) fn digest(self) -> Cow<'a, [u8]> {
        let with = |algorithm| digest::digest(algorithm, self.data).as_ref().to_vec();
        match self.aws_lc_hash() {
            _ if self.options.prehashed => self.data.into(),
            Some(algorithm) => with(algorithm).into(),
            None if self.hash == ClassicalHash::Sha1 => {
                with(&digest::SHA1_FOR_LEGACY_USE_ONLY).into()
            }
            None => Sha3_224::digest(self.data).to_vec().into(),
        }
    }

    /// The hash, if AWS-LC's binding can both sign and verify with it.
    pub(super) fn aws_lc_hash(self) -> Option<&'static Algorithm> {
        let ClassicalHash::Function(hash) = self.hash else { return None };
        aws_lc_hash(hash)
    }
}

pub(super) fn aws_lc_hash(hash: PreHash) -> Option<&'static Algorithm> {
    Some(match hash {
        PreHash::Sha224 => &digest::SHA224,
        PreHash::Sha256 => &digest::SHA256,
        PreHash::Sha384 => &digest::SHA384,
        PreHash::Sha512 => &digest::SHA512,
        PreHash::Sha512_256 => &digest::SHA512_256,
        PreHash::Sha3_256 => &digest::SHA3_256,
        PreHash::Sha3_384 => &digest::SHA3_384,
        PreHash::Sha3_512 => &digest::SHA3_512,
        _ => return None,
    })
}
