//! `sign dist/*` and `verify dist/*`.

use std::fs;

use super::shell;
use crate::harness::{Server, assert_mentions};

fn with_release() -> Server {
    let server = Server::start("");
    fs::create_dir_all(server.home.path("dist/b-docs")).unwrap();
    for name in ["dist/a.tar", "dist/c.zip"] {
        server.home.write(name, name);
    }
    server
}

#[test]
fn a_wildcard_signs_and_verifies_again_and_again() {
    let server = with_release();
    for line in
        ["sign dist/*", "verify dist/*", "sign dist/* --base64", "sign dist/*", "verify dist/*"]
    {
        let (stdout, stderr) = shell(&server, 0, line);
        assert_eq!(stdout.lines().count(), 2, "{stdout}");
        assert_eq!(
            stderr,
            "warning: dist/b-docs is a directory, so it and its files are skipped\n"
        );
        assert_eq!(fs::read_dir(server.home.path("dist")).unwrap().count(), 5);
    }
    server.home.write("dist/c.zip", "changed");
    assert_mentions(&shell(&server, 1, "verify dist/*").0, "INVALID: dist/c.zip.sig");
    shell(&server, 0, "sign dist/*");
    shell(&server, 0, "verify dist/*");
}

#[test]
fn no_file_escapes_verification_by_its_name() {
    let server = with_release();
    shell(&server, 0, "sign dist/*");
    for stray in ["dist/new.exe", "dist/gone.sig", "dist/b-docs.sig", "dist/a.tar.sig.sig"] {
        server.home.write(stray, "not signed");
        assert_mentions(&shell(&server, 2, "verify dist/*").1, stray);
        fs::remove_file(server.home.path(stray)).unwrap();
    }
    assert_mentions(
        &server.run(2, "verify dist/a.tar.sig"),
        "the file that was signed, dist/a.tar",
    );
}

#[test]
fn what_cannot_be_signed_is_named_before_anything_is() {
    let server = with_release();
    for command in ["sign", "verify"] {
        assert_mentions(&server.run(2, &format!("{command} dist")), "it is a directory");
        assert_mentions(&server.run(2, &format!("{command} dist dist/b-docs")), "every argument");
    }
    server.home.write("dist/c.zip.sig", "Notes, and no signature.");
    assert_mentions(&shell(&server, 2, "sign dist/*").1, "would replace it");
    assert_eq!(server.home.read("dist/c.zip.sig"), "Notes, and no signature.");
    assert!(!server.home.path("dist/a.tar.sig").exists());
}
