//! `lattisign key create`.

use anyhow::Result;
use lattisign_client::Client;
use lattisign_core::Algorithm;
use lattisign_proto::v1;

use super::describe::print_with_warning;
use crate::output::Output;
use crate::time;

pub(super) const JWT_ALGORITHMS: [&str; 2] = ["RS256", "PS256"];

// `key import` takes these too. A doc comment would replace the help of both commands.
#[derive(clap::Args)]
pub(super) struct NewKey {
    /// Letters, digits, `.`, `_` and `-`
    name: String,
    /// One that `lattisign algorithms` lists [default: that of an imported file; ML-DSA-65]
    #[arg(long)]
    pub(super) algorithm: Option<Algorithm>,
    /// What the key does, for good. A jwt key signs only tokens, and a ca key only certificates
    /// [default: sign, or kem for a KEM]
    #[arg(long, value_parser = ["sign", "jwt", "ca", "kem"], ignore_case = true)]
    purpose: Option<String>,
    /// Let callers without a token read the key and verify with it
    #[arg(long)]
    published: bool,
    /// Whether a published jwt key joins /.well-known/jwks.json [default: true if `admin` publishes
    /// it, and false for a team's admin]
    #[arg(long, value_name = "BOOL")]
    shared_jwks: Option<bool>,
    /// Allow `key export`. This cannot be changed later
    #[arg(long)]
    exportable: bool,
    /// Rotate it this often, such as 90d [default: never]
    #[arg(long, value_name = "TIME", value_parser = time::long_period)]
    rotation_period: Option<u32>,
    /// Publish a scheduled version this long before it signs, such as 7d [default: 0]
    #[arg(long, value_name = "TIME", value_parser = time::seconds)]
    rotation_notice: Option<u32>,
    /// Keep the key and its versions from being destroyed, until an admin clears this
    #[arg(long)]
    protected: bool,
    /// The number of the first version, for a history whose start was trimmed [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    first_version: Option<u32>,
    /// The `alg` of an RSA jwt key's tokens [default: RS256]
    #[arg(long, value_name = "ALG", value_parser = JWT_ALGORITHMS, ignore_case = true)]
    jwt_algorithm: Option<String>,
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
            shared_jwks: key.shared_jwks,
            exportable: key.exportable,
            rotation_period_seconds: key.rotation_period.unwrap_or(0),
            rotation_notice_seconds: key.rotation_notice.unwrap_or(0),
            protected: key.protected,
            first_version: key.first_version.unwrap_or(0),
            jwt_algorithm: key.jwt_algorithm.unwrap_or_default(),
            ..Self::default()
        }
    }
}

pub(super) async fn run(key: NewKey, client: &Client, output: &Output) -> Result<()> {
    let key = client.call(v1::CreateKeyRequest::from(key)).await?;
    print_with_warning(output, &key, &format!("Created the {} key {}", key.algorithm, key.name))
}
