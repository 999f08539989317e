//! The files that commands read and write.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lattisign_core::{MuHasher, PublicKey};

/// Far above any key, signature, token or configuration.
const LONGEST_SMALL_FILE: usize = 1 << 20;

pub(crate) fn data_dir(chosen: Option<PathBuf>) -> Result<PathBuf> {
    let usual = || Some(dirs::data_dir()?.join("lattisign"));
    chosen.or_else(usual).context("this user has no home directory; pass --data-dir")
}

pub(crate) fn signature_path(file: &Path) -> PathBuf {
    file.with_added_extension("sig")
}

/// The file, cut one byte past [`LONGEST_SMALL_FILE`].
pub(crate) fn read_small(path: &Path) -> Result<Vec<u8>> {
    // Room for a token from the start: growing would leave copies of it behind.
    let mut bytes = Vec::with_capacity(8 << 10);
    File::open(path)
        .and_then(|file| file.take(LONGEST_SMALL_FILE as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| cannot_read(path))?;
    Ok(bytes)
}

/// UTF-8 text, without its byte-order mark.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let bytes = read_small(path)?;
    ensure!(bytes.len() <= LONGEST_SMALL_FILE, "{} is larger than 1 MiB", path.display());
    let mut text = String::from_utf8(bytes)
        .ok()
        .with_context(|| format!("{} is not UTF-8 text", path.display()))?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

/// The file's mu under each key, in one pass and constant memory.
pub(crate) fn mu_of(path: &Path, keys: &[PublicKey], context: &str) -> Result<Vec<[u8; 64]>> {
    let start = |key| MuHasher::new(key, context.as_bytes());
    let mut hashers = keys.iter().map(start).collect::<Result<Vec<_>, _>>()?;
    let file = File::open(path).with_context(|| cannot_read(path))?;
    let mut reader = BufReader::with_capacity(128 << 10, file);
    while let piece @ [_, ..] = reader.fill_buf().with_context(|| cannot_read(path))? {
        hashers.iter_mut().for_each(|hasher| hasher.update(piece));
        let length = piece.len();
        reader.consume(length);
    }
    Ok(hashers.into_iter().map(MuHasher::finish).collect())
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
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create_new(true).open(path);
        let file = file.with_context(|| format!("cannot create {}", path.display()))?;
        Ok(Self { path, file, filled: false })
    }

    pub(crate) fn fill(mut self, pieces: &[&[u8]]) -> Result<()> {
        let written = pieces.iter().try_for_each(|piece| self.file.write_all(piece));
        (written.and_then(|()| self.file.sync_all()))
            .with_context(|| format!("cannot write {}", self.path.display()))?;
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

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}
