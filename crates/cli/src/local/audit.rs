//! `lattisign audit`.

use std::path::PathBuf;

use anyhow::Result;
use lattisign_server::local;
use serde_json::json;

use super::common::Common;
use crate::files;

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
        #[command(flatten)]
        common: Common,
    },
}

/// Returns whether the logs are intact.
pub(super) async fn run(command: Command) -> Result<bool> {
    let Command::Verify { files, partial, common: Common { output, location } } = command;
    let report = local::verify_audit(&location.into_config()?, &files).await?;
    let report = if partial { report.partial() } else { report };
    let (intact, text) = (report.is_intact(), report.to_string());
    output.print(&json!({"intact": intact, "chains": report.chains(), "report": text}), &text)?;
    Ok(intact)
}
