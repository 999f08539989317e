//! Certificate authorities, and the certificates that they issue, as PEM files.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rcgen::ExtendedKeyUsagePurpose::{self, ClientAuth, ServerAuth};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SanType};

pub(crate) struct Authority {
    /// The CA's own certificate.
    pub(crate) certificate: PathBuf,
    issuer: CertifiedIssuer<'static, KeyPair>,
}

pub(crate) struct Issued {
    pub(crate) certificate: PathBuf,
    pub(crate) key: PathBuf,
}

impl Authority {
    /// Writes `NAME.crt` in `directory`, where what it issues goes too. Files are overwritten.
    pub(crate) fn new(directory: &Path, name: &str) -> Self {
        let mut params = named(name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        Self { certificate: write(directory.join(format!("{name}.crt")), &issuer.pem()), issuer }
    }

    /// Writes `NAME.crt` and `NAME.key` for `localhost`, `127.0.0.1` and `::1`.
    pub(crate) fn server(&self, name: &str) -> Issued {
        self.issue(named(name), name, ServerAuth, &["localhost", "127.0.0.1", "::1"])
    }

    /// Writes `NAME.crt` and `NAME.key` for these names. Each one's form tells whether it is a URI,
    /// an e-mail address or a DNS name.
    pub(crate) fn client(&self, name: &str, sans: &[&str]) -> Issued {
        self.issue(named(name), name, ClientAuth, sans)
    }

    /// Does the same for a certificate that expires after `lifetime`.
    #[allow(dead_code, reason = "several test programs share this file, and one needs this")]
    pub(crate) fn short_lived_client(
        &self,
        name: &str,
        sans: &[&str],
        lifetime: Duration,
    ) -> Issued {
        let mut params = named(name);
        params.not_after = (SystemTime::now() + lifetime).into();
        self.issue(params, name, ClientAuth, sans)
    }

    fn issue(
        &self,
        mut params: CertificateParams,
        name: &str,
        usage: ExtendedKeyUsagePurpose,
        sans: &[&str],
    ) -> Issued {
        params.extended_key_usages = vec![usage];
        params.subject_alt_names = sans.iter().copied().map(san).collect();
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate().unwrap();
        let certificate = params.signed_by(&key, &self.issuer).unwrap();
        let path = |extension| self.certificate.with_file_name(format!("{name}.{extension}"));
        Issued {
            certificate: write(path("crt"), &certificate.pem()),
            key: write(path("key"), &key.serialize_pem()),
        }
    }
}

fn named(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

fn san(name: &str) -> SanType {
    let text = name.try_into().unwrap();
    match name.parse() {
        Ok(address) => SanType::IpAddress(address),
        Err(_) if name.contains("://") => SanType::URI(text),
        Err(_) if name.contains('@') => SanType::Rfc822Name(text),
        Err(_) => SanType::DnsName(text),
    }
}

/// Writes an owner-only file, which PostgreSQL requires for a key.
fn write(path: PathBuf, pem: &str) -> PathBuf {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create(true).truncate(true).open(&path).unwrap();
    file.write_all(pem.as_bytes()).unwrap();
    path
}
