//! Listing the algorithms, and reading the one that a request names.

use lattisign_core::{Algorithm, Tier};
use lattisign_proto::v1;

use super::call::Call;
use super::state::Service;
use crate::error::{Error, Result};
use crate::model::Purpose;

impl Service {
    pub(crate) async fn list_algorithms(
        &self,
        _: &Call,
        _: v1::ListAlgorithmsRequest,
    ) -> Result<v1::ListAlgorithmsResponse> {
        Ok(v1::ListAlgorithmsResponse {
            algorithms: self.algorithms.iter().map(describe).collect(),
        })
    }
}

fn describe(algorithm: Algorithm) -> v1::AlgorithmInfo {
    let size = |bytes: Option<usize>| bytes.unwrap_or(0) as u32;
    v1::AlgorithmInfo {
        name: algorithm.name().into(),
        tier: algorithm.tier().name().into(),
        purposes: Purpose::all_of(algorithm).iter().map(|purpose| purpose.name().into()).collect(),
        warning: algorithm.warning().unwrap_or_default().into(),
        public_key_bytes: algorithm.public_key_len() as u32,
        private_key_bytes: algorithm.private_key_len() as u32,
        seed_bytes: size(algorithm.seed_len()),
        max_signature_bytes: size(algorithm.max_signature_len()),
        ciphertext_bytes: size(algorithm.ciphertext_len()),
        expected_attempts: algorithm.expected_attempts().unwrap_or(0.0),
    }
}

/// Parses a request's `algorithm`, which may be empty.
pub(super) fn stated_algorithm(name: &str) -> Result<Option<Algorithm>> {
    // The core's message lists every name, which is more than an error may hold.
    let unknown = |_| {
        let standard = Algorithm::all().filter(|algorithm| algorithm.tier() == Tier::Standard);
        Error::invalid(format!(
            "unknown algorithm `{name:.64}`; the standard ones are {}, and `GET /v1/algorithms` \
             lists all",
            standard.map(Algorithm::name).collect::<Vec<_>>().join(", ")
        ))
    };
    (!name.is_empty()).then(|| name.parse().map_err(unknown)).transpose()
}

pub(super) fn require_as_stated(stated: Option<Algorithm>, algorithm: Algorithm) -> Result<()> {
    match stated {
        Some(stated) if stated != algorithm => {
            Err(Error::invalid(format!("`algorithm` is {stated}, but the key is {algorithm}")))
        }
        _ => Ok(()),
    }
}
