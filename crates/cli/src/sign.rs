//! `lattisign sign`.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, bail};
use lattisign_proto::v1::SignRequest;
use serde_json::json;

use crate::client::{Connection, reply};
use crate::files;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file to sign
    file: PathBuf,
    /// The key to sign with
    #[arg(long, value_name = "NAME", default_value = "default")]
    key: String,
    /// Bind the signature to this text (at most 255 bytes); verifying needs the same text
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    context: String,
    /// Where to write the raw signature [default: FILE.sig]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) async fn run(Args { file, key, context, out, output, connection }: Args) -> Result<()> {
    let out = out.unwrap_or_else(|| files::signature_path(&file));
    // The comparison opens both, which a pipe would not survive.
    if file.is_file() && out.is_file() && same_file::is_same_file(&file, &out).unwrap_or(false) {
        bail!("{} is the file to be signed; choose another --out", out.display());
    }
    let mut client = connection.open().await?;
    let (public_key, version) = client.public_key(&key, 0).await?;
    let mu = files::mu_of(&file, &[public_key], &context)?[0].to_vec();
    let request =
        SignRequest { key: key.clone(), mu: Some(mu.into()), version, ..Default::default() };
    let signed = reply(client.signing.sign(request).await)?;
    fs::write(&out, &signed.signature)
        .with_context(|| format!("cannot write {}", out.display()))?;

    let (file, out, algorithm) = (file.to_string_lossy(), out.to_string_lossy(), signed.algorithm);
    output.print(
        &json!({
            "file": file,
            "signature_file": out,
            "key": key,
            "version": version,
            "algorithm": algorithm,
        }),
        &format!("Signed {file} with {key} (version {version}, {algorithm}) and wrote {out}"),
    )
}
