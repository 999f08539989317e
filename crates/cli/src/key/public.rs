//! `lattisign key public`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use lattisign_client::Client;
use lattisign_client::internal::{decode_public_key, enabled_versions};
use lattisign_core::PublicKey;
use lattisign_proto::v1::{GetKeyRequest, GetPublicKeyRequest, GetPublicKeyResponse};
use serde::Serialize;

use crate::output::{self, Output, OutputKind};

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

pub(super) async fn run(args: Args, client: &Client, output: &Output) -> Result<()> {
    let numbers = if args.all_versions {
        enabled_versions(&client.call(GetKeyRequest { key: args.name.clone() }).await?)?
    } else {
        vec![args.version.unwrap_or(0)]
    };
    let mut versions = Vec::new();
    for version in numbers {
        versions.push(client.call(GetPublicKeyRequest { key: args.name.clone(), version }).await?);
    }
    let fetched = if args.all_versions {
        Fetched::All { versions: &versions }
    } else {
        Fetched::One(&versions[0])
    };
    output.write_document(&fetched, args.out.as_deref(), OutputKind::PublicKey, || {
        if args.all_versions {
            bundle(&args, &versions).map(Into::into)
        } else {
            single(&decode_public_key(&versions[0])?, args.format)
        }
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
        let entries = versions.iter().map(|reply| entry(&decode_public_key(reply)?, reply.version));
        entries.collect::<Result<Vec<_>>>()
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
