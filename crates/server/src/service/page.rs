//! Lists, a page at a time. A page token is the last name of the page before.

use base64_simd::URL_SAFE_NO_PAD;

use crate::error::{Error, Result};
use crate::model::is_valid_name;

const DEFAULT_PAGE_SIZE: usize = 100;
pub(super) const MAX_PAGE_SIZE: usize = 1000;

pub(super) struct Page {
    pub(super) after: String,
    pub(super) size: usize,
}

impl Page {
    pub(super) fn new(size: u32, token: &str) -> Result<Self> {
        let after = (URL_SAFE_NO_PAD.decode_to_vec(token).ok())
            .and_then(|name| String::from_utf8(name).ok())
            .filter(|name| name.is_empty() || is_valid_name(name))
            .ok_or_else(|| {
                Error::invalid("`page_token` is not a `next_page_token` of this list")
            })?;
        Ok(Self {
            after,
            size: if size == 0 { DEFAULT_PAGE_SIZE } else { MAX_PAGE_SIZE.min(size as usize) },
        })
    }

    /// Cuts `items` to the page, and returns the token of the next if that leaves any out.
    pub(super) fn cut<T>(&self, items: &mut Vec<T>, name: impl Fn(&T) -> &str) -> String {
        if items.len() <= self.size {
            return String::new();
        }
        items.truncate(self.size);
        URL_SAFE_NO_PAD.encode_to_string(name(&items[self.size - 1]))
    }
}
