//! Which algorithms a server offers.

use lattisign_core::{Algorithm, Tier};
use lattisign_proto::v1;

use crate::error::{Code, Error, Result};
use crate::store::Purpose;

/// The algorithms that a server offers.
#[derive(Clone, Copy, Default)]
pub(crate) struct Offer {
    pub(crate) research: bool,
}

impl Offer {
    pub(crate) fn includes(self, algorithm: Algorithm) -> bool {
        algorithm.tier() != Tier::Research || self.research
    }

    /// Stands before everything that runs an algorithm, whoever made the key and whenever.
    pub(crate) fn require(self, algorithm: Algorithm) -> Result<()> {
        if self.includes(algorithm) {
            return Ok(());
        }
        let message = format!(
            "{algorithm} is for research only, and the server does not have \
             --allow-research-algorithms"
        );
        Err(Error::new(Code::FailedPrecondition, message))
    }

    pub(crate) fn describe(self) -> v1::ListAlgorithmsResponse {
        let size = |bytes: Option<usize>| bytes.unwrap_or(0) as u32;
        let describe = |algorithm: Algorithm| v1::AlgorithmInfo {
            name: algorithm.name().into(),
            tier: algorithm.tier().name().into(),
            purposes: Purpose::all_of(algorithm).iter().map(|it| it.name().into()).collect(),
            warning: algorithm.warning().unwrap_or_default().into(),
            public_key_bytes: algorithm.public_key_len() as u32,
            private_key_bytes: algorithm.private_key_len() as u32,
            seed_bytes: size(algorithm.seed_len()),
            max_signature_bytes: size(algorithm.max_signature_len()),
            ciphertext_bytes: size(algorithm.ciphertext_len()),
            expected_attempts: algorithm.expected_attempts().unwrap_or(0.0),
        };
        let offered = Algorithm::all().filter(|algorithm| self.includes(*algorithm));
        v1::ListAlgorithmsResponse { algorithms: offered.map(describe).collect() }
    }
}

/// The algorithm that a request names, if it names one.
pub(crate) fn stated_algorithm(name: &str) -> Result<Option<Algorithm>> {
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

pub(crate) fn require_as_stated(stated: Option<Algorithm>, algorithm: Algorithm) -> Result<()> {
    match stated {
        Some(stated) if stated != algorithm => {
            Err(Error::invalid(format!("`algorithm` is {stated}, but the key is {algorithm}")))
        }
        _ => Ok(()),
    }
}
