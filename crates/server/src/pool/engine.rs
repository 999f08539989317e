//! What workers compute with: the back end, the key cache, and the timing of each use of a key.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lattisign_core::{Algorithm, Backend, PublicKey};
use lattisign_proto::v1;

use super::cost::{Cost, Estimates};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::formats::jwks::EncodedJwk;
use crate::keyring::{Cache, Version};
use crate::telemetry::{CoreOperation, Metrics};

pub(crate) struct Engine {
    pub(crate) backend: Backend,
    pub(crate) cache: Cache,
    pub(super) metrics: Arc<Metrics>,
    pub(super) verify_after_sign: bool,
    estimates: Estimates,
}

impl Engine {
    pub(crate) fn new(config: &Config, metrics: Arc<Metrics>) -> Self {
        Self {
            backend: config.backend,
            cache: Cache::new(config.backend, config.precompute_budget, metrics.clone()),
            metrics,
            verify_after_sign: config.verify_after_sign,
            estimates: Estimates::new(),
        }
    }

    /// The expected cost of one operation on an input of `bytes`.
    pub(crate) fn cost(
        &self,
        operation: CoreOperation,
        algorithm: Algorithm,
        bytes: usize,
    ) -> Cost {
        Cost::new(self.estimates.micros(operation, algorithm), bytes)
    }

    /// The expected cost of verifying an input of `bytes` under each of these versions in turn.
    pub(crate) fn cost_of_trials(&self, versions: &[Arc<Version>], bytes: usize) -> Cost {
        let once = |version: &Arc<Version>| {
            let algorithm = version.algorithm();
            // Only an SLH-DSA key takes much longer to load than to use.
            let loading = if algorithm.is_slh_dsa() && !self.cache.is_precomputed(version) {
                self.estimates.micros(CoreOperation::DerivePublicKey, algorithm)
            } else {
                0
            };
            loading + self.cost(CoreOperation::Verify, algorithm, bytes).micros
        };
        Cost { items: 1, bytes, micros: versions.iter().map(once).sum() }
    }

    /// The expected cost of deriving the public keys of these versions.
    pub(crate) fn cost_of_deriving<'a>(
        &self,
        versions: impl Iterator<Item = &'a Arc<Version>>,
    ) -> Cost {
        let derive = |version: &Arc<Version>| {
            self.estimates.micros(CoreOperation::DerivePublicKey, version.algorithm())
        };
        Cost::new(versions.map(derive).sum(), 0)
    }

    /// Runs one operation of the core, and records its duration.
    pub(crate) fn timed<T>(
        &self,
        operation: CoreOperation,
        algorithm: Algorithm,
        compute: impl FnOnce() -> T,
    ) -> T {
        let started = Instant::now();
        let result = compute();
        self.record_batch(operation, [algorithm].into_iter(), started.elapsed(), true);
        result
    }

    /// Records the duration of items that were computed together. They share it equally. Only a
    /// `typical` batch of one algorithm says what that algorithm costs.
    pub(super) fn record_batch(
        &self,
        operation: CoreOperation,
        algorithms: impl ExactSizeIterator<Item = Algorithm>,
        took: Duration,
        mut typical: bool,
    ) {
        let (each, mut first) = (took / algorithms.len() as u32, None);
        for algorithm in algorithms {
            self.metrics.algorithms.observe(operation, algorithm, each);
            typical &= *first.get_or_insert(algorithm) == algorithm;
        }
        if let Some(algorithm) = first.filter(|_| typical) {
            self.estimates.learn(operation, algorithm, each);
        }
    }

    pub(crate) fn public_key(&self, version: &Version) -> Arc<PublicKey> {
        self.cache.public_key(version, || {
            let derive = || version.key.public_key(self.backend);
            self.timed(CoreOperation::DerivePublicKey, version.algorithm(), derive)
        })
    }

    /// The expected cost of [`Self::jwk`] for all these versions.
    pub(crate) fn cost_of_jwks(&self, versions: &[Arc<Version>]) -> Cost {
        self.cost_of_deriving(versions.iter().filter(|version| version.jwk.get().is_none()))
    }

    /// A version keeps its JWK, because every token and every JWK set needs it.
    pub(crate) fn jwk<'a>(&self, version: &'a Version) -> Result<&'a Arc<EncodedJwk>> {
        let encode = || {
            let jwk = jwk_of(&self.public_key(version), version.kind.jwt_algorithm()?)?;
            Some(Arc::new(EncodedJwk::new(jwk)))
        };
        let jwk = version.jwk.get_or_init(encode);
        jwk.as_ref().ok_or_else(|| Error::internal("a `jwt` key has no JWK"))
    }
}

pub(crate) fn jwk_of(key: &PublicKey, alg: &str) -> Option<v1::Jwk> {
    Some(v1::Jwk { alg: alg.into(), ..serde_json::from_str(&key.to_jwk()?).ok()? })
}
