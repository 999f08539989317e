//! `lattisign verify`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lattisign_core::{Algorithm, Backend, PublicKey};
use lattisign_proto::v1::{SignRequest, VerifyRequest};
use serde::Serialize;

use crate::client::{self, Client, Connection};
use crate::hashing::{self, Reduced};
use crate::output::{self, Output};
use crate::{files, key_file};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lattisign verify image.tar
  lattisign verify app.deb app.rpm --public-key release.pem --context 'release 1.4'
  tar c src | lattisign verify - --signature src.tar.sig --key release
  lattisign verify old.bin --public-key old.raw --algorithm Dilithium3

Exit status: 0 every signature is valid, 1 one is invalid, 2 one could not be judged.")]
pub(crate) struct Args {
    /// The files that were signed; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The signature of a single file, raw or in base64 [default: FILE.sig]
    #[arg(long, value_name = "FILE")]
    signature: Option<PathBuf>,
    /// The stored key to check against
    #[arg(long, value_name = "NAME", default_value = "default")]
    key: String,
    /// Check against the keys in this file, without a server: PEM, DER, a certificate, a JWK, or a
    /// bundle from `key public --all-versions`
    #[arg(long, value_name = "FILE", conflicts_with = "key")]
    public_key: Option<PathBuf>,
    /// The algorithm of --public-key, which a raw key needs
    #[arg(long, requires = "public_key")]
    algorithm: Option<Algorithm>,
    /// The context that the signature was made with
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    context: String,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Serialize)]
struct Verdict<'a> {
    file: &'a str,
    valid: bool,
    version: u32,
}

/// Returns whether every signature is valid.
pub(crate) async fn run(args: Args) -> Result<bool> {
    let single = args.files.len() == 1;
    ensure!(
        single || args.signature.is_none(),
        "--signature is for one file; several use FILE.sig"
    );
    let mut verifier = Verifier::new(&args).await?;
    let (mut all_valid, mut unjudged) = (true, 0);
    for file in &args.files {
        match verifier.report(file).await {
            Ok(valid) => all_valid &= valid,
            Err(error) if single => return Err(error),
            Err(error) => {
                output::show_error(&error);
                unjudged += 1;
            }
        }
    }
    ensure!(unjudged == 0, "{unjudged} of {} files could not be checked", args.files.len());
    Ok(all_valid)
}

struct Verifier<'a> {
    args: &'a Args,
    /// Each with its version, or 0 if it comes from a file. The newest is first.
    keys: Vec<(PublicKey, u32)>,
    /// The judge for a stored key.
    server: Option<Client>,
}

impl<'a> Verifier<'a> {
    async fn new(args: &'a Args) -> Result<Self> {
        let (keys, server) = match &args.public_key {
            Some(path) => {
                let keys = key_file::public_keys(path, args.algorithm)?;
                (keys.into_iter().map(|key| (key, 0)).collect(), None)
            }
            None => {
                let mut client = args.connection.open().await?;
                let versions = client.enabled_versions(&args.key).await?;
                let keys =
                    versions.iter().map(|it| Ok((client::decode_public_key(it)?, it.version)));
                (keys.collect::<Result<Vec<_>>>()?, Some(client))
            }
        };
        keys.iter().try_for_each(|(key, _)| hashing::check(key.algorithm(), &args.context))?;
        Ok(Self { args, keys, server })
    }

    async fn report(&mut self, file: &Path) -> Result<bool> {
        let Args { key, public_key, output, .. } = self.args;
        let signature_path = (self.args.signature.clone().or_else(|| files::signature_path(file)))
            .context("standard input needs --signature")?;
        if !files::is_standard(file) {
            file.metadata().with_context(|| files::cannot_read(file))?;
        }
        let version = self.find_signer(file, &signature_path).await?;

        let signer = match (public_key, version) {
            (Some(path), _) if self.keys.len() > 1 => format!("a key in {}", files::name(path)),
            (Some(path), _) => format!("the key in {}", files::name(path)),
            (None, Some(version)) => format!("{key} (version {version})"),
            (None, None) => key.clone(),
        };
        let (name, signature_path) = (files::name(file), files::name(&signature_path));
        let text = match version {
            Some(_) => format!("Valid: {name} was signed by {signer}"),
            None => format!("INVALID: {signature_path} is not a signature of {name} by {signer}"),
        };
        let (valid, version) = (version.is_some(), version.unwrap_or(0));
        output.print(&Verdict { file: &file.to_string_lossy(), valid, version }, &text)?;
        Ok(valid)
    }

    /// The version of the key under which the signature is valid.
    async fn find_signer(&mut self, file: &Path, signature_path: &Path) -> Result<Option<u32>> {
        let Self { args, keys, server } = self;
        let saved = files::read_small(signature_path)?;
        let signature = match files::raw_or_base64(saved) {
            Ok(signature) => signature,
            Err(fault) => {
                output::warn(format_args!("{} {fault}", files::name(signature_path)));
                return Ok(None);
            }
        };
        let fitting: Vec<_> = keys.iter().filter(|(key, _)| fits(key, &signature)).collect();
        if fitting.is_empty() {
            let algorithm = keys[0].0.algorithm();
            output::warn(format_args!(
                "{} holds {} bytes, and a signature of {algorithm} has {}{}",
                files::name(signature_path),
                signature.len(),
                if algorithm.is_ml_dsa() { "" } else { "at most " },
                algorithm.max_signature_len().unwrap_or(0),
            ));
            return Ok(None);
        }
        // Every ML-DSA key hashes the file anew, so where it can be read twice the newest goes alone.
        let read_twice = fitting[0].0.algorithm().is_ml_dsa() && !files::is_standard(file);
        let (first, rest) = fitting.split_at(usize::from(read_twice && file.is_file()));
        for pass in [first, rest].into_iter().filter(|pass| !pass.is_empty()) {
            let keys: Vec<_> = pass.iter().map(|(key, _)| key).collect();
            let reduced = hashing::reduce(file, &keys, &args.context)?;
            for ((key, version), reduced) in pass.iter().zip(&reduced) {
                let valid = match server {
                    None => {
                        let input = reduced.input(&args.context);
                        key.algorithm().check_input(input)?;
                        key.verify(input, &signature, Backend::detect()).is_ok()
                    }
                    Some(client) => {
                        let request = request(args, *version, reduced, &signature);
                        let outcome = client.signing.verify(request).await;
                        client::file_reply(outcome, key.algorithm())?.valid
                    }
                };
                if valid {
                    return Ok(Some(*version));
                }
            }
        }
        Ok(None)
    }
}

/// Whether the signature's length leaves it a chance under the key.
fn fits(key: &PublicKey, signature: &[u8]) -> bool {
    let longest = key.algorithm().max_signature_len().unwrap_or(0);
    signature.len() == longest || (signature.len() < longest && !key.algorithm().is_ml_dsa())
}

fn request(args: &Args, version: u32, reduced: &Reduced, signature: &[u8]) -> VerifyRequest {
    let SignRequest { message, mu, digest, hash, context, .. } = reduced.request(&args.context);
    let (key, signature) = (args.key.clone(), signature.to_vec().into());
    let rest = VerifyRequest { key, version, signature, ..Default::default() };
    VerifyRequest { message, mu, digest, hash, context, ..rest }
}
