//! Builds a rustls configuration from files, and rebuilds it whenever their contents change.
//!
//! Contents are compared, because times and inodes miss some ways of replacing a file. The
//! server's key pair and the client CA are reloaded separately, because a bad pair must not keep an
//! old CA trusted.

use std::{mem, path::PathBuf, sync::Arc, time::SystemTime};

use lattisign_tls::{Error, PemFile, provider};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier, danger::ClientCertVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, version::TLS13};
use tokio_util::sync::CancellationToken;
use x509_cert::{Certificate, der::Decode};

/// PEM files. The certificate's file may also hold its chain and its key.
pub(crate) struct TlsFiles {
    pub(crate) certificate: PathBuf,
    pub(crate) key: PathBuf,
    pub(crate) client_ca: Option<PathBuf>,
}

/// The settings that a handshake uses.
#[derive(Clone)]
pub(super) struct Settings {
    pub(super) config: Arc<ServerConfig>,
    pub(super) expiry: SystemTime,
    pub(super) client_ca_replaced: CancellationToken,
}

pub(super) struct Sources {
    files: TlsFiles,
    identity: Reloaded<(PemFile, PemFile), (Arc<CertifiedKey>, SystemTime)>,
    client_ca: Reloaded<Option<PemFile>, Arc<dyn ClientCertVerifier>>,
    client_ca_replaced: CancellationToken,
}

impl Sources {
    pub(super) fn load(files: TlsFiles) -> Result<Self, Error> {
        Ok(Self {
            identity: Reloaded::new(read_pair(&files)?, identity)?,
            client_ca: Reloaded::new(read_client_ca(&files)?, client_verifier)?,
            client_ca_replaced: CancellationToken::new(),
            files,
        })
    }

    /// Returns whether anything was replaced, and the errors that are new since the last call.
    pub(super) fn refresh(&mut self) -> (bool, Vec<Error>) {
        let identity = self.identity.update(read_pair(&self.files));
        let client_ca = self.client_ca.update(read_client_ca(&self.files));
        if client_ca == Ok(true) {
            mem::take(&mut self.client_ca_replaced).cancel();
        }
        let outcomes = [identity, client_ca];
        (outcomes.contains(&Ok(true)), outcomes.into_iter().filter_map(Result::err).collect())
    }

    pub(super) fn settings(&self) -> Settings {
        let (key, expiry) = self.identity.value.clone();
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])
            .expect("the provider has TLS 1.3")
            .with_client_cert_verifier(self.client_ca.value.clone())
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(key)));
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        if self.files.client_ca.is_some() {
            // A resumed session shows no certificate, and would outlive its expiry and its CA.
            config.session_storage = Arc::new(NoServerSessionStorage {});
            config.send_tls13_tickets = 0;
        }
        let client_ca_replaced = self.client_ca_replaced.clone();
        Settings { config: config.into(), expiry, client_ca_replaced }
    }
}

/// The last good value that was made from some files.
struct Reloaded<Contents, T> {
    last_read: Result<Contents, Error>,
    parse: fn(&Contents) -> Result<T, Error>,
    value: T,
}

impl<Contents: PartialEq, T> Reloaded<Contents, T> {
    fn new(contents: Contents, parse: fn(&Contents) -> Result<T, Error>) -> Result<Self, Error> {
        Ok(Self { value: parse(&contents)?, parse, last_read: Ok(contents) })
    }

    fn update(&mut self, found: Result<Contents, Error>) -> Result<bool, Error> {
        if found == self.last_read {
            return Ok(false);
        }
        self.last_read = found;
        self.value = (self.parse)(self.last_read.as_ref().map_err(Error::clone)?)?;
        Ok(true)
    }
}

fn read_pair(files: &TlsFiles) -> Result<(PemFile, PemFile), Error> {
    Ok((PemFile::read("--tls-cert", &files.certificate)?, PemFile::read("--tls-key", &files.key)?))
}

fn read_client_ca(files: &TlsFiles) -> Result<Option<PemFile>, Error> {
    files.client_ca.as_ref().map(|path| PemFile::read("--tls-client-ca", path)).transpose()
}

fn identity((chain, key): &(PemFile, PemFile)) -> Result<(Arc<CertifiedKey>, SystemTime), Error> {
    let certified = chain.certified_by(key)?;
    let leaf = Certificate::from_der(&certified.cert[0])
        .map_err(|error| chain.error(format_args!("the certificate is damaged: {error}")))?;
    let not_after = leaf.tbs_certificate().validity().not_after;
    let expiry = SystemTime::UNIX_EPOCH + not_after.to_unix_duration();
    if expiry < SystemTime::now() {
        tracing::warn!(%not_after, "the TLS certificate has expired; clients will refuse it");
    }
    Ok((certified.into(), expiry))
}

fn client_verifier(file: &Option<PemFile>) -> Result<Arc<dyn ClientCertVerifier>, Error> {
    let Some(file) = file else { return Ok(WebPkiClientVerifier::no_client_auth()) };
    WebPkiClientVerifier::builder_with_provider(file.roots()?.into(), provider())
        .allow_unauthenticated()
        .build()
        .map_err(|error| file.error(error))
}
