//! The client side of TLS.

use std::{fmt, io, iter, path::PathBuf, sync::Arc};

use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use rustls::{AlertDescription, CertificateError, ClientConfig, RootCertStore, version::TLS13};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::error::Error;
use crate::pem::PemFile;
use crate::provider::provider;

/// What error messages call each setting.
#[allow(missing_docs, reason = "the fields are the settings")]
#[derive(Debug)]
pub struct SettingNames {
    pub server: &'static str,
    /// The advice to give when nothing answers at that address.
    pub if_unreachable: &'static str,
    pub ca_cert: &'static str,
    pub client_cert: &'static str,
    pub client_key: &'static str,
}

impl SettingNames {
    /// The names on the command line.
    pub const FLAGS: Self = Self {
        server: "--server",
        if_unreachable: "is `lattisign serve` running?",
        ca_cert: "--ca-cert",
        client_cert: "--client-cert",
        client_key: "--client-key",
    };

    /// The variables of Vault's own clients.
    pub const VAULT: Self = Self {
        server: "VAULT_ADDR",
        if_unreachable: "check VAULT_ADDR",
        ca_cert: "VAULT_CACERT",
        client_cert: "VAULT_CLIENT_CERT",
        client_key: "VAULT_CLIENT_KEY",
    };
}

// The files for an `https://` server. This is no doc comment, because clap would show that as the
// help of the command.
#[allow(missing_docs)]
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "flags", derive(clap::Args))]
pub struct ClientOptions {
    /// The CAs to trust for an https:// server, in PEM [default: the system's]
    #[cfg_attr(feature = "flags", arg(long, global = true, value_name = "FILE"))]
    #[cfg_attr(feature = "flags", arg(env = "LATTISIGN_CA_CERT"))]
    pub ca_cert: Option<PathBuf>,
    /// A certificate to show to an https:// server, in PEM
    #[cfg_attr(feature = "flags", arg(long, global = true, value_name = "FILE"))]
    #[cfg_attr(feature = "flags", arg(env = "LATTISIGN_CLIENT_CERT"))]
    pub client_cert: Option<PathBuf>,
    /// That certificate's private key, in PEM [default: the one in the certificate's file]
    #[cfg_attr(feature = "flags", arg(long, global = true, value_name = "FILE"))]
    #[cfg_attr(feature = "flags", arg(env = "LATTISIGN_CLIENT_KEY"))]
    pub client_key: Option<PathBuf>,
}

impl ClientOptions {
    /// Fails if a file is set. A server without TLS would ignore it.
    pub fn require_none(&self, url: &str, names: &SettingNames) -> Result<(), Error> {
        let SettingNames { server, ca_cert, client_cert, client_key, .. } = names;
        match self {
            Self { ca_cert: None, client_cert: None, client_key: None } => Ok(()),
            _ => Err(Error(format!(
                "{ca_cert}, {client_cert} and {client_key} need {server} to be https://, not `{url}`"
            ))),
        }
    }

    /// Reads the files. `protocol` is `h2` or `http/1.1`.
    pub fn connector(&self, protocol: &str) -> Result<Connector, Error> {
        self.named_connector(protocol, &SettingNames::FLAGS)
    }

    /// Like [`Self::connector`], with errors that call the settings by `names`.
    pub fn named_connector(
        &self,
        protocol: &str,
        names: &SettingNames,
    ) -> Result<Connector, Error> {
        let SettingNames { ca_cert, client_cert, client_key, .. } = names;
        let roots = match &self.ca_cert {
            Some(path) => PemFile::read(ca_cert, path)?.roots()?,
            None => system_roots(ca_cert)?,
        };
        let builder = ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])
            .expect("the provider has TLS 1.3")
            .with_root_certificates(roots);
        let mut config = match (&self.client_cert, &self.client_key) {
            (None, None) => builder.with_no_client_auth(),
            (None, Some(_)) => return Err(Error(format!("{client_key} needs {client_cert}"))),
            (Some(certificate), key) => {
                let chain = PemFile::read(client_cert, certificate)?;
                let key = key.as_ref().map(|key| PemFile::read(client_key, key)).transpose()?;
                let certified = chain.certified_by(key.as_ref().unwrap_or(&chain))?;
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certified)))
            }
        };
        config.alpn_protocols = vec![protocol.into()];
        Ok(Connector(Arc::new(config).into()))
    }
}

fn system_roots(ca_setting: &str) -> Result<RootCertStore, Error> {
    let found = rustls_native_certs::load_native_certs();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        let cause = found.errors.first().map(|error| format!(" ({error})")).unwrap_or_default();
        return Err(Error(format!("this system has no trusted CAs{cause}; pass {ca_setting}")));
    }
    Ok(roots)
}

/// Opens TLS connections.
#[derive(Clone)]
pub struct Connector(TlsConnector);

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Connector").finish_non_exhaustive()
    }
}

impl Connector {
    /// Returns a connector that asks for another application protocol.
    pub fn with_protocol(&self, protocol: &str) -> Self {
        let mut config = ClientConfig::clone(self.0.config());
        config.alpn_protocols = vec![protocol.into()];
        Self(Arc::new(config).into())
    }

    /// Connects and completes the handshake. `host` is as in a URL, with an IPv6 address in brackets.
    pub async fn connect(&self, host: &str, port: u16) -> io::Result<TlsStream<TcpStream>> {
        let host = host.trim_matches(['[', ']']);
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let stream = TcpStream::connect((host, port)).await?;
        stream.set_nodelay(true)?;
        self.0.connect(name, stream).await
    }
}

/// Returns the cause and its remedy, if the error comes from TLS.
///
/// A server refuses a client's certificate only after the client's handshake is over, so that
/// comes as the error of the first call.
pub fn explain(error: &(dyn std::error::Error + 'static)) -> Option<String> {
    explain_with(error, &SettingNames::FLAGS)
}

/// Like [`explain`], with advice that calls the settings by `names`.
pub fn explain_with(
    error: &(dyn std::error::Error + 'static),
    names: &SettingNames,
) -> Option<String> {
    use AlertDescription::*;
    use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage};

    let SettingNames { ca_cert, client_cert, .. } = names;
    let mut causes = iter::successors(Some(error), |error| error.source());
    let cause: &rustls::Error =
        causes.find_map(|error| error.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref())?;
    Some(match cause {
        InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature) => {
            format!("the server's certificate is not from a trusted CA; name its CA with {ca_cert}")
        }
        InvalidCertificate(CertificateError::Other(cause)) => format!(
            "the server's certificate is refused ({cause}); note that it must have CA:FALSE"
        ),
        InvalidCertificate(cause) => format!("the server's certificate is refused: {cause}"),
        InvalidMessage(_) => "the server does not speak TLS; try http://".into(),
        AlertReceived(NoApplicationProtocol) => {
            "the server or its proxy does not offer HTTP/2, which gRPC needs".into()
        }
        AlertReceived(ProtocolVersion) => "the server does not speak TLS 1.3".into(),
        AlertReceived(
            alert @ (UnknownCA
            | DecryptError
            | BadCertificate
            | CertificateExpired
            | CertificateUnknown
            | UnsupportedCertificate),
        ) => format!("the server refuses the certificate in {client_cert} ({alert:?})"),
        cause => format!("TLS failed: {cause}"),
    })
}
