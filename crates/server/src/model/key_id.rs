//! The id of one version of a key, for clients that expect a UUID. It is derived, so it is the same
//! on every replica and needs no place in the store.

use std::fmt;

use aws_lc_rs::digest::{SHA256, digest};
use uuid::{Builder, Uuid};

/// The part of an id that stands for the key's name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct NameHash([u8; 12]);

impl NameHash {
    pub(crate) fn of(name: &str) -> Self {
        let hash = digest(&SHA256, name.as_bytes());
        let bytes = *hash.as_ref().first_chunk().expect("SHA-256 has 32 bytes");
        KeyId::from_uuid(Builder::from_custom_bytes(bytes).into_uuid()).name
    }
}

/// A UUID of version 8, whose last four bytes are the version's number.
#[derive(Clone, Copy)]
pub(crate) struct KeyId {
    pub(crate) name: NameHash,
    pub(crate) version: u32,
}

impl KeyId {
    pub(crate) fn of(name: &str, version: u32) -> Self {
        Self { name: NameHash::of(name), version }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        Uuid::try_parse(text).ok().map(Self::from_uuid).filter(|id| id.version != 0)
    }

    fn from_uuid(uuid: Uuid) -> Self {
        let [name @ .., a, b, c, d] = uuid.into_bytes();
        Self { name: NameHash(name), version: u32::from_be_bytes([a, b, c, d]) }
    }
}

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = [0; 16];
        bytes[..12].copy_from_slice(&self.name.0);
        bytes[12..].copy_from_slice(&self.version.to_be_bytes());
        Uuid::from_bytes(bytes).fmt(f)
    }
}

/// Programs keep these ids in their settings, so the derivation must never change.
#[test]
fn an_id_is_the_start_of_the_names_sha256_and_the_version() {
    let text = "37a8eec1-ce19-887d-932f-e2900000010a";
    assert_eq!(KeyId::of("default", 266).to_string(), text);
    let parsed = KeyId::parse(text).unwrap();
    assert!(parsed.name == NameHash::of("default") && parsed.version == 266);
}
