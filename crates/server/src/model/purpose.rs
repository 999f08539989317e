//! What a key may be used for.

use lattisign_core::{Algorithm, Tier};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// A caller who may sign arbitrary bytes could forge a JWT or a certificate, so no key does both.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Purpose {
    #[default]
    Sign,
    Jwt,
    Ca,
    Kem,
    /// The server's own key, under which callers wrap what they import. No call can name it.
    Wrapping,
}

impl Purpose {
    /// The purposes that an algorithm supports. The first is the default.
    pub(crate) fn all_of(algorithm: Algorithm) -> &'static [Self] {
        if algorithm.is_kem() {
            &[Self::Kem]
        } else if algorithm.is_ml_dsa() || algorithm.tier() == Tier::Classical {
            &[Self::Sign, Self::Jwt, Self::Ca]
        } else if algorithm.oid().is_some() {
            &[Self::Sign, Self::Ca]
        } else {
            &[Self::Sign]
        }
    }

    /// Parses a request's `purpose`. An empty name selects the default.
    pub(crate) fn choose(name: &str, algorithm: Algorithm) -> Result<Self> {
        let all = Self::all_of(algorithm);
        let matches = |purpose: &Self| name.is_empty() || name.eq_ignore_ascii_case(purpose.name());
        all.iter().copied().find(matches).ok_or_else(|| {
            let names: Vec<_> = all.iter().map(|purpose| format!("`{}`", purpose.name())).collect();
            let names = names.join(" or ");
            Error::invalid(format!("`purpose` must be {names} for {algorithm}, not `{name:.64}`"))
        })
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Sign => "sign",
            Self::Jwt => "jwt",
            Self::Ca => "ca",
            Self::Kem => "kem",
            Self::Wrapping => "wrapping",
        }
    }

    /// Fails unless a key of this purpose can have a version of `algorithm`.
    pub(super) fn require_possible(self, algorithm: Algorithm) -> Result<()> {
        let reason = match self {
            _ if Self::all_of(algorithm).contains(&self) => return Ok(()),
            Self::Jwt if algorithm.is_hybrid() => {
                "JOSE has no hybrids, so a `jwt` key goes straight to ML-DSA"
            }
            _ => "a key's purpose never changes",
        };
        let purpose = self.name();
        Err(Error::invalid(format!("{algorithm} cannot serve the purpose `{purpose}`: {reason}")))
    }

    /// Fails unless a key of this purpose can have certificates of its own.
    pub(crate) fn require_certifiable(self, key: &str) -> Result<()> {
        if self == Self::Ca { Ok(()) } else { self.require(Self::Sign, key) }
    }

    /// Fails unless this purpose, which `key` has, is the wanted one.
    pub(crate) fn require(self, wanted: Self, key: &str) -> Result<()> {
        let rule = match (self, wanted) {
            _ if self == wanted => return Ok(()),
            (Self::Kem, _) => "the key of a KEM cannot sign or verify",
            (_, Self::Kem) => "a signing key cannot encapsulate or decapsulate",
            (Self::Wrapping, _) => "it only unwraps imported keys",
            (Self::Jwt, _) => "it signs nothing but JWTs",
            (Self::Ca, _) => "it signs nothing but certificates and CRLs",
            (Self::Sign, Self::Ca) => "issuing needs a key that was created with the purpose `ca`",
            (Self::Sign, _) => "JWTs need a key that was created with the purpose `jwt`",
        };
        Err(Error::WrongPurpose { key: key.into(), purpose: self.name(), rule })
    }
}
