//! Creating, listing and changing keys.

use std::sync::Arc;

use lattisign_core::Algorithm;
use lattisign_proto::v1;
use serde::Deserialize;
use serde_json::{Value, json};

use super::fields::{
    Flag, Period, Query, Text, Unknown, Unsupported, Version, check_repeated_name,
};
use super::reply::Reply;
use super::{describe, key_type};
use crate::api::codec::text_cost;
use crate::error::{Error, Result};
use crate::service::{Call, Service};

#[derive(Deserialize)]
#[expect(dead_code, reason = "reading an unsupported option is what refuses it")]
pub(super) struct Creation {
    name: Option<String>,
    r#type: Option<String>,
    parameter_set: Option<Text>,
    exportable: Option<Flag>,
    auto_rotate_period: Option<Period>,
    allow_plaintext_backup: Option<Unsupported>,
    convergent_encryption: Option<Unsupported>,
    derived: Option<Unsupported>,
    key_size: Option<Unsupported>,
    managed_key_id: Option<Unsupported>,
    managed_key_name: Option<Unsupported>,
    // These come with the type `hybrid`, which has a clearer refusal of its own.
    hybrid_key_type_ec: Option<String>,
    hybrid_key_type_pqc: Option<String>,
    #[serde(flatten)]
    pub(super) unknown: Unknown,
}

impl Creation {
    fn algorithm(&self) -> Result<Algorithm> {
        let halves = [&self.hybrid_key_type_ec, &self.hybrid_key_type_pqc];
        if halves.into_iter().flatten().any(|half| !half.is_empty()) {
            return Err(key_type::refusal(key_type::OWN_HYBRIDS));
        }
        let set = self.parameter_set.as_ref().map_or("", |Text(set)| set);
        key_type::parse(self.r#type.as_deref().unwrap_or_default(), set)
    }
}

pub(super) async fn create(
    service: &Arc<Service>,
    call: &Call,
    name: &str,
    fields: Creation,
) -> Result<Reply> {
    check_repeated_name(fields.name.as_deref(), name)?;
    let algorithm = fields.algorithm()?;
    let exportable = fields.exportable.is_some_and(|Flag(set)| set);
    let rotation_period_seconds = fields.auto_rotate_period.map_or(0, |Period(seconds)| seconds);
    let request = v1::CreateKeyRequest {
        name: name.into(),
        algorithm: algorithm.name().into(),
        exportable,
        rotation_period_seconds,
        ..Default::default()
    };
    // Vault gives no warning for its own types, and scripts may treat one as a failure.
    let warning = algorithm.warning().filter(|_| algorithm.family().is_none());
    let mut warnings = Vec::from_iter(warning.map(String::from));
    match service.create_key(call, request).await {
        Ok(_) => {}
        Err(exists @ Error::KeyExists { .. }) => {
            let old = service.read_key(call, name).await?;
            if old.record.state.is_deleted() {
                let state = old.record.unusable(name);
                return Err(exists.reworded(format!("{state}; its name is never used again")));
            }
            warnings.push(format!("key {name} already existed"));
            let settings =
                (old.algorithm(), old.record.exportable, old.record.rotation_period_seconds);
            if settings != (algorithm, exportable, rotation_period_seconds) {
                warnings.push("it keeps its type and settings, which differ from these".into());
            }
        }
        Err(error) => return Err(error),
    }
    Ok(changed(service, call, name).await.warning(warnings))
}

/// `after` and `limit` are OpenBao's, where a limit of 0 or less means none.
pub(super) async fn list(service: &Service, call: &Call, query: &mut Query) -> Result<Reply> {
    query.take("list");
    let limit = match query.take("limit").as_str() {
        "" => 0,
        text => text.parse::<i64>().map_err(|_| Error::invalid("`limit` must be a number"))?,
    };
    let limit = usize::try_from(limit).ok().filter(|limit| *limit > 0).unwrap_or(usize::MAX);
    let names = service.key_names(call, query.take("after"), limit).await?;
    if names.is_empty() {
        return Err(Error::KeyNotFound { key: String::new() });
    }
    let bytes = names.iter().map(|name| name.len() + 64).sum();
    let data = service.offload(call, text_cost(bytes), move || json!({"keys": names})).await?;
    Ok(Reply::Data { data, warnings: Vec::new(), bytes })
}

pub(super) async fn rotate(service: &Arc<Service>, call: &Call, name: &str) -> Result<Reply> {
    let request = v1::RotateKeyRequest { key: name.into(), ..Default::default() };
    service.rotate_key(call, request).await?;
    Ok(changed(service, call, name).await)
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "reading an unsupported option is what refuses it")]
pub(super) struct Configuration {
    name: Option<String>,
    min_decryption_version: Option<Version>,
    min_encryption_version: Option<Version>,
    deletion_allowed: Option<Flag>,
    exportable: Option<Flag>,
    auto_rotate_period: Option<Period>,
    allow_plaintext_backup: Option<Unsupported>,
    #[serde(flatten)]
    pub(super) unknown: Unknown,
}

pub(super) async fn configure(
    service: &Arc<Service>,
    call: &Call,
    name: &str,
    fields: Configuration,
) -> Result<Reply> {
    check_repeated_name(fields.name.as_deref(), name)?;
    let exportable = fields.exportable.map(|Flag(set)| set);
    if exportable == Some(true) {
        service.require_exportable(call, name).await?;
    }
    let request = v1::UpdateKeyRequest {
        key: name.into(),
        min_verifying_version: fields.min_decryption_version.map(|Version(number)| number),
        min_signing_version: fields.min_encryption_version.map(|Version(number)| number),
        deletion_allowed: fields.deletion_allowed.map(|Flag(set)| set),
        rotation_period_seconds: fields.auto_rotate_period.map(|Period(seconds)| seconds),
        ..Default::default()
    };
    service.update_key(call, request).await?;
    let reply = changed(service, call, name).await;
    // Clients send `false` when their user said nothing, so it must not fail the other settings.
    let stays = matches!(&reply, Reply::Data { data, .. } if data["exportable"] == true);
    let warning = "the key stays exportable: `exportable` is chosen when a key is created";
    Ok(reply.warning((stays && exportable == Some(false)).then(|| warning.into())))
}

#[derive(Deserialize)]
pub(super) struct Trimming {
    name: Option<String>,
    min_available_version: Version,
    #[serde(flatten)]
    pub(super) unknown: Unknown,
}

pub(super) async fn trim(
    service: &Arc<Service>,
    call: &Call,
    name: &str,
    fields: Trimming,
) -> Result<Reply> {
    check_repeated_name(fields.name.as_deref(), name)?;
    service.trim_key(call, name, fields.min_available_version.0).await?;
    Ok(changed(service, call, name).await)
}

/// The reply to a change that was made. It must not be an error, or the client would repeat the change.
async fn changed(service: &Service, call: &Call, name: &str) -> Reply {
    describe::key(service, call, name).await.unwrap_or_else(|error| {
        let warning = format!("the change was made, but the key cannot be described: {error}");
        Reply::new(Value::Null, 0).warning([warning])
    })
}
