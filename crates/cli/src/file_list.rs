//! The files that `sign` and `verify` are given, often by a wildcard such as `dist/*`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::{files, output};

/// Leaves out what a wildcard brings along: directories, and the signatures of listed files. A
/// `.sig` file stays in the list unless `is_signature` accepts it. A lone argument always stays.
pub(crate) fn select(arguments: &[PathBuf], is_signature: fn(&Path) -> bool) -> Result<Vec<&Path>> {
    if let [only] = arguments {
        return Ok(vec![only]);
    }
    let mut listed = Vec::new();
    for path in arguments {
        if path.is_dir() && !files::is_standard(path) {
            let name = files::name(path);
            output::warn(format_args!("{name} is a directory, so it and its files are skipped"));
        } else {
            listed.push(path.as_path());
        }
    }
    ensure!(!listed.is_empty(), "every argument is a directory; name the files in them");

    // A file comes before its signature in this order. So a signature is left out only if its own
    // file is not, and nothing escapes verification by its name.
    let mut shortest_first = listed.clone();
    shortest_first.sort_by_key(|path| path.as_os_str().len());
    let (mut signature_paths, mut skipped) = (HashSet::new(), HashSet::new());
    for path in shortest_first {
        if signature_paths.contains(path) && is_signature(path) {
            skipped.insert(path);
        } else {
            signature_paths.extend(files::signature_path(path));
        }
    }
    listed.retain(|path| !skipped.contains(path));
    Ok(listed)
}
