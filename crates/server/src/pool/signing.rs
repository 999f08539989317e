//! Signing, which is computed in batches.

use std::{sync::Arc, time::Instant};

use lattisign_core::{Randomness, SignRequest};
use lattisign_proto::v1::SignResponse;

use super::cost::Cost;
use super::engine::Engine;
use super::input::{MAX_TYPICAL_INPUT_BYTES, OwnedInput};
use super::work::Work;
use crate::error::{Error, Result};
use crate::keyring::{Key, Version};
use crate::telemetry::CoreOperation;

pub(crate) struct SignWork {
    pub(crate) key: Arc<Key>,
    pub(crate) version: Arc<Version>,
    pub(crate) input: OwnedInput,
    pub(crate) deterministic: bool,
}

impl SignWork {
    pub(crate) fn hedged(key: Arc<Key>, version: Arc<Version>, input: OwnedInput) -> Self {
        Self { key, version, input, deterministic: false }
    }

    pub(crate) fn randomness(&self) -> Randomness {
        if self.deterministic { Randomness::Deterministic } else { Randomness::Hedged }
    }
}

impl Work for SignWork {
    type Output = SignResponse;

    fn cost(&self, engine: &Engine) -> Cost {
        engine.cost(CoreOperation::Sign, self.version.algorithm(), self.input.len())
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
        let algorithms = items.iter().map(|item| item.version.algorithm());
        let typical = items.iter().all(|item| item.input.len() <= MAX_TYPICAL_INPUT_BYTES);
        engine.record_batch(CoreOperation::Sign, algorithms, started.elapsed(), typical);
        (results.into_iter().zip(&items).zip(&requests))
            .map(|((signed, item), request)| {
                let (signed, algorithm) = (signed?, item.version.algorithm());
                check_signature(engine, request, &signed.signature)?;
                engine.metrics.algorithms.signed(algorithm, item.deterministic, signed.attempts);
                item.version.note_use();
                if item.version.number < item.key.current_version {
                    engine.metrics.migration.old_signatures.count(item.version.is_classical());
                }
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

#[test]
fn a_damaged_signature_is_held_back_and_counted() {
    use lattisign_core::{Algorithm, Input};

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
