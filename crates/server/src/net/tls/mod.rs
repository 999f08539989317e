//! TLS 1.3 for the listener, with certificates that are reloaded when their files change.

mod reload;
#[cfg(test)]
mod tests;

use std::time::{Duration, SystemTime};
use std::{io, sync::Arc};

use parking_lot::{Mutex, RwLock};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::sync::CancellationToken;
use x509_cert::{Certificate, der::Decode};

use crate::clock::unix_now;
use crate::error::SetupError;
use crate::formats::san::{self, San};
pub(crate) use reload::TlsFiles;
use reload::{Settings, Sources};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const RELOAD_INTERVAL: Duration = Duration::from_secs(1);
/// rustls keeps this much for a client that does not read. It fits one coalesced write.
const MAX_UNSENT_BYTES: usize = 33 << 10;

pub(crate) struct Tls {
    /// This lock is held while files are read, so handshakes never take it.
    sources: Mutex<Sources>,
    settings: RwLock<Settings>,
}

/// A connection after its handshake.
pub(crate) struct Secured<S> {
    pub(crate) stream: Box<TlsStream<S>>,
    pub(crate) certificate: Option<ClientCertificate>,
    /// This is cancelled when the CA that issued the certificate is replaced.
    pub(crate) client_ca_replaced: CancellationToken,
}

/// What the server uses of a client's verified certificate.
pub(crate) struct ClientCertificate {
    /// The subject alternative names, spelled as in a token's `san`.
    pub(crate) sans: Vec<String>,
    /// The Unix time at which the first certificate of the chain expires.
    pub(crate) expires_at: i64,
}

impl ClientCertificate {
    fn new(leaf: &[u8], chain: &[impl AsRef<[u8]>]) -> io::Result<Self> {
        let sans = san::from_certificate(leaf)?.iter().map(San::to_string).collect();
        let expiry = |der: &[u8]| {
            let not_after = Certificate::from_der(der).ok()?.tbs_certificate().validity().not_after;
            Some(not_after.to_unix_duration().as_secs().cast_signed())
        };
        // A client may send certificates that the verified path did not use, even expired ones.
        let now = unix_now();
        let issuers = chain.iter().filter_map(|der| expiry(der.as_ref())).filter(|end| *end >= now);
        Ok(Self { sans, expires_at: issuers.chain(expiry(leaf)).min().unwrap_or(now) })
    }
}

impl Tls {
    pub(crate) fn load(files: TlsFiles) -> Result<Arc<Self>, SetupError> {
        let sources = Sources::load(files).map_err(|error| SetupError(error.to_string()))?;
        let settings = RwLock::new(sources.settings());
        Ok(Arc::new(Self { settings, sources: sources.into() }))
    }

    pub(crate) async fn accept<S>(&self, stream: S) -> io::Result<Secured<S>>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let Settings { config, client_ca_replaced, .. } = self.settings.read().clone();
        let handshake = TlsAcceptor::from(config).accept(stream);
        let mut stream = Box::new(tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake).await??);
        stream.get_mut().1.set_buffer_limit(Some(MAX_UNSENT_BYTES));
        let (certificate, client_ca_replaced) = match stream.get_ref().1.peer_certificates() {
            Some([leaf, chain @ ..]) => {
                (Some(ClientCertificate::new(leaf, chain)?), client_ca_replaced.child_token())
            }
            _ => (None, CancellationToken::new()),
        };
        Ok(Secured { stream, certificate, client_ca_replaced })
    }

    /// When the certificate that is being served expires.
    pub(crate) fn expiry(&self) -> SystemTime {
        self.settings.read().expiry
    }

    /// Reloads the files periodically, until the future is dropped.
    pub(crate) async fn follow_files(self: Arc<Self>) {
        loop {
            tokio::time::sleep(RELOAD_INTERVAL).await;
            let tls = self.clone();
            for cause in tokio::task::spawn_blocking(move || tls.reload()).await.unwrap_or_default()
            {
                tracing::error!(%cause, "cannot reload a TLS file; keeping what was loaded before");
            }
        }
    }

    /// Loads the files that have changed, and returns the errors that are new.
    fn reload(&self) -> Vec<lattisign_tls::Error> {
        let mut sources = self.sources.lock();
        let (changed, errors) = sources.refresh();
        if changed {
            *self.settings.write() = sources.settings();
            tracing::info!("reloaded the TLS files");
        }
        errors
    }
}
