//! Keys and their public halves, in Vault's spelling.

use std::sync::Arc;

use base64_simd::STANDARD;
use lattisign_core::Family;
use lattisign_proto::{MAX_BATCH_ITEMS, v1};
use serde_json::{Map, Value, json};

use super::key_type;
use super::reply::{Reply, timestamp};
use crate::error::{Error, Result};
use crate::keyring::Key;
use crate::model::{Purpose, State};
use crate::service::{Call, Service};

pub(super) async fn key(service: &Service, call: &Call, name: &str) -> Result<Reply> {
    let key = undeleted(service, call, name).await?;
    let public_keys = newest_public_keys(service, call, &key).await?;
    let (record, (kind, parameter_set)) = (&key.record, key_type::of(key.algorithm()));
    let mut data = json!({
        "name": name,
        "type": kind,
        // Clients sign with the version that they read here, so it must not be one that is waiting.
        "latest_version": key.current_version,
        "min_available_version": Some(record.min_available_version()).filter(|oldest| *oldest > 1).unwrap_or(0),
        "min_decryption_version": record.min_verifying_version(),
        "min_encryption_version": record.policy.min_signing_version,
        "deletion_allowed": record.policy.deletion_allowed,
        "exportable": record.exportable,
        "imported_key": record.imported,
        "auto_rotate_period": record.rotation_period_seconds,
        "allow_plaintext_backup": false,
        "derived": false,
        "supports_signing": record.purpose == Purpose::Sign,
        "supports_encryption": false,
        "supports_decryption": false,
        "supports_derivation": false,
    });
    if record.imported {
        data["imported_key_allow_rotation"] = true.into();
    }
    if let Some(parameter_set) = parameter_set {
        data["parameter_set"] = parameter_set.into();
    }
    data["keys"] = by_version(&public_keys, |public| {
        json!({
            "name": key_type::version_name(record.algorithm_of(public.version)),
            "public_key": default_form(&key, public),
            "creation_time": timestamp(record.versions[public.version as usize - 1].created_at),
            "certificate_chain": "",
            "hybrid_public_key": "",
        })
    });
    let waiting = key.next_activation.map(|at| {
        format!("a newer version verifies already, and becomes the latest at {}", timestamp(at))
    });
    Ok(Reply::new(data, public_keys.len()).warning(omissions(&key, &public_keys)).warning(waiting))
}

/// The public key of one version, or of all. `format` is OpenBao's.
pub(super) async fn export(
    service: &Service,
    call: &Call,
    name: &str,
    version: Option<&str>,
    format: &str,
) -> Result<Reply> {
    let key = undeleted(service, call, name).await?;
    let encode = |public: &v1::GetPublicKeyResponse| match format {
        "" | "raw" => default_form(&key, public).into(),
        "pem" => public.pem.trim_end().into(),
        _ => String::from_iter(public.pem.lines().filter(|line| !line.starts_with('-'))).into(),
    };
    if !["", "raw", "pem", "der"].contains(&format) {
        return Err(Error::invalid("invalid format: it is `raw`, `der` or `pem`"));
    }
    let (public_keys, warning) = match version {
        None => {
            let all = newest_public_keys(service, call, &key).await?;
            let warning = omissions(&key, &all);
            (all, warning)
        }
        Some(text) => {
            let number = text.strip_prefix('v').unwrap_or(text).parse().ok();
            let version = (if text == "latest" { Some(key.current_version) } else { number })
                .filter(|number| (1..=key.record.versions.len() as u32).contains(number))
                .ok_or_else(|| Error::invalid("version does not exist or cannot be found"))?;
            let request = v1::GetPublicKeyRequest { key: name.into(), version };
            (vec![service.run(call, request).await?], None)
        }
    };
    if let ("pem" | "der", Some(raw)) =
        (format, public_keys.iter().find(|public| public.pem.is_empty()))
    {
        return Err(Error::invalid(format!("{} has only the format `raw`", raw.algorithm)));
    }
    let mut data = json!({"name": name, "type": key_type::of(key.algorithm()).0});
    data["keys"] = by_version(&public_keys, encode);
    Ok(Reply::new(data, public_keys.len()).warning(warning))
}

/// To a client of Vault, a key is gone as soon as it has been deleted.
async fn undeleted(service: &Service, call: &Call, name: &str) -> Result<Arc<Key>> {
    let key = service.read_key(call, name).await?;
    if key.record.state.is_deleted() {
        return Err(Error::KeyNotFound { key: name.into() });
    }
    Ok(key)
}

/// The public keys of the newest usable versions, as many as a batch holds.
async fn newest_public_keys(
    service: &Service,
    call: &Call,
    key: &Key,
) -> Result<Vec<v1::GetPublicKeyResponse>> {
    let newest = &key.versions[key.versions.len().saturating_sub(MAX_BATCH_ITEMS)..];
    let requests: Vec<_> = (newest.iter())
        .map(|version| v1::GetPublicKeyRequest { key: key.name.clone(), version: version.number })
        .collect();
    // A version may have been disabled since `key` was read.
    let outcomes = service.run_batch(call, &requests).await?.into_iter();
    outcomes.filter(|outcome| !matches!(outcome, Err(Error::VersionUnusable { .. }))).collect()
}

/// Vault gives ECDSA and RSA keys as PEM, and the others as base64.
fn default_form(key: &Key, public: &v1::GetPublicKeyResponse) -> String {
    match key.record.algorithm_of(public.version).family() {
        Some(Family::Ecdsa(_) | Family::Rsa(_)) => public.pem.clone(),
        Some(Family::Ed25519) | None => STANDARD.encode_to_string(&public.public_key),
    }
}

fn by_version(
    public_keys: &[v1::GetPublicKeyResponse],
    entry: impl Fn(&v1::GetPublicKeyResponse) -> Value,
) -> Value {
    public_keys
        .iter()
        .map(|public| (public.version.to_string(), entry(public)))
        .collect::<Map<_, _>>()
        .into()
}

fn omissions(key: &Key, shown: &[v1::GetPublicKeyResponse]) -> Option<String> {
    let only = shown.len();
    let newest = || format!("`keys` has only the newest {only} versions; export others by number");
    if key.record.state != State::Enabled {
        return Some(key.record.unusable(&key.name).message());
    }
    (only < key.versions.len()).then(newest)
}
