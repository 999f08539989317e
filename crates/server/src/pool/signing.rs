//! Signing and verifying, the work that is computed in batches.

use std::{sync::Arc, time::Instant};

use bytes::Bytes;
use lattisign_core::{
    Algorithm, Input, PreHash, PrecomputedPrivateKey, PrecomputedPublicKey, PublicKey, Randomness,
    SignRequest, VerifyRequest,
};
use lattisign_proto::v1::{SignResponse, VerifyResponse};

use super::cost::Cost;
use super::engine::Engine;
use super::work::Work;
use crate::error::{Error, Result};
use crate::keyring::{Key, Version};
use crate::telemetry::CoreOperation;

/// The time of a longer input is mostly hashing, and says little about the algorithm.
const MAX_TYPICAL_INPUT_BYTES: usize = 8 << 10;

/// An [`Input`] that owns its bytes, so that it can wait in the queue.
pub(crate) enum OwnedInput {
    Message { message: Bytes, context: Bytes },
    Mu(Bytes),
    Digest { hash: PreHash, digest: Bytes, context: Bytes },
}

impl OwnedInput {
    /// A message with no context, as JOSE and X.509 sign it.
    pub(crate) fn message(message: &[u8]) -> Self {
        Self::Message { message: Bytes::copy_from_slice(message), context: Bytes::new() }
    }

    pub(crate) fn as_input(&self) -> Input<'_> {
        match self {
            Self::Message { message, context } => Input::Message { message, context },
            Self::Mu(mu) => Input::Mu(mu),
            Self::Digest { hash, digest, context } => {
                Input::Digest { hash: *hash, digest, context }
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Message { message: bytes, .. }
            | Self::Mu(bytes)
            | Self::Digest { digest: bytes, .. } => bytes.len(),
        }
    }
}

pub(crate) struct SignWork {
    pub(crate) key: Arc<Key>,
    pub(crate) version: Arc<Version>,
    pub(crate) input: OwnedInput,
    pub(crate) deterministic: bool,
}

impl SignWork {
    /// A hedged signature of the bytes that a signed format gives.
    pub(crate) fn message(key: Arc<Key>, version: Arc<Version>, message: &[u8]) -> Self {
        Self { key, version, input: OwnedInput::message(message), deterministic: false }
    }

    fn randomness(&self) -> Randomness {
        if self.deterministic { Randomness::Deterministic } else { Randomness::Hedged }
    }
}

impl Work for SignWork {
    type Output = SignResponse;

    fn cost(&self, engine: &Engine) -> Cost {
        engine.cost(CoreOperation::Sign, self.key.algorithm, self.input.len())
    }

    fn is_key_cached(&self, engine: &Engine) -> bool {
        engine.cache.is_precomputed(&self.version)
    }

    fn run(engine: &Engine, items: Vec<Self>) -> Vec<Result<SignResponse>> {
        let started = Instant::now();
        let keys: Vec<_> =
            items.iter().map(|item| engine.cache.stored(&item.key, &item.version)).collect();
        let requests: Vec<_> = (items.iter().zip(&keys))
            .map(|(item, key)| SignRequest {
                key,
                input: item.input.as_input(),
                randomness: item.randomness(),
            })
            .collect();
        let results = lattisign_core::sign_batch(&requests);
        let algorithms = items.iter().map(|item| item.key.algorithm);
        let typical = items.iter().all(|item| item.input.len() <= MAX_TYPICAL_INPUT_BYTES);
        engine.record_batch(CoreOperation::Sign, algorithms, started.elapsed(), typical);
        (results.into_iter().zip(&items).zip(&requests))
            .map(|((signed, item), request)| {
                let (signed, algorithm) = (signed?, item.key.algorithm);
                check_signature(engine, request, &signed.signature)?;
                engine.metrics.algorithms.signed(algorithm, item.deterministic, signed.attempts);
                Ok(SignResponse {
                    signature: signed.signature.into(),
                    version: item.version.number,
                    algorithm: algorithm.name().into(),
                })
            })
            .collect()
    }
}

/// A signature that a hardware fault has damaged can reveal the key, so it must not be sent.
fn check_signature(engine: &Engine, request: &SignRequest<'_>, signature: &[u8]) -> Result<()> {
    if engine.verify_after_sign && request.key.public().verify(request.input, signature).is_err() {
        engine.metrics.signature_faults.inc();
        return Err(Error::internal("a signature did not verify: the machine may be faulty"));
    }
    Ok(())
}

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
    Stored(Arc<PrecomputedPrivateKey>),
    Inline(Arc<PrecomputedPublicKey>),
}

impl CachedKey {
    fn public(&self) -> &PrecomputedPublicKey {
        match self {
            Self::Stored(key) => key.public(),
            Self::Inline(key) => key,
        }
    }
}

impl Verifier {
    pub(crate) fn algorithm(&self) -> Algorithm {
        match self {
            Self::Stored { key, .. } => key.algorithm,
            Self::Inline(key) => key.algorithm(),
        }
    }

    /// The number of public keys that may have to be tried.
    pub(crate) fn key_count(&self) -> usize {
        match self {
            Self::Stored { versions, .. } => versions.len(),
            Self::Inline(_) => 1,
        }
    }

    fn first_key(&self, engine: &Engine) -> CachedKey {
        match self {
            Self::Stored { key, versions } => {
                CachedKey::Stored(engine.cache.stored(key, &versions[0]))
            }
            Self::Inline(key) => CachedKey::Inline(engine.cache.inline(key)),
        }
    }
}

impl VerifyWork {
    /// Builds the reply from the first key's verdict. If that is negative, tries the other versions.
    fn finish(&self, engine: &Engine, valid: bool) -> Result<VerifyResponse> {
        let Verifier::Stored { key, versions } = &self.verifier else {
            return Ok(VerifyResponse { valid, version: 0 });
        };
        if valid {
            return Ok(VerifyResponse { valid, version: versions[0].number });
        }
        for older in &versions[1..] {
            let older_key = engine.cache.stored(key, older);
            if is_valid(older_key.public().verify(self.input.as_input(), &self.signature))? {
                return Ok(VerifyResponse { valid: true, version: older.number });
            }
        }
        Ok(VerifyResponse { valid: false, version: 0 })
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
        let once = engine.cost(CoreOperation::Verify, self.verifier.algorithm(), bytes);
        once.repeated(self.verifier.key_count())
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
        let replies = (results.into_iter().zip(&items)).map(|(result, item)| {
            let reply = item.finish(engine, is_valid(result)?)?;
            engine.metrics.algorithms.verified(item.verifier.algorithm(), reply.valid);
            Ok(reply)
        });
        let replies = replies.collect();
        let algorithms = items.iter().map(|item| item.verifier.algorithm());
        engine.record_batch(CoreOperation::Verify, algorithms, started.elapsed(), typical);
        replies
    }
}

#[test]
fn a_damaged_signature_is_held_back_and_counted() {
    use crate::{config::Config, telemetry::Metrics};

    let config = Config { verify_after_sign: true, ..Config::new("unused".into()) };
    let engine = Engine::new(&config, Arc::new(Metrics::new(&config)));
    let secret = lattisign_core::PrivateKey::from_seed(Algorithm::default(), &[1; 32]).unwrap();
    let key = &secret.precompute(engine.backend);
    let (input, randomness) = (Input::message(b""), Randomness::Deterministic);
    let mut signature = key.sign(input, randomness).unwrap().signature;
    let request = SignRequest { key, input, randomness };
    assert!(check_signature(&engine, &request, &signature).is_ok());
    signature[100] ^= 1;
    assert!(check_signature(&engine, &request, &signature).is_err());
    assert_eq!(engine.metrics.signature_faults.get(), 1);
}
