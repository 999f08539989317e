//! Verifying, which is computed in batches.

use std::{sync::Arc, time::Instant};

use bytes::Bytes;
use lattisign_core::{
    Algorithm, PrecomputedPrivateKey, PrecomputedPublicKey, PublicKey, VerifyRequest,
};
use lattisign_proto::v1::VerifyResponse;

use super::cost::Cost;
use super::engine::Engine;
use super::input::{MAX_TYPICAL_INPUT_BYTES, OwnedInput};
use super::work::Work;
use crate::error::Result;
use crate::keyring::{Key, Version};
use crate::store::VersionKey;
use crate::telemetry::CoreOperation;

pub(crate) struct VerifyWork {
    pub(crate) verifier: Verifier,
    pub(crate) input: OwnedInput,
    pub(crate) signature: Bytes,
}

pub(crate) enum Verifier {
    /// One or more versions of a stored key, in the order in which they are tried.
    Stored { key: Arc<Key>, versions: Vec<Arc<Version>> },
    /// A public key that came with the request.
    Inline(PublicKey),
}

enum CachedKey {
    Private(Arc<PrecomputedPrivateKey>),
    Public(Arc<PrecomputedPublicKey>),
}

impl CachedKey {
    fn of(engine: &Engine, key: &Key, version: &Version) -> Self {
        match &version.key {
            VersionKey::Private(_) => Self::Private(engine.cache.stored(key, version)),
            VersionKey::Public(public) => Self::Public(engine.cache.inline(public)),
        }
    }

    fn public(&self) -> &PrecomputedPublicKey {
        match self {
            Self::Private(key) => key.public(),
            Self::Public(key) => key,
        }
    }
}

impl Verifier {
    /// The algorithm of the key that is tried first.
    fn algorithm(&self) -> Algorithm {
        match self {
            Self::Stored { versions, .. } => versions[0].algorithm(),
            Self::Inline(key) => key.algorithm(),
        }
    }

    fn first_key(&self, engine: &Engine) -> CachedKey {
        match self {
            Self::Stored { key, versions } => CachedKey::of(engine, key, &versions[0]),
            Self::Inline(key) => CachedKey::Public(engine.cache.inline(key)),
        }
    }
}

impl VerifyWork {
    /// Builds the reply from the first key's verdict. If that is negative, tries the other versions.
    fn finish(&self, engine: &Engine, valid: bool) -> Result<VerifyResponse> {
        let verdict = |algorithm: Algorithm, version: Option<u32>| {
            engine.metrics.algorithms.verified(algorithm, version.is_some());
            Ok(version.map_or_else(VerifyResponse::default, |version| VerifyResponse {
                valid: true,
                version,
                algorithm: algorithm.name().into(),
            }))
        };
        let Verifier::Stored { key, versions } = &self.verifier else {
            return verdict(self.verifier.algorithm(), valid.then_some(0));
        };
        let (input, signature) = (self.input.as_input(), &self.signature);
        let verify =
            |version| CachedKey::of(engine, key, version).public().verify(input, signature);
        for (index, version) in versions.iter().enumerate() {
            if (index == 0 && valid) || (index > 0 && is_valid(verify(version))?) {
                version.note_use();
                if version.number < key.current_version {
                    engine.metrics.migration.old_verifications.count(version.is_classical());
                }
                return verdict(version.algorithm(), Some(version.number));
            }
        }
        verdict(self.verifier.algorithm(), None)
    }
}

/// For the API, an invalid signature is a result and not an error.
fn is_valid(result: Result<(), lattisign_core::Error>) -> Result<bool> {
    match result {
        Ok(()) => Ok(true),
        Err(lattisign_core::Error::InvalidSignature) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

impl Work for VerifyWork {
    type Output = VerifyResponse;

    fn cost(&self, engine: &Engine) -> Cost {
        let bytes = self.input.len() + self.signature.len();
        match &self.verifier {
            Verifier::Stored { versions, .. } => engine.cost_of_trials(versions, bytes),
            Verifier::Inline(key) => engine.cost(CoreOperation::Verify, key.algorithm(), bytes),
        }
    }

    fn is_key_cached(&self, engine: &Engine) -> bool {
        match &self.verifier {
            Verifier::Stored { versions, .. } => {
                versions.iter().all(|version| engine.cache.is_precomputed(version))
            }
            Verifier::Inline(_) => false,
        }
    }

    fn run(engine: &Engine, items: Vec<Self>) -> Vec<Result<VerifyResponse>> {
        let started = Instant::now();
        let keys: Vec<_> = items.iter().map(|item| item.verifier.first_key(engine)).collect();
        let requests: Vec<_> = (items.iter().zip(&keys))
            .map(|(item, key)| VerifyRequest {
                key: key.public(),
                input: item.input.as_input(),
                signature: &item.signature,
            })
            .collect();
        let results = lattisign_core::verify_batch(&requests);
        // An invalid signature may be rejected early, so a caller could use them to look cheap.
        let typical = results.iter().all(Result::is_ok)
            && items.iter().all(|item| item.input.len() <= MAX_TYPICAL_INPUT_BYTES);
        let replies = (results.into_iter().zip(&items))
            .map(|(result, item)| item.finish(engine, is_valid(result)?))
            .collect();
        let algorithms = items.iter().map(|item| item.verifier.algorithm());
        engine.record_batch(CoreOperation::Verify, algorithms, started.elapsed(), typical);
        replies
    }
}
