//! Importing keys and versions, wrapped or by their public halves.

use std::sync::Arc;

use aws_lc_rs::rsa;
use lattisign_proto::v1;
use serde::Deserialize;
use serde_json::json;

use super::fields::{
    Flag, Period, Text, Unknown, Unsupported, Version, base64, check_repeated_name,
};
use super::key_type;
use super::reply::Reply;
use crate::auth::Action;
use crate::error::{Error, Result};
use crate::service::{Call, Import, Service, WrappedKey};

/// `vault transit import-version` sends the same fields as `import`, so both calls take them all.
#[derive(Deserialize)]
#[expect(dead_code, reason = "reading an unsupported option is what refuses it")]
pub(super) struct Fields {
    name: Option<String>,
    ciphertext: Option<String>,
    hash_function: Option<String>,
    public_key: Option<String>,
    r#type: Option<String>,
    parameter_set: Option<Text>,
    version: Option<Version>,
    exportable: Option<Flag>,
    auto_rotate_period: Option<Period>,
    /// Every key can be rotated here, since that is how it becomes post-quantum.
    allow_rotation: Option<Flag>,
    allow_plaintext_backup: Option<Unsupported>,
    convergent_encryption: Option<Unsupported>,
    derived: Option<Unsupported>,
    context: Option<Unsupported>,
    #[serde(flatten)]
    pub(super) unknown: Unknown,
}

pub(super) async fn wrapping_key(service: &Arc<Service>, call: &Call) -> Result<Reply> {
    Ok(Reply::new(json!({"public_key": service.wrapping_key(call).await?}), 1))
}

pub(super) async fn key(
    service: &Arc<Service>,
    call: &Call,
    name: &str,
    fields: Fields,
) -> Result<Reply> {
    let request = v1::CreateKeyRequest {
        name: name.into(),
        algorithm: fields.algorithm()?.into(),
        exportable: fields.exportable.is_some_and(|Flag(set)| set),
        rotation_period_seconds: fields.auto_rotate_period.map_or(0, |Period(seconds)| seconds),
        ..Default::default()
    };
    let import = fields.import(service, call, (Action::Manage, name)).await?;
    service.create_with(call, request, import).await.map(|_| Reply::NoContent)
}

pub(super) async fn version(
    service: &Arc<Service>,
    call: &Call,
    name: &str,
    fields: Fields,
) -> Result<Reply> {
    let import = fields.import(service, call, (Action::Administer, name)).await?;
    // As in Vault, a key of another type is a mistake, unless the caller names that type.
    let algorithm = match fields.r#type {
        Some(_) => fields.algorithm()?,
        None => service.read_key(call, name).await?.record.newest_kind().algorithm.name(),
    };
    let request = v1::RotateKeyRequest {
        key: name.into(),
        algorithm: algorithm.into(),
        version: fields.version.map_or(0, |Version(number)| number),
        ..Default::default()
    };
    service.rotate_with(call, request, import).await.map(|_| Reply::NoContent)
}

impl Fields {
    fn algorithm(&self) -> Result<&'static str> {
        let set = self.parameter_set.as_ref().map_or("", |Text(set)| set);
        Ok(key_type::parse(self.r#type.as_deref().unwrap_or_default(), set)?.name())
    }

    async fn import(
        &self,
        service: &Service,
        call: &Call,
        needed: (Action, &str),
    ) -> Result<Import> {
        check_repeated_name(self.name.as_deref(), needed.1)?;
        let [ciphertext, public_key] = [&self.ciphertext, &self.public_key]
            .map(|field| field.as_deref().filter(|text| !text.is_empty()));
        let ciphertext = match (ciphertext, public_key) {
            (Some(text), None) => base64("ciphertext", text)?.into(),
            (None, Some(pem)) => return Ok(Import::PublicPem(pem.into())),
            _ => return Err(Error::invalid("give exactly one of `ciphertext` and `public_key`")),
        };
        let oaep =
            match self.hash_function.as_deref().unwrap_or_default().to_ascii_uppercase().as_str() {
                "SHA1" => &rsa::OAEP_SHA1_MGF1SHA1,
                "" | "SHA256" => &rsa::OAEP_SHA256_MGF1SHA256,
                "SHA384" => &rsa::OAEP_SHA384_MGF1SHA384,
                "SHA512" => &rsa::OAEP_SHA512_MGF1SHA512,
                _ => {
                    return Err(Error::invalid(
                        "`hash_function` is SHA1, SHA256, SHA384 or SHA512",
                    ));
                }
            };
        service.unwrap_key(call, needed, WrappedKey { ciphertext, oaep }).await
    }
}
