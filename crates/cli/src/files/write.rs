//! Writing files without losing a secret: neither one that is there, nor one that is on its way.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Kind, is_standard, name};
use crate::output;

/// Writes what is no secret, over nothing but an earlier result of its kind.
pub(crate) fn write(path: &Path, kind: Kind, bytes: &[u8]) -> Result<()> {
    if is_standard(path) {
        return output::write(bytes);
    }
    kind.check(path)?;
    fs::write(path, bytes).with_context(|| format!("cannot write {}", name(path)))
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
