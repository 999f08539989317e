//! `lattisign restore`.

use std::path::PathBuf;

use anyhow::Result;
use lattisign_server::local::{self, Inventory, Restore};

use super::common::Common;
use crate::{files, key, token};

#[derive(clap::Args)]
pub(crate) struct Args {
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
}

pub(super) async fn run(
    Args { file, overwrite, dry_run, common: Common { output, location } }: Args,
) -> Result<()> {
    let how = match (dry_run, overwrite) {
        (true, _) => Restore::DryRun,
        (false, true) => Restore::Overwrite,
        (false, false) => Restore::IntoEmpty,
    };
    let inventory = local::restore(&location.into_config()?, &file, how).await?;
    output.print(&inventory, &describe(&inventory, dry_run))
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
