//! Signing a message, a mu or a digest.

use std::sync::Arc;

use lattisign_core::Algorithm;
use lattisign_proto::v1;

use super::input::{self, InputFields, require_version_for_mu};
use crate::audit::{Digest, Record};
use crate::auth::Action;
use crate::error::{Error, Result};
use crate::keyring::Key;
use crate::model::Purpose;
use crate::pool::{OwnedInput, SignWork};
use crate::service::key_request::{AuditInput, KeyRequest, Prepared};
use crate::service::state::Service;

const MAX_NOTE_BYTES: usize = 256;

impl KeyRequest for v1::SignRequest {
    type Work = SignWork;
    type Reply = v1::SignResponse;

    const ACTION: Action = Action::Sign;

    fn key(&self) -> &str {
        &self.key
    }

    fn prepare(&self, service: &Service, key: Arc<Key>) -> Result<Prepared<Self>> {
        if self.note.len() > MAX_NOTE_BYTES {
            return Err(Error::invalid(format!("`note` is at most {MAX_NOTE_BYTES} bytes")));
        }
        let Self { message, mu, digest, hash, context, padding, encoding, .. } = self;
        let input =
            InputFields { message, mu, digest, hash, context, padding, encoding }.parse()?;
        let work = sign_work(service, key, self.version, self.deterministic, |_| Ok(input))?;
        Ok(Prepared::new(work))
    }

    fn version(&self) -> u32 {
        self.version
    }

    fn note(&self) -> &str {
        &self.note[..self.note.floor_char_boundary(MAX_NOTE_BYTES)]
    }

    fn audit_input(&self) -> Option<AuditInput> {
        match self.message.as_ref().or(self.digest.as_ref()) {
            Some(input) => Some(AuditInput::Hashed(input.clone())),
            None => Some(AuditInput::Mu(*self.mu.as_ref()?.as_array()?)),
        }
    }

    fn audit_success<'a>(&'a self, reply: &v1::SignResponse, record: Record<'a>) -> Record<'a> {
        with_signature(reply, Record { detail: &self.hash, ..record })
    }
}

/// Adds the signature's version and digest to its audit record.
pub(super) fn with_signature<'a>(reply: &v1::SignResponse, record: Record<'a>) -> Record<'a> {
    Record { version: Some(reply.version), signature: Some(Digest::of(&reply.signature)), ..record }
}

/// Finds the version that signs, and checks the input that `input_for` makes for its algorithm.
pub(super) fn sign_work(
    service: &Service,
    key: Arc<Key>,
    number: u32,
    deterministic: bool,
    input_for: impl FnOnce(Algorithm) -> Result<OwnedInput>,
) -> Result<SignWork> {
    let version = service.version_for(Purpose::Sign, &key, |key| key.signing_version(number))?;
    let algorithm = version.algorithm();
    let input = input_for(algorithm)?;
    input::check(&input, algorithm, service.max_message_bytes)?;
    require_version_for_mu(&input, number)?;
    let work = SignWork { key, version, input, deterministic };
    algorithm.check_signing(work.input.as_input(), work.randomness())?;
    Ok(work)
}
