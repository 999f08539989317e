//! Giving out a version's public key, or its private key.

use std::sync::Arc;

use bytes::Bytes;
use lattisign_proto::v1;
use zeroize::Zeroizing;

use crate::audit::Record;
use crate::auth::Action;
use crate::error::{Error, Result};
use crate::formats::x509::chain_pem;
use crate::keyring::Key;
use crate::model::{Purpose, VersionKind};
use crate::pool::{Task, jwk_of};
use crate::service::key_request::{KeyRequest, Prepared};
use crate::service::state::Service;
use crate::service::wiped::Wiped;
use crate::telemetry::CoreOperation::DerivePublicKey;

impl KeyRequest for v1::GetPublicKeyRequest {
    type Work = Task<Self::Reply>;
    type Reply = v1::GetPublicKeyResponse;

    const ACTION: Action = Action::Read;

    fn key(&self) -> &str {
        &self.key
    }

    fn prepare(&self, service: &Service, key: Arc<Key>) -> Result<Prepared<Self>> {
        let version = key.version(self.version)?.clone();
        service.algorithms.require(version.algorithm())?;
        let cost = service.pool.engine.cost(DerivePublicKey, version.algorithm(), 0);
        // An RSA key that does not sign tokens uses PSS by default.
        let jwt_pss = version.kind.jwt_pss || key.record.purpose != Purpose::Jwt;
        let alg = VersionKind { jwt_pss, ..version.kind }.jwt_algorithm();
        Ok(Prepared::new(Task::new(cost, move |engine| {
            let certificates = &key.record.version(&key.name, version.number)?.certificates;
            let chain_pem = certificates.as_ref().map(|its| chain_pem(&its.chain));
            let key = engine.public_key(&version);
            Ok(v1::GetPublicKeyResponse {
                public_key: Bytes::copy_from_slice(key.as_bytes()),
                pem: key.to_pem().unwrap_or_default(),
                algorithm: key.algorithm().name().into(),
                version: version.number,
                jwk: alg.and_then(|alg| jwk_of(&key, alg)),
                chain_pem: chain_pem.unwrap_or_default(),
            })
        })))
    }
}

impl KeyRequest for v1::ExportKeyRequest {
    type Work = Task<Self::Reply>;
    type Reply = Wiped<v1::ExportKeyResponse>;

    const ACTION: Action = Action::Export;

    fn key(&self) -> &str {
        &self.key
    }

    fn prepare(&self, service: &Service, key: Arc<Key>) -> Result<Prepared<Self>> {
        if !key.record.exportable {
            return Err(Error::NotExportable { key: key.name.clone() });
        }
        let version = key.version(self.version)?.clone();
        service.algorithms.require(version.algorithm())?;
        version.private_key()?;
        // Encoding a private key expands its seed, as deriving its public key does.
        let cost = service.pool.engine.cost(DerivePublicKey, version.algorithm(), 0);
        Ok(Prepared::new(Task::new(cost, move |engine| {
            let secret = version.private_key()?;
            let pem = secret.to_pem().map(|pem| String::from_utf8_lossy(&pem).into());
            Ok(Wiped(v1::ExportKeyResponse {
                seed: Bytes::from_owner(Zeroizing::new(secret.seed().unwrap_or_default().to_vec())),
                private_key: Bytes::from_owner(secret.to_bytes(engine.backend)),
                private_key_pem: pem.unwrap_or_default(),
                algorithm: secret.algorithm().name().into(),
                version: version.number,
            }))
        })))
    }

    fn audit_success<'a>(&'a self, reply: &Self::Reply, record: Record<'a>) -> Record<'a> {
        Record { version: Some(reply.0.version), ..record }
    }
}
