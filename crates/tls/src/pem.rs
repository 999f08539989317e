//! Certificates and keys in PEM files.

use std::{fmt::Display, fs::File, io::Read, path::Path};

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{RootCertStore, sign::CertifiedKey};
use zeroize::Zeroizing;

use crate::error::Error;
use crate::provider::provider;

/// This is several times the size of a system's whole CA bundle.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// A snapshot of a PEM file's contents.
#[derive(PartialEq, Eq)]
pub struct PemFile {
    /// The setting's name and the path, for error messages.
    name: String,
    text: Zeroizing<Vec<u8>>,
}

impl PemFile {
    /// Reads the file at `path`. Errors call it by `setting`, such as `--ca-cert`.
    pub fn read(setting: &str, path: &Path) -> Result<Self, Error> {
        let name = format!("{setting} {}", path.display());
        // The buffer starts large enough for a key, because growing it would leave copies behind.
        let mut raw = Zeroizing::new(Vec::with_capacity(32 << 10));
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut raw))
            .map_err(|error| Error(format!("cannot read {name}: {error}")))?;
        if raw.len() as u64 > MAX_FILE_BYTES {
            return Err(Error(format!("{name}: the file is larger than 1 MiB")));
        }
        Ok(Self::new(name, &raw))
    }

    /// Takes text that is already in memory. Errors call it by `name`.
    pub fn new(name: String, raw: &[u8]) -> Self {
        // The parser skips a block that is indented or follows a byte-order mark. Concatenated
        // files can have such a mark on any line.
        let mut text = Zeroizing::new(Vec::with_capacity(raw.len() + 1));
        for line in raw.split(|&byte| byte == b'\n') {
            text.extend(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii());
            text.push(b'\n');
        }
        Self { name, text }
    }

    /// Returns the file's certificates as trust anchors.
    pub fn roots(&self) -> Result<RootCertStore, Error> {
        let mut roots = RootCertStore::empty();
        for (number, certificate) in (1..).zip(self.certificates()?) {
            roots.add(certificate).map_err(|error| {
                self.error(format_args!("certificate {number} cannot be used: {error}"))
            })?;
        }
        Ok(roots)
    }

    /// Returns the file's certificate chain, paired with the leaf's private key from `key`.
    pub fn certified_by(&self, key: &Self) -> Result<CertifiedKey, Error> {
        let chain = self.certificates()?;
        let signer =
            provider().key_provider.load_private_key(key.private_key()?).map_err(|_| {
                key.error(
                "the key is damaged or of an unsupported kind; use ECDSA (P-256, P-384, P-521), \
                 Ed25519, or RSA of 2048 bits or more",
            )
            })?;
        let certified = CertifiedKey::new(chain, signer);
        match certified.keys_match() {
            Ok(()) => Ok(certified),
            Err(rustls::Error::InconsistentKeys(_)) => Err(key.error(format_args!(
                "the key does not match the first certificate in {}",
                self.name
            ))),
            Err(error) => Err(self.error(format_args!(
                "the first certificate is damaged or not X.509 version 3: {error}"
            ))),
        }
    }

    /// Makes an error that names this file.
    pub fn error(&self, cause: impl Display) -> Error {
        Error(format!("{}: {cause}", self.name))
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, Error> {
        CertificateDer::pem_slice_iter(&self.text)
            .collect::<Result<Vec<_>, _>>()
            .and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) })
            .map_err(|error| self.unreadable("certificate", &error))
    }

    fn private_key(&self) -> Result<PrivateKeyDer<'static>, Error> {
        PrivateKeyDer::from_pem_slice(&self.text).map_err(|error| {
            let marks = [&b"-----BEGIN ENCRYPTED"[..], b"Proc-Type: 4,ENCRYPTED"];
            let mut lines = self.text.split(|&byte| byte == b'\n');
            if lines.any(|line| marks.iter().any(|mark| line.starts_with(mark))) {
                return self.error("the key is encrypted; decrypt it with `openssl pkey`");
            }
            self.unreadable("private key", &error)
        })
    }

    /// The parser's own messages are not passed on, since they quote the file.
    fn unreadable(&self, wanted: &str, error: &pem::Error) -> Error {
        match error {
            pem::Error::NoItemsFound => self.error(format_args!(
                "there is no {wanted} in the file, which must be PEM (not DER, PKCS#12 or UTF-16)"
            )),
            pem::Error::MissingSectionEnd { .. } => self.error("a PEM block has no END line"),
            _ => self.error("a PEM block is damaged"),
        }
    }
}
