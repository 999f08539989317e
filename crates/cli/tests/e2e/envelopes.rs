//! Signature files in the formats of OpenSSH, CMS and DSSE.

use serde_json::{Value, json};

use crate::api::bytes;
use crate::harness::{Server, assert_mentions};

const SSH_ALGORITHMS: [&str; 6] =
    ["MLDSA44-Ed25519-SHA512", "Ed25519", "ECDSA-P256", "ECDSA-P384", "ECDSA-P521", "RSA-2048"];

impl Server {
    /// Makes a key that has a self-signed certificate in `NAME.crt`.
    pub(crate) fn certified_key(&self, name: &str, algorithm: &str) {
        self.run(0, &format!("key create {name} --algorithm {algorithm}"));
        self.run(0, &format!("key certificate {name} --out {name}.crt"));
        self.run(0, &format!("key set-certificate {name} {name}.crt"));
    }
}

#[test]
fn verify_reads_every_format_and_names_the_key_and_version() {
    let server = Server::start("--audit-log audit");
    server.home.write("file", "contents");
    server.home.write("altered", "Contents");
    server.run(0, "key public --out other.pem");
    for algorithm in SSH_ALGORITHMS.into_iter().chain(["ML-DSA-87", "MLDSA65-ECDSA-P256-SHA512"]) {
        server.certified_key(algorithm, algorithm);
        let formats =
            &["cms", "dsse", "ssh"][..2 + usize::from(SSH_ALGORITHMS.contains(&algorithm))];
        for format in formats {
            server.run(0, &format!("sign file --key {algorithm} --format {format} --out {format}"));
        }
        server.run(0, &format!("key rotate {algorithm} --algorithm ML-DSA-44"));
        server.run(0, &format!("key public {algorithm} --all-versions --out bundle.pem"));
        for format in formats {
            for keys in ["--public-key bundle.pem".into(), format!("--key {algorithm}")] {
                let verdict = server.run(0, &format!("verify file --signature {format} {keys}"));
                assert_mentions(
                    &verdict,
                    &format!("signed by {algorithm} (version 1, {algorithm})"),
                );
                server.run(1, &format!("verify altered --signature {format} {keys}"));
            }
            let by_certificate =
                format!("verify file --signature {format} --public-key {algorithm}.crt --json");
            let verdict: Value = serde_json::from_str(&server.run(0, &by_certificate)).unwrap();
            assert_eq!(
                (&verdict["format"], verdict["signed_at"].is_i64()),
                (&json!(format), *format == "cms")
            );
            server.run(1, &format!("verify file --signature {format} --public-key other.pem"));
            let found =
                server.run(0, &format!("audit search audit --file file --signature {format}"));
            assert_eq!(found.lines().count(), 1);
        }
    }
}

#[test]
fn an_ssh_signature_is_valid_only_in_its_namespace() {
    let server = Server::start("");
    server.certified_key("k", SSH_ALGORITHMS[0]);
    server.home.write("file", "contents");
    let legacy = "--ssh-type ssh-mldsa44-ed25519@openssh.com";
    server.run(0, &format!("sign file --key k --format ssh --namespace git {legacy}"));
    for spelling in ["", legacy] {
        server.run(0, &format!("key public k --format ssh --out k.pub {spelling}"));
        assert_mentions(
            &server.run(0, "verify file --public-key k.pub --namespace git"),
            "k (version 1",
        );
    }
    assert_mentions(&server.run(1, "verify file --key k"), "namespace \"git\", and not \"file\"");
    let saved = format!(
        "\u{feff}Signed by us:\r\n\r\n{}",
        server.home.read("file.sig").replace('\n', "\r\n")
    );
    server.home.write("saved", saved);
    server.run(0, "verify file --key k --namespace git --signature saved");
    server.run(0, "sign file --key k");
    assert_mentions(&server.run(1, "verify file --key k --namespace git"), "not an SSH signature");
}

#[test]
fn a_statement_is_wrapped_as_it_is_and_covers_its_subjects() {
    let server = Server::start("");
    server.home.write("file", "abc");
    let digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let statement = json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": "file", "digest": {"sha256": digest}}],
        "predicateType": "urn:example:test",
        "predicate": {"passed": true},
    });
    let payload =
        |file| bytes(&serde_json::from_str::<Value>(&server.home.read(file)).unwrap()["payload"]);
    server.home.write("statement", format!("\u{feff}{statement:#}"));
    server.run(0, "sign statement --format dsse");
    assert_eq!(payload("statement.sig"), format!("{statement:#}").as_bytes());
    server.run(0, "verify statement");
    assert_mentions(&server.run(0, "verify file --signature statement.sig"), "urn:example:test");

    server.home.write("predicate", statement["predicate"].to_string());
    server
        .run(0, "sign file --format dsse --predicate-type urn:example:test --predicate predicate");
    assert_eq!(serde_json::from_slice::<Value>(&payload("file.sig")).unwrap(), statement);
    for (text, cause) in [
        (statement.to_string().replace("subject", "subjects"), "missing field `subject`"),
        (format!("{statement}{}", " ".repeat(512 << 10)), "512 KiB"),
    ] {
        server.home.write("bad", text);
        assert_mentions(&server.run(2, "sign bad --format dsse"), cause);
    }
}

#[test]
fn what_a_format_cannot_hold_or_read_is_refused_with_its_cause() {
    let server = Server::start("");
    server.certified_key("k", "ECDSA-P256");
    server.home.write("file", "contents");
    for (flags, cause) in [
        ("--format ssh", "SSH has no key type for ML-DSA-65"),
        ("--format cms", "key set-certificate"),
        ("--format dsse --context a", "no context"),
        ("--format cms --key k --hash sha512", "its own hash"),
        ("--format ssh --key k --ssh-type ssh-rsa", "not the SSH type"),
        ("--format dsse --namespace a", "need --format ssh"),
        ("--format dsse --base64", "only for --format raw"),
        ("--predicate-type urn:a", "needs --format dsse"),
    ] {
        assert_mentions(&server.run(2, &format!("sign file {flags}")), cause);
    }
    for (format, name) in
        [("cms", "CMS signature"), ("dsse", "DSSE envelope"), ("ssh", "SSH signature")]
    {
        server.run(0, &format!("sign file --key k --format {format}"));
        let whole = server.bytes_of("file.sig");
        for (damaged, cause) in [
            (whole[..whole.len() - 40].to_vec(), ""),
            ([whole, vec![b'x'; 1 << 20]].concat(), "it is larger than 1 MiB"),
        ] {
            server.home.write("damaged", damaged);
            let verify = "verify file --key k --signature damaged";
            server.run(1, verify);
            assert_mentions(&server.stderr_of(verify), &format!("bad {name}: {cause}"));
        }
    }
}

#[test]
#[ignore = "needs bash, OpenSSH 10.5 and OpenSSL 3.5"]
fn openssh_and_openssl_accept_ours_and_we_accept_theirs() {
    let server = Server::start("");
    server.home.write("file", "contents\n");
    server.home.write("altered", "Contents\n");
    for algorithm in SSH_ALGORITHMS {
        server.shell(&format!(
            r#"
            lattisign key create {algorithm} --algorithm {algorithm}
            type=$(ssh -Q key | grep '^ssh-mldsa44-ed25519' | grep -v cert)
            [[ {algorithm} == MLDSA* ]] && flags="--ssh-type $type" || flags=
            echo "us $(lattisign key public {algorithm} --format ssh $flags)" > allowed
            lattisign sign file --key {algorithm} --format ssh $flags
            ssh-keygen -Y verify -f allowed -I us -n file -s file.sig < file
            fails ssh-keygen -Y verify -f allowed -I us -n file -s file.sig < altered
            "#
        ));
    }
    for algorithm in ["ML-DSA-44", "ML-DSA-87", "ECDSA-P256", "ECDSA-P521", "RSA-3072"] {
        let key = format!("cms-{algorithm}");
        server.certified_key(&key, algorithm);
        server.shell(&format!(
            "lattisign sign file --key {key} --format cms
            check() {{ openssl cms -verify -binary -inform DER -in file.sig -CAfile {key}.crt -content $1; }}
            check file
            fails check altered"
        ));
    }
    server.shell(
        r#"
        for type in mldsa44-ed25519 ed25519 'ecdsa -b 521' rsa; do
            rm -f id id.pub file.sig
            ssh-keygen -q -t $type -N '' -f id
            ssh-keygen -Y sign -f id -n file file
            lattisign verify file --public-key id.pub
            fails lattisign verify altered --signature file.sig --public-key id.pub
        done
        for type in ml-dsa-65 rsa:2048 'ec -pkeyopt ec_paramgen_curve:P-384'; do
            openssl req -x509 -newkey $type -nodes -keyout id.key -subj /CN=them -out id.crt
            for form in DER PEM; do
                openssl cms -sign -binary -md sha512 -in file -signer id.crt -inkey id.key -outform $form -out theirs
                lattisign verify file --signature theirs --public-key id.crt
                fails lattisign verify altered --signature theirs --public-key id.crt
            done
        done
        "#,
    );
}
