//! `lattisign verify`.

mod diagnosis;
mod envelope;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lattisign_client::{Content, Envelope, Verifier, internal};
use lattisign_core::Algorithm;
use serde::Serialize;

use self::diagnosis::OtherInput;
use self::envelope::Details;
use crate::connection::Connection;
use crate::output::{self, Output};
use crate::signing_options::SigningOptions;
use crate::{content, file_list, files, key_file};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lattisign verify image.tar
  lattisign verify app.deb app.rpm --public-key release.pem --context 'release 1.4'
  tar c src | lattisign verify - --signature src.tar.sig --key release
  lattisign verify old.bin --public-key old.raw --algorithm Dilithium3

Exit status: 0 every signature is valid, 1 one is invalid, 2 one could not be checked.")]
pub(crate) struct Args {
    /// The files that were signed; `-` is standard input. Directories, and the signatures of the
    /// other files, are skipped
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The signature of a single file: CMS, DSSE or SSH; or else raw, in base64, hex or PEM, after
    /// `vault:v1:`, or in a JSON reply [default: FILE.sig]
    #[arg(long, value_name = "FILE")]
    signature: Option<PathBuf>,
    /// The stored key to check against
    #[arg(long, value_name = "NAME", default_value = "default")]
    key: String,
    /// Check against the keys in this file, without a server: PEM, DER, a certificate, a JWK, SSH
    /// lines, or a bundle from `key public --all-versions`
    #[arg(long, value_name = "FILE", conflicts_with = "key")]
    public_key: Option<PathBuf>,
    /// The algorithm of --public-key, which a raw key needs
    #[arg(long, requires = "public_key")]
    algorithm: Option<Algorithm>,
    /// The context that the signature was made with
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    context: String,
    /// Accept only an SSH signature for this namespace [default: file]
    #[arg(long, value_name = "TEXT", conflicts_with = "context")]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    namespace: Option<String>,
    #[command(flatten)]
    options: SigningOptions,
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
    #[serde(flatten)]
    details: Option<Details>,
}

/// Returns whether every signature is valid.
pub(crate) async fn run(args: Args) -> Result<bool> {
    let single = args.files.len() == 1;
    ensure!(
        single || args.signature.is_none(),
        "--signature is for one file; several use FILE.sig"
    );
    let inputs = file_list::select(&args.files, |_| true)?;
    let mut check = Check::new(&args).await?;
    let (mut all_valid, mut unchecked) = (true, 0);
    for file in &inputs {
        match check.report(file).await {
            Ok(valid) => all_valid &= valid,
            Err(error) if single => return Err(error),
            Err(error) => {
                output::show_error(&error);
                unchecked += 1;
            }
        }
    }
    ensure!(unchecked == 0, "{unchecked} of {} files could not be checked", inputs.len());
    Ok(all_valid)
}

enum Outcome {
    /// It holds the version that signed, which is 0 for a key from a file.
    Valid(u32),
    ValidEnvelope(Details),
    Invalid,
    /// The signature is not accepted, for a cause that need not be a changed file.
    Explained(String),
}

struct Check<'a> {
    args: &'a Args,
    verifier: Verifier,
    /// What messages call the keys.
    signer: String,
    /// The text of the file with the public keys.
    key_text: String,
}

impl<'a> Check<'a> {
    async fn new(args: &'a Args) -> Result<Self> {
        let mut key_text = String::new();
        let (verifier, signer) = match &args.public_key {
            Some(path) => {
                let contents = key_file::contents(path)?;
                let keys = key_file::public_keys_in(&contents, path, args.algorithm)?;
                key_text = String::from_utf8_lossy(&contents).into();
                let article = if keys.len() > 1 { "a" } else { "the" };
                (Verifier::offline(keys), format!("{article} key in {}", files::name(path)))
            }
            None => (args.connection.open().await?.verifier(&args.key).await?, args.key.clone()),
        };
        // A key, context or option that cannot work is one error, and not a verdict on each file.
        internal::check_content(&verifier, &args.options.apply(Content::bytes(""), &args.context))?;
        Ok(Self { args, verifier, signer, key_text })
    }

    /// Prints the verdict on one file, and returns whether its signature is valid.
    async fn report(&mut self, file: &Path) -> Result<bool> {
        let signature_path = self.signature_path(file)?;
        let (name, signer) = (files::name(file), self.signer.clone());
        let saved = files::read_small(&signature_path)?;
        let outcome = match Envelope::parse(&saved) {
            Ok(Some(envelope)) => self.check_envelope(file, &signature_path, &envelope).await?,
            Ok(None) if self.args.namespace.is_some() => Outcome::Explained(format!(
                "{} is not an SSH signature",
                files::name(&signature_path)
            )),
            Ok(None) => self.check(file, &signature_path, saved).await?,
            Err(fault) => {
                output::warn(format_args!("{}: {fault}", files::name(&signature_path)));
                Outcome::Invalid
            }
        };
        let mut details = None;
        let (version, text) = match outcome {
            Outcome::ValidEnvelope(found) => {
                let found = details.insert(found);
                (
                    Some(found.version),
                    format!("Valid: {name} was signed by {}", found.describe(&signer)),
                )
            }
            Outcome::Valid(0) => (Some(0), format!("Valid: {name} was signed by {signer}")),
            Outcome::Valid(version) => {
                (Some(version), format!("Valid: {name} was signed by {signer} (version {version})"))
            }
            Outcome::Invalid => {
                let signature = files::name(&signature_path);
                (None, format!("INVALID: {signature} is not a signature of {name} by {signer}"))
            }
            Outcome::Explained(cause) => {
                if self.args.output.is_json() {
                    output::warn(&cause);
                }
                (None, format!("INVALID: {cause}"))
            }
        };
        let (valid, version) = (version.is_some(), version.unwrap_or(0));
        self.args
            .output
            .print(&Verdict { file: &file.to_string_lossy(), valid, version, details }, &text)?;
        Ok(valid)
    }

    /// Checks that the file exists, and returns where its signature is.
    fn signature_path(&self, file: &Path) -> Result<PathBuf> {
        content::check_readable(file)?;
        if let Some(path) = &self.args.signature {
            return Ok(path.clone());
        }
        let path = files::signature_path(file).context("standard input needs --signature")?;
        ensure!(
            path.exists() || file.extension().is_none_or(|extension| extension != "sig"),
            "{} has no signature of its own; if it is one, name the file that was signed, {}",
            files::name(file),
            files::name(&file.with_extension(""))
        );
        Ok(path)
    }

    async fn check_envelope(
        &mut self,
        file: &Path,
        signature_path: &Path,
        envelope: &Envelope,
    ) -> Result<Outcome> {
        let Args { context, namespace, options, .. } = self.args;
        let (name, signature_name) = (files::name(file), files::name(signature_path));
        let context = namespace.as_ref().unwrap_or(context);
        if let Some(cause) = envelope::wrong_namespace(envelope, context) {
            return Ok(Outcome::Explained(format!("{signature_name} {cause}")));
        }
        let algorithm = self.verifier.algorithms()[0];
        let verdict =
            self.verifier.verify_envelope(content::open(file, context, *options), envelope).await;
        let verdict = verdict.map_err(|error| content::explain(error, file, algorithm))?;
        if verdict.valid {
            return Ok(Outcome::ValidEnvelope(Details::new(
                &self.verifier,
                &self.key_text,
                envelope,
                verdict,
            )));
        }
        let stored = self.verifier.stored_key();
        if stored.is_none() && envelope.format_name() == "cms" {
            output::note(
                "note: --public-key must be the signer's own; `openssl cms -verify` follows a chain to a root",
            );
        }
        let withdrawn =
            stored.and_then(|key| diagnosis::withdrawn_signer(key, None, &name, &signature_name));
        Ok(withdrawn.map_or(Outcome::Invalid, Outcome::Explained))
    }

    async fn check(
        &mut self,
        file: &Path,
        signature_path: &Path,
        saved: Vec<u8>,
    ) -> Result<Outcome> {
        let Args { context, options, .. } = self.args;
        let (name, signature_name) = (files::name(file), files::name(signature_path));
        let algorithms = self.verifier.algorithms();
        let unwrapped = files::unwrap(saved, "signature")
            .and_then(|found| diagnosis::wrong_length(&found, algorithms).map_or(Ok(found), Err));
        let signature = match unwrapped {
            Ok(signature) => signature,
            Err(fault) => {
                output::warn(format_args!("{signature_name} {fault}"));
                return Ok(Outcome::Invalid);
            }
        };
        // Errors about a file's size concern the algorithm that takes it whole.
        let takes_whole = algorithms.iter().find(|algorithm| algorithm.stand_in().is_none());
        let (algorithm, content) =
            (*takes_whole.unwrap_or(&algorithms[0]), content::open(file, context, *options));
        let verdict = self.verifier.verify(content, &signature.bytes).await;
        let verdict = verdict.map_err(|error| content::explain(error, file, algorithm))?;
        if verdict.valid {
            return Ok(Outcome::Valid(verdict.version));
        }

        let signer = &self.signer;
        match diagnosis::try_other_inputs(
            &self.verifier,
            file,
            (context, *options),
            &signature.bytes,
        )
        .await
        {
            OtherInput::Valid(Some(hash)) => {
                return Ok(Outcome::Explained(format!(
                    "{signer} made {signature_name} from the {hash} digest of {name} (the pre-hash form); \
                     pass --hash {hash} to accept that"
                )));
            }
            OtherInput::Valid(None) => {
                return Ok(Outcome::Explained(format!(
                    "{signer} made {signature_name} from {name} itself and not from a digest; \
                     leave out --hash"
                )));
            }
            OtherInput::ValidClassical(found) => {
                let advice = match found.to_flags() {
                    flags if flags.is_empty() => {
                        "leave out --hash, --padding and --encoding".into()
                    }
                    flags => format!("pass {flags} to accept that"),
                };
                return Ok(Outcome::Explained(format!(
                    "{signer} made {signature_name} with other options; {advice}"
                )));
            }
            OtherInput::NotTried if options.hash.is_none() => {
                output::note("note: a signature that was made from a digest needs --hash");
            }
            OtherInput::NotTried | OtherInput::Invalid => {}
        }
        let withdrawn = self.verifier.stored_key().and_then(|key| {
            diagnosis::withdrawn_signer(key, signature.version, &name, &signature_name)
        });
        Ok(withdrawn.map_or(Outcome::Invalid, Outcome::Explained))
    }
}
