//! How many keys there are, and how far they have come from classical to post-quantum.

use lattisign_core::Tier;

use super::key::Key;
use crate::model::{Purpose, State};

#[derive(Clone, Copy, Default)]
pub(crate) struct KeyCounts {
    /// The keys that are not destroyed.
    pub(crate) stored: i64,
    /// The enabled signing keys whose current version is classical, a hybrid, or neither.
    pub(crate) by_stage: [i64; 3],
    /// The signing keys that a quantum computer could forge, through an enabled classical version.
    pub(crate) with_classical_version: i64,
}

impl KeyCounts {
    /// `step` is 1 for a key that arrives, and -1 for one that leaves.
    pub(super) fn count(&mut self, key: &Key, step: i64) {
        let (purpose, state) = (key.record.purpose, key.record.state);
        if purpose != Purpose::Wrapping && state != State::Destroyed {
            self.stored += step;
        }
        if !matches!(purpose, Purpose::Sign | Purpose::Jwt | Purpose::Ca) || state != State::Enabled
        {
            return;
        }
        let stage = match key.algorithm() {
            algorithm if algorithm.tier() == Tier::Classical => 0,
            algorithm if algorithm.is_hybrid() => 1,
            _ => 2,
        };
        self.by_stage[stage] += step;
        if key.versions.iter().any(|version| version.is_classical()) {
            self.with_classical_version += step;
        }
    }
}
