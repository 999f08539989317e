//! The paths that commands take, and the reading of small files.

mod path;
mod read;
mod wrapping;

pub(crate) use self::path::{
    STANDARD, cannot_read, is_standard, is_standard_error, is_standard_output, name, named,
    signature_path,
};
pub(crate) use self::read::{raw_or_base64, read_bounded, read_pem_blocks, read_small, read_text};
pub(crate) use self::wrapping::{Unwrapped, unwrap};
