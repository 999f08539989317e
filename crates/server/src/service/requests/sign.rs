//! Signing a message, a mu or a digest.

use std::sync::Arc;

use lattisign_proto::v1;

use super::input::{InputFields, require_version_for_mu};
use crate::audit::Record;
use crate::auth::Action;
use crate::error::Result;
use crate::keyring::Key;
use crate::model::Purpose;
use crate::pool::SignWork;
use crate::service::key_request::{AuditInput, KeyRequest, Prepared};
use crate::service::state::Service;

impl KeyRequest for v1::SignRequest {
    type Work = SignWork;
    type Reply = v1::SignResponse;

    const ACTION: Action = Action::Sign;

    fn key(&self) -> &str {
        &self.key
    }

    fn prepare(&self, service: &Service, key: Arc<Key>) -> Result<Prepared<Self>> {
        let Self { key: _, message, mu, digest, hash, context, version, deterministic } = self;
        service.require_usable_for(&key, Purpose::Sign)?;
        let input = InputFields { message, mu, digest, hash, context };
        let input = input.validate(key.algorithm, service.max_message_bytes)?;
        require_version_for_mu(&input, *version)?;
        let version = key.signing_version(*version)?.clone();
        Ok(Prepared::new(SignWork { key, version, input, deterministic: *deterministic }))
    }

    fn version(&self) -> u32 {
        self.version
    }

    fn audit_input(&self) -> Option<AuditInput> {
        match self.message.as_ref().or(self.digest.as_ref()) {
            Some(input) => Some(AuditInput::Hashed(input.clone())),
            None => Some(AuditInput::Mu(*self.mu.as_ref()?.as_array()?)),
        }
    }

    fn audit_success<'a>(&'a self, reply: &v1::SignResponse, record: Record<'a>) -> Record<'a> {
        Record { version: Some(reply.version), detail: &self.hash, ..record }
    }
}
