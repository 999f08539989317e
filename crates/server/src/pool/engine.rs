//! What workers compute with: each use of a key, with its cache, checks and metrics.

use std::{sync::Arc, time::Instant};

use bytes::Bytes;
use lattisign_core::{Backend, PublicKey, SignRequest};
use lattisign_proto::v1;

use super::task::Task;
use crate::cache::Cache;
use crate::error::{Error, Result};
use crate::keyring::{Key, Version};
use crate::metrics::Metrics;
use crate::offer::Offer;

pub(crate) struct Engine {
    pub(crate) backend: Backend,
    pub(crate) cache: Cache,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) offer: Offer,
    pub(crate) verify_after_sign: bool,
}

impl Engine {
    /// It bypasses the cache, so that reading keys evicts none that is in use.
    pub(crate) fn public_key(&self, version: &Version) -> PublicKey {
        let started = Instant::now();
        let key = version.secret.public_key(self.backend);
        self.metrics.derived_public_key(key.algorithm(), started.elapsed());
        key
    }

    /// A signature spoilt by a fault can reveal the key, so it must not leave.
    pub(super) fn check_signature(
        &self,
        request: &SignRequest<'_>,
        signature: &[u8],
    ) -> Result<()> {
        if self.verify_after_sign && request.key.public().verify(request.input, signature).is_err()
        {
            self.metrics.signature_faults.inc();
            return Err(Error::internal("a signature did not verify: the machine may be faulty"));
        }
        Ok(())
    }

    /// Computes a task here and now, with its metrics and checks.
    pub(crate) fn run<T: Task>(&self, task: T) -> Result<T::Output> {
        T::run(self, &[&task]).pop().ok_or_else(|| Error::internal("a task had no outcome"))?
    }

    pub(crate) fn describe_public_key(
        &self,
        version: &Version,
    ) -> Result<v1::GetPublicKeyResponse> {
        self.offer.require(version.secret.algorithm())?;
        let key = self.public_key(version);
        Ok(v1::GetPublicKeyResponse {
            public_key: Bytes::copy_from_slice(key.as_bytes()),
            pem: key.to_pem().unwrap_or_default(),
            algorithm: key.algorithm().name().into(),
            version: version.number,
            jwk: jwk_of(&key),
        })
    }

    /// Derived once for each version, as every token and every JWK set needs it.
    pub(crate) fn jwk<'a>(&self, version: &'a Version) -> Result<&'a v1::Jwk> {
        let jwk = version.jwk.get_or_init(|| jwk_of(&self.public_key(version)).map(Box::new));
        jwk.as_deref().ok_or_else(|| Error::internal("a `jwt` key has no JWK"))
    }

    pub(crate) fn encapsulate(
        &self,
        key: &Key,
        version: &Version,
    ) -> Result<v1::EncapsulateResponse> {
        let started = Instant::now();
        let made = self.cache.stored(key, version).public().encapsulate()?;
        self.metrics.encapsulated(key.algorithm, started.elapsed());
        Ok(v1::EncapsulateResponse {
            ciphertext: made.ciphertext.into(),
            shared_secret: Bytes::from_owner(made.shared_secret),
            version: version.number,
            algorithm: key.algorithm.name().into(),
        })
    }

    pub(crate) fn decapsulate(
        &self,
        key: &Key,
        version: &Version,
        ciphertext: &[u8],
    ) -> Result<v1::DecapsulateResponse> {
        let started = Instant::now();
        let secret = self.cache.stored(key, version).decapsulate(ciphertext)?;
        self.metrics.decapsulated(key.algorithm, started.elapsed());
        Ok(v1::DecapsulateResponse {
            shared_secret: Bytes::from_owner(secret),
            version: version.number,
        })
    }
}

fn jwk_of(key: &PublicKey) -> Option<v1::Jwk> {
    serde_json::from_str(&key.to_jwk()?).ok()
}

#[cfg(test)]
mod tests {
    use lattisign_core::{Algorithm, Input, PrivateKey, Randomness};

    use super::*;

    #[test]
    fn a_spoilt_signature_is_held_back_and_counted() {
        let engine = Engine { verify_after_sign: true, ..crate::pool::tests::engine() };
        let backend = engine.backend;
        let key =
            &PrivateKey::from_seed(Algorithm::default(), &[1; 32]).unwrap().precompute(backend);
        let (input, randomness) = (Input::message(b""), Randomness::Deterministic);
        let mut signature = key.sign(input, randomness).unwrap().signature;
        let request = SignRequest { key, input, randomness };
        assert!(engine.check_signature(&request, &signature).is_ok());
        signature[100] ^= 1;
        assert!(engine.check_signature(&request, &signature).is_err());
        assert_eq!(engine.metrics.signature_faults.get(), 1);
    }
}
