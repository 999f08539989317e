//! The settings of a [`Client`].

use std::{path::PathBuf, time::Duration};

use lattisign_tls::{ClientOptions, SettingNames};

use crate::client::{CallLimits, Client};
use crate::credentials::Credentials;
use crate::endpoint::Endpoint;
use crate::error::Error;

const SETTING_NAMES: SettingNames = SettingNames {
    server: "the URL",
    if_unreachable: SettingNames::FLAGS.if_unreachable,
    ca_cert: "`ca_file`",
    client_cert: "`client_certificate`",
    client_key: "the key of `client_certificate`",
};

/// The settings of a [`Client`] that is not yet connected.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    url: String,
    credentials: Credentials,
    tls: ClientOptions,
    limits: CallLimits,
}

impl Client {
    /// Starts the settings for the server at `http://HOST:PORT` or `https://HOST:PORT`.
    pub fn builder(url: &str) -> Builder {
        Builder {
            url: url.into(),
            credentials: Credentials::default(),
            tls: ClientOptions::default(),
            limits: CallLimits::default(),
        }
    }
}

impl Builder {
    /// Sends these with every call. Over `http://` they are not encrypted.
    pub fn credentials(mut self, credentials: Credentials) -> Self {
        self.credentials = credentials;
        self
    }

    /// Trusts the CAs in this PEM file, in place of the system's. It needs an `https://` URL.
    pub fn ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.tls.ca_cert = Some(path.into());
        self
    }

    /// Shows the certificate chain in one PEM file, with the private key in another or in the same.
    /// It needs an `https://` URL.
    pub fn client_certificate(
        mut self,
        chain: impl Into<PathBuf>,
        key: impl Into<PathBuf>,
    ) -> Self {
        self.tls.client_cert = Some(chain.into());
        self.tls.client_key = Some(key.into());
        self
    }

    /// Limits each call, with its retries. The default is a minute. The server is told, and drops
    /// work that is overdue.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.limits.timeout = timeout;
        self
    }

    /// Limits the [retries](crate#retries) of each call. The default is 3. Even with 0, a call that
    /// the server did not accept is resent.
    pub fn max_retries(mut self, max_retries: u32) -> Self {
        self.limits.max_retries = max_retries;
        self
    }

    /// Reads the TLS files, and opens the connection.
    ///
    /// # Errors
    /// [`Error::Settings`] or [`Error::Unreachable`]. The credentials are checked only by calls.
    pub async fn connect(self) -> Result<Client, Error> {
        let endpoint = Endpoint::new(&self.url, &self.tls, &SETTING_NAMES)?;
        Client::open(endpoint, self.credentials, self.limits).await
    }
}
