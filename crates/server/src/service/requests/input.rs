//! The fields that say what is signed, which signing and verifying share.

use bytes::Bytes;
use lattisign_core::{Algorithm, StandIn};

use crate::error::{Error, Result};
use crate::pool::OwnedInput;

pub(super) struct InputFields<'a> {
    pub(super) message: &'a Option<Bytes>,
    pub(super) mu: &'a Option<Bytes>,
    pub(super) digest: &'a Option<Bytes>,
    pub(super) hash: &'a str,
    pub(super) context: &'a Bytes,
}

impl InputFields<'_> {
    pub(super) fn validate(self, algorithm: Algorithm, max_bytes: usize) -> Result<OwnedInput> {
        let Self { message, mu, digest, hash, context } = self;
        if digest.is_some() == hash.is_empty() {
            return Err(Error::invalid("`digest` and `hash` go together: give both or neither"));
        }
        let context = context.clone();
        let input = match (message.clone(), mu.clone(), digest.clone()) {
            (Some(message), None, None) if message.len() > max_bytes => {
                return Err(too_long(message.len(), max_bytes, algorithm));
            }
            (Some(message), None, None) => OwnedInput::Message { message, context },
            (None, Some(_), None) if !context.is_empty() => {
                let message = "`context` cannot go with `mu`, which already covers it";
                return Err(Error::invalid(message));
            }
            (None, Some(mu), None) => OwnedInput::Mu(mu),
            (None, None, Some(digest)) => {
                OwnedInput::Digest { hash: hash.parse()?, digest, context }
            }
            _ => return Err(Error::invalid("give exactly one of `message`, `mu` and `digest`")),
        };
        algorithm.check_input(input.as_input())?;
        Ok(input)
    }
}

/// Mu depends on the public key. Without a version, a rotation could make one version sign the mu
/// that was computed for another.
pub(super) fn require_version_for_mu(input: &OwnedInput, version: u32) -> Result<()> {
    match (input, version) {
        (OwnedInput::Mu(_), 0) => Err(Error::MuNeedsVersion),
        _ => Ok(()),
    }
}

fn too_long(bytes: usize, limit: usize, algorithm: Algorithm) -> Error {
    let remedy = match algorithm.stand_in() {
        Some(StandIn::Mu) => "; send its `mu` instead".into(),
        Some(StandIn::Digest(hash)) => format!("; send its {hash} `digest` instead"),
        _ => String::new(),
    };
    Error::TooLarge(format!(
        "`message` is {bytes} bytes, and the limit is {limit} (--max-message-bytes){remedy}"
    ))
}
