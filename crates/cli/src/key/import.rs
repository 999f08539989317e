//! `lattisign key import`.

use std::path::PathBuf;

use anyhow::Result;
use lattisign_client::Client;
use lattisign_core::Algorithm;

use super::create::NewKey;
use super::describe::print_with_warning;
use super::source::Source;
use crate::output::Output;
use crate::password::Password;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("secret").required(true)))]
#[command(override_usage = "lattisign key import [OPTIONS] <NAME> \
    <FILE | --seed <FILE> | --private-key <FILE>>")]
#[command(after_help = "\
Examples:
  lattisign key import release release.key
  lattisign key import release protected.key --password-file password.txt
  lattisign key import old --algorithm Dilithium3 --private-key secret.bin
  lattisign key import in-kms public.pem --verify-only

An encrypted key is decrypted here. Its password never goes to the server.
`lattisign key rotate NAME --import FILE` adds the later versions of a history.")]
pub(super) struct Args {
    #[command(flatten)]
    key: NewKey,
    /// PKCS#8, SEC 1 or PKCS #1 as PEM or DER, with a password or without, or a private JWK; `-` is
    /// standard input
    #[arg(group = "secret")]
    file: Option<PathBuf>,
    /// A file with the raw bytes of a seed for --algorithm
    #[arg(long, value_name = "FILE", group = "secret", conflicts_with = "password_file")]
    seed: Option<PathBuf>,
    /// A file with the raw bytes of a private key of --algorithm
    #[arg(long, value_name = "FILE", group = "secret", conflicts_with = "password_file")]
    private_key: Option<PathBuf>,
    /// FILE is a public key or a certificate, of a key that cannot leave its old home
    #[arg(long, conflicts_with_all = ["seed", "private_key", "password_file"])]
    verify_only: bool,
    #[command(flatten)]
    password: Password,
}

pub(super) async fn run(args: Args, client: &Client, output: &Output) -> Result<()> {
    let source = Source {
        file: args.file.as_deref(),
        seed: args.seed.as_deref(),
        private_key: args.private_key.as_deref(),
        verify_only: args.verify_only,
        password: &args.password,
    };
    let imported = source.read(args.key.algorithm, Algorithm::default())?;
    let key =
        client.call(imported.expect("a source is required").creation(args.key.into())).await?;
    let limit = if args.verify_only { ". It only verifies, until it is rotated" } else { "" };
    print_with_warning(
        output,
        &key,
        &format!("Imported the {} key {}{limit}", key.algorithm, key.name),
    )
}
