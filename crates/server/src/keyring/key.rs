//! One key, with the secrets of the versions that may be used.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use lattisign_core::{Algorithm, Backend, PrivateKey};
use tokio::sync::OnceCell;

use crate::error::{Error, Result};
use crate::formats::jwks::{EncodedJwk, JwkSet};
use crate::model::{KeyRecord, State};
use crate::store::{DataKey, Row, SealContext, Stamp, StoreError};

/// A snapshot of a key. A change replaces the whole snapshot, so a call never sees half a change.
#[derive(Clone)]
pub(crate) struct Key {
    pub(crate) name: String,
    pub(crate) algorithm: Algorithm,
    pub(crate) precompute: bool,
    pub(crate) current_version: u32,
    /// The time at which `current_version` changes.
    pub(crate) next_activation: Option<i64>,
    /// The versions that may be used, oldest first. The secrets of the others stay sealed.
    pub(crate) versions: Vec<Arc<Version>>,
    pub(crate) record: KeyRecord,
    pub(crate) stamp: Stamp,
    /// The key's JWK set, built at the first request. It is boxed because most keys never have one.
    pub(crate) jwks: OnceLock<Box<OnceCell<Arc<JwkSet>>>>,
}

impl Key {
    /// Opens a stored row. Unchanged versions are shared with `earlier`, so they stay precomputed.
    pub(crate) fn open(
        row: &Row,
        data_key: &DataKey,
        earlier: Option<&Self>,
        now: i64,
        backend: Backend,
    ) -> Result<Self, StoreError> {
        let mut record: KeyRecord = row.open(data_key)?;
        record.versions.shrink_to_fit();
        let algorithm = record.parse_algorithm()?;
        let mut versions = Vec::with_capacity(record.versions.len());
        for version in &record.versions {
            let (State::Enabled, State::Enabled, Some(sealed)) =
                (record.state, version.state, &version.secret)
            else {
                continue;
            };
            let number = version.version;
            let unchanged = |key: &&Self| {
                // A shared version would keep its cache entry, which `precompute` may now forbid.
                key.precompute == record.precompute
                    && key.record.versions.get(number as usize - 1) == Some(version)
            };
            versions.push(match earlier.filter(unchanged).and_then(|key| key.usable(number)) {
                Some(shared) => shared.clone(),
                None => {
                    let context = SealContext { key: &row.name, version: number, algorithm };
                    Version::new(number, context.open(sealed, data_key, backend)?)
                }
            });
        }
        Ok(Self {
            name: row.name.clone(),
            algorithm,
            precompute: record.precompute,
            current_version: record.current_version(now),
            next_activation: record.next_activation(now),
            versions,
            record,
            stamp: row.stamp(),
            jwks: OnceLock::new(),
        })
    }

    /// The version with this number, or the current one for 0, if it may be used.
    pub(crate) fn version(&self, number: u32) -> Result<&Arc<Version>> {
        let number = if number == 0 { self.current_version } else { number };
        match self.usable(number) {
            Some(version) => Ok(version),
            None if self.record.state != State::Enabled => Err(self.record.unusable(&self.name)),
            None => {
                let version = self.record.version(&self.name, number)?;
                Err(self.record.version_unusable(&self.name, version))
            }
        }
    }

    /// Like [`Self::version`], but the version must be neither too old nor too new to sign.
    pub(crate) fn signing_version(&self, number: u32) -> Result<&Arc<Version>> {
        let version = self.version(number)?;
        self.record.policy.require_signing(version.number)?;
        if number > self.current_version {
            let activates_at = self.record.version(&self.name, number)?.activates_at;
            return Err(Error::VersionNotYetSigning { version: number, activates_at });
        }
        Ok(version)
    }

    pub(super) fn usable(&self, number: u32) -> Option<&Arc<Version>> {
        let found = self.versions.binary_search_by_key(&number, |version| version.number);
        found.ok().map(|index| &self.versions[index])
    }

    /// The time of its next scheduled rotation or destruction.
    pub(super) fn next_scheduled_change(&self) -> Option<i64> {
        self.record.rotation_due().into_iter().chain(self.record.next_destruction()).min()
    }

    /// A key that no store holds.
    #[cfg(test)]
    pub(crate) fn new(name: String, secret: PrivateKey) -> Self {
        let algorithm = secret.algorithm();
        Self {
            name,
            algorithm,
            precompute: true,
            current_version: 1,
            next_activation: None,
            versions: vec![Version::new(1, secret)],
            record: KeyRecord::new(algorithm),
            stamp: Stamp::default(),
            jwks: OnceLock::new(),
        }
    }
}

pub(crate) struct Version {
    /// Names this secret in the precompute cache. Unique within the process.
    pub(crate) cache_id: u64,
    pub(crate) number: u32,
    pub(crate) secret: PrivateKey,
    /// This is set at the first use of a `jwt` key.
    pub(crate) jwk: OnceLock<Option<Arc<EncodedJwk>>>,
}

impl Version {
    fn new(number: u32, secret: PrivateKey) -> Arc<Self> {
        static NEXT_CACHE_ID: AtomicU64 = AtomicU64::new(0);
        let cache_id = NEXT_CACHE_ID.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { cache_id, number, secret, jwk: OnceLock::new() })
    }
}
