//! Compiles the .proto files with protox, so that building needs no protoc.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;
use prost_types::FieldDescriptorProto;
use prost_types::field_descriptor_proto::{Label, Type};

const FILES: [&str; 4] = ["access", "kem", "keys", "signing"];

/// Messages written as a reply's fields or as `error`, never both: see src/json.rs.
const RESULTS: [&str; 2] = ["SignResult", "VerifyResult"];

/// Messages whose `Debug` must not show their fields: see src/v1.rs.
const SECRET: [&str; 8] = [
    "CreateKeyRequest",
    "RotateKeyRequest",
    "ExportKeyResponse",
    "CreateTokenResponse",
    "EncapsulateResponse",
    "DecapsulateResponse",
    "SignJwtResponse",
    "VerifyJwtRequest",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=lattisign");
    let descriptors =
        protox::compile(FILES.map(|name| format!("lattisign/v1/{name}.proto")), ["."])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;

    let mut config = tonic_prost_build::Config::new();
    config.bytes(["."]).skip_debug(SECRET.map(|name| format!(".lattisign.v1.{name}")));
    for message in descriptors.file.iter().flat_map(|file| &file.message_type) {
        let path = format!(".lattisign.v1.{}", message.name());
        config.message_attribute(&path, "#[derive(serde::Deserialize)]");
        if !RESULTS.contains(&message.name()) {
            config.message_attribute(&path, "#[derive(serde::Serialize)]");
        }
        // The server refuses what it does not know; clients outlive fields added to replies.
        // A binding is in both, and a condition that it ignored would let too many callers in.
        let is_strict = message.name().ends_with("Request") || message.name() == "OidcBinding";
        let strict = if is_strict { ", deny_unknown_fields" } else { "" };
        config.message_attribute(&path, format!("#[serde(default{strict})]"));
        for field in &message.field {
            let path = format!("{path}.{}", field.name());
            config.field_attribute(&path, serde_attribute(field));
            if field.json_name() != field.name() {
                config.field_attribute(&path, format!("#[serde(alias = {:?})]", field.json_name()));
            }
        }
    }
    tonic_prost_build::configure()
        .build_transport(false)
        // So that a new RPC breaks nobody who implements a service.
        .generate_default_stubs(true)
        .compile_fds_with_config(descriptors, config)?;
    Ok(())
}

fn serde_attribute(field: &FieldDescriptorProto) -> String {
    if field.name() == "claims" {
        return r#"#[serde(with = "crate::json::embedded")]"#.into();
    }
    let optional = field.proto3_optional();
    let reader = match field.r#type() {
        Type::Bytes if optional => "optional_bytes",
        Type::Bytes => "bytes",
        Type::Uint32 | Type::Uint64 | Type::Int64 if optional => "optional_integer",
        Type::Uint32 | Type::Uint64 | Type::Int64 => "integer",
        Type::Message if field.label() == Label::Repeated && field.name() == "requests" => "batch",
        _ => "or_default",
    };
    let skip = if optional { r#", skip_serializing_if = "Option::is_none""# } else { "" };
    format!(r#"#[serde(deserialize_with = "crate::json::read::{reader}"{skip})]"#)
}
