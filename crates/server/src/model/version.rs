//! The stored record of one version of a key.

use std::ops::Not;

use lattisign_core::{Algorithm, Family};
use serde::{Deserialize, Serialize};

use super::certificates::Certificates;
use super::{algorithm_name, base64};
use crate::error::{Error, Result};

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
    /// `None` stands for the algorithm that the key was created with.
    #[serde(default, with = "algorithm_name::optional", skip_serializing_if = "Option::is_none")]
    pub(super) algorithm: Option<Algorithm>,
    /// `secret` holds a public key. This outlasts it, so that the version never becomes current.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) verify_only: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) compromised: bool,
    /// The tokens of this RSA version are PS256, and not RS256.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) jwt_pss: bool,
    /// It is boxed because most versions have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) certificates: Option<Box<Certificates>>,
}

/// What a version is, apart from its secret and its times.
#[derive(Clone, Copy)]
pub(crate) struct VersionKind {
    pub(crate) algorithm: Algorithm,
    pub(crate) verify_only: bool,
    pub(crate) jwt_pss: bool,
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
    /// It is no secret, and is sealed so that every version is stored and erased in one way.
    PublicKey,
}

impl VersionRecord {
    /// A number that the key's history skips. It counts as destroyed.
    pub(super) fn skipped(version: u32, now: i64) -> Self {
        Self {
            version,
            state: State::Destroyed,
            created_at: now,
            activates_at: now,
            held_back: true,
            secret: None,
            algorithm: None,
            verify_only: false,
            compromised: false,
            jwt_pss: false,
            certificates: None,
        }
    }

    /// A version that was destroyed before it ever signed looks the same.
    pub(super) fn is_skipped(&self) -> bool {
        self.held_back && self.state == State::Destroyed
    }

    /// A version made to sign at once is active even on a replica whose clock is behind.
    pub(super) fn is_active(&self, now: i64) -> bool {
        !self.held_back && self.activates_at <= now.max(self.created_at)
    }

    pub(super) fn state_in_words(&self) -> &'static str {
        match self.state {
            State::Disabled if self.compromised => "disabled for good, as compromised",
            state => state.in_words(),
        }
    }
}

impl VersionKind {
    /// A version with a private half, and no choice of `alg`.
    pub(crate) fn of(algorithm: Algorithm) -> Self {
        Self { algorithm, verify_only: false, jwt_pss: false }
    }

    /// The `alg` of its tokens, if JOSE has a name for the algorithm.
    pub(crate) fn jwt_algorithm(self) -> Option<&'static str> {
        match self.algorithm.family() {
            Some(Family::Ed25519) => Some("EdDSA"),
            Some(Family::Ecdsa(curve)) => Some(curve.jose_algorithm),
            Some(Family::Rsa(_)) => Some(if self.jwt_pss { "PS256" } else { "RS256" }),
            None => self.algorithm.is_ml_dsa().then(|| self.algorithm.name()),
        }
    }

    /// Applies a request's `jwt_algorithm`. If that is empty, RSA follows `was_pss`.
    pub(super) fn with_jwt_algorithm(self, name: &str, was_pss: bool) -> Result<Self> {
        let is_rsa = matches!(self.algorithm.family(), Some(Family::Rsa(_)));
        let is_pss = if name.is_empty() { was_pss } else { name.eq_ignore_ascii_case("PS256") };
        let chosen = Self { jwt_pss: is_rsa && is_pss, ..self };
        let own = chosen.jwt_algorithm().unwrap_or_default();
        if name.is_empty() || name.eq_ignore_ascii_case(own) {
            return Ok(chosen);
        }
        let (algorithm, choices) = (self.algorithm, if is_rsa { "RS256 or PS256" } else { own });
        Err(Error::invalid(format!(
            "`jwt_algorithm` must be {choices} for {algorithm}, not `{name:.64}`"
        )))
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

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Enabled => "enabled",
            Self::Disabled => "disabled",
            Self::PendingDestruction { .. } => "pending_destruction",
            Self::Destroyed => "destroyed",
        }
    }

    pub(super) fn in_words(self) -> &'static str {
        match self {
            Self::PendingDestruction { .. } => "waiting to be destroyed, which can be cancelled",
            _ => self.name(),
        }
    }
}
