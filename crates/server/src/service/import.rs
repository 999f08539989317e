//! The key of a new version, generated or imported.

use std::sync::Arc;

use bytes::Bytes;
use lattisign_core::{Algorithm, Backend, Family, PrivateKey, PublicKey};
use zeroize::Zeroizing;

use super::algorithms::require_as_stated;
use super::state::Service;
use crate::error::{Error, Result};
use crate::pool::{Cost, VERY_SLOW_MICROS};
use crate::store::{SelfTestedKey, VersionKey};
use crate::telemetry::Timings;

/// This is high enough to send key generation to the threads for slow work.
pub(super) const KEY_GENERATION_MICROS: usize = 5000;

/// Where a new version comes from. Its secret is wiped however the call ends.
#[derive(Clone)]
pub(crate) enum Import {
    /// The server generates the key.
    Nothing,
    Seed(Zeroizing<Vec<u8>>),
    Raw(Zeroizing<Vec<u8>>),
    Pem(Zeroizing<String>),
    Der(Zeroizing<Vec<u8>>),
    PublicPem(String),
}

/// Takes the fields that creating and rotating have in common out of a request.
macro_rules! take_import {
    ($request:ident) => {
        Import::from_fields(
            $request.seed.take(),
            $request.private_key.take(),
            $request.private_key_pem.take(),
            $request.public_key_pem.take(),
        )
    };
}
pub(super) use take_import;

impl Import {
    pub(super) fn from_fields(
        seed: Option<Bytes>,
        raw: Option<Bytes>,
        pem: Option<String>,
        public_pem: Option<String>,
    ) -> Result<Self> {
        let wiped = |bytes: Bytes| Zeroizing::new(Vec::from(bytes));
        let fields = [
            seed.map(wiped).map(Self::Seed),
            raw.map(wiped).map(Self::Raw),
            pem.map(Zeroizing::new).map(Self::Pem),
            public_pem.map(Self::PublicPem),
        ];
        let mut given = fields.into_iter().flatten();
        match (given.next(), given.next()) {
            (import, None) => Ok(import.unwrap_or(Self::Nothing)),
            _ => Err(Error::invalid(
                "give only one of `seed`, `private_key`, `private_key_pem` and `public_key_pem`",
            )),
        }
    }

    pub(super) fn is_some(&self) -> bool {
        !matches!(self, Self::Nothing)
    }

    fn names_its_algorithm(&self) -> bool {
        matches!(self, Self::Pem(_) | Self::Der(_) | Self::PublicPem(_))
    }

    fn into_key(self, algorithm: Algorithm, backend: Backend) -> Result<VersionKey> {
        Ok(VersionKey::Private(match self {
            Self::Nothing => PrivateKey::generate(algorithm)?,
            Self::Seed(seed) => PrivateKey::from_seed(algorithm, &seed)?,
            Self::Raw(raw) => PrivateKey::from_bytes(algorithm, &raw, backend)?,
            Self::Pem(pem) => PrivateKey::from_pem(&pem, backend)?,
            Self::Der(der) => PrivateKey::from_der(&der, backend)?,
            Self::PublicPem(pem) => {
                return Ok(VersionKey::Public(Arc::new(PublicKey::from_pem(&pem)?)));
            }
        }))
    }
}

impl Service {
    /// Reads or generates a key, and tests it. `default` applies if neither the request nor the
    /// imported key names an algorithm.
    pub(super) async fn new_secret(
        &self,
        principal_id: u64,
        timings: &Option<Arc<Timings>>,
        import: Import,
        stated: Option<Algorithm>,
        default: Algorithm,
    ) -> Result<SelfTestedKey> {
        let (enabled, backend) = (self.algorithms, self.pool.engine.backend);
        let algorithm = stated.unwrap_or(default);
        if stated.is_some() || !import.names_its_algorithm() {
            enabled.require(algorithm)?;
        }
        let seeks_primes = !import.is_some() && matches!(algorithm.family(), Some(Family::Rsa(_)));
        let micros = if seeks_primes { VERY_SLOW_MICROS } else { KEY_GENERATION_MICROS };
        let make = move || {
            let key = import.into_key(algorithm, backend)?;
            require_as_stated(stated, key.algorithm())?;
            enabled.require(key.algorithm())?;
            SelfTestedKey::new(key, backend)
        };
        self.pool.offload(principal_id, timings, Cost::new(micros, 0), make).await?
    }
}
