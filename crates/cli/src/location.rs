//! The flags that find the store, for `serve` and the local commands.

use std::path::PathBuf;

use anyhow::{Context, Result};
use lattisign_server::{Config, Custody};

#[derive(clap::Args)]
pub(crate) struct Location {
    /// A TOML file of the settings of `serve`. Flags override variables, which override the file
    #[arg(long, value_name = "FILE", env = "LATTISIGN_CONFIG")]
    config: Option<PathBuf>,
    /// Where SQLite's files are kept [default: lattisign in the user's data directory]
    #[arg(long, value_name = "DIR", env = "LATTISIGN_DATA_DIR")]
    data_dir: Option<PathBuf>,
    /// Use PostgreSQL, at postgres://USER@HOST/DATABASE. Give a password by the variable or by
    /// PGPASSWORD, not on the command line [default: SQLite in the data directory]
    #[arg(long, value_name = "URL", env = "LATTISIGN_DATABASE_URL", hide_env_values = true)]
    database_url: Option<String>,
    /// The key that seals the store. Repeat it, or separate paths with commas, to offer an old and a new
    /// one [default: master.key in the data directory]
    #[arg(long, value_name = "FILE", env = "LATTISIGN_MASTER_KEY_FILE", value_delimiter = ',')]
    master_key_file: Vec<PathBuf>,
    /// A line for the shell that prints the master key. It is tried after any --master-key-file
    #[arg(
        long,
        value_name = "COMMAND",
        env = "LATTISIGN_MASTER_KEY_COMMAND",
        hide_env_values = true
    )]
    master_key_command: Option<String>,
    #[command(flatten)]
    keeper: Keeper,
}

// How to reach the HSM or Vault that wraps a master key. A doc comment would become a command's help.
#[derive(clap::Args)]
pub(crate) struct Keeper {
    /// The PKCS#11 module of the HSM that wraps the master key
    #[arg(long, value_name = "FILE", env = "LATTISIGN_PKCS11_MODULE")]
    pkcs11_module: Option<PathBuf>,
    /// A file with that HSM's PIN
    #[arg(long, value_name = "FILE", env = "LATTISIGN_PKCS11_PIN_FILE")]
    pkcs11_pin_file: Option<PathBuf>,
    /// A file with the token for the Vault that wraps the master key, in place of VAULT_TOKEN
    #[arg(long, value_name = "FILE", env = "LATTISIGN_VAULT_TOKEN_FILE")]
    vault_token_file: Option<PathBuf>,
}

impl From<Keeper> for Custody {
    fn from(keeper: Keeper) -> Self {
        let mut custody = Self::default();
        custody.pkcs11_module = keeper.pkcs11_module;
        custody.pkcs11_pin_file = keeper.pkcs11_pin_file;
        custody.vault_token_file = keeper.vault_token_file;
        custody
    }
}

impl Location {
    pub(crate) fn into_config(self) -> Result<Config> {
        let mut config = Config::new(data_dir(self.data_dir)?);
        config.database_url = self.database_url.map(Into::into);
        config.custody = self.keeper.into();
        config.custody.command = self.master_key_command;
        if !self.master_key_file.is_empty() || config.custody.command.is_some() {
            config.master_key_files = self.master_key_file;
        }
        Ok(config)
    }
}

pub(crate) fn data_dir(chosen: Option<PathBuf>) -> Result<PathBuf> {
    let default = || Some(dirs::data_dir()?.join("lattisign"));
    chosen.or_else(default).context("this user has no home directory; pass --data-dir")
}
