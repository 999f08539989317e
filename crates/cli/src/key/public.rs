//! `lattisign key public`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use lattisign_core::PublicKey;
use lattisign_proto::v1::GetPublicKeyResponse;
use serde::Serialize;

use crate::client::{Client, decode_public_key};
use crate::files::Kind;
use crate::output::{self, Output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lattisign key public release > release.pem
  lattisign key public release --all-versions --out release.pem
  lattisign key public release --format jwk

`lattisign verify --public-key` reads every one of these.")]
pub(super) struct Args {
    /// The key's name
    #[arg(default_value = "default")]
    name: String,
    /// The version [default: the current one]
    #[arg(long, value_name = "N")]
    version: Option<u32>,
    /// Every enabled version, newest first, as PEM blocks or a JWK set
    #[arg(long, conflicts_with = "version")]
    all_versions: bool,
    /// [default: pem, or raw for an algorithm that has no other]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// The file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// SubjectPublicKeyInfo as text
    Pem,
    /// SubjectPublicKeyInfo as bytes
    Der,
    /// A JSON Web Key
    Jwk,
    /// The standard's own bytes
    Raw,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Fetched<'a> {
    One(&'a GetPublicKeyResponse),
    All { versions: &'a [GetPublicKeyResponse] },
}

pub(super) async fn run(args: Args, client: &mut Client, output: &Output) -> Result<()> {
    let versions = match args.all_versions {
        true => client.enabled_versions(&args.name).await?,
        false => vec![client.version(&args.name, args.version.unwrap_or(0)).await?],
    };
    let fetched = match args.all_versions {
        true => Fetched::All { versions: &versions },
        false => Fetched::One(&versions[0]),
    };
    output.deliver(&fetched, args.out.as_deref(), Kind::PublicKey, || match args.all_versions {
        true => bundle(&args, &versions).map(Into::into),
        false => single(&decode_public_key(&versions[0])?, args.format),
    })
}

fn single(key: &PublicKey, format: Option<Format>) -> Result<Vec<u8>> {
    Ok(match format {
        None if key.algorithm().oid().is_none() => {
            output::warn(format_args!("{} has no PEM, so this is the raw key", key.algorithm()));
            key.as_bytes().into()
        }
        None | Some(Format::Pem) => key.to_pem().with_context(|| lacks(key, "PEM"))?.into(),
        Some(Format::Der) => key.to_der().with_context(|| lacks(key, "DER"))?,
        Some(Format::Jwk) => (key.to_jwk().with_context(|| lacks(key, "JWK"))? + "\n").into(),
        Some(Format::Raw) => key.as_bytes().into(),
    })
}

fn bundle(args: &Args, versions: &[GetPublicKeyResponse]) -> Result<String> {
    let entries = |entry: &dyn Fn(&PublicKey, u32) -> Result<String>| {
        let each = versions.iter().map(|it| entry(&decode_public_key(it)?, it.version));
        each.collect::<Result<Vec<_>>>()
    };
    match args.format.unwrap_or(Format::Pem) {
        Format::Pem => Ok(entries(&|key, version| {
            let pem = key.to_pem().with_context(|| lacks(key, "PEM"))?;
            Ok(format!("# {}, version {version}\n{pem}", args.name))
        })?
        .concat()),
        Format::Jwk => {
            let keys = entries(&|key, _| key.to_jwk().with_context(|| lacks(key, "JWK")))?;
            Ok(format!("{{\"keys\":[{}]}}\n", keys.join(",")))
        }
        Format::Der | Format::Raw => bail!("only PEM and JWK can hold --all-versions"),
    }
}

fn lacks(key: &PublicKey, format: &str) -> String {
    format!("{} has no {format}; --format raw gives one version's bytes", key.algorithm())
}
