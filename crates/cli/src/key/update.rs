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
    /// Whether a published jwt key joins /.well-known/jwks.json. Only `admin` turns this on
    #[arg(long, value_name = "BOOL", group = "settings")]
    shared_jwks: Option<bool>,
    /// Whether to keep it in the precompute cache
    #[arg(long, value_name = "BOOL", group = "settings")]
    precompute: Option<bool>,
    /// Older versions verify, and no longer sign; 0 lets any sign
    #[arg(long, value_name = "N", group = "settings")]
    min_signing_version: Option<u32>,
    /// Disable the older versions. Lowering it enables those that it disabled
    #[arg(long, value_name = "N", group = "settings")]
    min_verifying_version: Option<u32>,
    /// Publish a scheduled version this long before it signs, such as 7d
    #[arg(long, value_name = "TIME", value_parser = time::seconds, group = "settings")]
    rotation_notice: Option<u32>,
    /// Whether it and its versions are kept from being destroyed. Only an admin clears this
    #[arg(long, value_name = "BOOL", group = "settings")]
    protected: Option<bool>,
    /// Whether Vault's clients may delete it
    #[arg(long, value_name = "BOOL", group = "settings")]
    deletion_allowed: Option<bool>,
}

pub(super) async fn run(args: Args, client: &Client, output: &Output) -> Result<()> {
    let request = v1::UpdateKeyRequest {
        key: args.name,
        precompute: args.precompute,
        published: args.published,
        shared_jwks: args.shared_jwks,
        rotation_period_seconds: args.rotation_period,
        min_signing_version: args.min_signing_version,
        min_verifying_version: args.min_verifying_version,
        rotation_notice_seconds: args.rotation_notice,
        protected: args.protected,
        deletion_allowed: args.deletion_allowed,
    };
    let key = client.call(request).await?;
    output.print(&key, &describe(&key))
}
