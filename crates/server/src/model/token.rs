//! The stored record of a token.

use lattisign_proto::v1;
use serde::{Deserialize, Serialize};

use super::base64;

/// The record does not hold the token's text.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TokenRecord {
    pub(crate) credential: Credential,
    pub(crate) grants: Vec<String>,
    /// Requests a second, or 0 for the server's default.
    pub(crate) rate: u32,
    pub(crate) created_at: i64,
    pub(crate) expires_at: Option<i64>,
    pub(crate) revoked_at: Option<i64>,
}

/// What a caller presents to act as a token.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Credential {
    /// The keyed hash of a bearer token.
    Hash(#[serde(with = "base64")] Vec<u8>),
    /// A name in a client certificate.
    San(String),
}

impl TokenRecord {
    pub(crate) fn is_active(&self, now: i64) -> bool {
        self.revoked_at.is_none() && self.expires_at.is_none_or(|end| now < end)
    }

    pub(crate) fn describe(&self, name: &str, now: i64) -> v1::Token {
        let state = match self.revoked_at {
            _ if self.is_active(now) => "active",
            Some(_) => "revoked",
            None => "expired",
        };
        v1::Token {
            name: name.into(),
            grants: self.grants.clone(),
            state: state.into(),
            created_at: self.created_at,
            expires_at: self.expires_at.unwrap_or(0),
            rate: self.rate,
            san: match &self.credential {
                Credential::San(san) => san.clone(),
                Credential::Hash(_) => String::new(),
            },
        }
    }
}
