//! Keys and tokens as they are stored: one JSON record each, under one MAC.
//!
//! An unknown field is an error, so no release acts on a record whose rules it does not know. To
//! add a field, give it a default here and add a migration, which raises the format.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Fault;
use super::seal::Field::{Number, Text};
use super::seal::{DataKey, Field};

pub(crate) trait Record:
    Clone + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static
{
    const KIND: &str;
}

/// A record as the database holds it.
pub(crate) struct Row {
    pub(crate) kind: String,
    pub(crate) name: String,
    /// That of the change that wrote it.
    pub(crate) revision: i64,
    pub(super) body: String,
    pub(super) mac: Vec<u8>,
}

impl Row {
    pub(super) fn new<R: Record>(name: &str, record: &R, revision: i64, key: &DataKey) -> Self {
        let body = serde_json::to_string(record).expect("every record has a JSON form");
        let mut row = Self { kind: R::KIND.into(), name: name.into(), revision, body, mac: vec![] };
        row.mac = key.row_mac(&row.fields());
        row
    }

    pub(crate) fn open<R: Record>(&self, key: &DataKey) -> Result<R, Fault> {
        if self.kind != R::KIND || !key.row_is_authentic(&self.fields(), &self.mac) {
            return Err(self.damaged());
        }
        serde_json::from_str(&self.body).map_err(|_| self.damaged())
    }

    pub(crate) fn damaged(&self) -> Fault {
        Fault::damaged_row(&self.kind, &self.name)
    }

    pub(super) fn fields(&self) -> [Field<'_>; 4] {
        [Text(&self.kind), Text(&self.name), Number(self.revision), Text(&self.body)]
    }
}

/// A key with all its versions, so that none can be dropped or replayed alone.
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
    /// Its first version was made elsewhere.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) imported: bool,
    /// 0 if it is rotated only by hand.
    pub(crate) rotation_period_seconds: u32,
    /// Oldest first, numbered from 1. A destroyed version keeps its place.
    pub(crate) versions: Vec<VersionRecord>,
    #[serde(default, skip_serializing_if = "crate::bounds::Bounds::is_unset")]
    pub(crate) bounds: crate::bounds::Bounds,
}

impl Record for KeyRecord {
    const KIND: &str = "key";
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct VersionRecord {
    pub(crate) version: u32,
    pub(crate) state: State,
    pub(crate) created_at: i64,
    pub(crate) activates_at: i64,
    /// It was withdrawn before its time came, and so does not become the current version.
    pub(crate) held_back: bool,
    /// `None` once it is destroyed.
    pub(crate) secret: Option<SealedSecret>,
}

/// What a key is for. Whoever may sign bytes could forge a JWT, so no key does both.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Purpose {
    #[default]
    Sign,
    Jwt,
    Kem,
}

/// Where a key or a version stands.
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
    pub(super) form: SecretForm,
    #[serde(with = "base64")]
    pub(super) sealed: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SecretForm {
    Seed,
    PrivateKey,
}

/// What is known of a token. Its text is not kept.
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

impl Record for TokenRecord {
    const KIND: &str = "token";
}

/// What a caller shows to act as a token.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Credential {
    /// The keyed hash of a bearer token.
    Hash(#[serde(with = "base64")] Vec<u8>),
    /// A name in a client certificate.
    San(String),
}

mod base64 {
    use base64_simd::STANDARD;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub(super) fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&STANDARD.encode_to_string(bytes))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        STANDARD.decode_to_vec(String::deserialize(from)?).map_err(D::Error::custom)
    }
}
