//! Paths in arguments and in messages.

use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};

/// The path that stands for standard input or output.
pub(crate) const STANDARD: &str = "-";

pub(crate) fn is_standard(path: &Path) -> bool {
    path.as_os_str() == STANDARD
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
