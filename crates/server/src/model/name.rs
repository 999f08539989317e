//! The rule for the names of keys and tokens.

use crate::error::{Error, Result};

pub(crate) fn is_valid_name(name: &str) -> bool {
    name.len() <= 128
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

pub(crate) fn check_name(name: &str) -> Result<()> {
    if is_valid_name(name) {
        return Ok(());
    }
    Err(Error::invalid(
        "`name` must be 1 to 128 ASCII letters, digits, `.`, `_` or `-`, \
         and begin with a letter or digit",
    ))
}
