//! `lattisign encapsulate` and `lattisign decapsulate`.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use base64ct::{Base64, Encoding};
use bytes::Bytes;
use lattisign_core::{Algorithm, Backend};
use lattisign_proto::v1::{DecapsulateRequest, EncapsulateRequest, EncapsulateResponse};
use zeroize::Zeroizing;

use crate::client::{Connection, reply};
use crate::files::{self, SecretFile};
use crate::key_file;
use crate::output::{self, Output};

const EXAMPLES: &str = "\
Examples:
  lattisign key create inbox --algorithm ML-KEM-768
  lattisign encapsulate --key inbox --out message.kem --secret-out sender.key
  lattisign encapsulate --public-key inbox.pem --out message.kem
  lattisign decapsulate message.kem --key inbox --version 1

An altered ciphertext is no error: it gives an unrelated secret.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group(clap::ArgGroup::new("recipient").required(true)))]
pub(crate) struct Encapsulate {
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
    /// Where to write the raw ciphertext
    #[arg(long, value_name = "FILE", required_unless_present = "json")]
    out: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Decapsulate {
    /// The ciphertext, raw or in base64; `-` is standard input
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

#[derive(clap::Args)]
struct Common {
    /// Write the raw secret to this new owner-only file [default: print it in base64]
    #[arg(long, value_name = "FILE")]
    secret_out: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) async fn encapsulate(args: Encapsulate) -> Result<()> {
    let Common { secret_out, output, connection } = &args.common;
    if let Some(out) = &args.out {
        ensure!(!files::is_standard(out), "--out must be a file; --json prints the ciphertext");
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
            reply(connection.open().await?.kem.encapsulate(request).await)?
        }
    };
    if let Some(out) = &args.out {
        files::write(out, files::Kind::Ciphertext, &made.ciphertext)?;
        if made.version != 0 && !output.is_json() {
            let (out, version) = (files::name(out), made.version);
            output::note(format_args!("Wrote {out}, which version {version} decapsulates"));
        }
    }
    let text = hand_over(&mut made.shared_secret, secret_file)?;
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

pub(crate) async fn decapsulate(args: Decapsulate) -> Result<()> {
    let Decapsulate { file, key, version, common: Common { secret_out, output, connection } } =
        args;
    let ciphertext = files::raw_or_base64(files::read_bounded(&file)?.to_vec())
        .map_err(|fault| anyhow!("{} {fault}", files::name(&file)))?;
    let secret_file = secret_out.as_deref().map(SecretFile::create).transpose()?;
    let request =
        DecapsulateRequest { key, ciphertext: ciphertext.into(), version: version.unwrap_or(0) };
    let mut recovered = reply(connection.open().await?.kem.decapsulate(request).await)?;
    let text = hand_over(&mut recovered.shared_secret, secret_file)?;
    output.print(&recovered, &text)
}

/// Moves the secret into the file if there is one. Returns what people are shown.
fn hand_over(secret: &mut Bytes, file: Option<SecretFile>) -> Result<Zeroizing<String>> {
    let Some(file) = file else {
        return Ok(Zeroizing::new(Base64::encode_string(secret)));
    };
    let text = format!("Wrote the shared secret to {}", files::name(file.path()));
    file.fill(&[&std::mem::take(secret)])?;
    Ok(Zeroizing::new(text))
}
