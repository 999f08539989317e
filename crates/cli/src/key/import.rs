//! `lattisign key import`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use lattisign_client::Client;
use lattisign_core::{Algorithm, Backend, PrivateKey};
use lattisign_proto::v1::CreateKeyRequest;

use super::create::NewKey;
use super::describe::print_with_warning;
use crate::output::Output;
use crate::password::Password;
use crate::{files, key_file};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("secret").required(true)))]
#[command(override_usage = "lattisign key import [OPTIONS] <NAME> \
    <FILE | --seed <FILE> | --private-key <FILE>>")]
#[command(after_help = "\
Examples:
  lattisign key import release release.key
  lattisign key import release protected.key --password-file password.txt
  lattisign key import old --algorithm Dilithium3 --private-key secret.bin

A protected key is decrypted here. Its password never goes to the server.")]
pub(super) struct Args {
    #[command(flatten)]
    key: NewKey,
    /// PKCS#8 as PEM or DER, with a password or without, or a private JWK; `-` is standard input
    #[arg(group = "secret")]
    file: Option<PathBuf>,
    /// A file with the raw bytes of a seed for --algorithm
    #[arg(long, value_name = "FILE", group = "secret", conflicts_with = "password_file")]
    seed: Option<PathBuf>,
    /// A file with the raw bytes of a private key of --algorithm
    #[arg(long, value_name = "FILE", group = "secret", conflicts_with = "password_file")]
    private_key: Option<PathBuf>,
    #[command(flatten)]
    password: Password,
}

pub(super) async fn run(args: Args, client: &Client, output: &Output) -> Result<()> {
    let key = client.call(args.into_request()?).await?;
    print_with_warning(output, &key, &format!("Imported the {} key {}", key.algorithm, key.name))
}

impl Args {
    /// Reads and checks the key, so that only a valid one is sent.
    fn into_request(self) -> Result<CreateKeyRequest> {
        let (asked, backend) = (self.key.algorithm, Backend::detect());
        let key = match (&self.file, &self.seed, &self.private_key) {
            (Some(path), ..) => key_file::private_key(path, asked, &self.password)?,
            (_, Some(path), _) => raw(path, asked, PrivateKey::from_seed)?,
            (.., path) => {
                raw(path.as_ref().expect("the group is required"), asked, |algorithm, key| {
                    PrivateKey::from_bytes(algorithm, key, backend)
                })?
            }
        };
        // These buffers are wiped when the request is dropped.
        let seed = key.seed().map(|seed| Bytes::from_owner(zeroize::Zeroizing::new(seed.to_vec())));
        let private_key = seed.is_none().then(|| Bytes::from_owner(key.to_bytes(backend)));
        let algorithm = key.algorithm().to_string();
        Ok(CreateKeyRequest { algorithm, seed, private_key, ..self.key.into() })
    }
}

fn raw(
    path: &Path,
    algorithm: Option<Algorithm>,
    read: impl FnOnce(Algorithm, &[u8]) -> Result<PrivateKey, lattisign_core::Error>,
) -> Result<PrivateKey> {
    let (bytes, algorithm) = (files::read_bounded(path)?, algorithm.unwrap_or_default());
    let key = read(algorithm, &bytes);
    ensure!(
        key.is_ok() || !key_file::is_encoded(&bytes),
        "{0} is PEM, DER or JSON and not raw bytes; use `lattisign key import NAME {0}`",
        files::name(path)
    );
    key.with_context(|| format!("{} as raw bytes of {algorithm}", key_file::cannot_use(path)))
}
