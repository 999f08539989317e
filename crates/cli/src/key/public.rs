//! `lattisign key public`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use lattisign_client::Client;
use lattisign_client::internal::{SshKey, decode_public_key, enabled_versions};
use lattisign_core::PublicKey;
use lattisign_proto::v1::{GetKeyRequest, GetPublicKeyRequest, GetPublicKeyResponse};
use serde::Serialize;

use crate::envelope_options::ssh_types;
use crate::output::{self, Output, OutputKind};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lattisign key public release > release.pem
  lattisign key public release --all-versions --out release.pem
  lattisign key public release --format jwk
  lattisign key public commits --format ssh

`lattisign verify --public-key` reads every one of these.")]
pub(super) struct Args {
    /// The key's name
    #[arg(default_value = "default")]
    name: String,
    /// The version [default: the current one]
    #[arg(long, value_name = "N")]
    version: Option<u32>,
    /// Every enabled version, newest first, as PEM blocks, a JWK set or SSH lines
    #[arg(long, conflicts_with = "version")]
    all_versions: bool,
    /// [default: pem, or raw for an algorithm that has no other]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// With `--format ssh`: the name of the key's type [default: the one without @openssh.com]
    #[arg(long, value_name = "NAME", requires = "format", value_parser = ssh_types())]
    ssh_type: Option<String>,
    /// The file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// SubjectPublicKeyInfo as text
    Pem,
    /// SubjectPublicKeyInfo as bytes
    Der,
    /// A JSON Web Key
    Jwk,
    /// The standard's own bytes
    Raw,
    /// A line as in OpenSSH's .pub files
    Ssh,
    /// The certificates from `key set-certificate`
    Chain,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Fetched<'a> {
    One(&'a GetPublicKeyResponse),
    All { versions: &'a [GetPublicKeyResponse] },
}

pub(super) async fn run(args: Args, client: &Client, output: &Output) -> Result<()> {
    ensure!(
        args.ssh_type.is_none() || args.format == Some(Format::Ssh),
        "--ssh-type needs --format ssh"
    );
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
            single(&args, &versions[0])
        }
    })
}

fn single(args: &Args, reply: &GetPublicKeyResponse) -> Result<Vec<u8>> {
    let key = &decode_public_key(reply)?;
    Ok(match args.format {
        None if key.algorithm().oid().is_none() => {
            output::warn(format_args!("{} has no PEM, so this is the raw key", key.algorithm()));
            key.as_bytes().into()
        }
        None | Some(Format::Pem) => key.to_pem().with_context(|| lacks(key, "PEM"))?.into(),
        Some(Format::Der) => key.to_der().with_context(|| lacks(key, "DER"))?,
        Some(Format::Jwk) => (key.to_jwk().with_context(|| lacks(key, "JWK"))? + "\n").into(),
        Some(Format::Raw) => key.as_bytes().into(),
        Some(Format::Ssh) => ssh_line(args, key, reply.version)?.into(),
        Some(Format::Chain) if reply.chain_pem.is_empty() => {
            bail!("this version has no certificate; store one with `lattisign key set-certificate`")
        }
        Some(Format::Chain) => reply.chain_pem.clone().into(),
    })
}

fn ssh_line(args: &Args, key: &PublicKey, version: u32) -> Result<String> {
    let key = SshKey::new(key, args.ssh_type.as_deref().unwrap_or_default())?;
    Ok(format!("{} {}, version {version}\n", key.to_line(), args.name))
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
        Format::Ssh => Ok(entries(&|key, version| ssh_line(args, key, version))?.concat()),
        Format::Der | Format::Raw | Format::Chain => {
            bail!("only PEM, JWK and SSH can hold --all-versions")
        }
    }
}

fn lacks(key: &PublicKey, format: &str) -> String {
    format!("{} has no {format}; --format raw gives one version's bytes", key.algorithm())
}
