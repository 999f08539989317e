//! Reads a key that is to be imported, and checks it, so that only a valid one is sent.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use lattisign_core::{Algorithm, Backend, PrivateKey};

use crate::imported::Imported;
use crate::password::Password;
use crate::{files, key_file};

/// The flags of a command that imports. At most one path is set.
pub(super) struct Source<'a> {
    pub(super) file: Option<&'a Path>,
    pub(super) seed: Option<&'a Path>,
    pub(super) private_key: Option<&'a Path>,
    pub(super) verify_only: bool,
    pub(super) password: &'a Password,
}

impl Source<'_> {
    /// Raw bytes are of the algorithm `asked`, or else of `default`.
    pub(super) fn read(
        self,
        asked: Option<Algorithm>,
        default: Algorithm,
    ) -> Result<Option<Imported>> {
        let algorithm = asked.unwrap_or(default);
        let key = match (self.file, self.seed, self.private_key) {
            (Some(path), ..) if self.verify_only => return public(path, asked).map(Some),
            (Some(path), ..) => key_file::private_key(path, asked, self.password)?,
            (_, Some(path), _) => raw(path, algorithm, PrivateKey::from_seed)?,
            (.., Some(path)) => raw(path, algorithm, |algorithm, key| {
                PrivateKey::from_bytes(algorithm, key, Backend::detect())
            })?,
            _ => return Ok(None),
        };
        Ok(Some(Imported::private(&key)))
    }
}

fn public(path: &Path, asked: Option<Algorithm>) -> Result<Imported> {
    let imported = match &key_file::public_keys(path, asked)?[..] {
        [key] => Imported::public(key),
        keys => Err(anyhow!("it has {} public keys; import one at a time", keys.len())),
    };
    imported.with_context(|| key_file::cannot_use(path))
}

fn raw(
    path: &Path,
    algorithm: Algorithm,
    read: impl FnOnce(Algorithm, &[u8]) -> Result<PrivateKey, lattisign_core::Error>,
) -> Result<PrivateKey> {
    let bytes = files::read_bounded(path)?;
    let key = read(algorithm, &bytes);
    ensure!(
        key.is_ok() || !key_file::is_encoded(&bytes),
        "{0} is PEM, DER or JSON and not raw bytes; use `lattisign key import NAME {0}`, or --import to rotate",
        files::name(path)
    );
    key.with_context(|| format!("{} as raw bytes of {algorithm}", key_file::cannot_use(path)))
}
