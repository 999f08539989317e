//! `lattisign master-key`.

use std::path::PathBuf;

use anyhow::Result;
use lattisign_server::local;
use serde_json::json;

use super::common::Common;
use crate::files;
use crate::location::Keeper;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write a new master key
    Generate {
        /// The file to make
        #[arg(value_parser = files::named())]
        file: PathBuf,
        /// Wrap it as `master-key wrap` does, so that it is never on disk in the clear
        #[arg(long, value_name = "URI")]
        with: Option<String>,
        #[command(flatten)]
        keeper: Keeper,
        #[command(flatten)]
        output: Output,
    },
    /// Write a copy of a master key that only an HSM, Vault or AWS KMS can open
    Wrap {
        /// The master key, plain or wrapped
        #[arg(value_parser = files::named())]
        file: PathBuf,
        /// The key to wrap it with: pkcs11:token=TOKEN;object=KEY, hashivault://KEY or awskms:///KEY
        #[arg(long, value_name = "URI")]
        with: String,
        /// The file to make. Any --master-key-file takes it
        #[arg(long, value_name = "FILE", value_parser = files::named())]
        out: PathBuf,
        #[command(flatten)]
        keeper: Keeper,
        #[command(flatten)]
        output: Output,
    },
    /// Seal the store under a new master key. Give that key to every server first
    Rotate {
        /// The new master key
        #[arg(value_parser = files::named())]
        file: PathBuf,
        #[command(flatten)]
        common: Common,
    },
}

pub(super) async fn run(command: Command) -> Result<()> {
    match command {
        Command::Wrap { file, with, out, keeper, output } => {
            local::wrap_master_key(Some(&file), &with, &keeper.into(), &out).await?;
            let (file, out) = (file.to_string_lossy(), out.to_string_lossy());
            let text = format!(
                "Wrote {out}. Once the servers start with it, move {file} off this machine."
            );
            output.print(&json!({"master_key_file": out}), &text)
        }
        Command::Generate { file, with, keeper, output } => {
            match with {
                Some(uri) => local::wrap_master_key(None, &uri, &keeper.into(), &file).await?,
                None => local::generate_master_key(&file)?,
            }
            let file = file.to_string_lossy();
            output.print(&json!({"master_key_file": file}), &format!("Wrote {file}"))
        }
        Command::Rotate { file, common: Common { output, location } } => {
            local::rotate_master_key(&location.into_config()?, &file).await?;
            let file = file.to_string_lossy();
            let text = format!(
                "The store is now sealed under {file}, which every server needs from now on.\n\
                 Take a new backup: earlier ones open only with the old key."
            );
            output.print(&json!({"master_key_file": file}), &text)
        }
    }
}
