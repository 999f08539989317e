//! The stored record of a token.

use aws_lc_rs::digest::{SHA256, digest};
use lattisign_proto::v1;
use serde::{Deserialize, Serialize};

use super::base64;
use super::binding::Binding;
use super::defaults::is_zero;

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
    /// Its maker comes last. The whole line is kept, because a maker's name may be given to another.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) ancestors: Vec<Ancestor>,
    /// The name of the first team's admin among its ancestors and itself.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) team: String,
    /// 0 means that it has no limit of its own.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) max_keys: u32,
}

/// What a caller presents to act as a token.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Credential {
    /// The keyed hash of a bearer token.
    Hash(#[serde(with = "base64")] Vec<u8>),
    /// A name in a client certificate.
    San(String),
    /// A JWT of an outside issuer.
    Oidc(Box<Binding>),
    /// A request with AWS's Signature Version 4.
    Aws(AccessKey),
}

/// The server needs the secret itself to check a signature, so it is sealed and not hashed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AccessKey {
    pub(crate) id: String,
    #[serde(with = "base64")]
    pub(crate) sealed_secret: Vec<u8>,
}

impl Credential {
    /// The credential without its sealed secret, which changes with the master key.
    pub(super) fn identity(&self) -> Self {
        match self {
            Self::Aws(key) => {
                Self::Aws(AccessKey { id: key.id.clone(), sealed_secret: Vec::new() })
            }
            other => other.clone(),
        }
    }
}

/// A token, as its descendants remember it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ancestor {
    pub(crate) name: String,
    pub(crate) id: String,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) max_keys: u32,
}

impl TokenRecord {
    /// A token with no maker and no limit.
    pub(crate) fn new(credential: Credential, grants: Vec<String>, created_at: i64) -> Self {
        Self {
            credential,
            grants,
            rate: 0,
            created_at,
            expires_at: None,
            revoked_at: None,
            ancestors: Vec::new(),
            team: String::new(),
            max_keys: 0,
        }
    }

    /// It is derived, so that a token of format 1 has one too.
    pub(crate) fn id(&self, name: &str) -> String {
        let identity = serde_json::to_vec(&(name, self.created_at, self.credential.identity()));
        hex::encode(&digest(&SHA256, &identity.expect("it has a JSON form")).as_ref()[..8])
    }

    /// The oldest stored format that can hold the token's rules. Its ancestors need format 2.
    pub(crate) fn format_of_rules(&self) -> usize {
        let needs_second = matches!(self.credential, Credential::Oidc(_) | Credential::Aws(_))
            || !self.team.is_empty()
            || self.max_keys != 0
            || self.grants.iter().any(|grant| grant.starts_with("issue:"));
        if needs_second { 2 } else { 1 }
    }

    pub(crate) fn binding(&self) -> Option<&Binding> {
        if let Credential::Oidc(binding) = &self.credential { Some(binding) } else { None }
    }

    pub(crate) fn access_key(&self) -> Option<&AccessKey> {
        if let Credential::Aws(key) = &self.credential { Some(key) } else { None }
    }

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
                _ => String::new(),
            },
            oidc: self.binding().map(Binding::describe),
            access_key_id: self.access_key().map(|key| key.id.clone()).unwrap_or_default(),
            id: self.id(name),
            made_by: self.ancestors.last().map(|maker| maker.name.clone()).unwrap_or_default(),
            team: self.team.clone(),
            max_keys: self.max_keys,
            ..Default::default()
        }
    }
}
