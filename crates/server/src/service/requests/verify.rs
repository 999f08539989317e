//! Verifying a signature, with a stored key or with a public key from the request.

use std::sync::Arc;

use bytes::Bytes;
use lattisign_core::{Algorithm, PublicKey};
use lattisign_proto::v1;

use super::input::{self, InputFields, require_version_for_mu};
use crate::auth::{Action, Usage};
use crate::error::{Error, Result};
use crate::keyring::Key;
use crate::model::Purpose;
use crate::pool::{OwnedInput, Verifier, VerifyWork};
use crate::service::algorithms::{require_as_stated, stated_algorithm};
use crate::service::key_request::{KeyRequest, Prepared};
use crate::service::state::Service;

/// PEM is parsed on a network thread. The longest key takes under 4 KiB.
const MAX_PEM_BYTES: usize = 32 << 10;
/// Expanding a key takes about as long as hashing this much.
const EXPANSION_AS_BYTES: usize = 16 << 10;

impl KeyRequest for v1::VerifyRequest {
    type Work = VerifyWork;
    type Reply = v1::VerifyResponse;

    const ACTION: Action = Action::Verify;

    fn key(&self) -> &str {
        // A request with both a name and a public key is refused by `prepare_without_key`.
        if self.public_key.is_empty() && self.public_key_pem.is_empty() { &self.key } else { "" }
    }

    fn prepare(&self, service: &Service, key: Arc<Key>) -> Result<Prepared<Self>> {
        let (input, stated) = parse(self)?;
        prepare_stored(service, key, self.version, stated, input, &self.signature)
    }

    fn prepare_without_key(&self, service: &Service) -> Result<Prepared<Self>> {
        let key = match (self.key.as_str(), &self.public_key[..], self.public_key_pem.as_str()) {
            ("", raw @ [_, ..], "") => {
                let missing = || Error::invalid("`public_key` needs `algorithm`");
                let algorithm = stated_algorithm(&self.algorithm)?.ok_or_else(missing)?;
                service.algorithms.require(algorithm)?;
                PublicKey::from_bytes(algorithm, raw)?
            }
            ("", [], pem) if pem.len() > MAX_PEM_BYTES => {
                let message = format!("`public_key_pem` is longer than {MAX_PEM_BYTES} bytes");
                return Err(Error::TooLarge(message));
            }
            ("", [], pem) if !pem.is_empty() => PublicKey::from_pem(pem)?,
            _ => {
                let message = "give exactly one of `key`, `public_key` and `public_key_pem`";
                return Err(Error::invalid(message));
            }
        };
        if self.version != 0 {
            return Err(Error::invalid("`version` goes with a stored key, not with a public key"));
        }
        let (input, stated) = parse(self)?;
        require_fit(service, &input, stated, key.algorithm())?;
        let signature = self.signature.clone();
        Ok(Prepared::new(VerifyWork { verifier: Verifier::Inline(key), input, signature }))
    }

    fn version(&self) -> u32 {
        self.version
    }

    fn reply_may_be_stale(&self, reply: &v1::VerifyResponse) -> bool {
        !reply.valid && !self.key.is_empty() && self.version == 0
    }
}

/// Returns the input, and the algorithm that the request states.
fn parse(request: &v1::VerifyRequest) -> Result<(OwnedInput, Option<Algorithm>)> {
    let v1::VerifyRequest { message, mu, digest, hash, context, padding, encoding, .. } = request;
    let input = InputFields { message, mu, digest, hash, context, padding, encoding }.parse()?;
    Ok((input, stated_algorithm(&request.algorithm)?))
}

fn require_fit(
    service: &Service,
    input: &OwnedInput,
    stated: Option<Algorithm>,
    algorithm: Algorithm,
) -> Result<()> {
    require_as_stated(stated, algorithm)?;
    service.algorithms.require(algorithm)?;
    input::check(input, algorithm, service.max_message_bytes)
}

/// Tries the version `number`. For 0, it tries each that fits the request, newest first.
pub(super) fn prepare_stored<R: KeyRequest<Work = VerifyWork, Reply = v1::VerifyResponse>>(
    service: &Service,
    key: Arc<Key>,
    number: u32,
    stated: Option<Algorithm>,
    input: OwnedInput,
    signature: &Bytes,
) -> Result<Prepared<R>> {
    // A `jwt` key may verify raw bytes too, since that forges nothing.
    if key.record.purpose != Purpose::Jwt {
        key.record.purpose.require(Purpose::Sign, &key.name)?;
    }
    let candidates = match number {
        0 => &key.versions[..],
        number => std::slice::from_ref(key.version(number)?),
    };
    let mut versions = Vec::with_capacity(candidates.len());
    let mut refusal = None;
    // Neighbours mostly share their algorithm, and a key can have thousands of versions.
    for alike in candidates.chunk_by(|a, b| a.algorithm() == b.algorithm()).rev() {
        let algorithm = alike[0].algorithm();
        match require_fit(service, &input, stated, algorithm) {
            Ok(()) => versions.extend(alike.iter().rev().cloned()),
            Err(error) if refusal.is_none() || stated == Some(algorithm) => refusal = Some(error),
            Err(_) => {}
        }
    }
    if let Some(error) = refusal.filter(|_| versions.is_empty()) {
        let may_be_stale = number == 0 && matches!(error, Error::Invalid(_));
        return Err(if may_be_stale { Error::NoVersionFits(error.into()) } else { error });
    }
    require_version_for_mu(&input, number)?;
    let usage = usage_of_trials(service, input.len(), versions.len(), "give `version`")?;
    let verifier = Verifier::Stored { key, versions };
    let work = VerifyWork { verifier, input, signature: signature.clone() };
    Ok(Prepared { usage, ..Prepared::new(work) })
}

/// Each version that is tried hashes the input again, and may first have to be expanded. So each
/// counts as a request of its own, and their total is limited.
pub(super) fn usage_of_trials(
    service: &Service,
    input_bytes: usize,
    versions: usize,
    remedy: &str,
) -> Result<Usage> {
    let limit = service.max_message_bytes.saturating_mul(4).max(16 << 20);
    if versions > 1 && (input_bytes + EXPANSION_AS_BYTES).saturating_mul(versions) > limit {
        let message =
            format!("trying {versions} versions on this input is too much work; {remedy}");
        return Err(Error::TooLarge(message));
    }
    Ok(Usage { requests: versions - 1, bytes: input_bytes * (versions - 1) })
}
