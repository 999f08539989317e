//! `lattisign verify`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lattisign_client::{Verifier, internal::has_possible_length};
use lattisign_core::{Algorithm, Input};
use serde::Serialize;

use crate::connection::Connection;
use crate::output::{self, Output};
use crate::{content, files, key_file};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lattisign verify image.tar
  lattisign verify app.deb app.rpm --public-key release.pem --context 'release 1.4'
  tar c src | lattisign verify - --signature src.tar.sig --key release
  lattisign verify old.bin --public-key old.raw --algorithm Dilithium3

Exit status: 0 every signature is valid, 1 one is invalid, 2 one could not be checked.")]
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
    let mut check = Check::new(&args).await?;
    let (mut all_valid, mut unchecked) = (true, 0);
    for file in &args.files {
        match check.report(file).await {
            Ok(valid) => all_valid &= valid,
            Err(error) if single => return Err(error),
            Err(error) => {
                output::show_error(&error);
                unchecked += 1;
            }
        }
    }
    ensure!(unchecked == 0, "{unchecked} of {} files could not be checked", args.files.len());
    Ok(all_valid)
}

struct Check<'a> {
    args: &'a Args,
    verifier: Verifier,
    /// What messages call the keys.
    signer: String,
}

impl<'a> Check<'a> {
    async fn new(args: &'a Args) -> Result<Self> {
        let (verifier, signer) = match &args.public_key {
            Some(path) => {
                let keys = key_file::public_keys(path, args.algorithm)?;
                let article = if keys.len() > 1 { "a" } else { "the" };
                (Verifier::offline(keys), format!("{article} key in {}", files::name(path)))
            }
            None => (args.connection.open().await?.verifier(&args.key).await?, args.key.clone()),
        };
        // A key or a context that cannot work is one error, and not a verdict on each file.
        let input = Input::Message { message: &[], context: args.context.as_bytes() };
        verifier.algorithms().iter().try_for_each(|algorithm| algorithm.check_input(input))?;
        Ok(Self { args, verifier, signer })
    }

    /// Prints the verdict on one file, and returns whether its signature is valid.
    async fn report(&mut self, file: &Path) -> Result<bool> {
        let signature_path = (self.args.signature.clone().or_else(|| files::signature_path(file)))
            .context("standard input needs --signature")?;
        if !files::is_standard(file) {
            file.metadata().with_context(|| files::cannot_read(file))?;
        }
        let version = self.find_signer(file, &signature_path).await?;

        let (name, signature_path) = (files::name(file), files::name(&signature_path));
        let signer = &self.signer;
        let text = match version {
            Some(0) => format!("Valid: {name} was signed by {signer}"),
            Some(version) => format!("Valid: {name} was signed by {signer} (version {version})"),
            None => format!("INVALID: {signature_path} is not a signature of {name} by {signer}"),
        };
        let (valid, version) = (version.is_some(), version.unwrap_or(0));
        self.args
            .output
            .print(&Verdict { file: &file.to_string_lossy(), valid, version }, &text)?;
        Ok(valid)
    }

    /// Returns the version under which the signature is valid, which is 0 for a key from a file.
    async fn find_signer(&mut self, file: &Path, signature_path: &Path) -> Result<Option<u32>> {
        let signature = match files::raw_or_base64(files::read_small(signature_path)?) {
            Ok(signature) => signature,
            Err(fault) => {
                output::warn(format_args!("{} {fault}", files::name(signature_path)));
                return Ok(None);
            }
        };
        let algorithms = self.verifier.algorithms();
        let algorithm = algorithms[0];
        if !algorithms.iter().any(|algorithm| has_possible_length(*algorithm, &signature)) {
            output::warn(format_args!(
                "{} holds {} bytes, and a signature of {algorithm} has {}{}",
                files::name(signature_path),
                signature.len(),
                if algorithm.is_ml_dsa() { "" } else { "at most " },
                algorithm.max_signature_len().unwrap_or(0),
            ));
            return Ok(None);
        }
        let verdict =
            self.verifier.verify(content::open(file, &self.args.context), &signature).await;
        let verdict = verdict.map_err(|error| content::explain(error, file, algorithm))?;
        Ok(verdict.valid.then_some(verdict.version))
    }
}
