//! `lattisign key show`.

use anyhow::Result;
use lattisign_client::Client;
use lattisign_proto::v1;

use super::describe::{describe, print_with_warning};
use crate::output::Output;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The key's name
    #[arg(default_value = "default")]
    name: String,
}

pub(super) async fn run(args: Args, client: &Client, output: &Output) -> Result<()> {
    let key = client.call(v1::GetKeyRequest { key: args.name }).await?;
    print_with_warning(output, &key, &describe(&key))
}
