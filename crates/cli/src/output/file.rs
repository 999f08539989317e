//! Writes output files. No secret is overwritten, and no new secret is fetched without a file for
//! it.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::console;
use super::replace::OutputKind;
use crate::files::{is_standard, is_standard_output, name};

/// Writes public output. Overwrites only a file of the same kind.
pub(crate) fn write_file(path: &Path, kind: OutputKind, bytes: &[u8]) -> Result<()> {
    if is_standard(path) {
        return console::write(bytes);
    }
    kind.check(path)?;
    fs::write(path, bytes).with_context(|| format!("cannot write {}", name(path)))
}

/// A new owner-only file. It is created before the secret is fetched, so that a bad path cannot
/// lose the secret. It is removed if it is dropped unfilled.
pub(crate) struct SecretFile<'a> {
    path: &'a Path,
    file: File,
    filled: bool,
}

impl<'a> SecretFile<'a> {
    pub(crate) fn create(path: &'a Path) -> Result<Self> {
        ensure!(
            !is_standard_output(path),
            "`{}` is standard output, which cannot be an owner-only file; leave the option out to print",
            path.display()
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
