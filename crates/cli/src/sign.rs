//! `lattisign sign`.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use lattisign_client::Envelope;
use same_file::Handle;
use serde_json::json;

use crate::connection::Connection;
use crate::envelope_options::{EnvelopeOptions, FormatName};
use crate::output::{self, Output, OutputKind};
use crate::signing_options::SigningOptions;
use crate::{content, file_list, files};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lattisign sign image.tar
  lattisign sign app.deb app.rpm --key release --context 'release 1.4'
  lattisign sign app.deb --key release --format cms
  tar c src | lattisign sign - --base64 --out src.tar.sig

For ML-DSA, the hybrids, ECDSA and RSA at most 64 bytes of a file go to the server, whatever its size.
Its name and SHA-256 go too, for the audit log.")]
pub(crate) struct Args {
    /// The files to sign; `-` is standard input. Directories, and the signatures of the other files,
    /// are skipped
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The key to sign with
    #[arg(long, value_name = "NAME", default_value = "default")]
    key: String,
    /// Bind the signature to this text (at most 255 bytes); verifying needs the same text
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    context: String,
    #[command(flatten)]
    options: SigningOptions,
    #[command(flatten)]
    envelope: EnvelopeOptions,
    /// Where to write the signature of a single file; `-` is standard output [default: FILE.sig,
    /// and standard output for standard input]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Write a line of base64 and not raw bytes
    #[arg(long)]
    base64: bool,
    /// Use no fresh randomness, so that equal files get equal signatures
    #[arg(long)]
    deterministic: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let Args { key, context, output, deterministic, .. } = &args;
    let (format, context) =
        (args.envelope.format()?, args.envelope.namespace.as_ref().unwrap_or(context));
    ensure!(format.is_none() || !args.base64, "--base64 is only for --format raw");
    let single = args.files.len() == 1;
    ensure!(single || args.out.is_none(), "--out takes one signature; several go to FILE.sig each");
    let inputs = file_list::select(&args.files, is_earlier_signature)?;
    let destinations = destinations(&args, &inputs)?;
    // A status line must not end up in the same file as a signature.
    let prints_status = output.is_json() || !destinations.iter().any(|out| files::is_standard(out));
    let signer = args.connection.open().await?.signer(key).await?.deterministic(*deterministic);
    let (algorithm, version) = (signer.public_key().algorithm(), signer.version());
    let kind = OutputKind::Signature(algorithm);
    destinations.iter().try_for_each(|out| kind.check(out))?;

    for (file, out) in inputs.into_iter().zip(destinations) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let content = content::open(file, context, args.options).audit_as(&name);
        let signed = match &format {
            None => signer.sign(content).await.map(|signed| signed.signature.to_vec()),
            Some(format) => {
                signer.sign_envelope(content, format).await.map(|its| its.as_bytes().into())
            }
        };
        let signature = signed.map_err(|error| content::explain(error, file, algorithm))?;
        let in_base64 = base64_simd::STANDARD.encode_to_string(&signature);

        let mut result = json!({
            "file": file.to_string_lossy(),
            "key": key,
            "version": version,
            "algorithm": algorithm.name(),
        });
        if files::is_standard(&out) && output.is_json() {
            result["signature"] = in_base64.into();
            output.print(&result, "")?;
            continue;
        }
        let line = in_base64 + "\n";
        output::write_file(&out, kind, if args.base64 { line.as_bytes() } else { &signature })?;
        if prints_status {
            result["signature_file"] = out.to_string_lossy().into();
            let (file, out) = (files::name(file), files::name(&out));
            let text = format!(
                "Signed {file} with {key} (version {version}, {algorithm}) and wrote {out}"
            );
            output.print(&result, &text)?;
        }
    }
    Ok(())
}

/// Whether an existing `FILE.sig` in the list is an earlier signature, and not a file to be signed.
fn is_earlier_signature(path: &Path) -> bool {
    // Only Ed25519 and ECDSA have shorter signatures. An empty file is what an interrupted run leaves.
    const MIN_LONG_BYTES: usize = 256;
    const SHORT_BYTES: RangeInclusive<usize> = 64..=139;
    let saved = path.is_file().then(|| files::read_small(path).ok()).flatten();
    if saved.as_ref().is_some_and(|saved| matches!(Envelope::parse(saved), Ok(Some(_)))) {
        return true;
    }
    let signature = saved.and_then(|saved| files::unwrap(saved, "signature").ok());
    signature.is_some_and(|signature| {
        let length = signature.bytes.len();
        length == 0 || length >= MIN_LONG_BYTES || SHORT_BYTES.contains(&length)
    })
}

/// Returns where each signature goes, with `-` for every name of standard output. It fails if a
/// file cannot be read or would be overwritten, so that nothing is signed then.
fn destinations(args: &Args, inputs: &[&Path]) -> Result<Vec<PathBuf>> {
    let mut canonical_inputs = HashSet::new();
    for file in inputs.iter().filter(|file| !files::is_standard(file)) {
        content::check_readable(file)?;
        ensure!(
            !(file.is_file() && files::is_standard_output(file)),
            "{} is a file to be signed, and standard output would change it",
            files::name(file)
        );
        // A pipe has no canonical path, and is left out.
        canonical_inputs.extend(file.canonicalize());
    }
    let destination = |file: &&Path| {
        let out = args.out.clone().or_else(|| files::signature_path(file));
        let out = out.unwrap_or_else(|| files::STANDARD.into());
        if files::is_standard_output(&out) {
            match args.envelope.format {
                _ if args.base64 || args.output.is_json() => {}
                FormatName::Raw => output::refuse_terminal("use --out FILE or --base64")?,
                FormatName::Cms => output::refuse_terminal("use --out FILE")?,
                FormatName::Dsse | FormatName::Ssh => {}
            }
            return Ok(files::STANDARD.into());
        }
        if out.is_file() && is_same_file(file, &out) {
            bail!("{} is the file to be signed; choose another --out", files::name(&out));
        }
        if out.canonicalize().is_ok_and(|out| canonical_inputs.contains(&out)) {
            let (file, out) = (files::name(file), files::name(&out));
            bail!(
                "{out} is among the files to be signed, and the signature of {file} would replace it"
            );
        }
        Ok(out)
    };
    inputs.iter().map(destination).collect()
}

fn is_same_file(input: &Path, out: &Path) -> bool {
    let input = if files::is_standard(input) {
        Handle::stdin()
    } else if input.is_file() {
        Handle::from_path(input)
    } else {
        // The comparison opens and closes both paths, which would end a pipe's input.
        return false;
    };
    matches!((input, Handle::from_path(out)), (Ok(input), Ok(out)) if input == out)
}
