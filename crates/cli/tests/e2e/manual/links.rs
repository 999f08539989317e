//! Every link of the manual leads to a file and a heading, and every page can be reached.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

fn entries(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Makes a heading's anchor as GitHub does.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|each| each.is_alphanumeric() || "-_".contains(*each)).collect()
}

/// Checks a page's links, and returns the files that they lead to.
fn linked_from(page: &Path) -> BTreeSet<PathBuf> {
    let text = fs::read_to_string(page).unwrap();
    let links = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
    let check = |link: &str| {
        let (file, section) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { page.into() } else { page.with_file_name(file) };
        assert!(target.exists(), "{}: there is no {link}", page.display());
        if !section.is_empty() {
            let text = fs::read_to_string(&target).unwrap();
            let mut anchors = text.lines().filter(|line| line.starts_with("##")).map(anchor);
            assert!(anchors.any(|each| each == section), "{}: there is no {link}", page.display());
        }
        target.canonicalize().unwrap()
    };
    links.filter(|link| !link.contains("://")).map(check).collect()
}

#[test]
fn links_work_and_the_readme_lists_every_page() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap();
    let files: Vec<_> = entries(&root.join("docs")).iter().flat_map(|part| entries(part)).collect();
    let is_page = |file: &&PathBuf| file.extension().is_some_and(|ending| ending == "md");
    let pages = entries(&root).into_iter().chain(files.clone()).collect::<Vec<_>>();
    let linked: BTreeSet<_> =
        pages.iter().filter(is_page).flat_map(|page| linked_from(page)).collect();
    let index = linked_from(&root.join("README.md"));
    for file in &files {
        let list = if is_page(&file) { &index } else { &linked };
        assert!(list.contains(file), "nothing links to {}", file.display());
    }
}
