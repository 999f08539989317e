//! `lattisign encapsulate`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use lattisign_core::{Algorithm, Backend};
use lattisign_proto::v1::{EncapsulateRequest, EncapsulateResponse};

use super::common::{Common, EXAMPLES, save_or_encode};
use crate::output::{self, OutputKind, SecretFile};
use crate::{files, key_file};

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group(clap::ArgGroup::new("recipient").required(true)))]
pub(crate) struct Args {
    /// The stored key that is to recover the secret
    #[arg(long, value_name = "NAME", group = "recipient")]
    key: Option<String>,
    /// Its version [default: the current one]
    #[arg(long, value_name = "N", conflicts_with = "public_key")]
    version: Option<u32>,
    /// Use this public key, without a server: PEM, DER or a certificate
    #[arg(long, value_name = "FILE", group = "recipient")]
    public_key: Option<PathBuf>,
    /// The algorithm of --public-key, which a raw key needs
    #[arg(long, conflicts_with = "key")]
    algorithm: Option<Algorithm>,
    /// Where to write the raw ciphertext; `-` is standard output, and needs --secret-out
    #[arg(long, value_name = "FILE", required_unless_present = "json")]
    out: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let Common { secret_out, output, connection } = &args.common;
    let to_stdout = args.out.as_deref().is_some_and(files::is_standard_output);
    if to_stdout && !output.is_json() {
        ensure!(
            secret_out.is_some(),
            "--out is standard output, where the secret would be printed too; give --secret-out, \
             or use --json for both"
        );
        output::refuse_terminal("use --out FILE or --json")?;
    }
    let secret_file = secret_out.as_deref().map(SecretFile::create).transpose()?;
    if let (Some(out), Some(secret_out)) = (&args.out, secret_out) {
        let same = out.is_file() && same_file::is_same_file(out, secret_out)?;
        ensure!(!same, "--out and --secret-out are the same file");
    }
    let mut made = match (&args.public_key, args.key) {
        (Some(path), _) => without_server(path, args.algorithm)?,
        (None, key) => {
            let (key, version) = (key.unwrap_or_default(), args.version.unwrap_or(0));
            let request = EncapsulateRequest { key, version };
            connection.open().await?.call(request).await?
        }
    };
    if let Some(out) = args.out.as_ref().filter(|_| !to_stdout) {
        output::write_file(out, OutputKind::Ciphertext, &made.ciphertext)?;
        if made.version != 0 && !output.is_json() && !files::is_standard_error(out) {
            let (out, version) = (files::name(out), made.version);
            output::note(format_args!("Wrote {out}, which version {version} decapsulates"));
        }
    }
    let text = save_or_encode(&mut made.shared_secret, secret_file)?;
    if to_stdout && !output.is_json() {
        return output::write(&made.ciphertext);
    }
    output.print(&made, &text)
}

fn without_server(path: &Path, algorithm: Option<Algorithm>) -> Result<EncapsulateResponse> {
    let [key] = &key_file::public_keys(path, algorithm)?[..] else {
        bail!("{} holds several keys; give one", files::name(path));
    };
    let made = key.encapsulate(Backend::detect())?;
    Ok(EncapsulateResponse {
        ciphertext: made.ciphertext.into(),
        shared_secret: Bytes::from_owner(made.shared_secret),
        version: 0,
        algorithm: key.algorithm().to_string(),
    })
}
