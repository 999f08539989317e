//! The server under load: its address, the token for it, and the opening of connections.

use std::io::{self, Read};
use std::{fs::File, net::IpAddr, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use http::uri::{Authority, Scheme};
use http::{HeaderValue, Uri, Version};
use lattisign_tls::{ClientOptions, Connector};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_util::either::Either;
use zeroize::Zeroizing;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_TOKEN_FILE: usize = 8 << 10;

/// A server, and the token to show it.
#[derive(Clone, Debug)]
pub struct Target {
    pub(crate) scheme: Scheme,
    pub(crate) authority: Authority,
    pub(crate) authorization: Option<HeaderValue>,
    tls: Option<Connectors>,
}

#[derive(Clone, Debug)]
struct Connectors {
    http1: Connector,
    http2: Connector,
}

impl Target {
    /// The server at `http://HOST:PORT`, called without a token.
    pub fn new(url: &str) -> Result<Self> {
        Self::with_tls_options(url, &ClientOptions::default())
    }

    /// The same, or the server at `https://HOST:PORT`, reached with these options.
    pub fn with_tls_options(url: &str, options: &ClientOptions) -> Result<Self> {
        let known =
            |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.path() == "/";
        let parts = url.parse().ok().filter(known).map(Uri::into_parts);
        let (scheme, authority) =
            parts.and_then(|it| it.scheme.zip(it.authority)).with_context(|| {
                format!("--server must be http://HOST:PORT or https://HOST:PORT, not `{url}`")
            })?;
        let tls = if scheme == Scheme::HTTPS {
            Some(Connectors {
                http1: options.connector("http/1.1")?,
                http2: options.connector("h2")?,
            })
        } else {
            options.require_none(url)?;
            None
        };
        Ok(Self { scheme, authority, authorization: None, tls })
    }

    /// The same server, called with a bearer token.
    pub fn with_token(self, token: &str) -> Result<Self> {
        let token = token.trim_start_matches('\u{feff}').trim();
        ensure!(
            !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "the token must be one line of printable ASCII characters, without spaces"
        );
        let mut header = HeaderValue::from_str(&Zeroizing::new(["Bearer ", token].concat()))?;
        header.set_sensitive(true);
        Ok(Self { authorization: Some(header), ..self })
    }

    /// Whether the server is on this machine.
    pub fn is_loopback(&self) -> bool {
        let host = self.host();
        host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    fn host(&self) -> &str {
        self.authority.host().trim_matches(['[', ']'])
    }

    /// Every connection of every protocol is opened here.
    pub(crate) async fn connect(
        &self,
        version: Version,
    ) -> Result<impl AsyncRead + AsyncWrite + Unpin + use<>> {
        let (host, port) = (self.host(), self.authority.port_u16());
        let open = async {
            let Some(Connectors { http1, http2 }) = &self.tls else {
                let stream = TcpStream::connect((host, port.unwrap_or(80))).await?;
                return stream.set_nodelay(true).map(|()| Either::Left(stream));
            };
            let connector = if version == Version::HTTP_2 { http2 } else { http1 };
            let secured = connector.connect(host, port.unwrap_or(443)).await;
            let explained = |error| lattisign_tls::explain(&error).map_or(error, io::Error::other);
            secured.map(Either::Right).map_err(explained)
        };
        let connect = async { tokio::time::timeout(CONNECT_TIMEOUT, open).await? };
        connect.await.with_context(|| format!("cannot reach {}", self.authority))
    }
}

/// The text of a token file.
pub fn read_token(path: &Path) -> Result<Zeroizing<String>> {
    // Room from the start: growing would leave copies of the token behind.
    let mut text = Zeroizing::new(String::with_capacity(2 * LONGEST_TOKEN_FILE));
    File::open(path)
        .and_then(|file| file.take(LONGEST_TOKEN_FILE as u64 + 1).read_to_string(&mut text))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(text.len() <= LONGEST_TOKEN_FILE, "{} is too large to be a token", path.display());
    Ok(text)
}

#[test]
fn this_machine_is_told_from_others() {
    let hosts = ["127.0.0.1", "[::1]", "LocalHost", "192.0.2.1", "127.0.0.1@example"];
    let local = hosts.map(|host| Target::new(&format!("http://{host}:1")).unwrap().is_loopback());
    assert_eq!(local, [true, true, true, false, false]);
}
