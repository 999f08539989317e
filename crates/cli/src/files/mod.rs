//! The files that commands read and write.

mod read;
mod replace;
mod write;

use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};

pub(crate) use self::read::{raw_or_base64, read_bounded, read_small, read_text};
pub(crate) use self::replace::Kind;
pub(crate) use self::write::{SecretFile, write};

/// In a file's place, standard input or output.
pub(crate) const STANDARD: &str = "-";

pub(crate) fn is_standard(path: &Path) -> bool {
    path.as_os_str() == STANDARD
}

/// The parser for a path that cannot be standard input or output.
pub(crate) fn named() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| match is_standard(&path) {
        true => Err("this needs a real file, not standard input or output"),
        false => Ok(path),
    })
}

/// A path for people to read. It cannot start a line of its own, such as a false verdict.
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
