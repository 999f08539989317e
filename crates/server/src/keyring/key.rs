//! One key, with the secrets of the versions that may be used.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use lattisign_core::{Algorithm, Backend, PrivateKey};
use lattisign_proto::v1;

use crate::error::{Code, Error, Result};
use crate::store::{DataKey, Fault, KeyRecord, Place, Purpose, Row, State};

/// A key as it stood at one moment. A change replaces it whole, so calls in progress never see
/// half of one.
#[derive(Clone)]
pub(crate) struct Key {
    pub(crate) name: String,
    pub(crate) algorithm: Algorithm,
    pub(crate) precompute: bool,
    pub(crate) current_version: u32,
    /// When `current_version` must be worked out again.
    pub(crate) next_activation: Option<i64>,
    /// The versions that may be used, oldest first. The secrets of the others stay sealed.
    pub(crate) versions: Vec<Arc<Version>>,
    pub(crate) record: KeyRecord,
    pub(crate) revision: i64,
}

impl Key {
    /// Versions that `earlier` has too are shared with it, and so stay precomputed.
    pub(crate) fn open(
        row: &Row,
        data_key: &DataKey,
        earlier: Option<&Self>,
        now: i64,
        backend: Backend,
    ) -> Result<Self, Fault> {
        let mut record: KeyRecord = row.open(data_key)?;
        record.versions.shrink_to_fit();
        let algorithm = record.algorithm()?;
        let mut versions = Vec::with_capacity(record.versions.len());
        for version in &record.versions {
            let (State::Enabled, State::Enabled, Some(sealed)) =
                (record.state, version.state, &version.secret)
            else {
                continue;
            };
            let number = version.version;
            let unchanged = |key: &&Self| {
                // A shared version shares its place in the cache too.
                key.precompute == record.precompute
                    && key.record.versions.get(number as usize - 1).is_some_and(|it| it == version)
            };
            versions.push(match earlier.filter(unchanged).and_then(|key| key.usable(number)) {
                Some(shared) => shared.clone(),
                None => {
                    let place = Place { key: &row.name, version: number, algorithm };
                    Version::new(number, place.open(sealed, data_key, backend)?)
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
            revision: row.revision,
        })
    }

    /// The version with this number, or the current one for 0, if it may be used.
    pub(crate) fn version(&self, number: u32) -> Result<&Arc<Version>> {
        let number = if number == 0 { self.current_version } else { number };
        match self.usable(number) {
            Some(version) => Ok(version),
            None if self.record.state != State::Enabled => {
                Err(self.record.state.obstacle(&self.name, 0))
            }
            None => {
                Err(self.record.version(&self.name, number)?.state.obstacle(&self.name, number))
            }
        }
    }

    /// Like [`Self::version`], but a new version does not sign before its time.
    pub(crate) fn signing_version(&self, number: u32) -> Result<&Arc<Version>> {
        let version = self.version(number)?;
        self.record.bounds.require_signing(version.number)?;
        if number > self.current_version {
            let at = self.record.version(&self.name, number)?.activates_at;
            let message = format!("version {number} signs only from its `activates_at`, {at}");
            return Err(Error::new(Code::FailedPrecondition, message));
        }
        Ok(version)
    }

    pub(crate) fn require_purpose(&self, wanted: Purpose) -> Result<()> {
        match self.record.purpose {
            purpose if purpose == wanted => Ok(()),
            purpose => Err(purpose.obstacle(&self.name, wanted)),
        }
    }

    pub(super) fn usable(&self, number: u32) -> Option<&Arc<Version>> {
        let found = self.versions.binary_search_by_key(&number, |version| version.number);
        found.ok().map(|index| &self.versions[index])
    }

    /// When it is next to be rotated or to lose a secret.
    pub(super) fn next_duty(&self) -> Option<i64> {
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
            record: KeyRecord::blank(algorithm),
            revision: 0,
        }
    }
}

pub(crate) struct Version {
    /// Names this secret in the precompute cache. Unique within the process.
    pub(crate) cache_id: u64,
    pub(crate) number: u32,
    pub(crate) secret: PrivateKey,
    /// Kept only for a `jwt` key, from its first use.
    pub(crate) jwk: OnceLock<Option<Box<v1::Jwk>>>,
}

impl Version {
    fn new(number: u32, secret: PrivateKey) -> Arc<Self> {
        static NEXT_CACHE_ID: AtomicU64 = AtomicU64::new(0);
        let cache_id = NEXT_CACHE_ID.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { cache_id, number, secret, jwk: OnceLock::new() })
    }
}

/// Tokens' names follow the same rule.
pub(crate) fn is_key_name(name: &str) -> bool {
    name.len() <= 128
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
