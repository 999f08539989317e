//! The secret of a new key or version, generated or imported.

use bytes::Bytes;
use lattisign_core::{Algorithm, Backend, PrivateKey};
use lattisign_proto::v1;
use zeroize::Zeroizing;

use super::algorithms::require_as_stated;
use super::state::Service;
use crate::config::EnabledAlgorithms;
use crate::error::{Error, Result};
use crate::pool::Cost;
use crate::store::SelfTestedKey;

/// This is high enough to send key generation to the threads for slow work.
const KEY_GENERATION_MICROS: usize = 5000;

/// The secrets that a request may hold. They are wiped however the call ends.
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

    fn into_key(
        self,
        stated: Option<Algorithm>,
        enabled: EnabledAlgorithms,
        backend: Backend,
    ) -> Result<PrivateKey> {
        let algorithm = stated.unwrap_or_default();
        enabled.require(algorithm)?;
        match (self.seed, self.raw, self.pem) {
            (None, None, None) => Ok(PrivateKey::generate(algorithm)?),
            (Some(seed), None, None) => Ok(PrivateKey::from_seed(algorithm, &seed)?),
            (None, Some(raw), None) => Ok(PrivateKey::from_bytes(algorithm, &raw, backend)?),
            (None, None, Some(pem)) => {
                let key = PrivateKey::from_pem(&pem, backend)?;
                require_as_stated(stated, key.algorithm())?;
                enabled.require(key.algorithm()).map(|()| key)
            }
            _ => {
                Err(Error::invalid("give only one of `seed`, `private_key` and `private_key_pem`"))
            }
        }
    }
}

impl Service {
    /// Reads the secret in `import`, or generates one if that is empty, and tests it.
    pub(super) async fn new_secret(
        &self,
        principal_id: u64,
        import: Import,
        algorithm: Option<Algorithm>,
    ) -> Result<SelfTestedKey> {
        let (enabled, backend) = (self.algorithms, self.pool.engine.backend);
        let make =
            move || SelfTestedKey::new(import.into_key(algorithm, enabled, backend)?, backend);
        self.pool.offload(principal_id, Cost::new(KEY_GENERATION_MICROS, 0), make).await?
    }
}
