//! What is derived from keys: precomputed keys under one byte budget, and public keys.

use std::{hash::RandomState, sync::Arc};

use hashlink::LruCache;
use lattisign_core::{Backend, PrecomputedPrivateKey, PrecomputedPublicKey, PublicKey};
use parking_lot::Mutex;

use super::key::{Key, Version};
use crate::store::VersionKey;
use crate::telemetry::Metrics;

/// This many public keys take about 12 MiB at most.
const MAX_PUBLIC_KEYS: usize = 4096;

pub(crate) struct Cache {
    backend: Backend,
    budget: usize,
    metrics: Arc<Metrics>,
    entries: Mutex<Entries>,
    /// These are kept apart, so that reading public keys evicts no key that is signing.
    public_keys: Mutex<LruCache<u64, Arc<PublicKey>>>,
}

struct Entries {
    stored: LruCache<u64, Arc<PrecomputedPrivateKey>>,
    /// Anonymous callers choose these keys, so the hash is keyed.
    inline: LruCache<PublicKey, Arc<PrecomputedPublicKey>, RandomState>,
    stored_bytes: usize,
    inline_bytes: usize,
}

impl Cache {
    pub(crate) fn new(backend: Backend, budget: usize, metrics: Arc<Metrics>) -> Self {
        let entries = Mutex::new(Entries {
            stored: LruCache::new_unbounded(),
            inline: LruCache::with_hasher(usize::MAX, RandomState::new()),
            stored_bytes: 0,
            inline_bytes: 0,
        });
        let public_keys = Mutex::new(LruCache::new(MAX_PUBLIC_KEYS));
        Self { backend, budget, metrics, entries, public_keys }
    }

    pub(crate) fn public_key(
        &self,
        version: &Version,
        derive: impl FnOnce() -> Arc<PublicKey>,
    ) -> Arc<PublicKey> {
        if let Some(found) = self.public_keys.lock().get(&version.cache_id) {
            return found.clone();
        }
        let derived = derive();
        self.public_keys.lock().insert(version.cache_id, derived.clone());
        derived
    }

    pub(crate) fn is_precomputed(&self, version: &Version) -> bool {
        match &version.key {
            VersionKey::Private(_) => self.entries.lock().stored.contains_key(&version.cache_id),
            VersionKey::Public(public) => self.entries.lock().inline.contains_key(&**public),
        }
    }

    /// Returns a version of a stored key, and expands it on a miss. To make room, inline keys are
    /// evicted first, and then the least recently used stored keys. Requests for a version without
    /// a private half are refused before they come here.
    pub(crate) fn stored(&self, key: &Key, version: &Version) -> Arc<PrecomputedPrivateKey> {
        if let Some(found) = self.entries.lock().stored.get(&version.cache_id) {
            self.metrics.precompute_hits.inc();
            return found.clone();
        }
        self.metrics.precompute_misses.inc();
        let expanded =
            Arc::new(version.private_key().expect("it was checked").precompute(self.backend));
        let bytes = stored_bytes(&expanded);
        if key.precompute && bytes <= self.budget {
            let mut entries = self.entries.lock();
            // Another worker may have missed at the same time.
            if entries.stored.insert(version.cache_id, expanded.clone()).is_none() {
                entries.stored_bytes += bytes;
            }
            self.trim(&mut entries);
        }
        expanded
    }

    /// Does the same for a public key from a request or of a version that only verifies. It never
    /// evicts a private key.
    pub(crate) fn inline(&self, key: &PublicKey) -> Arc<PrecomputedPublicKey> {
        if let Some(found) = self.entries.lock().inline.get(key) {
            self.metrics.precompute_hits.inc();
            return found.clone();
        }
        self.metrics.precompute_misses.inc();
        let expanded = Arc::new(key.precompute(self.backend));
        let bytes = inline_bytes(&expanded);
        let mut entries = self.entries.lock();
        if entries.stored_bytes + bytes <= self.budget {
            if entries.inline.insert(key.clone(), expanded.clone()).is_none() {
                entries.inline_bytes += bytes;
            }
            self.trim(&mut entries);
        }
        expanded
    }

    /// Erases what was derived from a version that is out of use.
    pub(crate) fn forget(&self, cache_id: u64) {
        self.public_keys.lock().remove(&cache_id);
        let mut entries = self.entries.lock();
        if let Some(forgotten) = entries.stored.remove(&cache_id) {
            entries.stored_bytes -= stored_bytes(&forgotten);
            self.trim(&mut entries);
        }
    }

    fn trim(&self, entries: &mut Entries) {
        while entries.stored_bytes + entries.inline_bytes > self.budget {
            if let Some((_, evicted)) = entries.inline.remove_lru() {
                entries.inline_bytes -= inline_bytes(&evicted);
            } else if let Some((_, evicted)) = entries.stored.remove_lru() {
                entries.stored_bytes -= stored_bytes(&evicted);
            }
        }
        self.metrics.precompute_bytes.set((entries.stored_bytes + entries.inline_bytes) as i64);
    }
}

fn stored_bytes(key: &PrecomputedPrivateKey) -> usize {
    resident(key.memory_bytes())
}

/// The map holds a second copy of the encoded key.
fn inline_bytes(key: &PrecomputedPublicKey) -> usize {
    resident(key.memory_bytes() + key.public_key().as_bytes().len())
}

/// The allocator rounds each block up to a size class, which adds about an eighth to a key.
fn resident(bytes: usize) -> usize {
    bytes + bytes / 8
}

#[cfg(test)]
mod tests {
    use lattisign_core::{Algorithm, PrivateKey};

    use super::*;

    fn key(seed: u8) -> Key {
        Key::new("k".into(), PrivateKey::from_seed(Algorithm::ML_DSA_44, &[seed; 32]).unwrap())
    }

    fn cache_for(stored_keys: usize) -> Cache {
        let backend = Backend::detect();
        let bytes = stored_bytes(&key(0).versions[0].private_key().unwrap().precompute(backend));
        Cache::new(
            backend,
            stored_keys * bytes,
            Arc::new(Metrics::new(&crate::Config::new("unused".into()))),
        )
    }

    fn hits(cache: &Cache, key: &Key) -> bool {
        let before = cache.metrics.precompute_hits.get();
        cache.stored(key, &key.versions[0]);
        cache.metrics.precompute_hits.get() > before
    }

    #[test]
    fn the_least_recently_used_key_goes_first() {
        let (cache, [a, b, c]) = (cache_for(2), [1, 2, 3].map(key));
        let seen = [&a, &b, &a, &c, &a, &b].map(|key| hits(&cache, key));
        assert_eq!(seen, [false, false, true, false, true, false]);
        assert_eq!(cache.metrics.precompute_bytes.get(), cache.budget as i64);
    }

    #[test]
    fn a_key_needs_room_for_the_allocators_rounding() {
        let (cache, key) = (cache_for(1), key(1));
        let budget =
            key.versions[0].private_key().unwrap().precompute(cache.backend).memory_bytes();
        let exact = Cache::new(cache.backend, budget, cache.metrics.clone());
        assert_eq!([hits(&exact, &key), hits(&exact, &key)], [false, false]);
        assert_eq!([hits(&cache, &key), hits(&cache, &key)], [false, true]);
    }

    #[test]
    fn inline_keys_yield_to_stored_keys() {
        let (cache, [a, b]) = (cache_for(2), [1, 2].map(key));
        hits(&cache, &a);
        for seed in 10..30 {
            cache.inline(&key(seed).versions[0].key.public_key(cache.backend));
            assert!(cache.metrics.precompute_bytes.get() <= cache.budget as i64);
        }
        assert!(!cache.entries.lock().inline.is_empty());
        assert_eq!([&b, &a, &b].map(|key| hits(&cache, key)), [false, true, true]);
        assert_eq!(cache.entries.lock().inline_bytes, 0);
    }

    #[test]
    fn nothing_is_kept_without_a_budget_or_against_the_keys_choice() {
        let opted_out = Key { precompute: false, ..key(1) };
        for (cache, key) in [(cache_for(0), key(1)), (cache_for(2), opted_out)] {
            assert_eq!([hits(&cache, &key), hits(&cache, &key)], [false, false]);
            assert_eq!(cache.metrics.precompute_bytes.get(), 0);
        }
    }
}
