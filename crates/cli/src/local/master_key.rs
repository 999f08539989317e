//! `lattisign master-key`.

use std::path::PathBuf;

use anyhow::Result;
use lattisign_server::local;
use serde_json::json;

use super::common::Common;
use crate::files;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write a new master key
    Generate {
        /// The file to make
        #[arg(value_parser = files::named())]
        file: PathBuf,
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
        Command::Generate { file, output } => {
            local::generate_master_key(&file)?;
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
