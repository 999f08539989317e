//! The flags that find the server and the token, for the client commands.

use std::path::PathBuf;

use anyhow::Result;
use lattisign_client::internal::{self, Endpoint, TokenSource};
use lattisign_client::{Client, Credentials};
use lattisign_tls::SettingNames;
use zeroize::Zeroizing;

use crate::{files, location};

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub(crate) struct Connection {
    /// The server's URL
    #[arg(long, global = true, value_name = "URL", env = "LATTISIGN_SERVER")]
    #[arg(default_value = "http://127.0.0.1:7420")]
    server: String,
    /// A file with the token [default: the token in LATTISIGN_TOKEN; then, for a server on
    /// loopback, admin.token in the data directory]
    #[arg(long, global = true, value_name = "FILE")]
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
        let credentials = self.credentials(&endpoint)?;
        Ok(internal::connect(endpoint, credentials).await?)
    }

    fn credentials(&self, endpoint: &Endpoint) -> Result<Credentials> {
        let data_dir = location::data_dir(self.data_dir.clone()).ok();
        let source = TokenSource::find(self.token_file.as_deref(), data_dir.as_deref(), endpoint)?;
        let token = match source {
            TokenSource::File(path) | TokenSource::DataDirectory(path) => {
                Zeroizing::new(files::read_text(&path)?)
            }
            TokenSource::Variable(token) => token,
            TokenSource::None => return Ok(Credentials::default()),
        };
        Ok(Credentials::token(&token)?)
    }
}
