//! The keys in memory. They hold only their secrets: all else is derived on demand.

mod key;

use std::collections::{BTreeMap, BTreeSet};
use std::{ops::Bound, sync::Arc};

use parking_lot::{Mutex, RwLock};

use crate::store::State;
pub(crate) use key::{Key, Version, is_key_name};

#[derive(Default)]
pub(crate) struct Keyring {
    keys: RwLock<BTreeMap<String, Arc<Key>>>,
    /// Held through every change of `keys`, whose own lock is held only for the swap.
    upkeep: Mutex<Upkeep>,
}

#[derive(Default)]
struct Upkeep {
    /// Each key's next duty, so that finding what is due takes no scan.
    agenda: BTreeSet<(i64, String)>,
    /// Versions out of use, whose precomputed forms are still to be erased.
    retired: Vec<Arc<Version>>,
    destroyed: usize,
    /// The keys of the server's JWK set, which anyone may ask for: it must take no scan either.
    published_for_jwt: BTreeSet<String>,
}

impl Keyring {
    pub(crate) fn get(&self, name: &str) -> Option<Arc<Key>> {
        self.keys.read().get(name).cloned()
    }

    /// Puts `new` under the name, or nothing, if `agrees` with what is there.
    pub(crate) fn replace(
        &self,
        name: &str,
        new: Option<Arc<Key>>,
        agrees: impl FnOnce(&Arc<Key>) -> bool,
    ) {
        let mut upkeep = self.upkeep.lock();
        let old = self.get(name);
        if old.as_ref().is_some_and(|old| !agrees(old)) {
            return;
        }
        match new.clone() {
            Some(new) => self.keys.write().insert(name.into(), new),
            None => self.keys.write().remove(name),
        };
        if let Some(old) = old {
            if let Some(at) = old.next_duty() {
                upkeep.agenda.remove(&(at, name.into()));
            }
            upkeep.published_for_jwt.remove(name);
            upkeep.destroyed -= usize::from(old.record.state == State::Destroyed);
            let kept = |version: &Arc<Version>| {
                let successor = new.as_ref().and_then(|new| new.usable(version.number));
                successor.is_some_and(|successor| Arc::ptr_eq(successor, version))
            };
            upkeep.retired.extend(old.versions.iter().filter(|it| !kept(it)).cloned());
        }
        if let Some(new) = new {
            upkeep.agenda.extend(new.next_duty().map(|at| (at, name.into())));
            upkeep.published_for_jwt.extend(new.record.is_published_for_jwt().then(|| name.into()));
            upkeep.destroyed += usize::from(new.record.state == State::Destroyed);
        }
    }

    /// The key with the version that is current at `now`.
    pub(crate) fn activate(&self, key: &Arc<Key>, now: i64) -> Arc<Key> {
        let activated = Arc::new(Key {
            current_version: key.record.current_version(now),
            next_activation: key.record.next_activation(now),
            ..Key::clone(key)
        });
        if self.get(&key.name).is_some() {
            self.replace(&key.name, Some(activated.clone()), |held| Arc::ptr_eq(held, key));
        }
        activated
    }

    /// The keys that are not destroyed.
    pub(crate) fn len(&self) -> usize {
        let upkeep = self.upkeep.lock();
        self.keys.read().len() - upkeep.destroyed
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
            let run: Vec<_> = rest.take(KEYS_PER_LOCK).map(|(_, key)| key.clone()).collect();
            drop(keys);
            let Some(last) = run.last() else { break };
            after.clone_from(&last.name);
            page.extend(run.into_iter().filter(|key| wanted(key)).take(count - page.len()));
        }
        page
    }

    pub(crate) fn published_for_jwt(&self) -> Vec<Arc<Key>> {
        self.upkeep.lock().published_for_jwt.iter().filter_map(|name| self.get(name)).collect()
    }

    /// The keys with a rotation or destruction due by `time`, the longest due first.
    pub(crate) fn due(&self, time: i64) -> Vec<Arc<Key>> {
        let upkeep = self.upkeep.lock();
        let due = upkeep.agenda.iter().take_while(|(at, _)| *at <= time);
        due.filter_map(|(_, name)| self.get(name)).collect()
    }

    /// The cache ids of retired versions that no call still holds, and so none can cache again.
    pub(crate) fn take_retired(&self) -> Vec<u64> {
        let mut upkeep = self.upkeep.lock();
        let unused = upkeep.retired.extract_if(.., |version| Arc::strong_count(version) == 1);
        unused.map(|version| version.cache_id).collect()
    }
}
