//! OpenID Connect discovery. Only the configured URL and the key set that it names are fetched.

use std::path::Path;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request, StatusCode};
use lattisign_tls::SettingNames;
use serde::Deserialize;
use url::Url;
use zeroize::Zeroizing;

use super::keys::KeySet;
use crate::config::OidcIssuer;
use crate::outbound::{Peer, protected_url, secret_header};
use crate::secret_file::read_secret;

const NAMES: SettingNames =
    SettingNames { ca_cert: "the issuer's `ca_cert`", ..SettingNames::FLAGS };

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    jwks_uri: String,
}

/// Finds at the start what no later fetch could mend.
pub(super) fn check_settings(issuer: &OidcIssuer) -> Result<(), String> {
    let url = protected_url(&issuer.url)?;
    if url.query().is_some() || url.fragment().is_some() || issuer.url.trim() != issuer.url {
        return Err("it must have no query, fragment or white space".into());
    }
    if issuer.ca_cert.is_some() {
        let peer = Peer::trusting(issuer.ca_cert.clone(), &NAMES);
        peer.tls.named_connector("http/1.1", &NAMES).map_err(|error| error.to_string())?;
    }
    issuer.token_file.as_deref().map(bearer_token).transpose().map(drop)
}

pub(super) async fn fetch_keys(issuer: &OidcIssuer) -> Result<KeySet, String> {
    let base = issuer.url.trim_end_matches('/');
    let url = protected_url(&format!("{base}/.well-known/openid-configuration"))?;
    let found: Discovery = serde_json::from_slice(&get(issuer, &url).await?)
        .map_err(|_| format!("{url} is not a discovery document"))?;
    if found.issuer != issuer.url {
        let named = format!("{:.200}", found.issuer);
        return Err(format!("it calls itself {named:?}, and --oidc-issuer must be exactly that"));
    }
    let keys_url =
        protected_url(&found.jwks_uri).map_err(|why| format!("bad `jwks_uri`: {why}"))?;
    // Otherwise a remote issuer could point this server at the plain ports of its own machine.
    if url.scheme() == "https" && keys_url.scheme() != "https" {
        return Err("bad `jwks_uri`: it must be https://".into());
    }
    KeySet::parse(&get(issuer, &keys_url).await?).map_err(|why| format!("bad key set: {why}"))
}

async fn get(issuer: &OidcIssuer, url: &Url) -> Result<Zeroizing<Vec<u8>>, String> {
    let mut request = Request::new(Bytes::new());
    let headers = request.headers_mut();
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, */*"));
    headers.insert(USER_AGENT, HeaderValue::from_static("lattisign"));
    if let Some(path) = &issuer.token_file {
        headers.insert(AUTHORIZATION, bearer_token(path)?);
    }
    let (status, body) = Peer::trusting(issuer.ca_cert.clone(), &NAMES).send(url, request).await?;
    let advice = match status {
        StatusCode::OK => return Ok(body),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "; check the issuer's `token_file`",
        _ => "",
    };
    Err(format!("{:.300} answered {status}{advice}", url.as_str()))
}

fn bearer_token(path: &Path) -> Result<HeaderValue, String> {
    let header = secret_header("Bearer ", &read_secret(path)?);
    header.ok_or_else(|| format!("{} must hold a token alone", path.display()))
}
