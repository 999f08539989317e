//! What `encapsulate` and `decapsulate` have in common.

use std::path::PathBuf;

use anyhow::Result;
use base64ct::{Base64, Encoding};
use bytes::Bytes;
use zeroize::Zeroizing;

use crate::connection::Connection;
use crate::files;
use crate::output::{Output, SecretFile};

pub(super) const EXAMPLES: &str = "\
Examples:
  lattisign key create inbox --algorithm ML-KEM-768
  lattisign encapsulate --key inbox --out message.kem --secret-out sender.key
  lattisign encapsulate --public-key inbox.pem --out message.kem
  lattisign decapsulate message.kem --key inbox --version 1

An altered ciphertext is no error: it gives an unrelated secret.";

#[derive(clap::Args)]
pub(super) struct Common {
    /// Write the raw secret to this new owner-only file [default: print it in base64]
    #[arg(long, value_name = "FILE")]
    pub(super) secret_out: Option<PathBuf>,
    #[command(flatten)]
    pub(super) output: Output,
    #[command(flatten)]
    pub(super) connection: Connection,
}

/// Moves the secret into the file, if there is one. Returns the text to print.
pub(super) fn save_or_encode(
    secret: &mut Bytes,
    file: Option<SecretFile>,
) -> Result<Zeroizing<String>> {
    let Some(file) = file else {
        return Ok(Zeroizing::new(Base64::encode_string(secret)));
    };
    let text = format!("Wrote the shared secret to {}", files::name(file.path()));
    file.fill(&[&std::mem::take(secret)])?;
    Ok(Zeroizing::new(text))
}
