//! Reading keys, signatures, tokens and settings, as people save them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use zeroize::Zeroizing;

use super::path::{cannot_read, is_standard, name};

/// This is far more than any key, signature, token or configuration needs.
pub(super) const MAX_SMALL_FILE_BYTES: usize = 1 << 20;

/// Reads a file, but stops one byte past [`MAX_SMALL_FILE_BYTES`].
pub(crate) fn read_small(path: &Path) -> Result<Vec<u8>> {
    // The buffer starts large enough for a key or a token, because growing it would leave copies
    // behind.
    let mut bytes = Vec::with_capacity(64 << 10);
    let mut read = |source: &mut dyn Read| {
        source.take(MAX_SMALL_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)
    };
    let outcome = if is_standard(path) {
        read(&mut io::stdin())
    } else {
        File::open(path).and_then(|mut file| read(&mut file))
    };
    outcome.with_context(|| cannot_read(path))?;
    Ok(bytes)
}

/// Reads all of a small file, which may be a secret.
pub(crate) fn read_bounded(path: &Path) -> Result<Zeroizing<Vec<u8>>> {
    let bytes = Zeroizing::new(read_small(path)?);
    ensure!(bytes.len() <= MAX_SMALL_FILE_BYTES, "{} is larger than 1 MiB", name(path));
    Ok(bytes)
}

/// Reads UTF-8 text, and removes its byte-order mark.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let bytes = read_bounded(path)?;
    let text = str::from_utf8(&bytes).ok();
    let text = text.with_context(|| format!("{} is not UTF-8 text", name(path)))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Returns only the PEM blocks whose label ends in `label`, so that a private key in the same file is
/// never sent to a server.
pub(crate) fn read_pem_blocks(path: &Path, label: &str) -> Result<String> {
    let blocks = pem::parse_many(&*read_bounded(path)?);
    let mut blocks = blocks.with_context(|| format!("{} is damaged PEM", name(path)))?;
    blocks.retain(|block| block.tag().ends_with(label));
    ensure!(
        !blocks.is_empty(),
        "{} has no whole PEM block of type {label}; it must be PEM in UTF-8, and not DER",
        name(path)
    );
    Ok(pem::encode_many(&blocks))
}

/// Decodes a signature, ciphertext or public key. Hundreds of random bytes are never valid UTF-8,
/// so text must be base64, of either alphabet. The error is worded to follow the file's name.
pub(crate) fn raw_or_base64(saved: Vec<u8>) -> Result<Vec<u8>, &'static str> {
    // The file was only partly read, so it cannot be decoded. As raw bytes it has the wrong length.
    if saved.len() > MAX_SMALL_FILE_BYTES {
        return Ok(saved);
    }
    let Ok(text) = str::from_utf8(&saved) else {
        return if is_utf16(&saved) { Err("is UTF-16 text; save it as UTF-8") } else { Ok(saved) };
    };
    let text = text.trim_start_matches('\u{feff}').replace('-', "+").replace('_', "/");
    base64_simd::forgiving_decode_to_vec(text.as_bytes()).map_err(|_| "is text, but not base64")
}

/// Recognizes ASCII in UTF-16, as PowerShell's `>` writes it.
fn is_utf16(saved: &[u8]) -> bool {
    let units = saved.strip_prefix(b"\xff\xfe").map(|text| text.chunks(2));
    units.is_some_and(|mut units| units.all(|unit| matches!(unit, [_, 0])))
}
