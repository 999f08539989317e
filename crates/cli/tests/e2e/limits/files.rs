//! The limits of the files that commands read.

use super::*;
use crate::harness::{assert_mentions, expect};

fn filled(text: &str, length: usize) -> String {
    text.to_owned() + &"\n".repeat(length - text.len())
}

/// Runs `lattisign` with its data segment limited to 256 MiB.
fn run(server: &Server, status: i32, arguments: &str) -> String {
    run_within(256, server, status, arguments)
}

fn run_within(mebibytes: usize, server: &Server, status: i32, arguments: &str) -> String {
    let (mut shell, kibibytes) = (server.home.command("sh"), mebibytes << 10);
    shell.args(["-c", &format!("ulimit -d {kibibytes}; exec \"$0\" {arguments}"), BINARY]);
    expect(status, shell.env("LATTISIGN_SERVER", format!("http://{}", server.address)))
}

#[test]
fn small_files_may_have_a_mebibyte() {
    let server = capped("");
    let home = &server.home;
    home.write("data", "data");
    run(&server, 0, "sign data");
    run(&server, 0, "key create jwt --purpose jwt");
    let signature = crate::api::base64(std::fs::read(home.path("data.sig")).unwrap());
    let token = run(&server, 0, "jwt sign --key jwt --claims {} --ttl 1h");
    for (command, text) in [
        ("verify data --public-key", run(&server, 0, "key public default")),
        ("key list --token-file", server.token.clone().unwrap()),
        ("jwt verify --key jwt", token),
    ] {
        home.write("file", filled(&text, 1 << 20));
        run(&server, 0, &format!("{command} file"));
        home.write("file", filled(&text, (1 << 20) + 1));
        assert_mentions(&run(&server, 2, &format!("{command} file")), "larger than 1 MiB");
    }
    // A signature file that is too long is invalid, even if it begins with a valid signature.
    for (length, status) in [(1 << 20, 0), ((1 << 20) + 1, 1)] {
        home.write("file", filled(&signature, length));
        run(&server, status, "verify data --signature file");
    }
    for command in ["verify data --public-key", "key list --token-file", "serve --config"] {
        assert_mentions(&run(&server, 2, &format!("{command} /dev/zero")), "larger than 1 MiB");
    }
}

#[test]
fn an_envelope_of_a_file_larger_than_the_memory_is_made_and_checked() {
    let server = capped("");
    server.certified_key("k", "Ed25519");
    std::fs::File::create(server.home.path("big")).unwrap().set_len(300 << 20).unwrap();
    for format in ["cms", "dsse", "ssh"] {
        run(&server, 0, &format!("sign big --key k --format {format}"));
        run(&server, 0, "verify big --public-key k.crt");
    }
}

#[test]
fn settings_master_keys_and_backups() {
    let home = Home::new();
    home.write("settings", filled("workers = 1", (1 << 20) + 1));
    assert_mentions(&home.refusal("--config settings"), "larger than 1 MiB");
    home.write("master", "k".repeat(4097));
    assert_mentions(&home.refusal("--master-key-file master"), "4096");
    home.write("token", "t".repeat(4097));
    assert_mentions(&home.refusal("--admin-token-file token"), "4096");

    home.write("settings", filled("workers = 1", 1 << 20));
    home.write("token", "t".repeat(4096));
    home.write("master", "k".repeat(4096));
    let server = serve_after(
        home,
        "",
        "--config settings --master-key-file master --admin-token-file token",
    );
    let backup = std::fs::File::create(server.home.path("backup")).unwrap();
    backup.set_len(1 << 30).unwrap();
    let refusal = expect(2, &mut server.home.lattisign("restore backup --dry-run"));
    assert_mentions(&refusal, "not a lattisign backup");
    backup.set_len((1 << 30) + 1).unwrap();
    assert_mentions(&run(&server, 2, "restore backup --dry-run"), "over the 1 GiB");
}

#[test]
fn a_file_that_is_verified_whole_may_have_a_gibibyte() {
    let server = capped("");
    server.home.write("other", "other");
    run(&server, 0, "key create whole --algorithm Dilithium2");
    run(&server, 0, "key public whole --out whole.pub");
    run(&server, 0, "sign other --key whole");
    let verify = "verify file --public-key whole.pub --algorithm Dilithium2 --signature other.sig";
    let file = std::fs::File::create(server.home.path("file")).unwrap();
    file.set_len(1 << 30).unwrap();
    // The cap also counts a gibibyte that the allocator reserves and does not touch.
    run_within(2304, &server, 1, verify);
    assert_mentions(&run(&server, 2, verify), "too little memory to hold file whole");
    let piped = format!("{} < file", verify.replace("file", "-"));
    assert_mentions(&run(&server, 2, &piped), "too little memory to hold standard input whole");
    file.set_len((1 << 30) + 1).unwrap();
    assert_mentions(&run(&server, 2, verify), "larger than 1 GiB");
}
