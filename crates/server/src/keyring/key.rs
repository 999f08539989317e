//! One key, with the secrets of the versions that may be used.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use lattisign_core::{Algorithm, Backend, PrivateKey, Tier};
use lattisign_proto::v1;
use tokio::sync::{Mutex, OnceCell};

use crate::clock::unix_now;
use crate::error::{Error, Result};
use crate::formats::jwks::{EncodedJwk, JwkSet};
use crate::model::{KeyRecord, State, VersionKind};
use crate::store::{DataKey, Row, SealContext, Stamp, StoreError, VersionKey};

/// A snapshot of a key. A change replaces the whole snapshot, so a call never sees half a change.
#[derive(Clone)]
pub(crate) struct Key {
    pub(crate) name: String,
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
                    let context = SealContext::of(&row.name, &record, version);
                    Version::new(
                        number,
                        record.kind_of(version),
                        context.open(sealed, data_key, backend)?,
                    )
                }
            });
        }
        Ok(Self {
            name: row.name.clone(),
            precompute: record.precompute,
            current_version: record.current_version(now),
            next_activation: record.next_activation(now),
            versions,
            record,
            stamp: row.stamp(),
            jwks: OnceLock::new(),
        })
    }

    /// The algorithm of the current version.
    pub(crate) fn algorithm(&self) -> Algorithm {
        self.record.algorithm_of(self.current_version)
    }

    pub(crate) fn describe(&self, now: i64) -> v1::Key {
        let mut key = self.record.describe(&self.name, now);
        for version in &self.versions {
            key.versions[version.number as usize - 1].last_used_at =
                version.last_used_at.load(Relaxed);
        }
        key
    }

    /// The error for a key that has no version in use.
    pub(crate) fn why_unusable(&self) -> Error {
        match self.record.state {
            State::Enabled => Error::NoUsableVersion { key: self.name.clone() },
            _ => self.record.unusable(&self.name),
        }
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

    /// Like [`Self::version`], but the version must have its private half, and be neither too old
    /// nor too new to sign.
    pub(crate) fn signing_version(&self, number: u32) -> Result<&Arc<Version>> {
        let version = self.version(number)?;
        self.record.policy.require_signing(version.number)?;
        version.private_key()?;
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

    /// The time of its next scheduled rotation, activation or destruction.
    pub(super) fn next_scheduled_change(&self) -> Option<i64> {
        [self.record.rotation_due(), self.next_activation, self.record.next_destruction()]
            .into_iter()
            .flatten()
            .min()
    }

    /// A key that no store holds.
    #[cfg(test)]
    pub(crate) fn new(name: String, secret: PrivateKey) -> Self {
        let algorithm = secret.algorithm();
        Self {
            name,
            precompute: true,
            current_version: 1,
            next_activation: None,
            versions: vec![Version::new(
                1,
                VersionKind::of(algorithm),
                VersionKey::Private(secret),
            )],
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
    pub(crate) kind: VersionKind,
    pub(crate) key: VersionKey,
    /// This is set at the first use of a `jwt` key.
    pub(crate) jwk: OnceLock<Option<Arc<EncodedJwk>>>,
    /// The last CRL of a `ca` key. A revocation makes a new `Version`, which has none.
    pub(crate) crl: OnceLock<Box<Mutex<Option<CachedCrl>>>>,
    /// Only a classical version keeps this, so that other calls need not read the clock.
    last_used_at: AtomicI64,
}

pub(crate) struct CachedCrl {
    pub(crate) pem: Arc<str>,
    pub(crate) fresh_until: i64,
}

impl Version {
    fn new(number: u32, kind: VersionKind, key: VersionKey) -> Arc<Self> {
        static NEXT_CACHE_ID: AtomicU64 = AtomicU64::new(0);
        let cache_id = NEXT_CACHE_ID.fetch_add(1, Relaxed);
        let (jwk, crl) = Default::default();
        Arc::new(Self { cache_id, number, kind, key, jwk, crl, last_used_at: 0.into() })
    }

    pub(crate) fn algorithm(&self) -> Algorithm {
        self.kind.algorithm
    }

    pub(crate) fn is_classical(&self) -> bool {
        self.algorithm().tier() == Tier::Classical
    }

    pub(crate) fn private_key(&self) -> Result<&PrivateKey> {
        match &self.key {
            VersionKey::Private(key) => Ok(key),
            VersionKey::Public(_) => Err(Error::VersionOnlyVerifies { version: self.number }),
        }
    }

    pub(crate) fn note_use(&self) {
        if self.is_classical() {
            self.last_used_at.store(unix_now(), Relaxed);
        }
    }
}
