//! One HTTP request to a service that the operator has configured. No redirect is followed.

use std::{error::Error, net::IpAddr, path::PathBuf, time::Duration};

use bytes::Bytes;
use http::header::HOST;
use http::{HeaderValue, Request, StatusCode};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper_util::rt::TokioIo;
use lattisign_tls::{ClientOptions, SettingNames};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;
use url::{Position, Url};
use zeroize::Zeroizing;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: usize = 256 << 10;

type Reply = (StatusCode, Zeroizing<Vec<u8>>);
type Failure = Box<dyn Error + Send + Sync>;

/// The files are read for each request, so that they can be renewed.
pub(crate) struct Peer {
    pub(crate) tls: ClientOptions,
    pub(crate) names: &'static SettingNames,
}

impl Peer {
    pub(crate) fn trusting(ca_cert: Option<PathBuf>, names: &'static SettingNames) -> Self {
        Self { tls: ClientOptions { ca_cert, ..ClientOptions::default() }, names }
    }

    /// `request` gets its path and host from `url`. The error is a cause for an operator.
    pub(crate) async fn send(&self, url: &Url, request: Request<Bytes>) -> Result<Reply, String> {
        let cause = match tokio::time::timeout(TIMEOUT, self.connect_and_send(url, request)).await {
            Ok(Ok(reply)) => return Ok(reply),
            Err(_) => format!("no answer within {TIMEOUT:?}"),
            Ok(Err(error)) if error.is::<LengthLimitError>() => {
                format!("the reply is over {MAX_REPLY_BYTES} bytes")
            }
            Ok(Err(error)) => lattisign_tls::explain_with(&*error, self.names)
                .unwrap_or_else(|| error.to_string()),
        };
        Err(format!("{:.300}: {cause}", url.as_str()))
    }

    async fn connect_and_send(
        &self,
        url: &Url,
        mut request: Request<Bytes>,
    ) -> Result<Reply, Failure> {
        let (host, port) = url.host_str().zip(url.port_or_known_default()).ok_or("no host")?;
        *request.uri_mut() = url[Position::BeforePath..Position::AfterQuery].parse()?;
        request.headers_mut().insert(HOST, url[Position::BeforeHost..Position::AfterPort].parse()?);
        if url.scheme() == "https" {
            let connector = self.tls.named_connector("http/1.1", self.names)?;
            exchange(connector.connect(host, port).await?, request).await
        } else {
            exchange(TcpStream::connect((host.trim_matches(['[', ']']), port)).await?, request)
                .await
        }
    }
}

async fn exchange(
    socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<Bytes>,
) -> Result<Reply, Failure> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
    let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
    let (head, body) = sender.send_request(request.map(Full::new)).await?.into_parts();
    let body = Limited::new(body, MAX_REPLY_BYTES).collect().await?.to_bytes();
    Ok((head.status, Zeroizing::new(body.into())))
}

/// Accepts `https`, and `http` on loopback. The error never quotes the URL, which may hold a password.
pub(crate) fn protected_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).map_err(|_| "it is not a URL, such as https://example.com")?;
    match url.scheme() {
        _ if !url.username().is_empty() || url.password().is_some() => {
            Err("it must not hold a user or a password")
        }
        "https" => Ok(url),
        "http" if is_loopback(&url) => Ok(url),
        _ => Err("it must be https://, or http:// on loopback"),
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Returns `None` unless the token is one printable word.
pub(crate) fn secret_header(prefix: &str, token: &str) -> Option<HeaderValue> {
    let is_word = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    let text = Bytes::from_owner(Zeroizing::new([prefix, token].concat()));
    let mut value = HeaderValue::from_maybe_shared(text).ok().filter(|_| is_word)?;
    value.set_sensitive(true);
    Some(value)
}
