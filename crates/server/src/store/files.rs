//! The data directory and the one-line secret files. All are owner-only from their creation.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use base64ct::{Base64UrlUnpadded, Encoding};
use zeroize::Zeroizing;

use super::error::StoreError;
use super::seal::random;
use crate::error::SetupError;

pub(super) const INIT_ADVICE: &str =
    "with PostgreSQL, `lattisign init --out DIR` writes it beforehand";
const TOKEN_PREFIX: &str = "lst_";
pub(super) const MAX_SECRET_FILE_LEN: usize = 4096;

/// A secret kept as one line of text.
pub(crate) struct SecretFile<'a> {
    path: &'a Path,
    /// What error messages call the secret.
    role: &'static str,
    /// The start of a generated secret, so that people and secret scanners can tell what it is.
    prefix: &'static str,
    min_len: usize,
}

impl<'a> SecretFile<'a> {
    pub(crate) fn master_key(path: &'a Path) -> Self {
        Self { path, role: "master key", prefix: "lsm_", min_len: 32 }
    }

    pub(crate) fn admin_token(path: &'a Path) -> Self {
        Self { path, role: "admin token", prefix: TOKEN_PREFIX, min_len: 16 }
    }

    /// Returns `None` if there is no such file.
    pub(crate) fn read(&self) -> Result<Option<Zeroizing<String>>, SetupError> {
        self.read_whole()?.map(|text| self.parse(&text, &self.place())).transpose()
    }

    /// The text of the file, which may be longer than a secret may.
    pub(super) fn read_whole(&self) -> Result<Option<Zeroizing<String>>, SetupError> {
        // A wrapped key takes more room than its text.
        const LIMIT: usize = 4 * MAX_SECRET_FILE_LEN;
        let mut text = Zeroizing::new(String::with_capacity(2 * LIMIT));
        match File::open(self.path)
            .and_then(|file| file.take(LIMIT as u64).read_to_string(&mut text))
        {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            outcome => outcome.map_err(io_error(&format!("read the {}", self.role), self.path))?,
        };
        Ok(Some(text))
    }

    pub(super) fn place(&self) -> String {
        format!("in {}", self.path.display())
    }

    /// `place` says where the text came from, as in "from the command".
    pub(super) fn parse(&self, text: &str, place: &str) -> Result<Zeroizing<String>, SetupError> {
        let line = text.trim_start_matches('\u{feff}').trim();
        let printable = line.bytes().all(|byte| byte.is_ascii_graphic());
        if !printable || line.len() < self.min_len || text.len() > MAX_SECRET_FILE_LEN {
            return Err(SetupError(format!(
                "the {} {place} must be one line of {} to {MAX_SECRET_FILE_LEN} printable ASCII \
                 characters, without spaces",
                self.role, self.min_len,
            )));
        }
        Ok(Zeroizing::new(line.into()))
    }

    /// A group that may read root's file is how Kubernetes and systemd hand a secret to a service.
    pub(super) fn is_exposed(&self) -> bool {
        #[cfg(unix)]
        if let Ok(file) = fs::metadata(self.path) {
            use std::os::unix::fs::MetadataExt;
            return file.mode() & if file.uid() == 0 { 0o004 } else { 0o044 } != 0;
        }
        false
    }

    /// A new secret, which is not written anywhere.
    pub(crate) fn random(&self) -> Result<Zeroizing<String>, StoreError> {
        random_text(self.prefix)
    }

    pub(super) fn read_or_generate(&self) -> Result<Zeroizing<String>, SetupError> {
        self.read()?.map_or_else(|| self.generate(), Ok)
    }

    /// Writes a new secret, in place of any file that is there.
    pub(crate) fn generate(&self) -> Result<Zeroizing<String>, SetupError> {
        let secret = self.random()?;
        write_atomically(self.path, &[secret.as_bytes(), b"\n"])
            .map_err(io_error(&format!("write the {}", self.role), self.path))?;
        Ok(secret)
    }
}

pub(crate) fn generate_token() -> Result<Zeroizing<String>, StoreError> {
    random_text(TOKEN_PREFIX)
}

pub(super) fn random_text(prefix: &str) -> Result<Zeroizing<String>, StoreError> {
    let digits = Zeroizing::new(Base64UrlUnpadded::encode_string(&random::<32>()?[..]));
    Ok(Zeroizing::new([prefix, &digits].concat()))
}

/// Writes all of an owner-only file, or leaves `path` as it was.
pub(crate) fn write_atomically(path: &Path, pieces: &[&[u8]]) -> io::Result<()> {
    let draft = draft_of(path);
    let mut file = create_draft(&draft)?;
    let written = pieces.iter().try_for_each(|piece| file.write_all(piece));
    written.and_then(|()| publish(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
}

/// Like [`write_atomically`], with the contents of another file.
pub(crate) fn copy_atomically(from: &Path, path: &Path) -> io::Result<()> {
    let draft = draft_of(path);
    let copied = io::copy(&mut File::open(from)?, &mut create_draft(&draft)?);
    copied.and_then(|_| publish(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
}

/// The suffix is not `.new`, because an operator may give that name to the next master key.
pub(crate) fn draft_of(path: &Path) -> PathBuf {
    with_suffix(path, ".lattisign-draft")
}

pub(crate) fn make_directory(directory: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory)
}

/// Makes the directory if need be, and keeps other servers out of it until the file is dropped.
pub(crate) fn lock_directory(directory: &Path) -> Result<File, SetupError> {
    let lock = make_directory(directory)
        .and_then(|()| owner_only().create(true).open(directory.join("serve.lock")))
        .map_err(io_error("use the data directory", directory))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(SetupError(format!(
            "another server is using {}; stop it, or choose another --data-dir",
            directory.display()
        ))),
        Err(TryLockError::Error(error)) => Err(io_error("lock", directory)(error)),
    }
}

/// Creates an empty owner-only file, in place of any draft that a crash left behind.
pub(super) fn create_draft(draft: &Path) -> io::Result<File> {
    if draft.try_exists()? {
        fs::remove_file(draft)?;
    }
    owner_only().create_new(true).open(draft)
}

/// Gives a finished draft its name, so that a crash leaves the whole file or none.
pub(crate) fn publish(draft: &Path, path: &Path) -> io::Result<()> {
    owner_only().open(draft)?.sync_all()?;
    fs::rename(draft, path)?;
    sync_directory_of(path)
}

/// Removes a file, if it is there, so that no crash brings it back.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    if path.try_exists()? {
        fs::remove_file(path)?;
    }
    sync_directory_of(path)
}

fn sync_directory_of(path: &Path) -> io::Result<()> {
    if cfg!(unix)
        && let Some(directory) = std::path::absolute(path)?.parent()
    {
        File::open(directory)?.sync_all()?;
    }
    Ok(())
}

pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub(crate) fn io_error(action: &str, path: &Path) -> impl Fn(io::Error) -> SetupError + use<> {
    let what = format!("cannot {action} at {}", path.display());
    move |error| SetupError(format!("{what}: {error}"))
}

fn owner_only() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}
