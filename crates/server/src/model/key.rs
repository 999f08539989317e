//! The stored record of a key, and what can be read from it.

use std::ops::Not;

use lattisign_core::{Algorithm, Tier};
use serde::{Deserialize, Serialize};

use super::algorithm_name;
use super::defaults::is_zero;
use super::purpose::Purpose;
use super::version::{State, VersionKind, VersionRecord};
use crate::error::{Error, Result};

/// A key is stored as one record and described in one reply, so its size must be bounded.
pub(super) const MAX_VERSIONS: usize = 10_000;

/// A key with all its versions, so that no version can be dropped or replayed alone.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct KeyRecord {
    /// The algorithm that the key was created with. A version may have another.
    #[serde(rename = "algorithm", with = "algorithm_name")]
    pub(crate) first_algorithm: Algorithm,
    #[serde(default)]
    pub(crate) purpose: Purpose,
    pub(crate) state: State,
    pub(crate) precompute: bool,
    pub(crate) published: bool,
    pub(crate) exportable: bool,
    /// Whether the first version was made elsewhere.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) imported: bool,
    /// 0 means that the key is rotated only on request.
    pub(crate) rotation_period_seconds: u32,
    /// Oldest first, numbered from 1. A destroyed version stays in the list.
    pub(crate) versions: Vec<VersionRecord>,
    #[serde(rename = "bounds", default, skip_serializing_if = "VersionPolicy::is_default")]
    pub(crate) policy: VersionPolicy,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) protected: bool,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) rotation_notice_seconds: u32,
    /// Whether it joins the shared JWK set once it is published. By default it does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shared_jwks: Option<bool>,
    /// The ids of the tokens against whose `max_keys` it counts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) counts_against: Vec<String>,
}

/// Vault's settings for old versions, as far as the versions' states cannot express them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct VersionPolicy {
    /// Whether Transit's `DELETE` may destroy the key.
    pub(crate) deletion_allowed: bool,
    /// 0 means that every version may sign.
    #[serde(rename = "oldest_signing")]
    pub(crate) min_signing_version: u32,
    /// The versions that `min_decryption_version` disabled. Lowering it enables only these, and
    /// not a version that was disabled for its own reason, such as a leak.
    #[serde(rename = "retired")]
    pub(super) disabled_by_policy: Vec<u32>,
}

impl KeyRecord {
    /// A key with the default settings and no version yet.
    pub(crate) fn new(algorithm: Algorithm) -> Self {
        Self {
            first_algorithm: algorithm,
            purpose: Purpose::all_of(algorithm)[0],
            state: State::Enabled,
            precompute: true,
            published: false,
            exportable: false,
            imported: false,
            rotation_period_seconds: 0,
            versions: Vec::new(),
            policy: VersionPolicy::default(),
            protected: false,
            rotation_notice_seconds: 0,
            shared_jwks: None,
            counts_against: Vec::new(),
        }
    }

    /// The oldest stored format that can hold this record. Values count as well as fields.
    pub(crate) fn format(&self) -> usize {
        let is_newer = |version: &VersionRecord| {
            version.algorithm.is_some()
                || version.verify_only
                || version.compromised
                || version.jwt_pss
                || version.certificates.is_some()
        };
        let needs_second = self.first_algorithm.tier() == Tier::Classical
            || self.purpose == Purpose::Ca
            || self.protected
            || self.rotation_notice_seconds != 0
            || self.shared_jwks.is_some()
            || !self.counts_against.is_empty()
            || self.versions.iter().any(is_newer);
        if needs_second { 2 } else { 1 }
    }

    pub(crate) fn kind_of(&self, version: &VersionRecord) -> VersionKind {
        let algorithm = version.algorithm.unwrap_or(self.first_algorithm);
        VersionKind { algorithm, verify_only: version.verify_only, jwt_pss: version.jwt_pss }
    }

    pub(crate) fn algorithm_of(&self, version: u32) -> Algorithm {
        let found = self.versions.get((version as usize).wrapping_sub(1));
        found.and_then(|version| version.algorithm).unwrap_or(self.first_algorithm)
    }

    /// The version that a rotation follows by default. One that only verifies is passed over, so
    /// that importing an old public key never takes a key back to its algorithm.
    pub(crate) fn newest_kind(&self) -> VersionKind {
        let signing =
            self.versions.iter().rfind(|version| !version.verify_only && !version.is_skipped());
        let newest = signing.or(self.versions.last());
        newest.map_or(VersionKind::of(self.first_algorithm), |version| self.kind_of(version))
    }

    pub(crate) fn has_public_jwks(&self) -> bool {
        self.published && self.purpose == Purpose::Jwt
    }

    pub(crate) fn is_in_shared_jwks(&self) -> bool {
        self.has_public_jwks() && self.shared_jwks != Some(false)
    }

    pub(crate) fn version(&self, name: &str, version: u32) -> Result<&VersionRecord> {
        let found = self.versions.get((version as usize).wrapping_sub(1));
        found.ok_or_else(|| Error::VersionNotFound { key: name.into(), version })
    }

    /// The newest version that has activated. If it is disabled, no older version replaces it,
    /// because the older one may be the reason for the rotation. A version that only verifies is
    /// current only while no other has activated.
    pub(crate) fn current_version(&self, now: i64) -> u32 {
        let mut active = self.versions.iter().filter(|version| version.is_active(now));
        let newest = active.clone().rfind(|version| !version.verify_only).or(active.next_back());
        newest.map_or(1, |version| version.version)
    }

    /// When the next waiting version becomes current.
    pub(crate) fn next_activation(&self, now: i64) -> Option<i64> {
        let is_pending = |version: &&VersionRecord| !version.is_active(now) || version.verify_only;
        let waiting = self.versions.iter().rev().take_while(is_pending);
        waiting
            .filter(|version| !version.held_back && !version.is_active(now))
            .map(|version| version.activates_at)
            .min()
    }

    /// When the rotation period asks for a new version, even if the key has no room for one.
    pub(crate) fn rotation_due(&self) -> Option<i64> {
        let period = i64::from(self.rotation_period_seconds);
        let newest = self.versions.last().filter(|_| period > 0 && self.state == State::Enabled)?;
        Some(newest.created_at.saturating_add(period))
    }

    pub(crate) fn next_rotation(&self) -> Option<i64> {
        self.rotation_due().filter(|_| self.versions.len() < MAX_VERSIONS)
    }

    pub(crate) fn next_destruction(&self) -> Option<i64> {
        let versions = self.versions.iter().filter_map(|version| version.state.destroy_at());
        versions.chain(self.state.destroy_at()).min()
    }

    /// The oldest enabled version, which is Vault's `min_decryption_version`.
    pub(crate) fn min_verifying_version(&self) -> u32 {
        let oldest = self.versions.iter().find(|version| version.state == State::Enabled);
        oldest.map_or(self.versions.len() as u32, |version| version.version)
    }

    /// The oldest version that is not deleted, which is Vault's `min_available_version`.
    pub(crate) fn min_available_version(&self) -> u32 {
        1 + self.versions.iter().take_while(|version| version.state.is_deleted()).count() as u32
    }

    /// The error for a call that the state of the whole key forbids.
    pub(crate) fn unusable(&self, name: &str) -> Error {
        let (state, is_deleted) = (self.state.in_words(), self.state.is_deleted());
        Error::KeyUnusable { key: name.into(), state, is_deleted }
    }

    /// The error for a call that the state of one version forbids.
    pub(crate) fn version_unusable(&self, name: &str, version: &VersionRecord) -> Error {
        Error::VersionUnusable {
            key: name.into(),
            version: version.version,
            state: version.state_in_words(),
            is_deleted: version.state.is_deleted(),
            min_signing_version: self.policy.min_signing_version,
            min_verifying_version: self.min_verifying_version(),
        }
    }
}

impl VersionPolicy {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn require_signing(&self, version: u32) -> Result<()> {
        if version < self.min_signing_version {
            return Err(Error::VersionTooOldToSign { version, minimum: self.min_signing_version });
        }
        Ok(())
    }

    /// Stops the policy from deciding the state of a version that a caller has set explicitly.
    /// Returns whether the policy had disabled it.
    pub(crate) fn release(&mut self, version: u32) -> bool {
        let found = self.disabled_by_policy.binary_search(&version);
        found.map(|index| self.disabled_by_policy.remove(index)).is_ok()
    }
}
