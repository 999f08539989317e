//! A Transit key as Vault describes and exports it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64ct::{Base64, Encoding};
use lattisign_core::{Algorithm, Backend, Family, PrivateKey, PublicKey};
use serde::Deserialize;
use serde_json::Value;
use zeroize::Zeroizing;

use super::vault::{Vault, escape};

#[derive(Deserialize)]
pub(super) struct Description {
    r#type: String,
    #[serde(default)]
    parameter_set: String,
    pub(super) supports_signing: bool,
    #[serde(default)]
    derived: bool,
    pub(super) exportable: bool,
    pub(super) deletion_allowed: bool,
    #[serde(default)]
    pub(super) auto_rotate_period: u32,
    #[serde(default)]
    pub(super) min_available_version: u32,
    pub(super) min_decryption_version: u32,
    pub(super) min_encryption_version: u32,
    /// It lacks the versions below `min_decryption_version`.
    keys: BTreeMap<u32, Value>,
}

#[derive(Deserialize)]
struct Export {
    keys: BTreeMap<u32, Zeroizing<String>>,
}

impl Description {
    pub(super) async fn read(vault: &mut Vault, name: &str) -> Result<Self> {
        vault.get(&format!("keys/{}", escape(name))).await?.context("Vault has no such key")
    }

    pub(super) fn kind(&self) -> String {
        format!("{:.64}", self.r#type.escape_debug().to_string())
    }

    pub(super) fn algorithm(&self) -> Result<Algorithm> {
        ensure!(!self.derived, "it derives a key for each context, which is not supported");
        let name = match self.r#type.as_str() {
            "ml-dsa" => format!("ml-dsa-{}", self.parameter_set),
            other => other.replacen("mldsa-", "ml-dsa-", 1),
        };
        name.parse().map_err(|_| anyhow!("its type, {}, is not supported", self.kind()))
    }

    /// Returns at least one version, and no gap between them.
    pub(super) fn public_keys(&self, algorithm: Algorithm) -> Result<BTreeMap<u32, PublicKey>> {
        let read = |entry: &Value| {
            let text = entry["public_key"].as_str().unwrap_or_default();
            let key = if text.starts_with('-') {
                PublicKey::from_pem(text)?
            } else {
                PublicKey::from_bytes(
                    algorithm,
                    &Base64::decode_vec(text).map_err(|error| anyhow!("{error}"))?,
                )?
            };
            ensure!(
                key.algorithm() == algorithm,
                "it is {}, and the key is {algorithm}",
                key.algorithm()
            );
            Ok(key)
        };
        let numbers: Vec<_> = self.keys.keys().copied().collect();
        ensure!(
            numbers.first() > Some(&0) && numbers.windows(2).all(|pair| pair[0] + 1 == pair[1]),
            "Vault lists no version of it, or versions with a gap"
        );
        let keys = self.keys.iter().map(|(&number, entry)| {
            Ok((
                number,
                read(entry).with_context(|| format!("the public key of version {number}"))?,
            ))
        });
        keys.collect()
    }
}

/// Fetches a private half, and checks it against the public key that Vault lists. It returns `None`
/// for a version that was imported into Vault without one.
pub(super) async fn export(
    vault: &mut Vault,
    name: &str,
    number: u32,
    public: &PublicKey,
) -> Result<Option<PrivateKey>> {
    let export =
        vault.get::<Export>(&format!("export/signing-key/{}/{number}", escape(name))).await?;
    let text = export.and_then(|mut export| export.keys.remove(&number));
    let text = text.with_context(|| format!("Vault did not export version {number}"))?;
    if text.is_empty() {
        return Ok(None);
    }
    let key = parse(&text, public.algorithm())
        .with_context(|| format!("the export of version {number}"))?;
    ensure!(
        key.public_key(Backend::detect()) == *public,
        "the export of version {number} does not belong to the public key that Vault lists"
    );
    Ok(Some(key))
}

fn parse(text: &str, algorithm: Algorithm) -> Result<PrivateKey> {
    if text.starts_with('-') {
        return Ok(PrivateKey::from_pem(text, Backend::detect())?);
    }
    let mut buffer = Zeroizing::new(vec![0; text.len()]);
    let Ok(bytes) = Base64::decode(text, &mut buffer) else {
        bail!("it is neither PEM nor base64")
    };
    Ok(match algorithm.family() {
        // Go keeps Ed25519's public key after its seed.
        Some(Family::Ed25519) if bytes.len() == 64 => {
            PrivateKey::from_seed(algorithm, &bytes[..32])?
        }
        _ if Some(bytes.len()) == algorithm.seed_len() => PrivateKey::from_seed(algorithm, bytes)?,
        _ => PrivateKey::from_bytes(algorithm, bytes, Backend::detect())?,
    })
}
