//! `lattisign init`.

use std::path::PathBuf;

use anyhow::Result;
use lattisign_server::local;
use serde_json::json;

use crate::files;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The directory for master.key and admin.token
    #[arg(long, value_name = "DIR", value_parser = files::named())]
    out: PathBuf,
    #[command(flatten)]
    output: Output,
}

pub(super) fn run(Args { out, output }: Args) -> Result<()> {
    local::init(&out)?;
    let [key, token] =
        ["master.key", "admin.token"].map(|name| out.join(name).display().to_string());
    let text = format!(
        "Wrote {key} and {token}.\nGive them to every replica, as --master-key-file and \
                 --admin-token-file. Keep a copy of the master key: without it the keys are lost."
    );
    output.print(&json!({"master_key_file": key, "admin_token_file": token}), &text)
}
