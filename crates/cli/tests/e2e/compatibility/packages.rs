//! A published crate must build and test from its archive alone.

use std::fs;
use std::path::Path;

#[test]
fn no_published_source_reaches_outside_its_own_directory() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let crates = fs::read_dir(root.join("crates")).unwrap().map(|entry| entry.unwrap().path());
    let published = crates.chain([root.join("proto")]).filter(|path| {
        fs::read_to_string(path.join("Cargo.toml"))
            .is_ok_and(|manifest| !manifest.contains("publish = false"))
    });
    let mut unread: Vec<_> = published.map(|path| path.join("src")).collect();
    assert!(unread.len() >= 8);
    while let Some(path) = unread.pop() {
        if path.is_dir() {
            unread.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            for line in fs::read_to_string(&path).unwrap().lines() {
                let names_a_file = ["#[path", "include", "CARGO_MANIFEST_DIR"];
                let climbs =
                    line.contains("../") && names_a_file.iter().any(|marker| line.contains(marker));
                assert!(!climbs, "use a link, which the archive follows: {path:?}: {line}");
            }
        }
    }
}
