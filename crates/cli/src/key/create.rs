//! `lattisign key create`.

use anyhow::Result;
use lattisign_client::Client;
use lattisign_core::Algorithm;
use lattisign_proto::v1;

use super::describe::print_with_warning;
use crate::output::Output;
use crate::time;

// `key import` takes these too. A doc comment would replace the help of both commands.
#[derive(clap::Args)]
pub(super) struct NewKey {
    /// Letters, digits, `.`, `_` and `-`
    name: String,
    /// One that `lattisign algorithms` lists [default: that of an imported file; ML-DSA-65]
    #[arg(long)]
    pub(super) algorithm: Option<Algorithm>,
    /// What the key does, for good. A jwt key signs only tokens, and no other key signs them
    /// [default: sign, or kem for a KEM]
    #[arg(long, value_parser = ["sign", "jwt", "kem"], ignore_case = true)]
    purpose: Option<String>,
    /// Let callers without a token read the key and verify with it
    #[arg(long)]
    published: bool,
    /// Allow `key export`. This cannot be changed later
    #[arg(long)]
    exportable: bool,
    /// Rotate it this often, such as 90d [default: never]
    #[arg(long, value_name = "TIME", value_parser = time::long_period)]
    rotation_period: Option<u32>,
    /// Expand the key on every use, and keep it out of the precompute cache
    #[arg(long)]
    no_precompute: bool,
}

impl From<NewKey> for v1::CreateKeyRequest {
    fn from(key: NewKey) -> Self {
        Self {
            name: key.name,
            algorithm: key.algorithm.unwrap_or_default().to_string(),
            purpose: key.purpose.unwrap_or_default().to_lowercase(),
            precompute: Some(!key.no_precompute),
            published: key.published,
            exportable: key.exportable,
            rotation_period_seconds: key.rotation_period.unwrap_or(0),
            ..Self::default()
        }
    }
}

pub(super) async fn run(key: NewKey, client: &Client, output: &Output) -> Result<()> {
    let key = client.call(v1::CreateKeyRequest::from(key)).await?;
    print_with_warning(output, &key, &format!("Created the {} key {}", key.algorithm, key.name))
}
