//! The stored record of a key, and what can be read from it.

use lattisign_core::Algorithm;
use lattisign_proto::v1;
use serde::{Deserialize, Serialize};

use super::base64;
use super::purpose::Purpose;
use crate::error::{Error, Result};

/// A key is stored as one record and described in one reply, so its size must be bounded.
pub(super) const MAX_VERSIONS: usize = 10_000;

/// A key with all its versions, so that no version can be dropped or replayed alone.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct KeyRecord {
    pub(crate) algorithm: String,
    #[serde(default)]
    pub(crate) purpose: Purpose,
    pub(crate) state: State,
    pub(crate) precompute: bool,
    pub(crate) published: bool,
    pub(crate) exportable: bool,
    /// Whether the first version was made elsewhere.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) imported: bool,
    /// 0 means that the key is rotated only on request.
    pub(crate) rotation_period_seconds: u32,
    /// Oldest first, numbered from 1. A destroyed version stays in the list.
    pub(crate) versions: Vec<VersionRecord>,
    #[serde(rename = "bounds", default, skip_serializing_if = "VersionPolicy::is_default")]
    pub(crate) policy: VersionPolicy,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct VersionRecord {
    pub(crate) version: u32,
    pub(crate) state: State,
    pub(crate) created_at: i64,
    pub(crate) activates_at: i64,
    /// The version was disabled or destroyed before `activates_at`, so it does not become current.
    pub(crate) held_back: bool,
    /// `None` once the version is destroyed.
    pub(crate) secret: Option<SealedSecret>,
}

/// The state of a key or of one version.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum State {
    Enabled,
    Disabled,
    PendingDestruction { destroy_at: i64, was_enabled: bool },
    Destroyed,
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

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SealedSecret {
    pub(crate) form: SecretForm,
    #[serde(with = "base64")]
    pub(crate) sealed: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SecretForm {
    Seed,
    PrivateKey,
}

impl KeyRecord {
    /// A key with the default settings and no version yet.
    pub(crate) fn new(algorithm: Algorithm) -> Self {
        Self {
            algorithm: algorithm.name().into(),
            purpose: Purpose::all_of(algorithm)[0],
            state: State::Enabled,
            precompute: true,
            published: false,
            exportable: false,
            imported: false,
            rotation_period_seconds: 0,
            versions: Vec::new(),
            policy: VersionPolicy::default(),
        }
    }

    pub(crate) fn is_in_shared_jwks(&self) -> bool {
        self.published && self.purpose == Purpose::Jwt
    }

    pub(crate) fn version(&self, name: &str, version: u32) -> Result<&VersionRecord> {
        let found = self.versions.get((version as usize).wrapping_sub(1));
        found.ok_or_else(|| Error::VersionNotFound { key: name.into(), version })
    }

    /// The newest version that has activated. If it is disabled, no older version replaces it,
    /// because the older one may be the reason for the rotation.
    pub(crate) fn current_version(&self, now: i64) -> u32 {
        let newest = self.versions.iter().rfind(|version| version.is_active(now));
        newest.map_or(1, |version| version.version)
    }

    /// When the next waiting version becomes current.
    pub(crate) fn next_activation(&self, now: i64) -> Option<i64> {
        let waiting = self.versions.iter().rev().take_while(|version| !version.is_active(now));
        waiting.filter(|version| !version.held_back).map(|version| version.activates_at).min()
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
        Error::KeyUnusable { key: name.into(), state: self.state.in_words() }
    }

    /// The error for a call that the state of one version forbids.
    pub(crate) fn version_unusable(&self, name: &str, version: &VersionRecord) -> Error {
        Error::VersionUnusable {
            key: name.into(),
            version: version.version,
            state: version.state.in_words(),
            min_signing_version: self.policy.min_signing_version,
            min_verifying_version: self.min_verifying_version(),
        }
    }

    pub(crate) fn describe(&self, name: &str, now: i64) -> v1::Key {
        let describe = |version: &VersionRecord| v1::KeyVersion {
            version: version.version,
            created_at: version.created_at,
            activates_at: version.activates_at,
            state: version.state.name().into(),
            destroy_at: version.state.destroy_at().unwrap_or(0),
        };
        v1::Key {
            name: name.into(),
            algorithm: self.algorithm.clone(),
            current_version: self.current_version(now),
            versions: self.versions.iter().map(describe).collect(),
            precompute: self.precompute,
            published: self.published,
            exportable: self.exportable,
            state: self.state.name().into(),
            destroy_at: self.state.destroy_at().unwrap_or(0),
            rotation_period_seconds: self.rotation_period_seconds,
            next_rotation_at: self.next_rotation().unwrap_or(0),
            min_signing_version: self.policy.min_signing_version,
            purpose: self.purpose.name().into(),
            warning: self.algorithm.parse().ok().and_then(Algorithm::warning).unwrap_or("").into(),
        }
    }
}

impl VersionRecord {
    /// A version made to sign at once is active even on a replica whose clock is behind.
    pub(super) fn is_active(&self, now: i64) -> bool {
        !self.held_back && self.activates_at <= now.max(self.created_at)
    }
}

impl State {
    /// Whether the key or version is destroyed, or waiting to be.
    pub(crate) fn is_deleted(self) -> bool {
        !matches!(self, Self::Enabled | Self::Disabled)
    }

    pub(super) fn destroy_at(self) -> Option<i64> {
        match self {
            Self::PendingDestruction { destroy_at, .. } => Some(destroy_at),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Enabled => "enabled",
            Self::Disabled => "disabled",
            Self::PendingDestruction { .. } => "pending_destruction",
            Self::Destroyed => "destroyed",
        }
    }

    fn in_words(self) -> &'static str {
        match self {
            Self::PendingDestruction { .. } => "waiting to be destroyed, which can be cancelled",
            _ => self.name(),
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
