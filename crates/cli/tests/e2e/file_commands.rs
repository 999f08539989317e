//! `sign` and `verify`: many files, streams, rotations and every scheme.

use std::fs::{self, File};

use lattisign_core::{Algorithm, Backend, Input, PublicKey};
use serde_json::Value;

use crate::harness::{Server, assert_mentions, expect};

impl Server {
    /// Runs a client command, as [`expect`] does.
    #[track_caller]
    pub(crate) fn run(&self, status: i32, arguments: &str) -> String {
        expect(status, &mut self.client(arguments))
    }

    /// Returns what a command writes to standard error, whatever its exit status.
    pub(crate) fn stderr_of(&self, arguments: &str) -> String {
        String::from_utf8(self.client(arguments).output().unwrap().stderr).unwrap()
    }

    pub(crate) fn bytes_of(&self, file: &str) -> Vec<u8> {
        fs::read(self.home.path(file)).unwrap()
    }
}

#[test]
fn every_signing_algorithm_makes_an_ordinary_signature_of_a_file() {
    let server = Server::start("--allow-research-algorithms");
    let message: Vec<u8> = (0..200_000u32).map(|n| (n % 251) as u8).collect();
    server.home.write("file", &message);
    for algorithm in Algorithm::all_quick().filter(|algorithm| !algorithm.is_kem()) {
        let warning = server.stderr_of(&format!("key create {algorithm} --algorithm {algorithm}"));
        assert_eq!(warning.is_empty(), algorithm.warning().is_none(), "{warning}");
        assert_mentions(&warning, algorithm.warning().unwrap_or_default());
        // An empty file may be replaced. A raw key of Ed25519, RSA or SLH-DSA may not.
        server.home.write("raw", "");
        server.run(0, &format!("key public {algorithm} --format raw --out raw"));

        let mut input = Input::Message { message: &message, context: b"v1" };
        let mut sign = format!("sign file --key {algorithm} --context v1");
        if algorithm.check_input(input).is_err() {
            assert_mentions(&server.run(2, &sign), "context");
            (input, sign) = (Input::message(&message), sign.replace(" --context v1", ""));
        }
        server.run(0, &sign);
        let key = PublicKey::from_bytes(algorithm, &server.bytes_of("raw")).unwrap();
        assert_eq!(key.verify(input, &server.bytes_of("file.sig"), Backend::detect()), Ok(()));

        let verify = sign.replacen("sign", "verify", 1);
        server.run(0, &verify);
        server.run(0, &verify.replace("--key", "--public-key raw --algorithm"));
        server.run(1, &verify.replace("file", "raw --signature file.sig"));
    }
}

#[test]
fn only_a_scheme_that_takes_the_file_whole_meets_the_servers_limit() {
    let server = Server::start("--max-message-bytes 1KiB");
    server.home.write("file", [0; 1025]);
    server.run(0, "key create hybrid --algorithm MLDSA87-ECDSA-P384-SHA512");
    server.run(0, "sign file --key hybrid");
    assert_mentions(&server.run(2, "sign file --key hybrid --deterministic"), "ECDSA");

    server.run(0, "key create old --algorithm Dilithium2");
    assert_mentions(&server.run(2, "sign file --key old"), "server's --max-message-bytes");
    File::create(server.home.path("huge")).unwrap().set_len((1 << 30) + 1).unwrap();
    assert_mentions(&server.run(2, "sign huge --key old"), "larger than 1 GiB");
}

#[test]
fn several_files_are_signed_with_a_sign_grant_and_verified_one_by_one() {
    let server = Server::start("");
    server.run(0, "token create ci --grant sign:default --out ci.token");
    for name in ["a", "b", "c"] {
        server.home.write(name, name);
    }
    assert_mentions(&server.run(2, "sign a absent"), "cannot read absent");
    assert!(!server.home.path("a.sig").exists());
    let signed = server.run(0, "sign a b c --token-file ci.token --json");
    let files =
        signed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["file"].clone());
    assert_eq!(files.collect::<Vec<_>>(), ["a", "b", "c"]);
    server.run(0, "verify a b c");

    server.home.write("b", "changed");
    let verdicts = server.run(1, "verify a b c");
    assert!(verdicts.lines().map(|line| line.starts_with("Valid")).eq([true, false, true]));
    assert_mentions(&server.run(2, "verify absent b"), "1 of 2 files");

    let signature = server.bytes_of("a.sig");
    for (arguments, cause) in [
        ("sign a ./a.sig", "would replace it"),
        ("sign a b --out both", "--out takes one"),
        ("sign - -", "only one file"),
        ("verify a b --signature a.sig", "for one file"),
        ("verify - --signature -", "only one file"),
        ("verify -", "needs --signature"),
    ] {
        assert_mentions(&server.run(2, arguments), cause);
    }
    assert_eq!(server.bytes_of("a.sig"), signature);

    // A file name that contains a line break must not forge a verdict line.
    server.home.write("b\nValid: b", "");
    let verdict = expect(1, server.client("verify --signature a.sig").arg("b\nValid: b"));
    assert_eq!(verdict.lines().count(), 1);
}

#[test]
fn standard_input_is_signed_like_the_file() {
    let server = Server::start("");
    server.home.write("file", "text\r\n");
    let piped = |arguments| {
        let mut command = server.client(arguments);
        command.stdin(File::open(server.home.path("file")).unwrap());
        command
    };
    server.run(0, "sign file --deterministic");
    let signature = server.bytes_of("file.sig");
    assert_eq!(piped("sign - --deterministic").output().unwrap().stdout, signature);
    let in_base64 = crate::api::base64(&signature);
    assert_eq!(expect(0, &mut piped("sign - --deterministic --base64")).trim_end(), in_base64);
    assert_mentions(&expect(0, &mut piped("sign - --deterministic --json")), &in_base64);
    expect(0, &mut piped("verify - --signature file.sig"));
    assert_mentions(&expect(2, &mut piped("sign - --out file")), "the file to be signed");
    assert_eq!(server.home.read("file"), "text\r\n");
}

#[test]
fn a_bundle_outlasts_rotations_and_drops_what_is_disabled() {
    let server = Server::start("");
    for name in ["1", "2", "3"] {
        server.home.write(name, name);
        server.run(0, &format!("sign {name}"));
        server.run(0, "key rotate default");
    }
    server.run(0, "key disable default --version 2");
    for keys in ["", "--public-key bundle.pem", "--public-key bundle.jwk"] {
        if let Some((_, format)) = keys.split_once('.') {
            server.run(
                0,
                &format!("key public --all-versions --format {format} --out bundle.{format}"),
            );
        }
        server.run(0, &format!("verify 1 3 {keys}"));
        server.run(1, &format!("verify 2 {keys}"));
        let mut piped = server.client(&format!("verify - --signature 1.sig {keys}"));
        expect(0, piped.stdin(File::open(server.home.path("1")).unwrap()));
    }
    assert_mentions(&server.run(0, "verify 3"), "(version 3)");
    assert_mentions(
        &server.run(2, "key public --all-versions --format der"),
        "only PEM, JWK and SSH",
    );
    server.run(0, "key disable default");
    assert_mentions(&server.run(2, "verify 1"), "disabled");
}

#[cfg(target_os = "linux")]
#[test]
fn memory_does_not_grow_with_the_file() {
    use std::io::{Read, copy, repeat};
    use std::process::Stdio;

    let server = Server::start("");
    let mut sign = server.client("sign - --out zeros.sig");
    let mut sign = sign.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    copy(&mut repeat(0).take(96 << 20), sign.stdin.as_mut().unwrap()).unwrap();
    let status = fs::read_to_string(format!("/proc/{}/status", sign.id())).unwrap();
    let kib = |name| {
        let figure = status.split_once(name).unwrap().1.split_whitespace().next();
        figure.unwrap().parse::<u32>().unwrap()
    };
    assert!(sign.wait().unwrap().success());
    // The code of the unoptimized binary, which is mapped from its file, does not count.
    assert!(kib("VmHWM:") - kib("RssFile:") < 32 << 10, "{status}");
}

#[test]
#[ignore = "needs util-linux's script"]
fn a_terminal_gets_a_progress_bar_and_no_raw_bytes() {
    let server = Server::start("");
    server.home.write("file", [0; 3 << 10]);
    assert_eq!(server.stderr_of("sign file"), "");
    let on_terminal = |status, arguments| {
        let line =
            format!("'{}' {arguments} --server http://{}", crate::harness::BINARY, server.address);
        let mut script = server.home.command("script");
        let output =
            script.env("TERM", "xterm").args(["-qec", &line, "/dev/null"]).output().unwrap();
        assert_eq!(output.status.code(), Some(status));
        String::from_utf8(output.stdout).unwrap()
    };
    assert_mentions(&on_terminal(0, "sign file"), "/3.00 KiB");
    assert_mentions(&on_terminal(2, "sign file --out -"), "--base64");
    assert_mentions(&on_terminal(2, "key public --format der"), "--out");
}

#[cfg(unix)]
#[test]
fn a_command_replaces_its_earlier_result_under_any_umask() {
    use std::os::unix::fs::PermissionsExt;

    let server = Server::start("--allow-research-algorithms");
    server.home.write("file", "text");
    let replace = |out: &str, mode, command: &str| {
        fs::set_permissions(server.home.path(out), fs::Permissions::from_mode(mode)).unwrap();
        server.run(0, &format!("{command} --out {out}"));
    };
    for empty in ["file.sig", "signature", "public", "csr", "certificate"] {
        server.home.write(empty, "");
    }
    for key in ["ML-DSA-44", "Dilithium3", "MLDSA65-ECDSA-P256-SHA512", "BLISS-I"] {
        server.run(0, &format!("key create {key} --algorithm {key}"));
        for form in ["", "--base64", ""] {
            replace("file.sig", 0o600, &format!("sign file --key {key} {form}"));
            replace("signature", 0o600, &format!("sign file --key {key} {form}"));
        }
    }
    replace("file.sig", 0o600, "sign file");
    server.home.write("file.sig", "damaged");
    replace("file.sig", 0o644, "sign file");
    server.run(0, "verify file");

    server.run(0, "key create kem --algorithm ML-KEM-1024");
    for form in ["pem", "der", "jwk", "raw", "pem --all-versions", "jwk --all-versions"] {
        replace("public", 0o600, &format!("key public --format {form}"));
    }
    for command in ["csr", "csr", "certificate", "certificate"] {
        replace(command, 0o600, &format!("key {command} default"));
    }
    replace("public", 0o600, "key public kem --format raw");
    replace("public", 0o600, "key public");

    // GCKSign-V's private keys are as long as the public keys of BLISS-0.
    server.run(0, "key create gck --algorithm GCKSign-V --exportable");
    server.run(0, "key export gck --format raw --out private");
    assert_mentions(&server.run(2, "key public --out private"), "is not a public key");
}
