//! The public surface as sorted lists of facts, to which lines are only ever added.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

pub(crate) const HOW_TO_RECORD: &str =
    "RECORD_ADDITIONS=1 cargo test --workspace compatibility -- --include-ignored";

pub(crate) fn path(name: &str) -> PathBuf {
    // The directory is a symbolic link in the repository, and a copy in the published crate.
    Path::new(env!("CARGO_MANIFEST_DIR")).join("compatibility").join(name)
}

pub(crate) fn is_recording() -> bool {
    env::var_os("RECORD_ADDITIONS").is_some_and(|value| value == "1")
}

/// Fails if a recorded fact no longer holds, or if one that holds is not recorded.
#[track_caller]
pub(crate) fn check(name: &str, facts: &BTreeSet<String>) {
    let recorded = fs::read_to_string(path(name)).unwrap();
    let recorded: BTreeSet<_> = recorded.lines().map(String::from).collect();
    let gone: Vec<_> = recorded.difference(facts).collect();
    assert!(gone.is_empty(), "this breaks what compatibility/{name} promises: {gone:#?}");
    let new: Vec<_> = facts.difference(&recorded).collect();
    if is_recording() {
        let text: String = facts.iter().flat_map(|fact| [fact, "\n"]).collect();
        fs::write(path(name), text).unwrap();
    } else {
        assert!(new.is_empty(), "to promise these for good, run `{HOW_TO_RECORD}`: {new:#?}");
    }
}
