//! Where lattisign's own programs look for their token.

use std::env;
use std::path::{Path, PathBuf};

use zeroize::Zeroizing;

use crate::endpoint::Endpoint;
use crate::error::Error;
use crate::server_address;

/// The environment variable that holds a token's text.
pub const TOKEN_VARIABLE: &str = "LATTISIGN_TOKEN";

/// The place that a program takes its token from.
pub enum TokenSource {
    /// The file that the user named.
    File(PathBuf),
    /// The text of [`TOKEN_VARIABLE`].
    Variable(Zeroizing<String>),
    /// The admin token's file in the local data directory.
    DataDirectory(PathBuf),
    /// There is no token.
    None,
}

impl TokenSource {
    /// Returns the first source that applies, in the order of the variants.
    pub fn find(
        token_file: Option<&Path>,
        data_dir: Option<&Path>,
        endpoint: &Endpoint,
    ) -> Result<Self, Error> {
        if let Some(path) = token_file {
            return Ok(Self::File(path.into()));
        }
        if let Some(token) = env::var_os(TOKEN_VARIABLE) {
            // A failed `$(…)` leaves the variable empty. The admin token must not take its place.
            if token.as_encoded_bytes().trim_ascii().is_empty() {
                return Err(Error::settings(format_args!(
                    "{TOKEN_VARIABLE} is set but empty; give it a token, or unset it"
                )));
            }
            return Ok(Self::Variable(Zeroizing::new(token.to_string_lossy().into())));
        }
        // The local admin token must not reach another machine, or override a client certificate.
        let applies = endpoint.is_loopback() && !endpoint.has_client_certificate();
        let path = data_dir.map(|directory| directory.join("admin.token"));
        Ok(path.filter(|path| applies && path.exists()).map_or(Self::None, Self::DataDirectory))
    }

    /// Returns a warning if the token would be exposed, or would go to a server that it is not for.
    pub fn warning(&self, endpoint: &Endpoint) -> Option<String> {
        match self {
            Self::None => None,
            Self::DataDirectory(path) => {
                let directory = path.parent()?;
                (!server_address::is_held_by(directory, endpoint)).then(|| {
                    format!(
                        "the admin token of the data directory {} goes to {endpoint}, which is \
                         not the server that holds that directory; name the right token with \
                         --token-file or {TOKEN_VARIABLE}",
                        directory.display()
                    )
                })
            }
            _ if endpoint.uses_tls() || endpoint.is_loopback() => None,
            _ => Some(format!(
                "the token goes unencrypted over plain HTTP to {endpoint}; use https://"
            )),
        }
    }
}
