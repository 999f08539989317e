//! What a command may write over. Secrets have too many forms to list, and some have no mark, so a
//! file is replaced only if it holds what the command itself writes.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use lattisign_core::{Algorithm, PublicKey};
use serde_json::Value;
use zeroize::Zeroizing;

use super::{is_standard, name, raw_or_base64, read_small};
use crate::key_file;

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Signature(Algorithm),
    PublicKey,
    Request,
    Certificate,
    /// It replaces none: an earlier one may be the only way to its secret.
    Ciphertext,
}

impl Kind {
    /// Fails if writing to `path` would lose anything but an earlier result of this kind.
    pub(crate) fn check(self, path: &Path) -> Result<()> {
        if is_standard(path) || !path.is_file() {
            return Ok(());
        }
        let saved = read_small(path).map(Zeroizing::new);
        let saved = saved.with_context(|| format!("{} exists", name(path)))?;
        let (is_earlier, what) = match self {
            Self::Signature(signer) => (is_signature(&saved, path, signer), "a signature"),
            Self::PublicKey => (is_public_key(&saved), "a public key"),
            Self::Request => (is_only_pem(&saved, "CERTIFICATE REQUEST"), "a certificate request"),
            Self::Certificate => (is_only_pem(&saved, "CERTIFICATE"), "a certificate"),
            Self::Ciphertext => (false, "empty"),
        };
        ensure!(
            saved.is_empty() || is_earlier,
            "{} exists and is not {what}; remove it or choose another --out",
            name(path)
        );
        Ok(())
    }
}

/// Only its length and its file's name tell a signature from other random bytes.
fn is_signature(saved: &[u8], path: &Path, signer: Algorithm) -> bool {
    let is_named = path.canonicalize().is_ok_and(|it| it.extension().is_some_and(|it| it == "sig"));
    // Even a damaged one. Every secret that we write is owner-only.
    if is_named && others_may_read(path) {
        return true;
    }
    let Ok(bytes) = raw_or_base64(saved.to_vec()).map(Zeroizing::new) else { return false };
    let has_its_length = |algorithm: Algorithm| {
        let Some(longest) = algorithm.max_signature_len() else { return false };
        let shortest = match algorithm.name() {
            // So wide a range says little by itself.
            name if name.starts_with("BLISS") && !is_named && algorithm != signer => return false,
            name if name.starts_with("BLISS") => longest - longest / 5,
            name if name.contains("ECDSA") => longest - 8,
            _ => longest,
        };
        (shortest..=longest).contains(&bytes.len())
    };
    let has_a_keys_length = Algorithm::all().any(|it| it.private_key_len() == bytes.len());
    Algorithm::all().any(has_its_length) && is_unmarked(&bytes) && (is_named || !has_a_keys_length)
}

#[cfg(unix)]
fn others_may_read(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    path.metadata().is_ok_and(|metadata| metadata.mode() & 0o044 != 0)
}

#[cfg(not(unix))]
fn others_may_read(_: &Path) -> bool {
    false
}

/// Text, DER and backups come in every length.
fn is_unmarked(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_err()
        && !key_file::is_encoded(bytes)
        && !bytes.starts_with(b"lattisign backup ")
}

fn is_public_key(saved: &[u8]) -> bool {
    is_only_pem(saved, "PUBLIC KEY")
        || serde_json::from_slice(saved).is_ok_and(|json| is_public_jwk(&json))
        // Not a certificate, which `from_der` reads too.
        || PublicKey::from_der(saved).is_ok_and(|key| key.to_der().as_deref() == Some(saved))
        || is_raw_public_key(saved)
}

fn is_raw_public_key(saved: &[u8]) -> bool {
    let length = saved.len();
    let fitting = Algorithm::all().filter(|it| it.public_key_len() == length);
    let taken: Vec<_> = fitting.map(|it| PublicKey::from_bytes(it, saved).is_ok()).collect();
    // Where a ciphertext or a private key is as long, the strictest algorithm decides.
    let is_shared = Algorithm::all()
        .any(|it| it.ciphertext_len() == Some(length) || it.private_key_len() == length);
    is_unmarked(saved) && taken.contains(&true) && !(is_shared && taken.contains(&false))
}

fn is_public_jwk(json: &Value) -> bool {
    let Some(members) = json.as_object() else { return false };
    match json["keys"].as_array() {
        Some(set) => members.len() == 1 && set.iter().all(is_public_jwk),
        None => {
            let public = ["kty", "alg", "pub", "kid", "use", "key_ops"];
            json["kty"] == "AKP" && members.keys().all(|member| public.contains(&member.as_str()))
        }
    }
}

/// Blocks with this label, and between them at most the `#` lines of a bundle.
fn is_only_pem(saved: &[u8], label: &str) -> bool {
    let Ok(text) = str::from_utf8(saved) else { return false };
    let [begin, end] = ["BEGIN", "END"].map(|edge| format!("-----{edge} {label}-----"));
    let mut inside = false;
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    text.contains(&end)
        && lines.all(|line| match inside {
            false => {
                inside = line == begin;
                inside || line.is_empty() || line.starts_with('#')
            }
            true => {
                inside = line != end;
                !inside || !line.contains('-')
            }
        })
}
