//! `lattisign key export`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lattisign_client::Client;
use lattisign_core::{Backend, PrivateKey};
use lattisign_proto::v1::ExportKeyRequest;
use serde_json::json;
use zeroize::{Zeroize, Zeroizing};

use crate::files;
use crate::output::{self, Output, SecretFile};
use crate::password::{self, Password};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lattisign key export release --out release.key
  lattisign key export release --out protected.key --encrypt
  lattisign key export release --version 1 --format seed --out seed.bin

Files are made owner-only, and none that exists is replaced.")]
pub(super) struct Args {
    /// The key's name
    name: String,
    /// The version [default: the current one]
    #[arg(long, value_name = "N")]
    version: Option<u32>,
    /// The file to make [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// [default: pem, or raw for an algorithm that has no PKCS#8]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Protect it with a password. --password-file implies this
    #[arg(long)]
    encrypt: bool,
    #[command(flatten)]
    password: Password,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// PKCS#8 as text
    Pem,
    /// PKCS#8 as bytes
    Der,
    /// The standard's own encoding of the private key
    Raw,
    /// The bytes that generate the key
    Seed,
}

pub(super) async fn run(args: Args, client: &Client, output: &Output) -> Result<()> {
    let Args { name, version, format, out, .. } = args;
    let path = out.filter(|path| !files::is_standard(path) && path != Path::new("/dev/stdout"));
    ensure!(path.is_some() || !output.is_json(), "--json describes the file, so it needs --out");
    let encrypt = args.encrypt || args.password.password_file.is_some();
    let is_raw = matches!(format, Some(Format::Raw | Format::Seed));
    ensure!(!(encrypt && is_raw), "only PEM and DER can have a password");
    let password = encrypt.then(|| args.password.choose()).transpose()?;
    let file = path.as_deref().map(SecretFile::create).transpose()?;

    let request = ExportKeyRequest { key: name.clone(), version: version.unwrap_or(0) };
    let mut exported = client.call(request).await?;
    exported.private_key_pem.zeroize();
    let (algorithm, version) = (exported.algorithm.parse()?, exported.version);
    let key = match &exported.seed[..] {
        [] => PrivateKey::from_bytes(algorithm, &exported.private_key, Backend::detect())?,
        seed => PrivateKey::from_seed(algorithm, seed)?,
    };

    let format = format.unwrap_or_else(|| {
        if algorithm.oid().is_some() || encrypt {
            Format::Pem
        } else {
            output::warn(format_args!("{algorithm} has no PEM, so this is the raw private key"));
            Format::Raw
        }
    });
    let bytes = encode(&key, format, password.as_deref().map(String::as_str))?;
    let (Some(file), Some(path)) = (file, &path) else {
        if format != Format::Pem {
            output::refuse_terminal("use --out FILE")?;
        }
        return output::write(&bytes);
    };
    file.fill(&[&bytes])?;
    let file = path.to_string_lossy();
    output.print(
        &json!({"key": name, "version": version, "algorithm": algorithm.name(), "file": file}),
        &format!("Wrote version {version} of the {algorithm} key {name} to {}", files::name(path)),
    )
}

fn encode(key: &PrivateKey, format: Format, password: Option<&str>) -> Result<Zeroizing<Vec<u8>>> {
    let algorithm = key.algorithm();
    let no_pkcs8 =
        || format!("{algorithm} has no PKCS#8: only --format raw or seed, with no password");
    let der = || key.to_der().with_context(no_pkcs8);
    let no_seed = match algorithm.seed_len() {
        Some(_) => "it was imported without a seed; choose another --format",
        None => "its algorithm has no seed; choose another --format",
    };
    Ok(Zeroizing::new(match (format, password) {
        (Format::Pem, None) => key.to_pem().with_context(no_pkcs8)?.to_vec(),
        (Format::Der, None) => der()?.to_vec(),
        (Format::Pem, Some(password)) => {
            password::to_pem(password::encrypt(&der()?, password)?).into()
        }
        (Format::Der, Some(password)) => password::encrypt(&der()?, password)?,
        (Format::Raw, _) => key.to_bytes(Backend::detect()).to_vec(),
        (Format::Seed, _) => key.seed().context(no_seed)?.to_vec(),
    }))
}
