//! The fields that say what is signed, which signing and verifying share.

use bytes::Bytes;
use lattisign_core::{Algorithm, ClassicalHash, ClassicalOptions, EcdsaEncoding, Padding, StandIn};

use crate::error::{Error, Result};
use crate::pool::OwnedInput;

pub(super) struct InputFields<'a> {
    pub(super) message: &'a Option<Bytes>,
    pub(super) mu: &'a Option<Bytes>,
    pub(super) digest: &'a Option<Bytes>,
    pub(super) hash: &'a str,
    pub(super) context: &'a Bytes,
    pub(super) padding: &'a str,
    pub(super) encoding: &'a str,
}

impl InputFields<'_> {
    /// The result does not depend on the algorithm, which may differ between a key's versions.
    pub(super) fn parse(self) -> Result<OwnedInput> {
        let (mut options, context) = (self.options()?, self.context.clone());
        let has_options = options.padding.is_some() || options.encoding.is_some();
        let data = match (self.message.clone(), self.mu.clone(), self.digest.clone(), options.hash)
        {
            (Some(message), None, None, None) if !has_options => {
                return Ok(OwnedInput::Message { message, context });
            }
            (None, None, Some(digest), Some(ClassicalHash::Function(hash))) if !has_options => {
                return Ok(OwnedInput::Digest { hash, digest, context });
            }
            (None, Some(mu), None, None) if !has_options && context.is_empty() => {
                return Ok(OwnedInput::Mu(mu));
            }
            (Some(data), None, None, _) | (None, None, Some(data), Some(_)) => data,
            (None, Some(_), None, _) if !context.is_empty() => {
                return Err(Error::invalid(
                    "`context` cannot go with `mu`, which already covers it",
                ));
            }
            (None, Some(_), None, _) => {
                return Err(Error::invalid("`hash`, `padding` and `encoding` cannot go with `mu`"));
            }
            (None, None, Some(_), None) => {
                return Err(Error::invalid("`digest` and `hash` go together: name its function"));
            }
            _ => return Err(Error::invalid("give exactly one of `message`, `mu` and `digest`")),
        };
        if !context.is_empty() {
            return Err(Error::invalid(
                "no algorithm takes a `context` with `padding`, `encoding` or a classical `hash`",
            ));
        }
        options.prehashed = self.digest.is_some();
        Ok(OwnedInput::Classical { data, options })
    }

    fn options(&self) -> Result<ClassicalOptions> {
        let mut options = ClassicalOptions::default();
        options.hash = match self.hash {
            "" => None,
            name if ["sha1", "sha-1"].iter().any(|sha1| name.eq_ignore_ascii_case(sha1)) => {
                Some(ClassicalHash::Sha1)
            }
            name => Some(ClassicalHash::Function(name.parse()?)),
        };
        let paddings = [("pss", Padding::Pss), ("pkcs1v15", Padding::Pkcs1v15)];
        options.padding = choose("padding", self.padding, paddings)?;
        let encodings = [("der", EcdsaEncoding::Der), ("raw", EcdsaEncoding::Raw)];
        options.encoding = choose("encoding", self.encoding, encodings)?;
        Ok(options)
    }
}

/// An empty `name` chooses nothing.
fn choose<T: Copy>(field: &str, name: &str, choices: [(&str, T); 2]) -> Result<Option<T>> {
    let chosen = choices.iter().find(|(choice, _)| name.eq_ignore_ascii_case(choice));
    if chosen.is_none() && !name.is_empty() {
        let [(first, _), (second, _)] = choices;
        return Err(Error::invalid(format!(
            "`{field}` is `{first}` or `{second}`, not `{name:.64}`"
        )));
    }
    Ok(chosen.map(|(_, value)| *value))
}

/// Fails unless the algorithm can take the input, and the input is within the server's limit.
pub(super) fn check(input: &OwnedInput, algorithm: Algorithm, max_bytes: usize) -> Result<()> {
    let is_message = match input {
        OwnedInput::Message { .. } => true,
        OwnedInput::Classical { options, .. } => !options.prehashed,
        OwnedInput::Mu(_) | OwnedInput::Digest { .. } => false,
    };
    if is_message && input.len() > max_bytes {
        return Err(too_long(input.len(), max_bytes, algorithm));
    }
    Ok(algorithm.check_input(input.as_input())?)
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
