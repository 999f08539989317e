//! The keys in memory. They hold only their secrets: all else is derived on demand.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use lattisign_core::{Algorithm, PrivateKey};
use parking_lot::RwLock;

use crate::error::{Code, Error, Result};

/// A key as it stood at one moment. A change replaces it whole, so calls in progress never see
/// half of one.
pub(crate) struct Key {
    pub(crate) name: String,
    pub(crate) algorithm: Algorithm,
    pub(crate) precompute: bool,
    pub(crate) published: bool,
    pub(crate) current_version: u32,
    /// Oldest first.
    pub(crate) versions: Vec<Arc<Version>>,
}

impl Key {
    /// A key whose first version is `secret`.
    pub(crate) fn new(name: String, secret: PrivateKey) -> Self {
        Self {
            name,
            algorithm: secret.algorithm(),
            precompute: true,
            published: false,
            current_version: 1,
            versions: vec![Version::new(1, unix_now(), secret)],
        }
    }

    /// The version with this number, or the current one for 0.
    pub(crate) fn version(&self, number: u32) -> Result<&Arc<Version>> {
        let number = if number == 0 { self.current_version } else { number };
        match self.versions.binary_search_by_key(&number, |version| version.number) {
            Ok(index) => Ok(&self.versions[index]),
            Err(_) => Err(Error::new(
                Code::NotFound,
                format!("the key `{}` has no version {number}", self.name),
            )),
        }
    }
}

pub(crate) struct Version {
    /// Names this secret in the precompute cache. Unique within the process.
    pub(crate) cache_id: u64,
    pub(crate) number: u32,
    pub(crate) created_at: i64,
    pub(crate) secret: PrivateKey,
}

impl Version {
    pub(crate) fn new(number: u32, created_at: i64, secret: PrivateKey) -> Arc<Self> {
        static NEXT_CACHE_ID: AtomicU64 = AtomicU64::new(0);
        let cache_id = NEXT_CACHE_ID.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { cache_id, number, created_at, secret })
    }
}

pub(crate) struct Keyring(RwLock<BTreeMap<String, Arc<Key>>>);

impl Keyring {
    pub(crate) fn new(keys: Vec<Arc<Key>>) -> Self {
        Self(RwLock::new(keys.into_iter().map(|key| (key.name.clone(), key)).collect()))
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<Key>> {
        self.0.read().get(name).cloned()
    }

    /// Adds a key, or replaces the one of the same name.
    pub(crate) fn put(&self, key: Arc<Key>) {
        self.0.write().insert(key.name.clone(), key);
    }

    pub(crate) fn len(&self) -> usize {
        self.0.read().len()
    }

    /// The first `count` wanted keys whose names sort after `after`.
    pub(crate) fn page(
        &self,
        after: &str,
        count: usize,
        wanted: impl Fn(&Key) -> bool,
    ) -> Vec<Arc<Key>> {
        let keys = self.0.read();
        let rest = keys.range::<str, _>((Bound::Excluded(after), Bound::Unbounded));
        rest.map(|(_, key)| key).filter(|key| wanted(key)).take(count).cloned().collect()
    }
}

pub(crate) fn is_key_name(name: &str) -> bool {
    name.len() <= 128
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

pub(crate) fn unix_now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs().cast_signed())
}
