//! Paths in arguments and in messages.

use std::io;
use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};
use same_file::Handle;

/// The path that stands for standard input or output.
pub(crate) const STANDARD: &str = "-";

pub(crate) fn is_standard(path: &Path) -> bool {
    path.as_os_str() == STANDARD
}

/// Whether writing to `path` writes to standard output. Besides `-` and `/dev/stdout`, that is true
/// of the file to which the shell has redirected it.
pub(crate) fn is_standard_output(path: &Path) -> bool {
    is_standard(path) || is_open_as(path, Handle::stdout())
}

pub(crate) fn is_standard_error(path: &Path) -> bool {
    is_open_as(path, Handle::stderr())
}

/// The path is not opened, because opening a pipe may block.
#[cfg(unix)]
fn is_open_as(path: &Path, stream: io::Result<Handle>) -> bool {
    use std::os::unix::fs::MetadataExt;
    let (Ok(file), Ok(stream)) = (path.metadata(), stream) else { return false };
    (file.dev(), file.ino()) == (stream.dev(), stream.ino())
}

#[cfg(not(unix))]
fn is_open_as(path: &Path, stream: io::Result<Handle>) -> bool {
    path.is_file()
        && matches!((Handle::from_path(path), stream), (Ok(file), Ok(stream)) if file == stream)
}

/// The parser for a path that cannot be standard input or output.
pub(crate) fn named() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| {
        if is_standard(&path) {
            Err("this needs a real file, not standard input or output")
        } else {
            Ok(path)
        }
    })
}

/// Formats a path for a message. Control characters are escaped, so that a name cannot forge a line
/// such as a verdict.
pub(crate) fn name(path: &Path) -> String {
    match path.to_string_lossy() {
        _ if is_standard(path) => "standard input".into(),
        name if name.contains(char::is_control) => format!("{name:?}"),
        name => name.into(),
    }
}

pub(crate) fn signature_path(file: &Path) -> Option<PathBuf> {
    (!is_standard(file)).then(|| file.with_added_extension("sig"))
}

pub(crate) fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", name(path))
}
