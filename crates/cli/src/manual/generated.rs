//! Keeps the tables of the manual that come from the code up to date.

use std::{env, fs, path::Path};

const HOW_TO_UPDATE: &str = "UPDATE_MANUAL=1 cargo test --workspace manual";

/// Fails unless the page has this table between the markers of `name`, or else rewrites it.
#[track_caller]
pub(crate) fn check<const N: usize>(
    page: &str,
    name: &str,
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) {
    let mut table = format!("| {} |\n{}|\n", headings.join(" | "), "|---".repeat(N));
    for row in rows {
        table += &format!("| {} |\n", row.map(|cell| cell.replace('|', "\\|")).join(" | "));
    }
    // The directory is a symbolic link in the repository, and a copy in the published crate.
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("reference").join(page);
    let text = fs::read_to_string(&path).unwrap();
    let (start, end) = (format!("<!-- generated:{name} -->\n"), "<!-- /generated -->");
    let (before, rest) = text.split_once(&start).unwrap();
    let (current, after) = rest.split_once(end).unwrap();
    if env::var_os("UPDATE_MANUAL").is_some_and(|value| value == "1") {
        fs::write(path, [before, &start, &table, end, after].concat()).unwrap();
    } else {
        assert!(current == table, "the {name} in {page} are out of date: run `{HOW_TO_UPDATE}`");
    }
}
