//! Encapsulating and decapsulating.

use std::sync::Arc;

use bytes::Bytes;
use lattisign_proto::v1;

use crate::audit::Record;
use crate::auth::Action;
use crate::error::{Error, Result};
use crate::keyring::Key;
use crate::model::Purpose;
use crate::pool::Task;
use crate::service::key_request::{AuditInput, KeyRequest, Prepared};
use crate::service::state::Service;
use crate::telemetry::CoreOperation::{Decapsulate, Encapsulate};

impl KeyRequest for v1::EncapsulateRequest {
    type Work = Task<Self::Reply>;
    type Reply = v1::EncapsulateResponse;

    const ACTION: Action = Action::Read;

    fn key(&self) -> &str {
        &self.key
    }

    fn prepare(&self, service: &Service, key: Arc<Key>) -> Result<Prepared<Self>> {
        let version = service.version_for(Purpose::Kem, &key, |key| key.version(self.version))?;
        let cost = service.pool.engine.cost(Encapsulate, version.algorithm(), 0);
        Ok(Prepared::new(Task::new(cost, move |engine| {
            let encapsulate = || engine.cache.stored(&key, &version).public().encapsulate();
            let made = engine.timed(Encapsulate, version.algorithm(), encapsulate)?;
            Ok(v1::EncapsulateResponse {
                ciphertext: made.ciphertext.into(),
                shared_secret: Bytes::from_owner(made.shared_secret),
                version: version.number,
                algorithm: version.algorithm().name().into(),
            })
        })))
    }

    fn version(&self) -> u32 {
        self.version
    }
}

impl KeyRequest for v1::DecapsulateRequest {
    type Work = Task<Self::Reply>;
    type Reply = v1::DecapsulateResponse;

    const ACTION: Action = Action::Decapsulate;

    fn key(&self) -> &str {
        &self.key
    }

    fn prepare(&self, service: &Service, key: Arc<Key>) -> Result<Prepared<Self>> {
        key.record.purpose.require(Purpose::Kem, &key.name)?;
        // The wrong version would give a wrong secret, and no error.
        if self.version == 0 && key.record.versions.len() > 1 {
            return Err(Error::invalid(
                "the key has been rotated: give the `version` that the ciphertext was made for",
            ));
        }
        // A version that is not yet current may be used, because its public key is already out.
        let version = service.version_for(Purpose::Kem, &key, |key| key.version(self.version))?;
        let ciphertext = self.ciphertext.clone();
        let cost = service.pool.engine.cost(Decapsulate, version.algorithm(), ciphertext.len());
        Ok(Prepared::new(Task::new(cost, move |engine| {
            let decapsulate = || engine.cache.stored(&key, &version).decapsulate(&ciphertext);
            let secret = engine.timed(Decapsulate, version.algorithm(), decapsulate)?;
            let shared_secret = Bytes::from_owner(secret);
            Ok(v1::DecapsulateResponse { shared_secret, version: version.number })
        })))
    }

    fn version(&self) -> u32 {
        self.version
    }

    fn audit_input(&self) -> Option<AuditInput> {
        Some(AuditInput::Hashed(self.ciphertext.clone()))
    }

    fn audit_success<'a>(&'a self, reply: &Self::Reply, record: Record<'a>) -> Record<'a> {
        Record { version: Some(reply.version), ..record }
    }

    fn reply_may_be_stale(&self, _: &Self::Reply) -> bool {
        self.version == 0
    }

    fn unconfirmed(&self, outcome: Result<Self::Reply>) -> Result<Self::Reply> {
        match outcome {
            Ok(_) if self.version == 0 => Err(Error::RotationUnknown { field: "version" }),
            outcome => outcome.map_err(Error::unconfirmed),
        }
    }
}
