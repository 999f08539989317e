//! TLS that trusts the CAs of `sslrootcert` and no others.
//!
//! sqlx adds that file to the system's CAs, and takes neither a TLS configuration nor a socket from
//! its caller. So we make the TLS connection, and sqlx reaches it through an abstract Unix socket
//! that serves one connection, from this process.

use std::{io, path::Path, sync::Arc};

use lattisign_tls::{PemFile, provider};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::sign::SingleCertAndKey;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, SignatureScheme};
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixListener};
use tokio_rustls::{TlsConnector, client::TlsStream};
use tokio_util::task::AbortOnDropHandle;

use super::settings::PostgresUrl;
use crate::error::SetupError;
use crate::store::error::StoreError;
use crate::store::seal::random;

/// PostgreSQL's SSLRequest message: its length, and the code 1234 5679.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

/// Returns the options to connect with, and the task that waits for that connection.
pub(super) async fn open_if_needed(
    url: &PostgresUrl,
    options: PgConnectOptions,
) -> Result<(PgConnectOptions, Option<AbortOnDropHandle<()>>), StoreError> {
    let verifies = matches!(url.ssl_mode, PgSslMode::VerifyCa | PgSslMode::VerifyFull);
    let is_tcp = options.get_socket().is_none() && !options.get_host().starts_with('/');
    let roots = url.setting("sslrootcert").filter(|file| *file != "system");
    let Some(roots) = roots.filter(|_| verifies && is_tcp) else { return Ok((options, None)) };

    let config = tls_config(url, roots).map_err(|error| SetupError(error.to_string()))?;
    let database = connect(url, &options, config).await.map_err(sqlx::Error::Io)?;
    let directory = format!("\0lattisign-{}", hex::encode(*random::<16>()?));
    let listener = UnixListener::bind(format!("{directory}/.s.PGSQL.{}", options.get_port()));
    let accepting = tokio::spawn(accept(listener.map_err(sqlx::Error::Io)?, database));
    let options = options.socket(directory).ssl_mode(PgSslMode::Disable);
    Ok((options, Some(AbortOnDropHandle::new(accepting))))
}

fn tls_config(url: &PostgresUrl, roots: &str) -> Result<ClientConfig, lattisign_tls::Error> {
    // sqlx lets an environment variable hold the PEM text itself.
    let read = |name, value: &str| {
        if value.trim_start().starts_with("-----BEGIN") {
            return Ok(PemFile::new(String::from(name), value.as_bytes()));
        }
        PemFile::read(name, Path::new(value))
    };
    let roots = read("sslrootcert", roots)?;
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.roots()?.into(), provider());
    let inner = verifier.build().map_err(|error| roots.error(error))?;
    let checks_name = matches!(url.ssl_mode, PgSslMode::VerifyFull);
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("the provider has TLS 1.2 and 1.3")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { inner, checks_name }));
    let Some(chain) = url.setting("sslcert") else { return Ok(builder.with_no_client_auth()) };
    let key = read("sslkey", url.setting("sslkey").unwrap_or(chain))?;
    let certified = read("sslcert", chain)?.certified_by(&key)?;
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certified))))
}

async fn connect(
    url: &PostgresUrl,
    options: &PgConnectOptions,
    config: ClientConfig,
) -> io::Result<TlsStream<TcpStream>> {
    let host = options.get_host().trim_matches(['[', ']']);
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    let address = (url.setting("hostaddr").unwrap_or(host), options.get_port());
    let mut stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    stream.write_all(&SSL_REQUEST).await?;
    if stream.read_u8().await? != b'S' {
        return Err(io::Error::other("the database does not offer TLS"));
    }
    TlsConnector::from(Arc::new(config)).connect(name, stream).await
}

/// Any process can reach an abstract socket, and the connection may carry our client certificate.
async fn accept(listener: UnixListener, database: TlsStream<TcpStream>) {
    let own_id = i32::try_from(std::process::id()).ok();
    while let Ok((driver, _)) = listener.accept().await {
        if driver.peer_cred().is_ok_and(|peer| peer.pid() == own_id) {
            let ((mut from_driver, mut to_driver), (mut from_database, mut to_database)) =
                (driver.into_split(), tokio::io::split(database));
            // The tunnel ends with either side, so a database that hangs cannot keep it open.
            tokio::spawn(async move {
                tokio::select! {
                    _ = tokio::io::copy(&mut from_driver, &mut to_database) => {}
                    _ = tokio::io::copy(&mut from_database, &mut to_driver) => {}
                }
            });
            return;
        }
    }
}

/// `verify-ca` checks the chain, and `verify-full` also the name.
#[derive(Debug)]
struct Verifier {
    inner: Arc<WebPkiServerVerifier>,
    checks_name: bool,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        // rustls checks the name last, so this error means that the chain is good.
        match self.inner.verify_server_cert(leaf, chain, name, ocsp, now) {
            Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if !self.checks_name => Ok(ServerCertVerified::assertion()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.inner.verify_tls12_signature(message, leaf, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.inner.verify_tls13_signature(message, leaf, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.inner.supported_verify_schemes()
    }
}
