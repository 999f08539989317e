//! Reading a PIN or a token from a file.

use std::{fs::File, io::Read, path::Path};

use zeroize::Zeroizing;

const MAX_BYTES: usize = 16 << 10;

/// Returns the text without the white space and the byte-order mark around it.
pub(crate) fn read_secret(path: &Path) -> Result<Zeroizing<String>, String> {
    let mut text = Zeroizing::new(String::with_capacity(2 * MAX_BYTES));
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_string(&mut text))
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let line = text.trim_start_matches('\u{feff}').trim();
    if line.is_empty() || line.contains('\n') || text.len() > MAX_BYTES {
        return Err(format!("{} must hold one line of at most 16 KiB", path.display()));
    }
    Ok(Zeroizing::new(line.into()))
}
