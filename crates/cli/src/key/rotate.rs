//! `lattisign key rotate`.

use anyhow::Result;
use lattisign_client::Client;
use lattisign_proto::v1;

use super::describe::print_with_warning;
use crate::output::Output;
use crate::time;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The key's name
    name: String,
    /// How long the new version only verifies, such as 0, 10m or 2d [default: until every
    /// replica knows it]
    #[arg(long, value_name = "TIME", value_parser = time::seconds)]
    activate_after: Option<u32>,
}

pub(super) async fn run(args: Args, client: &Client, output: &Output) -> Result<()> {
    let request =
        v1::RotateKeyRequest { key: args.name, activate_after_seconds: args.activate_after };
    let key = client.call(request).await?;
    let new = key.versions.last().cloned().unwrap_or_default();
    let from = time::show(new.activates_at);
    let text = format!("Rotated {}: version {} signs from {from}", key.name, new.version);
    print_with_warning(output, &key, &text)
}
