//! The work that a worker does: requests that are authorized, checked and tied to their keys.

use std::{sync::Arc, time::Instant};

use bytes::Bytes;
use lattisign_core::{
    Input, PreHash, PrecomputedPrivateKey, PrecomputedPublicKey, PublicKey, Randomness,
    SignRequest, VerifyRequest,
};
use lattisign_proto::v1::{SignResponse, VerifyResponse};

use super::engine::Engine;
use super::worker::{Chunk, Job};
use crate::cache::Cache;
use crate::error::Result;
use crate::keyring::{Key, Version};

/// Expanding a key takes about as long as hashing this much.
pub(crate) const EXPANSION_AS_BYTES: usize = 16 << 10;

/// The work of verifying `once` bytes under each of `versions`. Older ones are seldom precomputed.
pub(crate) fn bytes_of_trials(once: usize, versions: usize) -> usize {
    once + (once + EXPANSION_AS_BYTES) * (versions - 1)
}

pub(crate) trait Task: Send + Sized + 'static {
    type Output: Send;

    /// The bytes that it holds and hashes.
    fn bytes(&self) -> usize;

    fn job(chunk: Chunk<Self>) -> Job;

    /// Computes the tasks together. There is at least one, and the results keep their order.
    fn run(engine: &Engine, tasks: &[&Self]) -> Vec<Result<Self::Output>>;
}

/// An [`Input`] that can wait in the queue.
pub(crate) enum OwnedInput {
    Message { message: Bytes, context: Bytes },
    Mu(Bytes),
    Digest { hash: PreHash, digest: Bytes, context: Bytes },
}

impl OwnedInput {
    /// A message with no context.
    pub(crate) fn copy_of(message: &[u8]) -> Self {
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

    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Message { message: bytes, .. }
            | Self::Mu(bytes)
            | Self::Digest { digest: bytes, .. } => bytes.len(),
        }
    }
}

pub(crate) struct SignTask {
    pub(crate) key: Arc<Key>,
    pub(crate) version: Arc<Version>,
    pub(crate) input: OwnedInput,
    pub(crate) deterministic: bool,
}

impl SignTask {
    /// Hedged, and with no context: as JOSE and X.509 sign.
    pub(crate) fn of_message(key: &Arc<Key>, version: &Arc<Version>, message: &[u8]) -> Self {
        let input = OwnedInput::copy_of(message);
        Self { key: key.clone(), version: version.clone(), input, deterministic: false }
    }
}

impl Task for SignTask {
    type Output = SignResponse;

    fn bytes(&self) -> usize {
        self.input.bytes()
    }

    fn job(chunk: Chunk<Self>) -> Job {
        Job::Sign(chunk)
    }

    fn run(engine: &Engine, tasks: &[&Self]) -> Vec<Result<SignResponse>> {
        let started = Instant::now();
        let keys: Vec<_> =
            tasks.iter().map(|task| engine.cache.stored(&task.key, &task.version)).collect();
        let requests: Vec<_> = (tasks.iter().zip(&keys))
            .map(|(task, key)| SignRequest {
                key,
                input: task.input.as_input(),
                randomness: match task.deterministic {
                    true => Randomness::Deterministic,
                    false => Randomness::Hedged,
                },
            })
            .collect();
        let outcomes = lattisign_core::sign_batch(&requests);
        let share = started.elapsed() / tasks.len() as u32;
        (outcomes.into_iter().zip(tasks).zip(&requests))
            .map(|((signed, task), request)| {
                let (signed, algorithm) = (signed?, task.key.algorithm);
                engine.check_signature(request, &signed.signature)?;
                engine.metrics.signed(algorithm, task.deterministic, signed.attempts, share);
                Ok(SignResponse {
                    signature: signed.signature.into(),
                    version: task.version.number,
                    algorithm: algorithm.name().into(),
                })
            })
            .collect()
    }
}

pub(crate) struct VerifyTask {
    pub(crate) verifier: Verifier,
    pub(crate) input: OwnedInput,
    pub(crate) signature: Bytes,
}

pub(crate) enum Verifier {
    /// The versions to try, in order. There is at least one.
    Stored {
        key: Arc<Key>,
        versions: Vec<Arc<Version>>,
    },
    Inline(PublicKey),
}

enum HeldKey {
    Stored(Arc<PrecomputedPrivateKey>),
    Inline(Arc<PrecomputedPublicKey>),
}

impl HeldKey {
    fn public(&self) -> &PrecomputedPublicKey {
        match self {
            Self::Stored(key) => key.public(),
            Self::Inline(key) => key,
        }
    }
}

impl VerifyTask {
    fn first_key(&self, cache: &Cache) -> HeldKey {
        match &self.verifier {
            Verifier::Stored { key, versions } => HeldKey::Stored(cache.stored(key, &versions[0])),
            Verifier::Inline(key) => HeldKey::Inline(cache.inline(key)),
        }
    }

    /// Turns the first key's answer into the reply, trying the other versions if it was no.
    fn conclude(&self, cache: &Cache, valid: bool) -> Result<VerifyResponse> {
        let Verifier::Stored { key, versions } = &self.verifier else {
            return Ok(VerifyResponse { valid, version: 0 });
        };
        if valid {
            return Ok(VerifyResponse { valid, version: versions[0].number });
        }
        for older in &versions[1..] {
            let older_key = cache.stored(key, older);
            if is_valid(older_key.public().verify(self.input.as_input(), &self.signature))? {
                return Ok(VerifyResponse { valid: true, version: older.number });
            }
        }
        Ok(VerifyResponse { valid: false, version: 0 })
    }
}

/// For the API an invalid signature is an answer, not an error.
fn is_valid(outcome: Result<(), lattisign_core::Error>) -> Result<bool> {
    match outcome {
        Ok(()) => Ok(true),
        Err(lattisign_core::Error::InvalidSignature) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

impl Task for VerifyTask {
    type Output = VerifyResponse;

    fn bytes(&self) -> usize {
        let once = self.input.bytes() + self.signature.len();
        match &self.verifier {
            Verifier::Stored { versions, .. } => bytes_of_trials(once, versions.len()),
            Verifier::Inline(key) => once + key.as_bytes().len(),
        }
    }

    fn job(chunk: Chunk<Self>) -> Job {
        Job::Verify(chunk)
    }

    fn run(engine: &Engine, tasks: &[&Self]) -> Vec<Result<VerifyResponse>> {
        let started = Instant::now();
        let keys: Vec<_> = tasks.iter().map(|task| task.first_key(&engine.cache)).collect();
        let requests: Vec<_> = (tasks.iter().zip(&keys))
            .map(|(task, key)| VerifyRequest {
                key: key.public(),
                input: task.input.as_input(),
                signature: &task.signature,
            })
            .collect();
        let replies: Vec<_> = (lattisign_core::verify_batch(&requests).into_iter().zip(tasks))
            .map(|(outcome, task)| task.conclude(&engine.cache, is_valid(outcome)?))
            .collect();
        let share = started.elapsed() / tasks.len() as u32;
        for (reply, key) in replies.iter().zip(&keys) {
            if let Ok(reply) = reply {
                engine.metrics.verified(key.public().algorithm(), reply.valid, share);
            }
        }
        replies
    }
}
