//! The files that `sign` and `verify` read, with a progress bar.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use lattisign_client::{Code, Content, Error};
use lattisign_core::Algorithm;

use crate::files;
use crate::signing_options::SigningOptions;

/// Fails early for a file that is missing, is a directory, or may not be read.
pub(crate) fn check_readable(path: &Path) -> Result<()> {
    if files::is_standard(path) {
        return Ok(());
    }
    let metadata = path.metadata().with_context(|| files::cannot_read(path))?;
    ensure!(
        !metadata.is_dir(),
        "{}: it is a directory; name its files, or make an archive of it",
        files::cannot_read(path)
    );
    // Opening and closing a pipe would end its input.
    if metadata.is_file() {
        File::open(path).with_context(|| files::cannot_read(path))?;
    }
    Ok(())
}

pub(crate) fn open(path: &Path, context: &str, options: SigningOptions) -> Content {
    let content =
        if files::is_standard(path) { Content::reader(io::stdin()) } else { Content::file(path) };
    let progress = progress_bar(path);
    options.apply(content, context).on_progress(move |read| progress.set_position(read))
}

/// Adds the file's name to an error about its content.
pub(crate) fn explain(error: Error, path: &Path, algorithm: Algorithm) -> anyhow::Error {
    let name = files::name(path);
    let takes_whole =
        |algorithm| format!("{algorithm} has no external mu, so it takes a file whole");
    let hint = if algorithm.is_slh_dsa() { "; with --hash SHA2-512 it takes a digest" } else { "" };
    match error {
        Error::Read { kind: ErrorKind::OutOfMemory, .. } => {
            anyhow!("too little memory to hold {name} whole")
        }
        Error::Read { message, .. } => anyhow!("{}: {message}", files::cannot_read(path)),
        Error::TooLarge { algorithm, .. } => {
            anyhow!("{}, and {name} is larger than 1 GiB{hint}", takes_whole(algorithm))
        }
        // Only a file that is sent whole can be too large for the server.
        Error::Status { code: Code::OutOfRange, .. } => anyhow!(
            "{}, and this one is over the server's --max-message-bytes{hint}",
            takes_whole(algorithm)
        ),
        Error::Envelope { message, .. } => anyhow!("{name}: {message}"),
        other => other.into(),
    }
}

/// The bar is drawn only if standard error is a terminal, and is erased when it is dropped.
fn progress_bar(path: &Path) -> ProgressBar {
    let metadata = path.metadata().ok().filter(|_| !files::is_standard(path));
    let (bar, template) = match metadata.filter(|metadata| metadata.is_file()) {
        Some(metadata) => (
            ProgressBar::new(metadata.len()),
            "{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}",
        ),
        None => (ProgressBar::no_length(), "{msg} {bytes} {bytes_per_sec}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the template is valid"))
        .with_message(files::name(path))
        .with_finish(ProgressFinish::AndClear)
}
