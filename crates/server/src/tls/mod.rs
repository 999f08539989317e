//! TLS 1.3 for the listener, with certificates that follow their files.

pub(crate) mod names;
mod reload;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use std::{io, sync::Arc};

use parking_lot::{Mutex, RwLock};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::sync::CancellationToken;

use crate::Error;
pub(crate) use names::San;
use reload::{Settings, Sources};

const LONGEST_HANDSHAKE: Duration = Duration::from_secs(10);
const PAUSE_BETWEEN_RELOADS: Duration = Duration::from_secs(1);

/// PEM files. The certificate's may hold its chain after it, and may be the key's file too.
pub(crate) struct TlsFiles {
    pub(crate) certificate: PathBuf,
    pub(crate) key: PathBuf,
    pub(crate) client_ca: Option<PathBuf>,
}

pub(crate) struct Tls {
    /// Held while files are read, so handshakes do not touch it.
    sources: Mutex<Sources>,
    settings: RwLock<Settings>,
}

/// A connection after its handshake.
pub(crate) struct Secured<S> {
    pub(crate) stream: TlsStream<S>,
    /// Those of the caller's verified certificate; none if it showed none.
    pub(crate) names: Vec<San>,
    /// Fires when the client CA that vouched for `names` is replaced. Close the connection then.
    pub(crate) outdated: CancellationToken,
}

impl Tls {
    pub(crate) fn load(files: TlsFiles) -> Result<Arc<Self>, Error> {
        let sources = Sources::load(files).map_err(|error| Error(error.to_string()))?;
        let settings = RwLock::new(sources.settings());
        Ok(Arc::new(Self { settings, sources: sources.into() }))
    }

    pub(crate) async fn accept<S>(&self, stream: S) -> io::Result<Secured<S>>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let Settings { config, client_ca_replaced, .. } = self.settings.read().clone();
        let handshake = TlsAcceptor::from(config).accept(stream);
        let stream = tokio::time::timeout(LONGEST_HANDSHAKE, handshake).await??;
        let (names, outdated) = match stream.get_ref().1.peer_certificates() {
            Some([leaf, ..]) => (names::of(leaf)?, client_ca_replaced.child_token()),
            _ => (Vec::new(), CancellationToken::new()),
        };
        Ok(Secured { stream, names, outdated })
    }

    /// When the certificate that is being served expires.
    pub(crate) fn expiry(&self) -> SystemTime {
        self.settings.read().expiry
    }

    /// Follows the files until the future is dropped.
    pub(crate) async fn keep_current(self: Arc<Self>) {
        loop {
            tokio::time::sleep(PAUSE_BETWEEN_RELOADS).await;
            let tls = self.clone();
            for cause in tokio::task::spawn_blocking(move || tls.reload()).await.unwrap_or_default()
            {
                tracing::error!(%cause, "cannot reload a TLS file; keeping what was loaded before");
            }
        }
    }

    /// Takes up what has changed, and returns what is newly wrong.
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
