//! `lattisign key update`.

use anyhow::Result;
use lattisign_client::Client;
use lattisign_proto::v1;

use super::describe::describe;
use crate::output::Output;
use crate::time;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("settings").required(true).multiple(true)))]
pub(super) struct Args {
    /// The key's name
    name: String,
    /// Rotate it this often, such as 90d; 0 is never
    #[arg(long, value_name = "TIME", value_parser = time::long_period, group = "settings")]
    rotation_period: Option<u32>,
    /// Whether callers without a token may read it and verify with it
    #[arg(long, value_name = "BOOL", group = "settings")]
    published: Option<bool>,
    /// Whether to keep it in the precompute cache
    #[arg(long, value_name = "BOOL", group = "settings")]
    precompute: Option<bool>,
}

pub(super) async fn run(args: Args, client: &Client, output: &Output) -> Result<()> {
    let Args { name: key, rotation_period: rotation_period_seconds, published, precompute } = args;
    let request = v1::UpdateKeyRequest { key, precompute, published, rotation_period_seconds };
    let key = client.call(request).await?;
    output.print(&key, &describe(&key))
}
