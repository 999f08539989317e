//! The keys in memory. A key holds only its secrets. Everything else is derived and cached.

mod cache;
mod counts;
mod key;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::{ops::Bound, sync::Arc};

use parking_lot::{Mutex, RwLock};
use tokio::sync::OnceCell;

use crate::formats::jwks::JwkSet;
use crate::model::{NameHash, State};
pub(crate) use cache::Cache;
use counts::KeyCounts;
pub(crate) use key::{CachedCrl, Key, Version};

#[derive(Default)]
pub(crate) struct Keyring {
    keys: RwLock<BTreeMap<String, Arc<Key>>>,
    /// The names by their part of a key id.
    names: RwLock<HashMap<NameHash, Box<str>>>,
    /// This lock is held through every change. The lock of `keys` is held only for the swap.
    indexes: Mutex<Indexes>,
}

#[derive(Default)]
struct Indexes {
    /// Each key's next scheduled change, so that finding what is due needs no scan.
    schedule: BTreeSet<(i64, String)>,
    /// Versions out of use, whose precomputed forms are still to be erased.
    retired: Vec<Arc<Version>>,
    counts: KeyCounts,
    /// How many keys count against each token that has `max_keys`, by its id.
    made_by: HashMap<String, u32>,
    /// The keys of the shared JWK set. Anyone may ask for it, so finding them must need no scan.
    shared_jwks: BTreeMap<String, Arc<Key>>,
    /// A snapshot of those keys. It is dropped when one of them changes.
    shared_jwks_snapshot: Option<Arc<KeySet>>,
}

impl Indexes {
    /// `step` is 1 for a key that arrives, and -1 for one that leaves.
    fn count(&mut self, key: &Key, step: i32) {
        self.counts.count(key, step.into());
        for id in key.record.counts_against.iter().filter(|_| key.record.state != State::Destroyed)
        {
            let count = self.made_by.entry(id.clone()).or_default();
            *count = count.saturating_add_signed(step);
        }
    }
}

/// Some keys, and their JWK set once it has been built.
pub(crate) struct KeySet {
    pub(crate) keys: Vec<Arc<Key>>,
    pub(crate) jwks: OnceCell<Arc<JwkSet>>,
}

impl Keyring {
    pub(crate) fn get(&self, name: &str) -> Option<Arc<Key>> {
        self.keys.read().get(name).cloned()
    }

    pub(crate) fn by_name_hash(&self, hash: NameHash) -> Option<Arc<Key>> {
        let name = self.names.read().get(&hash)?.clone();
        self.get(&name)
    }

    /// Stores or removes the key of this name. If there is one already, `should_replace` decides.
    pub(crate) fn replace(
        &self,
        name: &str,
        new: Option<Arc<Key>>,
        should_replace: impl FnOnce(&Arc<Key>) -> bool,
    ) {
        let mut indexes = self.indexes.lock();
        let old = self.get(name);
        if old.as_ref().is_some_and(|old| !should_replace(old)) {
            return;
        }
        if old.is_none() {
            self.names.write().insert(NameHash::of(name), name.into());
        }
        match new.clone() {
            Some(new) => self.keys.write().insert(name.into(), new),
            None => self.keys.write().remove(name),
        };
        if let Some(old) = old {
            if let Some(at) = old.next_scheduled_change() {
                indexes.schedule.remove(&(at, name.into()));
            }
            if indexes.shared_jwks.remove(name).is_some() {
                indexes.shared_jwks_snapshot = None;
            }
            indexes.count(&old, -1);
            let kept = |version: &Arc<Version>| {
                let successor = new.as_ref().and_then(|new| new.usable(version.number));
                successor.is_some_and(|successor| Arc::ptr_eq(successor, version))
            };
            indexes.retired.extend(old.versions.iter().filter(|version| !kept(version)).cloned());
        }
        if let Some(new) = new {
            indexes.schedule.extend(new.next_scheduled_change().map(|at| (at, name.into())));
            if new.record.is_in_shared_jwks() {
                indexes.shared_jwks.insert(name.into(), new.clone());
                indexes.shared_jwks_snapshot = None;
            }
            indexes.count(&new, 1);
        }
    }

    /// Returns a snapshot whose current version is that at `now`, and stores it for later calls.
    pub(crate) fn activate(&self, key: &Arc<Key>, now: i64) -> Arc<Key> {
        let activated = Arc::new(Key {
            current_version: key.record.current_version(now),
            next_activation: key.record.next_activation(now),
            ..Key::clone(key)
        });
        if self.get(&key.name).is_some() {
            self.replace(&key.name, Some(activated.clone()), |current| Arc::ptr_eq(current, key));
        }
        activated
    }

    pub(crate) fn counts(&self) -> KeyCounts {
        self.indexes.lock().counts
    }

    /// The keys, not yet destroyed, that count against the `max_keys` of this token.
    pub(crate) fn made_by(&self, token_id: &str) -> u32 {
        self.indexes.lock().made_by.get(token_id).copied().unwrap_or(0)
    }

    /// The first `count` wanted keys whose names sort after `after`.
    pub(crate) fn page(
        &self,
        after: &str,
        count: usize,
        wanted: impl Fn(&Key) -> bool,
    ) -> Vec<Arc<Key>> {
        // A long scan under the lock would hold up a change, and with it every signature.
        const KEYS_PER_LOCK: usize = 1024;
        let (mut page, mut after) = (Vec::new(), after.to_owned());
        while page.len() < count {
            let keys = self.keys.read();
            let rest = keys.range::<str, _>((Bound::Excluded(&*after), Bound::Unbounded));
            let chunk: Vec<_> = rest.take(KEYS_PER_LOCK).map(|(_, key)| key.clone()).collect();
            drop(keys);
            let Some(last) = chunk.last() else { break };
            after.clone_from(&last.name);
            page.extend(chunk.into_iter().filter(|key| wanted(key)).take(count - page.len()));
        }
        page
    }

    pub(crate) fn shared_jwks(&self) -> Arc<KeySet> {
        let Indexes { shared_jwks, shared_jwks_snapshot, .. } = &mut *self.indexes.lock();
        let snapshot =
            || KeySet { keys: shared_jwks.values().cloned().collect(), jwks: OnceCell::new() };
        shared_jwks_snapshot.get_or_insert_with(|| Arc::new(snapshot())).clone()
    }

    /// The keys with a scheduled change that is due by `time`, the longest due first.
    pub(crate) fn due(&self, time: i64) -> Vec<Arc<Key>> {
        let indexes = self.indexes.lock();
        let due = indexes.schedule.iter().take_while(|(at, _)| *at <= time);
        due.filter_map(|(_, name)| self.get(name)).collect()
    }

    /// Returns the cache ids of the retired versions that no call holds. Only those cannot be
    /// cached again.
    pub(crate) fn take_retired(&self) -> Vec<u64> {
        let mut indexes = self.indexes.lock();
        let unused = indexes.retired.extract_if(.., |version| Arc::strong_count(version) == 1);
        unused.map(|version| version.cache_id).collect()
    }
}
