//! `lattisign decapsulate`.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use lattisign_proto::v1::DecapsulateRequest;

use super::common::{Common, EXAMPLES, save_or_encode};
use crate::files;
use crate::output::SecretFile;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The ciphertext, raw, in base64 or hex, or in a JSON reply; `-` is standard input
    file: PathBuf,
    /// The stored key
    #[arg(long, value_name = "NAME")]
    key: String,
    /// The version that the ciphertext was made for. A key with several needs it
    #[arg(long, value_name = "N")]
    version: Option<u32>,
    #[command(flatten)]
    common: Common,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let Args { file, key, version, common: Common { secret_out, output, connection } } = args;
    let ciphertext = files::unwrap(files::read_bounded(&file)?.to_vec(), "ciphertext")
        .map_err(|fault| anyhow!("{} {fault}", files::name(&file)))?;
    let secret_file = secret_out.as_deref().map(SecretFile::create).transpose()?;
    let request = DecapsulateRequest {
        key,
        ciphertext: ciphertext.bytes.into(),
        version: version.unwrap_or(0),
    };
    let mut recovered = connection.open().await?.call(request).await?;
    let text = save_or_encode(&mut recovered.shared_secret, secret_file)?;
    output.print(&recovered, &text)
}
