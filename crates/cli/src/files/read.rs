//! Reading keys, signatures, tokens and settings, as people save them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use zeroize::Zeroizing;

use super::{cannot_read, is_standard, name};

/// Far above any key, signature, token or configuration.
const LONGEST_SMALL_FILE: usize = 1 << 20;

/// The file, cut one byte past [`LONGEST_SMALL_FILE`].
pub(crate) fn read_small(path: &Path) -> Result<Vec<u8>> {
    // Room for a key or a token from the start: growing would leave copies of it behind.
    let mut bytes = Vec::with_capacity(64 << 10);
    let mut read =
        |source: &mut dyn Read| source.take(LONGEST_SMALL_FILE as u64 + 1).read_to_end(&mut bytes);
    match is_standard(path) {
        true => read(&mut io::stdin()),
        false => File::open(path).and_then(|mut file| read(&mut file)),
    }
    .with_context(|| cannot_read(path))?;
    Ok(bytes)
}

/// All of a small file, which may be a secret.
pub(crate) fn read_bounded(path: &Path) -> Result<Zeroizing<Vec<u8>>> {
    let bytes = Zeroizing::new(read_small(path)?);
    ensure!(bytes.len() <= LONGEST_SMALL_FILE, "{} is larger than 1 MiB", name(path));
    Ok(bytes)
}

/// UTF-8 text, without its byte-order mark.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let bytes = read_bounded(path)?;
    let text = str::from_utf8(&bytes).ok();
    let text = text.with_context(|| format!("{} is not UTF-8 text", name(path)))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// A signature, ciphertext or public key. Hundreds of their raw bytes are never valid UTF-8, so text
/// is base64, of either alphabet. The error follows the file's name.
pub(crate) fn raw_or_base64(saved: Vec<u8>) -> Result<Vec<u8>, &'static str> {
    // It was cut, so its rest is unknown. As raw bytes it has the wrong length.
    if saved.len() > LONGEST_SMALL_FILE {
        return Ok(saved);
    }
    let Ok(text) = str::from_utf8(&saved) else {
        return if is_utf16(&saved) { Err("is UTF-16 text; save it as UTF-8") } else { Ok(saved) };
    };
    let text = text.trim_start_matches('\u{feff}').replace('-', "+").replace('_', "/");
    base64_simd::forgiving_decode_to_vec(text.as_bytes()).map_err(|_| "is text, but not base64")
}

/// ASCII as PowerShell's `>` writes it.
fn is_utf16(saved: &[u8]) -> bool {
    let units = saved.strip_prefix(b"\xff\xfe").map(|text| text.chunks(2));
    units.is_some_and(|mut units| units.all(|unit| matches!(unit, [_, 0])))
}
