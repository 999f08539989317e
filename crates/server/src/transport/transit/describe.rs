//! Keys and their public halves, in Vault's spelling.

use base64_simd::STANDARD;
use lattisign_core::Algorithm;
use lattisign_proto::v1;
use serde_json::{Map, Value, json};

use super::reply::{Reply, timestamp};
use crate::error::{Code, Error, Result};
use crate::service::{Call, Overview, Service};

pub(super) async fn key(service: &Service, call: &Call, name: &str) -> Result<Reply> {
    let key = undeleted(service, call, name).await?;
    let public_keys = service.public_keys(call, &key).await?;
    let (facts, (kind, parameter_set)) = (&key.description, key_type(key.algorithm));
    let mut data = json!({
        "name": name,
        "type": kind,
        // Not a version that is still waiting: clients sign with the one that they read here.
        "latest_version": facts.current_version,
        "min_available_version": Some(key.oldest_kept).filter(|it| *it > 1).unwrap_or(0),
        "min_decryption_version": key.oldest_verifying,
        "min_encryption_version": facts.min_signing_version,
        "deletion_allowed": key.deletion_allowed,
        "exportable": facts.exportable,
        "imported_key": key.imported,
        "auto_rotate_period": facts.rotation_period_seconds,
        "allow_plaintext_backup": false,
        "derived": false,
        "supports_signing": facts.purpose == "sign",
        "supports_encryption": false,
        "supports_decryption": false,
        "supports_derivation": false,
    });
    if let Some(parameter_set) = parameter_set {
        data["parameter_set"] = parameter_set.into();
    }
    data["keys"] = by_version(&public_keys, |public| {
        json!({
            "name": key.algorithm.name().to_ascii_lowercase(),
            "public_key": STANDARD.encode_to_string(&public.public_key),
            "creation_time": timestamp(facts.versions[public.version as usize - 1].created_at),
            "certificate_chain": "",
            "hybrid_public_key": "",
        })
    });
    let waiting = key.next_activation.map(|at| {
        format!("a newer version verifies already, and becomes the latest at {}", timestamp(at))
    });
    Ok(Reply::new(data, public_keys.len()).warning(omissions(&key, &public_keys)).warning(waiting))
}

/// The public key of one version, or of all.
pub(super) async fn export(
    service: &Service,
    call: &Call,
    name: &str,
    version: Option<&str>,
) -> Result<Reply> {
    let key = undeleted(service, call, name).await?;
    let (public_keys, warning) = match version {
        None => {
            let all = service.public_keys(call, &key).await?;
            let warning = omissions(&key, &all);
            (all, warning)
        }
        Some(text) => {
            let number = text.strip_prefix('v').unwrap_or(text).parse().ok();
            let version =
                (if text == "latest" { Some(key.description.current_version) } else { number })
                    .filter(|number| (1..=key.description.versions.len() as u32).contains(number))
                    .ok_or_else(|| Error::invalid("version does not exist or cannot be found"))?;
            let request = v1::GetPublicKeyRequest { key: name.into(), version };
            (vec![service.get_public_key(call, request).await?], None)
        }
    };
    let mut data = json!({"name": name, "type": key_type(key.algorithm).0});
    data["keys"] = by_version(&public_keys, |it| STANDARD.encode_to_string(&it.public_key).into());
    Ok(Reply::new(data, public_keys.len()).warning(warning))
}

/// To a client of Vault, a key is gone as soon as it has been deleted.
async fn undeleted(service: &Service, call: &Call, name: &str) -> Result<Overview> {
    match service.overview(call, name).await? {
        Overview { is_deleted: true, obstacle: Some(why), .. } => {
            Err(Error::new(Code::NotFound, why))
        }
        key => Ok(key),
    }
}

/// Vault's `type` and `parameter_set`. Algorithms that it lacks go by their own names.
fn key_type(algorithm: Algorithm) -> (String, Option<&'static str>) {
    match algorithm.name().strip_prefix("ML-DSA-") {
        Some(set) => ("ml-dsa".into(), Some(set)),
        None => (algorithm.name().to_ascii_lowercase(), None),
    }
}

fn by_version(
    public_keys: &[v1::GetPublicKeyResponse],
    entry: impl Fn(&v1::GetPublicKeyResponse) -> Value,
) -> Value {
    public_keys.iter().map(|it| (it.version.to_string(), entry(it))).collect::<Map<_, _>>().into()
}

fn omissions(key: &Overview, shown: &[v1::GetPublicKeyResponse]) -> Option<String> {
    let only = shown.len();
    let newest = || format!("`keys` has only the newest {only} versions; export others by number");
    key.obstacle.clone().or_else(|| (only < key.usable_versions).then(newest))
}
