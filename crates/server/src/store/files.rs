//! The data directory and the one-line secret files. All are owner-only from their creation.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use zeroize::Zeroizing;

use super::seal::random;
use crate::error::StartError;

const LONGEST_SECRET_FILE: usize = 4096;

/// A secret kept as one line of text.
pub(super) struct SecretFile<'a> {
    pub(super) path: &'a Path,
    /// What messages call it.
    pub(super) role: &'static str,
    /// Begins a generated secret, so that people and secret scanners can tell what it is.
    pub(super) prefix: &'static str,
    pub(super) shortest: usize,
}

impl SecretFile<'_> {
    /// `None` if there is no such file.
    pub(super) fn read(&self) -> Result<Option<Zeroizing<String>>, StartError> {
        let mut text = Zeroizing::new(String::with_capacity(2 * LONGEST_SECRET_FILE));
        let limit = LONGEST_SECRET_FILE as u64 + 1;
        match File::open(self.path).and_then(|file| file.take(limit).read_to_string(&mut text)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            outcome => outcome.map_err(failed(&format!("read the {}", self.role), self.path))?,
        };
        let line = text.trim_start_matches('\u{feff}').trim();
        let printable = line.bytes().all(|byte| byte.is_ascii_graphic());
        if !printable || line.len() < self.shortest || text.len() > LONGEST_SECRET_FILE {
            return Err(StartError(format!(
                "the {} in {} must be one line of {} to {LONGEST_SECRET_FILE} printable ASCII \
                 characters, without spaces",
                self.role,
                self.path.display(),
                self.shortest,
            )));
        }
        Ok(Some(Zeroizing::new(line.into())))
    }

    pub(super) fn read_or_generate(&self) -> Result<Zeroizing<String>, StartError> {
        if let Some(secret) = self.read()? {
            return Ok(secret);
        }
        let mut secret = Zeroizing::new(String::with_capacity(128));
        secret.push_str(self.prefix);
        base64_simd::URL_SAFE_NO_PAD.encode_append(&random::<32>()?[..], &mut *secret);
        let write = || {
            let draft = with_suffix(self.path, ".new");
            let mut file = create_afresh(&draft)?;
            file.write_all(secret.as_bytes())?;
            file.write_all(b"\n")?;
            publish(&draft, self.path)
        };
        write().map_err(failed(&format!("write the {}", self.role), self.path))?;
        Ok(secret)
    }
}

/// Makes the directory if need be, and keeps other servers out of it until the file is dropped.
pub(super) fn claim_directory(directory: &Path) -> Result<File, StartError> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let lock = (builder.recursive(true).create(directory))
        .and_then(|()| owner_only().create(true).open(directory.join("serve.lock")))
        .map_err(failed("use the data directory", directory))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(StartError(format!(
            "another server is using {}; stop it, or choose another --data-dir",
            directory.display()
        ))),
        Err(TryLockError::Error(error)) => Err(failed("lock", directory)(error)),
    }
}

/// An empty owner-only file, in place of any draft that a crash left behind.
pub(super) fn create_afresh(draft: &Path) -> io::Result<File> {
    if draft.try_exists()? {
        fs::remove_file(draft)?;
    }
    owner_only().create_new(true).open(draft)
}

/// Gives a finished draft its name, so that a crash leaves the whole file or none.
pub(super) fn publish(draft: &Path, path: &Path) -> io::Result<()> {
    owner_only().open(draft)?.sync_all()?;
    fs::rename(draft, path)?;
    #[cfg(unix)]
    if let Some(directory) = std::path::absolute(path)?.parent() {
        File::open(directory)?.sync_all()?;
    }
    Ok(())
}

pub(super) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub(super) fn failed(action: &str, path: &Path) -> impl Fn(io::Error) -> StartError + use<> {
    let what = format!("cannot {action} at {}", path.display());
    move |error| StartError(format!("{what}: {error}"))
}

fn owner_only() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}
