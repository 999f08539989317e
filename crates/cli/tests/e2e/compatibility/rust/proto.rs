//! The public items of lattisign-proto that grpc.txt does not imply. Lines are only ever added.

use std::fmt::Debug;

use bytes::Bytes;
use lattisign_proto::{FILE_DESCRIPTOR_SET, MAX_BATCH_ITEMS, json, v1};

use super::pin::{fields, signatures, traits};

signatures! {
    FILE_DESCRIPTOR_SET: &[u8];
    MAX_BATCH_ITEMS: usize;
    json::from_slice: fn(&[u8]) -> Result<v1::SignRequest, json::Error>;
    json::to_vec: fn(&v1::SignRequest) -> Vec<u8>;
}

// One message stands for each kind that build.rs treats differently.
traits! {
    v1::SignRequest, v1::SignResult, v1::ExportKeyResponse =>
        [Clone + Debug + Default + PartialEq + prost::Message];
    v1::SignRequest, v1::SignResult, v1::ExportKeyResponse =>
        [serde::Serialize + serde::de::DeserializeOwned];
    json::Error => [std::error::Error];
}

fields! {
    v1::SignRequest { message: Option<Bytes>, context: Bytes }
}
