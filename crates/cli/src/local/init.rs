//! `lattisign init`.

use std::path::PathBuf;

use anyhow::Result;
use lattisign_server::local;
use serde_json::json;

use crate::files;
use crate::location::Keeper;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The directory for master.key and admin.token
    #[arg(long, value_name = "DIR", value_parser = files::named())]
    out: PathBuf,
    /// Wrap the master key as `master-key wrap` does, so that it is never on disk in the clear
    #[arg(long, value_name = "URI")]
    with: Option<String>,
    #[command(flatten)]
    keeper: Keeper,
    #[command(flatten)]
    output: Output,
}

pub(super) async fn run(Args { out, with, keeper, output }: Args) -> Result<()> {
    match with {
        Some(uri) => local::init_wrapped(&out, &uri, &keeper.into()).await?,
        None => local::init(&out)?,
    }
    let [key, token] =
        ["master.key", "admin.token"].map(|name| out.join(name).display().to_string());
    let text = format!(
        "Wrote {key} and {token}.\nGive them to every replica, as --master-key-file and \
                 --admin-token-file. Keep a copy of the master key: without it the keys are lost."
    );
    output.print(&json!({"master_key_file": key, "admin_token_file": token}), &text)
}
