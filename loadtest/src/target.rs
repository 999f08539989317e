//! The server under load, and the token for it.

use std::io::{Read, Write};
use std::{fs::File, path::Path};

use anyhow::{Context, Result, ensure};
use http::HeaderMap;
use lattisign_client::Credentials;
use lattisign_client::internal::{Channel, Endpoint, TokenSource};
use lattisign_tls::{ClientOptions, SettingNames};
use zeroize::Zeroizing;

const MAX_TOKEN_FILE_BYTES: usize = 8 << 10;

/// A server, and the token to show it.
#[derive(Clone, Debug)]
pub struct Target {
    pub(crate) endpoint: Endpoint,
    pub(crate) credentials: Credentials,
    pub(crate) http_headers: HeaderMap,
}

impl Target {
    /// The server at `http://HOST:PORT`, called without a token.
    pub fn new(url: &str) -> Result<Self> {
        Self::with_tls_options(url, &ClientOptions::default())
    }

    /// The server at an `http://` or `https://` URL, called without a token.
    pub fn with_tls_options(url: &str, options: &ClientOptions) -> Result<Self> {
        let endpoint = Endpoint::new(url, options, &SettingNames::FLAGS)?;
        Ok(Self { endpoint, credentials: Credentials::default(), http_headers: HeaderMap::new() })
    }

    /// The same server, called with a bearer token.
    pub fn with_token(self, token: &str) -> Result<Self> {
        Ok(Self { credentials: Credentials::token(token)?, ..self })
    }

    /// The same server, with these headers in each HTTP call. They replace those of the same names.
    pub fn with_http_headers(self, http_headers: HeaderMap) -> Self {
        Self { http_headers, ..self }
    }

    /// The same server, called with the token that the `lattisign` command would use. It gives the
    /// same warnings too.
    pub fn find_token(self, token_file: Option<&Path>, data_dir: Option<&Path>) -> Result<Self> {
        let source = TokenSource::find(token_file, data_dir, &self.endpoint)?;
        if let Some(warning) = source.warning(&self.endpoint) {
            let _ = writeln!(std::io::stderr(), "warning: {warning}");
        }
        match source {
            TokenSource::File(path) | TokenSource::DataDirectory(path) => {
                self.with_token(&read_token(&path)?)
            }
            TokenSource::Variable(token) => self.with_token(&token),
            TokenSource::None => Ok(self),
        }
    }

    pub(crate) async fn open_channel(&self) -> Result<Channel> {
        Ok(Channel::open(self.endpoint.clone(), self.credentials.clone()).await?)
    }
}

/// Reads the text of a token file.
pub fn read_token(path: &Path) -> Result<Zeroizing<String>> {
    // The buffer starts at its full size, because growing it would leave copies of the token
    // behind.
    let mut text = Zeroizing::new(String::with_capacity(2 * MAX_TOKEN_FILE_BYTES));
    File::open(path)
        .and_then(|file| file.take(MAX_TOKEN_FILE_BYTES as u64 + 1).read_to_string(&mut text))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(text.len() <= MAX_TOKEN_FILE_BYTES, "{} is too large to be a token", path.display());
    Ok(text)
}
