//! The commands that need the master key. They go to the store itself, not to a server.

use std::path::PathBuf;

use anyhow::Result;
use lattisign_server::local::{self, Inventory, Restore};
use serde_json::json;

use crate::location::Location;
use crate::output::Output;
use crate::{files, key, token};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write a master key and an admin token, for replicas on PostgreSQL
    Init {
        /// The directory for master.key and admin.token
        #[arg(long, value_name = "DIR", value_parser = files::named())]
        out: PathBuf,
        #[command(flatten)]
        output: Output,
    },
    /// Write all keys and tokens to a file sealed under the master key. The server may be running
    Backup {
        /// The file to make
        #[arg(value_parser = files::named())]
        file: PathBuf,
        #[command(flatten)]
        common: Common,
    },
    /// Make a store from a backup, in either database
    Restore {
        /// The backup
        #[arg(value_parser = files::named())]
        file: PathBuf,
        /// Replace the store that is there
        #[arg(long)]
        overwrite: bool,
        /// Only check the backup and list what it holds
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Make a master key, or seal the store under another
    #[command(subcommand)]
    MasterKey(MasterKey),
    /// Replace the token `admin` with a new one, if it is lost or leaked
    RecoverAdmin {
        /// The file to make for the new token
        #[arg(long, value_name = "FILE", value_parser = files::named())]
        out: PathBuf,
        #[command(flatten)]
        common: Common,
    },
    /// Check audit logs
    #[command(subcommand)]
    Audit(Audit),
}

#[derive(clap::Subcommand)]
pub(crate) enum MasterKey {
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

#[derive(clap::Subcommand)]
pub(crate) enum Audit {
    /// Find lines that were edited, removed or moved. The exit status is 1 if there are any
    Verify {
        /// The logs, in any order
        #[arg(required = true, value_parser = files::named())]
        files: Vec<PathBuf>,
        /// Accept chains whose first records are in older files that are not given
        #[arg(long)]
        partial: bool,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
pub(crate) struct Common {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    location: Location,
}

/// Returns false if what it checked is not intact.
pub(crate) async fn run(command: Command) -> Result<bool> {
    match command {
        Command::Init { out, output } => {
            local::init(&out)?;
            let [key, token] =
                ["master.key", "admin.token"].map(|name| out.join(name).display().to_string());
            let text = format!(
                "Wrote {key} and {token}.\nGive them to every replica, as --master-key-file and \
                 --admin-token-file. Keep a copy of the master key: without it the keys are lost."
            );
            output.print(&json!({"master_key_file": key, "admin_token_file": token}), &text)?;
        }
        Command::Backup { file, common: Common { output, location } } => {
            let inventory = local::backup(&location.into_config()?, &file).await?;
            let (file, keys, tokens) =
                (file.to_string_lossy(), inventory.keys.len(), inventory.tokens.len());
            let text = format!(
                "Wrote {file} (keys: {keys}, tokens: {tokens}). It opens only with this master key."
            );
            output.print(&json!({"file": file, "keys": keys, "tokens": tokens}), &text)?;
        }
        Command::Restore { file, overwrite, dry_run, common: Common { output, location } } => {
            let how = match (dry_run, overwrite) {
                (true, _) => Restore::DryRun,
                (false, true) => Restore::Overwrite,
                (false, false) => Restore::IntoEmpty,
            };
            let inventory = local::restore(&location.into_config()?, &file, how).await?;
            output.print(&inventory, &describe(&inventory, dry_run))?;
        }
        Command::MasterKey(MasterKey::Generate { file, output }) => {
            local::generate_master_key(&file)?;
            let file = file.to_string_lossy();
            output.print(&json!({"master_key_file": file}), &format!("Wrote {file}"))?;
        }
        Command::MasterKey(MasterKey::Rotate { file, common: Common { output, location } }) => {
            local::rotate_master_key(&location.into_config()?, &file).await?;
            let file = file.to_string_lossy();
            let text = format!(
                "The store is now sealed under {file}, which every server needs from now on.\n\
                 Take a new backup: earlier ones open only with the old key."
            );
            output.print(&json!({"master_key_file": file}), &text)?;
        }
        Command::RecoverAdmin { out, common: Common { output, location } } => {
            local::recover_admin(&location.into_config()?, &out).await?;
            let out = out.to_string_lossy();
            let text = format!("Wrote a new token `admin` to {out}. The old one no longer works.");
            output.print(&json!({"admin_token_file": out}), &text)?;
        }
        Command::Audit(Audit::Verify { files, partial, common: Common { output, location } }) => {
            let report = local::verify_audit(&location.into_config()?, &files).await?;
            let report = if partial { report.partial() } else { report };
            let (intact, text) = (report.is_intact(), report.to_string());
            output.print(
                &json!({"intact": intact, "chains": report.chains(), "report": text}),
                &text,
            )?;
            return Ok(intact);
        }
    }
    Ok(true)
}

fn describe(inventory: &Inventory, dry_run: bool) -> String {
    let (keys, tokens) = (key::list(&inventory.keys), token::list(&inventory.tokens));
    let heading = if dry_run { "Would restore" } else { "Restored" };
    let replaced = inventory.replaced.as_ref();
    let replaced = replaced.map(|path| format!("The old store is kept as {}.", path.display()));
    format!(
        "{heading} these keys and tokens:\n\n{keys}\n{tokens}\n\
         Whatever was disabled, destroyed or revoked after the backup comes back: do it again.\n\
         So does the backup's master key, which every server then needs. If you have rotated it \
         since, run `lattisign master-key rotate` again.\n{}",
        replaced.unwrap_or_default()
    )
}
