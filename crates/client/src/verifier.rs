//! Verifies signatures of content of any size, with a stored key or with no server.

use std::collections::HashSet;

use bytes::Bytes;
use lattisign_core::{Algorithm, Backend, Family, PublicKey};
use lattisign_proto::v1;

use crate::client::Client;
use crate::content::{Content, run_blocking};
use crate::error::Error;
use crate::hashing::{self, SigningInput};
use crate::versions::{decode_public_key, enabled_versions};

/// Public keys are fetched and tried in passes over the content, newest first, because the newest
/// has most likely signed. Each pass raises the number tried by this factor.
const PASS_GROWTH: usize = 4;
/// ML-DSA keys each hash the content, so their first pass has one key. Other keys share the work.
const FIRST_PASS_OF_SHARED_HASH: usize = 16;

/// The result of checking a signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Verdict {
    /// Whether the signature is valid.
    pub valid: bool,
    /// The version of the stored key under which it is valid, otherwise 0.
    pub version: u32,
    /// The position of the key under which it is valid, among those of [`Verifier::offline`] or a
    /// stored key's enabled versions, newest first. Otherwise 0.
    pub index: usize,
}

pub(crate) const INVALID: Verdict = Verdict { valid: false, version: 0, index: 0 };

/// Checks signatures under any of several public keys.
///
/// [`Client::verifier`] makes one for the enabled versions of a stored key, and
/// [`Verifier::offline`] one that needs no server.
#[derive(Clone, Debug)]
pub struct Verifier {
    /// In the order in which they are tried. Those of a stored key are fetched when first needed.
    public_keys: Vec<PublicKey>,
    algorithms: Vec<Algorithm>,
    stored: Option<StoredKey>,
}

#[derive(Clone, Debug)]
struct StoredKey {
    client: Client,
    description: v1::Key,
    /// The enabled versions, newest first.
    versions: Vec<u32>,
}

/// A key that has been tried locally.
struct Trial {
    /// The key's position in `Verifier::public_keys`.
    index: usize,
    input: SigningInput,
    verified: bool,
}

impl Client {
    /// Looks up the key with this name. The verifier knows the versions that are enabled now, so
    /// make a new one for each job. The server confirms each verdict, which needs the grant `verify`
    /// or a published key.
    ///
    /// # Errors
    /// [`Error::Status`] if the key is missing or may not be used, and [`Error::KeyUnusable`] if it
    /// has no enabled version.
    pub async fn verifier(&self, key: &str) -> Result<Verifier, Error> {
        let request = v1::GetKeyRequest { key: key.into(), ..Default::default() };
        let description = self.call(request).await?;
        let versions = enabled_versions(&description)?;
        let enabled =
            description.versions.iter().rev().filter(|version| version.state == "enabled");
        // The first release has one algorithm for all versions, and names it only for the key.
        let algorithms = enabled.map(|version| match version.algorithm.as_str() {
            "" => description.algorithm.parse(),
            name => name.parse(),
        });
        Ok(Verifier {
            public_keys: Vec::new(),
            algorithms: distinct(algorithms.collect::<Result<Vec<_>, _>>()?),
            stored: Some(StoredKey { client: self.clone(), description, versions }),
        })
    }
}

impl Verifier {
    /// Accepts a signature by any of these keys, which are tried in this order.
    pub fn offline(public_keys: Vec<PublicKey>) -> Self {
        let algorithms = distinct(public_keys.iter().map(PublicKey::algorithm));
        Self { public_keys, algorithms, stored: None }
    }

    /// The algorithms of the keys, each once.
    pub fn algorithms(&self) -> &[Algorithm] {
        &self.algorithms
    }

    /// The stored key as the server described it, or `None` for an offline verifier.
    pub fn stored_key(&self) -> Option<&v1::Key> {
        self.stored.as_ref().map(|stored| &stored.description)
    }

    /// Checks a signature in the algorithm's own encoding. Keys that cannot honour the content's
    /// options are skipped.
    ///
    /// # Errors
    /// [`Error::Algorithm`], before anything is read, if no key can honour them.
    /// [`Error::Read`], [`Error::TooLarge`], or an error of a call.
    pub async fn verify(&mut self, content: Content, signature: &[u8]) -> Result<Verdict, Error> {
        check_content(self, &content)?;
        if !self.algorithms.iter().any(|algorithm| has_possible_length(*algorithm, signature)) {
            return Ok(INVALID);
        }
        let signature = Bytes::copy_from_slice(signature);
        match (self.search(content, &signature).await?, &self.stored) {
            // The server is asked even if no key verified, so that it authorizes and counts the call.
            (Some(trial), Some(stored)) => stored.confirm(trial, signature).await,
            (Some(Trial { verified: true, index, .. }), None) => {
                Ok(Verdict { valid: true, version: 0, index })
            }
            _ => Ok(INVALID),
        }
    }

    /// Returns the trial of the key under which the signature verifies, or else that of the first.
    async fn search(
        &mut self,
        mut content: Content,
        signature: &Bytes,
    ) -> Result<Option<Trial>, Error> {
        let count = self.stored.as_ref().map_or(self.public_keys.len(), |key| key.versions.len());
        let mut pass = 0..count;
        let hash_separately = self.algorithms.iter().any(|algorithm| algorithm.is_ml_dsa());
        let first_pass = if hash_separately { 1 } else { FIRST_PASS_OF_SHARED_HASH };
        if count > first_pass {
            let rereadable;
            (rereadable, content) =
                run_blocking(move || Ok((content.make_rereadable()?, content))).await?;
            pass.end = if rereadable { first_pass } else { count };
        }
        let mut first = None;
        while !pass.is_empty() {
            self.fetch_public_keys(pass.end).await?;
            let keys = pass.clone().zip(self.public_keys[pass.clone()].to_vec()).collect();
            let signature = signature.clone();
            let work = move || Ok((try_keys(&mut content, keys, &signature)?, content));
            let trial;
            (trial, content) = run_blocking(work).await?;
            if trial.as_ref().is_some_and(|trial| trial.verified) {
                return Ok(trial);
            }
            first = first.or(trial);
            pass = pass.end..count.min(pass.end * PASS_GROWTH);
        }
        Ok(first)
    }

    /// Fetches a stored key's versions until the first `count` are known.
    async fn fetch_public_keys(&mut self, count: usize) -> Result<(), Error> {
        let Some(StoredKey { client, description, versions }) = &self.stored else { return Ok(()) };
        for &version in versions.iter().take(count).skip(self.public_keys.len()) {
            let key = description.name.clone();
            let request = v1::GetPublicKeyRequest { key, version, ..Default::default() };
            self.public_keys.push(decode_public_key(&client.call(request).await?)?);
        }
        Ok(())
    }
}

impl StoredKey {
    /// Asks for the server's verdict, which takes the version's present state into account.
    async fn confirm(&self, trial: Trial, signature: Bytes) -> Result<Verdict, Error> {
        let v1::SignRequest { message, mu, digest, hash, context, padding, encoding, .. } =
            trial.input.into_request();
        let request = v1::VerifyRequest {
            key: self.description.name.clone(),
            version: self.versions[trial.index],
            signature,
            message,
            mu,
            digest,
            hash,
            context,
            padding,
            encoding,
            ..Default::default()
        };
        let v1::VerifyResponse { valid, version, .. } = self.client.call(request).await?;
        Ok(if valid { Verdict { valid, version, index: trial.index } } else { INVALID })
    }
}

/// Reads the content once for these keys, each of which comes with its index. Returns the trial of
/// the key under which the signature verifies, or else that of the first.
fn try_keys(
    content: &mut Content,
    mut keys: Vec<(usize, PublicKey)>,
    signature: &[u8],
) -> Result<Option<Trial>, Error> {
    let fits =
        |algorithm| has_possible_length(algorithm, signature) && content.check(algorithm).is_ok();
    keys.retain(|(_, key)| fits(key.algorithm()));
    if keys.is_empty() {
        return Ok(None);
    }
    let (indices, keys): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
    let mut inputs = hashing::hash(content, &keys)?;
    let signer = keys.iter().zip(&inputs).position(|(key, input)| {
        key.verify(input.as_input(), signature, Backend::detect()).is_ok()
    });
    let chosen = signer.unwrap_or(0);
    let input = inputs.swap_remove(chosen);
    Ok(Some(Trial { index: indices[chosen], input, verified: signer.is_some() }))
}

fn distinct(algorithms: impl IntoIterator<Item = Algorithm>) -> Vec<Algorithm> {
    let mut seen = HashSet::new();
    algorithms.into_iter().filter(|algorithm| seen.insert(*algorithm)).collect()
}

/// Fails with the first key's reason if no key can honour the content's options.
pub fn check_content(verifier: &Verifier, content: &Content) -> Result<(), Error> {
    let outcomes = verifier.algorithms.iter().map(|algorithm| content.check(*algorithm));
    outcomes.reduce(|first, next| if next.is_ok() { next } else { first }).unwrap_or(Ok(()))
}

/// Returns the public keys that a verifier has so far, newest first.
pub fn known_public_keys(verifier: &Verifier) -> &[PublicKey] {
    &verifier.public_keys
}

/// Rules out a signature by its length alone, so that no time goes into hashing.
pub fn has_possible_length(algorithm: Algorithm, signature: &[u8]) -> bool {
    let max_length = algorithm.max_signature_len().unwrap_or(0);
    signature.len() == max_length || (signature.len() < max_length && !has_exact_length(algorithm))
}

/// Whether all of the algorithm's signatures are known to have the same length.
pub fn has_exact_length(algorithm: Algorithm) -> bool {
    algorithm.is_ml_dsa()
        || algorithm.is_slh_dsa()
        || matches!(algorithm.family(), Some(Family::Ed25519 | Family::Rsa(_)))
}
