//! Stores bytes in a record as base64, through `#[serde(with = "base64")]`.

use base64_simd::STANDARD;
use serde::{Deserialize, Deserializer, Serializer, de::Error};

pub(super) fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&STANDARD.encode_to_string(bytes))
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
    STANDARD.decode_to_vec(String::deserialize(from)?).map_err(D::Error::custom)
}
