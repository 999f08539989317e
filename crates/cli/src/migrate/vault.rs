//! Reads from a Transit mount. Every request is a `GET`, so Vault is never changed.

use std::{env, fmt, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::header::{HOST, HeaderMap, HeaderValue};
use hyper::{Request, StatusCode, Version};
use hyper_util::rt::TokioIo;
use lattisign_client::internal::Endpoint;
use lattisign_tls::{ClientOptions, SettingNames};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use zeroize::Zeroizing;

use crate::output;

const SETTING_NAMES: SettingNames = SettingNames::VAULT;
const TIMEOUT: Duration = Duration::from_secs(60);
/// The public keys of 10,000 versions of ML-DSA-87 fit.
const MAX_REPLY_BYTES: usize = 64 << 20;
/// A rate limit of Vault's is waited out this many times, for a second each.
const MAX_WAITS: usize = 60;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub(super) struct Vault {
    endpoint: Endpoint,
    headers: HeaderMap,
    mount: String,
    connection: Option<SendRequest<Empty<Bytes>>>,
}

/// Vault cannot be reached at all, so trying the next key is of no use.
#[derive(Debug)]
pub(super) struct Unreachable(String);

impl fmt::Display for Unreachable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unreachable {}

#[derive(Deserialize)]
struct Reply<T> {
    data: T,
}

#[derive(Deserialize)]
struct Errors {
    errors: Vec<String>,
}

#[derive(Deserialize)]
struct Names {
    keys: Vec<String>,
}

impl Vault {
    pub(super) fn from_environment(mount: &str) -> Result<Self> {
        let variable =
            |name| env::var(name).ok().map(Zeroizing::new).filter(|text| !text.trim().is_empty());
        let required = |name| {
            variable(name).with_context(|| format!("set {name}, as for the `vault` command"))
        };
        let address = required(SETTING_NAMES.server)?;
        // As for `vault`, these may stay set for an address without TLS.
        let file = |name| {
            variable(name)
                .filter(|_| address.trim().starts_with("https"))
                .map(|path| (*path).clone().into())
        };
        let tls = ClientOptions {
            ca_cert: file(SETTING_NAMES.ca_cert),
            client_cert: file(SETTING_NAMES.client_cert),
            client_key: file(SETTING_NAMES.client_key),
        };
        let endpoint = Endpoint::new(&address, &tls, &SETTING_NAMES)?;
        if !endpoint.uses_tls() && !endpoint.is_loopback() {
            output::warn(
                "VAULT_ADDR is not https://, so the token and the keys travel unencrypted",
            );
        }
        let mut headers = HeaderMap::from_iter([(HOST, endpoint.authority().as_str().parse()?)]);
        for (header, name, text) in [
            ("x-vault-token", "VAULT_TOKEN", Some(required("VAULT_TOKEN")?)),
            ("x-vault-namespace", "VAULT_NAMESPACE", variable("VAULT_NAMESPACE")),
        ] {
            let Some(text) = text else { continue };
            let mut value = HeaderValue::from_str(text.trim())
                .map_err(|_| anyhow!("{name} has characters that a header cannot hold"))?;
            value.set_sensitive(true);
            headers.insert(header, value);
        }
        let mount = mount
            .split('/')
            .filter(|part| !part.is_empty())
            .map(escape)
            .collect::<Vec<_>>()
            .join("/");
        ensure!(!mount.is_empty(), "--mount is empty");
        Ok(Self { endpoint, headers, mount, connection: None })
    }

    pub(super) async fn key_names(&mut self) -> Result<Vec<String>> {
        Ok(self.get::<Names>("keys?list=true").await?.map(|names| names.keys).unwrap_or_default())
    }

    /// Reads a path under the mount. It returns `None` if the mount has nothing there.
    pub(super) async fn get<T: DeserializeOwned>(&mut self, path: &str) -> Result<Option<T>> {
        let path = format!("/v1/{}/{path}", self.mount);
        let (mut status, mut body) = self.send(&path).await?;
        for _ in 0..MAX_WAITS {
            if status != StatusCode::TOO_MANY_REQUESTS {
                break;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
            (status, body) = self.send(&path).await?;
        }
        if status == StatusCode::OK {
            // The parser's own message is not used, because it can quote a secret.
            let reply: Reply<T> = serde_json::from_slice(&body)
                .map_err(|_| anyhow!("the reply to GET {path} is not one of Vault's Transit"))?;
            return Ok(Some(reply.data));
        }
        let errors = serde_json::from_slice(&body).ok().map(|Errors { errors }| errors.join("; "));
        let advice = match (status, errors.as_deref()) {
            // A missing mount has an error's text, and a missing key has none.
            (StatusCode::NOT_FOUND, Some("")) => return Ok(None),
            (StatusCode::NOT_FOUND, _) => "; check --mount",
            (StatusCode::FORBIDDEN, _) => "; check VAULT_TOKEN and its policy",
            _ if status.is_redirection() => "; point VAULT_ADDR at the active node",
            _ => "",
        };
        let errors = errors.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
        Err(anyhow!(
            "Vault answered GET {path} with {status} {:?}{advice}",
            format!("{errors:.300}")
        ))
    }

    async fn send(&mut self, path: &str) -> Result<(StatusCode, Zeroizing<Vec<u8>>)> {
        let is_kept = self.connection.is_some();
        let mut outcome = tokio::time::timeout(TIMEOUT, self.exchange(path)).await;
        if is_kept && matches!(outcome, Ok(Err(_))) {
            // Vault may only have closed an idle connection.
            outcome = tokio::time::timeout(TIMEOUT, self.exchange(path)).await;
        }
        outcome.map_err(Into::into).flatten().map_err(|error: anyhow::Error| {
            Unreachable(format!("cannot read from Vault: {error:#}")).into()
        })
    }

    /// A failure leaves no connection behind.
    async fn exchange(&mut self, path: &str) -> Result<(StatusCode, Zeroizing<Vec<u8>>)> {
        let mut sender = match self.connection.take() {
            Some(sender) => sender,
            None => {
                let socket = self.endpoint.connect(Version::HTTP_11).await?;
                let (sender, connection) = handshake(TokioIo::new(socket)).await?;
                tokio::spawn(connection);
                sender
            }
        };
        let mut request = Request::get(path).body(Empty::new())?;
        *request.headers_mut() = self.headers.clone();
        sender.ready().await?;
        let (head, body) = sender.send_request(request).await?.into_parts();
        let body = http_body_util::Limited::new(body, MAX_REPLY_BYTES).collect().await;
        let body = Zeroizing::new(body.map_err(|error| anyhow!(error))?.to_bytes().into());
        self.connection = Some(sender);
        Ok((head.status, body))
    }
}

/// Makes a name one segment of a path.
pub(super) fn escape(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED).to_string()
}
