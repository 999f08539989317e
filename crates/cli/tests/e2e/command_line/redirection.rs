//! A status line never shares a file with a command's output.

use super::shell;
use crate::harness::{Home, Server, assert_mentions, expect};

/// Ways to send a command's output to the file `out` through a standard stream.
const REDIRECTIONS: [&str; 8] = [
    "--out - > out",
    "--out /dev/stdout > out",
    "--out /dev/stdout > out 2>&1",
    "--out /dev/stdout | cat > out",
    "--out /dev/fd/1 > out",
    "--out out > out",
    "--out ./out >> out",
    "--out /dev/stderr 2> out",
];

#[test]
fn output_through_a_standard_stream_is_exactly_the_output() {
    let server = Server::start("");
    server.home.write("m", "text");
    server.run(0, "key create kem --algorithm ML-KEM-768");
    for (number, redirection) in REDIRECTIONS.into_iter().enumerate() {
        let output_of = |command: &str| {
            server.home.write("out", "");
            shell(&server, 0, &format!("{command} {redirection}"));
            server.bytes_of("out")
        };
        for command in [
            "sign m --deterministic",
            "sign m --deterministic --base64",
            "key public",
            "key public --format der",
        ] {
            let clean = server.client(&format!("{command} --out -")).output().unwrap().stdout;
            assert!(output_of(command) == clean, "{command} {redirection}");
        }
        for command in ["key csr default", "key certificate default"] {
            let text = String::from_utf8(output_of(command)).unwrap();
            assert!(text.starts_with("-----BEGIN") && text.ends_with("-----\n"), "{text}");
        }
        let ciphertext = output_of(&format!("encapsulate --key kem --secret-out sent{number}"));
        assert_eq!(ciphertext.len(), 1088, "{redirection}");
        server.run(0, &format!("decapsulate out --key kem --secret-out received{number}"));
        assert_eq!(
            server.bytes_of(&format!("sent{number}")),
            server.bytes_of(&format!("received{number}"))
        );
    }
}

#[test]
fn no_file_that_sign_reads_or_writes_gets_a_status_line() {
    let server = Server::start("");
    for name in ["a", "b"] {
        server.home.write(name, name);
    }
    for line in ["sign a > a.sig", "sign a b > a.sig", "sign b - < a > a.sig"] {
        shell(&server, 0, line);
        assert_eq!(server.bytes_of("a.sig").len(), 3309, "{line}");
        server.run(0, "verify a");
    }
    shell(&server, 0, "sign a --base64 --out /dev/stdout >> log");
    shell(&server, 0, "sign b --base64 --out /dev/stdout >> log");
    assert_eq!(server.home.read("log").lines().count(), 2, "appending does not truncate");
    assert_mentions(&shell(&server, 2, "sign a b >> b").1, "standard output would change it");
    assert_eq!(server.home.read("b"), "b");
}

#[test]
fn a_secret_is_not_mixed_into_other_output() {
    let server = Server::start("");
    server.run(0, "key create kem --algorithm ML-KEM-768 --exportable");
    for (command, cause) in [
        ("encapsulate --key kem --out /dev/stdout", "give --secret-out"),
        ("encapsulate --key kem --out sent --secret-out /dev/stdout", "is standard output"),
        ("token create t --grant admin --out /dev/stdout", "is standard output"),
        ("key export kem --out out", "is standard output"),
        ("backup /dev/stdout", "not overwritten"),
        ("master-key generate /dev/stdout", "not overwritten"),
        ("recover-admin --out /dev/stdout", "not overwritten"),
    ] {
        assert_mentions(&shell(&server, 2, &format!("{command} > out")).1, cause);
        assert_eq!(server.home.read("out"), "", "{command}");
    }
    assert_eq!(server.run(0, "key export kem --out /dev/stdout"), server.run(0, "key export kem"));
}

#[test]
fn the_welcome_stays_out_of_an_audit_log_on_standard_output() {
    let server = Home::new().serve("--audit-log /dev/stdout");
    server.run(0, "key rotate default");
    expect(0, &mut server.stop().lattisign("audit verify stdout"));
}
