//! A server's address and TLS settings, and the opening of sockets to it.

use std::net::{IpAddr, SocketAddr};
use std::{fmt, io, time::Duration};

use http::uri::{Authority, PathAndQuery, Scheme};
use http::{Uri, Version};
use lattisign_tls::{ClientOptions, Connector, SettingNames};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::error::Error;

/// It covers the TLS handshake too.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The client's connection preface and an empty SETTINGS frame (RFC 9113, section 3.4).
const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

/// A connection, with or without TLS. As a trait object, it has HTTP/2 compiled only once.
pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

/// Where a server is, and how to secure connections to it.
#[derive(Clone, Debug)]
pub struct Endpoint {
    authority: Authority,
    port: u16,
    tls: Option<Connector>,
    has_client_certificate: bool,
    names: &'static SettingNames,
}

impl Endpoint {
    /// Checks the URL and reads the TLS files. Errors call the settings by `names`.
    pub fn new(
        url: &str,
        options: &ClientOptions,
        names: &'static SettingNames,
    ) -> Result<Self, Error> {
        let (scheme, authority, port) = parse_url(url.trim(), names.server)?;
        let tls = if scheme == Scheme::HTTPS {
            Some(options.named_connector("h2", names).map_err(Error::settings)?)
        } else {
            options.require_none(url, names).map_err(Error::settings)?;
            None
        };
        let has_client_certificate = options.client_cert.is_some();
        Ok(Self { authority, port, tls, has_client_certificate, names })
    }

    /// The host and the port, as the URL has them.
    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    /// Whether the server is on this machine.
    pub fn is_loopback(&self) -> bool {
        let host = self.host();
        host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }

    /// Whether the URL is `https://`.
    pub fn uses_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// Whether this endpoint on loopback is the address on which a local server listens.
    pub(crate) fn reaches(&self, listener: SocketAddr) -> bool {
        let is_other_host = self.host().parse().is_ok_and(|host: IpAddr| host != listener.ip());
        self.port == listener.port() && (listener.ip().is_unspecified() || !is_other_host)
    }

    pub(crate) fn has_client_certificate(&self) -> bool {
        self.has_client_certificate
    }

    pub(crate) fn uri(&self, path: &PathAndQuery) -> Uri {
        let uri = Uri::builder().scheme(self.scheme()).authority(self.authority.clone());
        uri.path_and_query(path.clone()).build().expect("every part is valid")
    }

    /// Opens a socket for this version of HTTP.
    pub async fn connect(&self, version: Version) -> Result<Box<dyn Socket>, Error> {
        let opened = tokio::time::timeout(CONNECT_TIMEOUT, self.open(version)).await;
        opened.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())).map_err(|error| {
            let cause = lattisign_tls::explain_with(&error, self.names)
                .unwrap_or_else(|| format!("{error}; {}", self.names.if_unreachable));
            Error::Unreachable { message: format!("cannot reach {self}: {cause}") }
        })
    }

    /// Adds the likely causes of a closed connection. That is how a proxy without HTTP/2 may
    /// answer, and how a TLS server answers plaintext.
    pub(crate) fn suggest_causes(&self, mut error: Error) -> Error {
        if let Error::NotAccepted { message } | Error::ConnectionLost { message } = &mut error {
            *message += "; a proxy in front of the server must pass HTTP/2";
        }
        if let Error::NotAccepted { message }
        | Error::ConnectionLost { message }
        | Error::Protocol { message } = &mut error
            && !self.uses_tls()
        {
            *message += &format!("; if the server uses TLS, {} needs https://", self.names.server);
        }
        error
    }

    async fn open(&self, version: Version) -> io::Result<Box<dyn Socket>> {
        let (host, port) = (self.host(), self.port);
        let Some(tls) = &self.tls else {
            let socket = TcpStream::connect((host, port)).await?;
            socket.set_nodelay(true)?;
            return Ok(Box::new(socket));
        };
        if version != Version::HTTP_2 {
            return Ok(Box::new(tls.with_protocol("http/1.1").connect(host, port).await?));
        }
        if self.has_client_certificate {
            self.check_client_certificate(tls).await?;
        }
        Ok(Box::new(tls.connect(host, port).await?))
    }

    /// In TLS 1.3 a server refuses a client certificate only after the handshake, where HTTP/2
    /// would report just a broken connection. So a separate connection waits for the first answer.
    async fn check_client_certificate(&self, tls: &Connector) -> io::Result<()> {
        let mut socket = tls.connect(self.host(), self.port).await?;
        // If the server has already closed the connection, its alert can still be read.
        let _ = socket.write_all(HTTP2_PREFACE).await;
        let _ = socket.flush().await;
        socket.fill_buf().await?;
        let _ = socket.shutdown().await;
        Ok(())
    }

    fn scheme(&self) -> Scheme {
        if self.uses_tls() { Scheme::HTTPS } else { Scheme::HTTP }
    }

    fn host(&self) -> &str {
        self.authority.host().trim_matches(['[', ']'])
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme(), self.authority)
    }
}

/// Refuses every part of a URL that would otherwise be dropped.
fn parse_url(url: &str, setting: &str) -> Result<(Scheme, Authority, u16), Error> {
    let refuse = |cause: &str| {
        Error::settings(format!("{setting} must be http://HOST:PORT or https://HOST:PORT, {cause}"))
    };
    // These parts may hold a secret, so the messages do not repeat the URL.
    if url.contains('@') {
        return Err(refuse("with no user name or password"));
    }
    if url.contains(['?', '#']) {
        return Err(refuse("with no query or fragment"));
    }
    let malformed = || refuse(&format!("not `{}`", url.escape_debug()));
    let uri: Uri = url.parse().map_err(|_| malformed())?;
    let (scheme, default_port) = match uri.scheme_str() {
        Some("http") => (Scheme::HTTP, 80),
        Some("https") => (Scheme::HTTPS, 443),
        _ => return Err(malformed()),
    };
    let authority = uri.authority().filter(|name| !name.host().is_empty()).ok_or_else(malformed)?;
    let has_port = authority.as_str() != authority.host();
    let port = if has_port { authority.port_u16().ok_or_else(malformed)? } else { default_port };
    if !uri.path().trim_matches('/').is_empty() {
        return Err(refuse(&format!(
            "without the path `{}`: gRPC has fixed paths, which cannot take a prefix",
            uri.path()
        )));
    }
    Ok((scheme, authority.clone(), port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_counts_as_loopback() {
        let is_loopback = |host| {
            let url = format!("http://{host}:1");
            Endpoint::new(&url, &ClientOptions::default(), &SettingNames::FLAGS)
                .is_ok_and(|endpoint| endpoint.is_loopback())
        };
        assert_eq!(["127.0.0.1", "[::1]", "LocalHost"].map(is_loopback), [true; 3]);
        let others = ["192.0.2.1", "localhost.example", "127.0.0.1@example"];
        assert_eq!(others.map(is_loopback), [false; 3]);
    }

    #[test]
    fn no_part_of_a_url_is_dropped() {
        for (url, port) in [("http://a", 80), ("HTTPS://a/", 443), ("http://[::1]:7//", 7)] {
            assert_eq!(parse_url(url, "it").unwrap().2, port, "{url}");
        }
        for (url, cause) in [
            ("http://a:1/prefix/", "the path `/prefix/`"),
            ("http://user:secret@a:1", "no user name"),
            ("http://a:1?token=secret", "no query"),
            ("http://a:1/#secret", "no query or fragment"),
            ("http://a:74200", "not `http://a:74200`"),
            ("http://a:", "not `http://a:`"),
            ("http://:1", "not `http://:1`"),
            ("a:1", "not `a:1`"),
            ("grpc://a:1", "not `grpc://a:1`"),
        ] {
            let message = parse_url(url, "it").unwrap_err().to_string();
            assert!(message.contains(cause) && !message.contains("secret"), "{message}");
        }
    }
}
