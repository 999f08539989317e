//! Writing files without losing a secret: neither one that is there, nor one that is on its way.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use zeroize::Zeroizing;

use super::{is_standard, name, read_small};
use crate::output;

/// Writes what is no secret. It replaces what is there, unless that could not be made again.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if is_standard(path) {
        return output::write(bytes);
    }
    ensure!(
        !holds_a_secret(path),
        "{} holds a key, token or backup; choose another file",
        name(path)
    );
    fs::write(path, bytes).with_context(|| format!("cannot write {}", name(path)))
}

/// As far as the file's start tells. Raw and DER keys have no mark.
fn holds_a_secret(path: &Path) -> bool {
    const LABEL: &[u8] = b"PRIVATE KEY-----";
    let saved = path.is_file().then(|| read_small(path).map(Zeroizing::new));
    saved.and_then(Result::ok).is_some_and(|saved| {
        ["lsm_", "lst_", "lattisign backup "]
            .iter()
            .any(|start| saved.starts_with(start.as_bytes()))
            || saved.windows(LABEL.len()).any(|window| window == LABEL)
    })
}

/// A new owner-only file. It is made before its secret is fetched, so that the secret has a place,
/// and removed again unless it is filled.
pub(crate) struct SecretFile<'a> {
    path: &'a Path,
    file: File,
    filled: bool,
}

impl<'a> SecretFile<'a> {
    pub(crate) fn create(path: &'a Path) -> Result<Self> {
        ensure!(
            !is_standard(path),
            "`-` cannot be an owner-only file; leave the option out to print"
        );
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create_new(true).open(path);
        let file = file.with_context(|| format!("cannot create {}", name(path)))?;
        Ok(Self { path, file, filled: false })
    }

    pub(crate) fn path(&self) -> &Path {
        self.path
    }

    pub(crate) fn fill(mut self, pieces: &[&[u8]]) -> Result<()> {
        let written = pieces.iter().try_for_each(|piece| self.file.write_all(piece));
        (written.and_then(|()| self.file.sync_all()))
            .with_context(|| format!("cannot write {}", name(self.path)))?;
        self.filled = true;
        Ok(())
    }
}

impl Drop for SecretFile<'_> {
    fn drop(&mut self) {
        if !self.filled {
            let _ = fs::remove_file(self.path);
        }
    }
}
