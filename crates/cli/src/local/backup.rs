//! `lattisign backup`.

use std::path::PathBuf;

use anyhow::Result;
use lattisign_server::local;
use serde_json::json;

use super::common::Common;
use crate::files;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file to make
    #[arg(value_parser = files::named())]
    file: PathBuf,
    #[command(flatten)]
    common: Common,
}

pub(super) async fn run(Args { file, common: Common { output, location } }: Args) -> Result<()> {
    let inventory = local::backup(&location.into_config()?, &file).await?;
    let (file, keys, tokens) =
        (file.to_string_lossy(), inventory.keys.len(), inventory.tokens.len());
    let text = format!(
        "Wrote {file} (keys: {keys}, tokens: {tokens}). It opens only with this master key."
    );
    output.print(&json!({"file": file, "keys": keys, "tokens": tokens}), &text)
}
