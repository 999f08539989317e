//! Private keys coming in and going out: generated, imported and exported.

use std::sync::Arc;

use bytes::Bytes;
use lattisign_core::{Algorithm, Backend, PrivateKey};
use lattisign_proto::v1;
use zeroize::Zeroizing;

use super::wiped::Wiped;
use super::{Call, Service};
use crate::access::Action;
use crate::audit::Record;
use crate::error::{Code, Error, Result};
use crate::keyring::Key;
use crate::lifecycle::Proven;
use crate::offer::{Offer, require_as_stated};

/// The secrets that a request to create a key may hold, wiped however the call ends.
#[derive(Default)]
pub(super) struct Import {
    seed: Option<Zeroizing<Vec<u8>>>,
    raw: Option<Zeroizing<Vec<u8>>>,
    pem: Option<Zeroizing<String>>,
}

impl Import {
    pub(super) fn take(request: &mut v1::CreateKeyRequest) -> Self {
        let wiped = |bytes: Bytes| Zeroizing::new(Vec::from(bytes));
        Self {
            seed: request.seed.take().map(wiped),
            raw: request.private_key.take().map(wiped),
            pem: request.private_key_pem.take().map(Zeroizing::new),
        }
    }

    pub(super) fn is_some(&self) -> bool {
        self.seed.is_some() || self.raw.is_some() || self.pem.is_some()
    }

    /// With nothing to import, a fresh key.
    fn into_key(
        self,
        stated: Option<Algorithm>,
        offer: Offer,
        backend: Backend,
    ) -> Result<PrivateKey> {
        let algorithm = stated.unwrap_or_default();
        offer.require(algorithm)?;
        match (self.seed, self.raw, self.pem) {
            (None, None, None) => Ok(PrivateKey::generate(algorithm)?),
            (Some(seed), None, None) => Ok(PrivateKey::from_seed(algorithm, &seed)?),
            (None, Some(raw), None) => Ok(PrivateKey::from_bytes(algorithm, &raw, backend)?),
            (None, None, Some(pem)) => {
                let key = PrivateKey::from_pem(&pem, backend)?;
                require_as_stated(stated, key.algorithm())?;
                offer.require(key.algorithm()).map(|()| key)
            }
            _ => {
                Err(Error::invalid("give only one of `seed`, `private_key` and `private_key_pem`"))
            }
        }
    }
}

impl Service {
    pub(super) async fn generate(&self, algorithm: Algorithm) -> Result<Proven> {
        self.prove(Import::default(), Some(algorithm)).await
    }

    pub(super) async fn prove(&self, import: Import, stated: Option<Algorithm>) -> Result<Proven> {
        let (offer, backend) = (self.offer, self.backend);
        let prove = move || Proven::new(import.into_key(stated, offer, backend)?, backend);
        tokio::task::spawn_blocking(prove).await.map_err(Error::internal)?
    }

    pub(crate) async fn export_key(
        &self,
        call: &Call,
        request: v1::ExportKeyRequest,
    ) -> Result<Wiped<v1::ExportKeyResponse>> {
        let pick = |key: Arc<Key>| {
            if !key.record.exportable {
                let message = format!("the key `{}` was not created as exportable", key.name);
                return Err(Error::new(Code::FailedPrecondition, message));
            }
            self.offer.require(key.algorithm)?;
            key.version(request.version).cloned()
        };
        let found = self.find(call, Action::Export, &request.key, pick).await;
        let (code, version) = match &found {
            Ok(version) => (Code::Ok, Some(version.number)),
            Err(error) => (error.code, None),
        };
        // A denial has its record already.
        if code != Code::PermissionDenied {
            self.record([Record { key: &request.key, version, ..call.record(code) }]).await?;
        }
        let (version, backend) = (found?, self.backend);
        let encode = move || {
            let secret = &version.secret;
            let pem = secret.to_pem().map(|pem| String::from_utf8_lossy(&pem).into());
            Wiped(v1::ExportKeyResponse {
                seed: Bytes::from_owner(Zeroizing::new(secret.seed().unwrap_or_default().to_vec())),
                private_key: Bytes::from_owner(secret.to_bytes(backend)),
                private_key_pem: pem.unwrap_or_default(),
                algorithm: secret.algorithm().name().into(),
                version: version.number,
            })
        };
        tokio::task::spawn_blocking(encode).await.map_err(Error::internal)
    }
}
