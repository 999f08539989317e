//! `lattisign audit`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use lattisign_server::local;
use serde_json::json;

use super::audit_search;
use super::common::Common;
use crate::{files, key_file};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Find lines that were edited, removed or moved. The exit status is 1 if there are any
    Verify {
        /// The logs, in any order
        #[arg(required = true, value_parser = files::named())]
        files: Vec<PathBuf>,
        /// Accept chains whose first records are in older files that are not given
        #[arg(long)]
        partial: bool,
        /// Check the signed checkpoints with this key from `audit public-key`, and use no store
        #[arg(long, value_name = "FILE")]
        public_key: Option<PathBuf>,
        /// Accept records that no checkpoint covers, such as the last second of a killed server
        #[arg(long, requires = "public_key")]
        allow_unsigned: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Print the key with which anyone can check this store's logs
    PublicKey {
        #[command(flatten)]
        common: Common,
    },
    /// Show who signed what, from where, and when. The exit status is 1 if nothing matches
    Search(audit_search::Args),
}

/// Returns whether the logs are intact, or a search found something.
pub(super) async fn run(command: Command) -> Result<bool> {
    match command {
        Command::Verify { files, partial, public_key, allow_unsigned, common } => {
            let report = match public_key {
                None => local::verify_audit(&common.location.into_config()?, &files).await?,
                Some(path) => match &key_file::public_keys(&path, None)?[..] {
                    [key] => local::verify_audit_checkpoints(key, &files)?,
                    _ => bail!("{} must hold one key", files::name(&path)),
                },
            };
            let report = if partial { report.partial() } else { report };
            let report = if allow_unsigned { report.allow_unsigned() } else { report };
            let (intact, text) = (report.is_intact(), report.to_string());
            let result = json!({"intact": intact, "chains": report.chains(), "report": text});
            common.output.print(&result, &text).map(|()| intact)
        }
        Command::PublicKey { common: Common { output, location } } => {
            let key = local::audit_public_key(&location.into_config()?).await?;
            let pem = key.to_pem().context("the key has no PEM")?;
            output.print(&json!({"pem": pem}), &pem).map(|()| true)
        }
        Command::Search(args) => audit_search::run(&args),
    }
}
