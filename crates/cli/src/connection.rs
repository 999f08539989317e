//! The flags that find the server and the token, for the client commands.

use std::path::PathBuf;

use anyhow::{Context, Result};
use lattisign_client::internal::{self, Endpoint, TOKEN_VARIABLE, TokenSource};
use lattisign_client::{Client, Credentials};
use lattisign_tls::SettingNames;
use zeroize::Zeroizing;

use crate::{files, location, output};

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub(crate) struct Connection {
    /// The server's URL
    #[arg(long, global = true, value_name = "URL", env = "LATTISIGN_SERVER")]
    #[arg(default_value = "http://127.0.0.1:7420")]
    server: String,
    /// A file with the token, or with a workload's JWT. It is read again when it is renewed [default: the token in LATTISIGN_TOKEN; then, for a server on
    /// loopback, admin.token in the data directory]
    #[arg(long, global = true, value_name = "FILE", env = "LATTISIGN_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// The local server's data directory, if it is not the usual one
    #[arg(long, global = true, value_name = "DIR", env = "LATTISIGN_DATA_DIR")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    tls: lattisign_tls::ClientOptions,
}

impl Connection {
    pub(crate) async fn open(&self) -> Result<Client> {
        let endpoint = Endpoint::new(&self.server, &self.tls, &SettingNames::FLAGS)?;
        let data_dir = location::data_dir(self.data_dir.clone()).ok();
        let source = TokenSource::find(self.token_file.as_deref(), data_dir.as_deref(), &endpoint)?;
        let (credentials, warning) = (credentials(&source)?, source.warning(&endpoint));
        let client = internal::connect(endpoint, credentials).await?;
        // If nothing listens, no token is sent, and the error alone is clearer.
        warning.into_iter().for_each(output::warn);
        Ok(client)
    }
}

fn credentials(source: &TokenSource) -> Result<Credentials> {
    let (token, place) = match source {
        TokenSource::File(path) | TokenSource::DataDirectory(path) => {
            (Zeroizing::new(files::read_text(path)?), files::name(path))
        }
        TokenSource::Variable(token) => (token.clone(), TOKEN_VARIABLE.into()),
        TokenSource::None => return Ok(Credentials::default()),
    };
    // An operator's own token may hold any characters, so these forms are only warned about.
    if token.trim_start().starts_with(['"', '\'', '{']) || token.contains("TOKEN=") {
        output::warn(format_args!(
            "{place} must hold the token alone, without quotes, JSON or a variable's name"
        ));
    }
    let credentials = Credentials::token(&token).with_context(|| format!("cannot use {place}"))?;
    match source {
        // A workload's token may be renewed while a long command runs.
        TokenSource::File(path) if !files::is_standard(path) && path.is_file() => {
            Ok(Credentials::token_file(path)?)
        }
        _ => Ok(credentials),
    }
}
