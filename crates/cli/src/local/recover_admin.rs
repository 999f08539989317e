//! `lattisign recover-admin`.

use std::path::PathBuf;

use anyhow::Result;
use lattisign_server::local;
use serde_json::json;

use super::common::Common;
use crate::files;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file to make for the new token
    #[arg(long, value_name = "FILE", value_parser = files::named())]
    out: PathBuf,
    #[command(flatten)]
    common: Common,
}

pub(super) async fn run(Args { out, common: Common { output, location } }: Args) -> Result<()> {
    local::recover_admin(&location.into_config()?, &out).await?;
    let out = out.to_string_lossy();
    let text = format!("Wrote a new token `admin` to {out}. The old one no longer works.");
    output.print(&json!({"admin_token_file": out}), &text)
}
