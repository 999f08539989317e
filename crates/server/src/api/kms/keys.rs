//! The actions that describe and list keys.

use std::sync::Arc;

use base64_simd::STANDARD;
use lattisign_core::{Algorithm, PublicKey};
use lattisign_proto::v1;
use serde::Deserialize;
use serde_json::{Value, json};

use super::names::{ACCOUNT, Context, arn};
use super::reply;
use crate::api::codec::text_cost;
use crate::error::{Error, Result};
use crate::keyring::Key;
use crate::model::{KeyId, Purpose, State, is_valid_name};
use crate::net::Response;
use crate::service::key_spec;

/// An item of a list takes about as long to make as this much text.
const BYTES_PER_ITEM: usize = 4 << 10;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct OneKey {
    key_id: String,
    #[serde(rename = "GrantTokens")]
    _grant_tokens: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub(super) struct Listing {
    key_id: Option<String>,
    limit: Option<usize>,
    /// `NAME/VERSION` of the last item of the page before.
    marker: Option<String>,
}

pub(super) async fn public_key(context: Context<'_>, fields: OneKey) -> Result<Response> {
    let (key, version) = find(context, &fields.key_id).await?;
    let request = v1::GetPublicKeyRequest { key: key.name.clone(), version };
    let public = context.service.run(context.call, request).await?;
    let public = PublicKey::from_bytes(public.algorithm.parse()?, &public.public_key)?;
    let mut body = usage(public.algorithm())?;
    body["KeyId"] = context.key_arn(&key.name, version).into();
    body["PublicKey"] = STANDARD.encode_to_string(public.to_der().unwrap_or_default()).into();
    Ok(reply::success(&body))
}

pub(super) async fn describe(context: Context<'_>, fields: OneKey) -> Result<Response> {
    let (key, number) = find(context, &fields.key_id).await?;
    let (name, version) = (&key.name, key.record.version(&key.name, number)?);
    let (state, deletion_date) = match (key.record.state, version.state) {
        (_, State::Destroyed) => {
            return Err(Error::VersionNotFound { key: name.into(), version: number });
        }
        (State::PendingDestruction { destroy_at, .. }, _)
        | (_, State::PendingDestruction { destroy_at, .. }) => {
            ("PendingDeletion", Some(destroy_at))
        }
        (State::Enabled, State::Enabled) => ("Enabled", None),
        _ => ("Disabled", None),
    };
    let mut metadata = usage(key.record.algorithm_of(number))?;
    let members = [
        ("AWSAccountId", json!(ACCOUNT)),
        ("KeyId", json!(KeyId::of(name, number).to_string())),
        ("Arn", json!(context.key_arn(name, number))),
        ("CreationDate", json!(version.created_at)),
        ("Description", json!(format!("{name}, version {number}"))),
        ("Enabled", json!(state == "Enabled")),
        ("KeyState", json!(state)),
        ("Origin", json!("AWS_KMS")),
        ("KeyManager", json!("CUSTOMER")),
        ("MultiRegion", json!(false)),
    ];
    for (member, value) in
        members.into_iter().chain(deletion_date.map(|at| ("DeletionDate", json!(at))))
    {
        metadata[member] = value;
    }
    Ok(reply::success(&json!({"KeyMetadata": metadata})))
}

pub(super) async fn list(context: Context<'_>, fields: Listing) -> Result<Response> {
    if fields.key_id.is_some() {
        return Err(Error::invalid("ListKeys takes no KeyId"));
    }
    let limit = fields.limit_within(100, 1000)?;
    let items =
        context.service.kms_versions(context.call, fields.after()?, limit + 1, false).await?;
    page(context, "Keys", items, limit, |region, key, version| {
        let id = KeyId::of(&key.name, version);
        json!({"KeyId": id.to_string(), "KeyArn": arn(region, "key", id)})
    })
    .await
}

pub(super) async fn list_aliases(context: Context<'_>, fields: Listing) -> Result<Response> {
    let (limit, after) = (fields.limit_within(50, 100)?, fields.after()?);
    let items = match &fields.key_id {
        Some(key_id) => {
            let found = find(context, key_id).await?;
            Vec::from_iter(Some(found).filter(|(key, version)| *version == key.current_version))
        }
        None => context.service.kms_versions(context.call, after, limit + 1, true).await?,
    };
    page(context, "Aliases", items, limit, |region, key, version| {
        let versions = &key.record.versions;
        json!({
            "AliasName": format!("alias/{}", key.name),
            "AliasArn": arn(region, "alias", &key.name),
            "TargetKeyId": KeyId::of(&key.name, version).to_string(),
            "CreationDate": versions[0].created_at,
            "LastUpdatedDate": versions[version as usize - 1].activates_at,
        })
    })
    .await
}

async fn find(context: Context<'_>, key_id: &str) -> Result<(Arc<Key>, u32)> {
    let (name, version) = context.locate(key_id).await?;
    let key = context.service.read_key(context.call, &name).await?;
    key.record.purpose.require(Purpose::Sign, &name)?;
    let version = if version == 0 { key.current_version } else { version };
    Ok((key, version))
}

/// The members that say what a key is and does.
fn usage(algorithm: Algorithm) -> Result<Value> {
    let spec = key_spec(algorithm)?;
    let mut members = json!({
        "KeySpec": spec.name,
        "KeyUsage": "SIGN_VERIFY",
        "SigningAlgorithms": spec.signing_algorithms,
    });
    // Older clients read this member, which AWS gives only for ECDSA and RSA.
    if algorithm.family().is_some() && algorithm.stand_in().is_some() {
        members["CustomerMasterKeySpec"] = spec.name.into();
    }
    Ok(members)
}

impl Listing {
    fn limit_within(&self, default: usize, most: usize) -> Result<usize> {
        let limit = Some(self.limit.unwrap_or(default)).filter(|limit| (1..=most).contains(limit));
        limit.ok_or_else(|| Error::Invalid(format!("Limit must be from 1 to {most}")))
    }

    fn after(&self) -> Result<(String, u32)> {
        let Some(marker) = &self.marker else { return Ok((String::new(), 0)) };
        let (name, version) = marker
            .split_once('/')
            .filter(|(name, _)| is_valid_name(name))
            .ok_or(Error::BadMarker)?;
        Ok((name.into(), version.parse().map_err(|_| Error::BadMarker)?))
    }
}

/// `items` has one more than `limit` if there is another page.
async fn page(
    context: Context<'_>,
    member: &'static str,
    items: Vec<(Arc<Key>, u32)>,
    limit: usize,
    describe: fn(&str, &Key, u32) -> Value,
) -> Result<Response> {
    let (region, cost) = (context.region.to_owned(), text_cost(items.len() * BYTES_PER_ITEM));
    let encode = move || {
        let list = items.iter().take(limit).map(|(key, version)| describe(&region, key, *version));
        let mut body = json!({member: Vec::from_iter(list), "Truncated": items.len() > limit});
        if let Some([(key, version), _]) = items.get(limit - 1..) {
            body["NextMarker"] = format!("{}/{version}", key.name).into();
        }
        reply::success(&body)
    };
    context.service.offload(context.call, cost, encode).await
}
