//! Stores an algorithm by its name.

use std::borrow::Cow;

use lattisign_core::Algorithm;
use serde::{Deserialize, Deserializer, Serializer, de};

pub(super) fn serialize<S: Serializer>(algorithm: &Algorithm, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(algorithm.name())
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Algorithm, D::Error> {
    Cow::<str>::deserialize(from)?.parse().map_err(de::Error::custom)
}

/// For a field that is left out when it is `None`.
pub(super) mod optional {
    use super::*;

    pub(in crate::model) fn serialize<S: Serializer>(
        algorithm: &Option<Algorithm>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        serde::Serialize::serialize(&algorithm.map(Algorithm::name), to)
    }

    pub(in crate::model) fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<Algorithm>, D::Error> {
        super::deserialize(from).map(Some)
    }
}
