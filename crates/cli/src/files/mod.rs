//! The paths that commands take, and the reading of small files.

mod path;
mod read;

pub(crate) use self::path::{STANDARD, cannot_read, is_standard, name, named, signature_path};
pub(crate) use self::read::{raw_or_base64, read_bounded, read_small, read_text};
