//! SLH-DSA's pre-hash form, and its exchange with OpenSSL.

use lattisign_core::Algorithm;

use crate::harness::{Server, assert_mentions};

#[test]
fn a_big_file_is_signed_by_its_digest_only_when_asked() {
    let server = Server::start("--max-message-bytes 1KiB");
    server.home.write("file", [7; 5000]);
    server.run(0, "key create k --algorithm SLH-DSA-SHAKE-256f");
    assert_mentions(&server.run(2, "sign file --key k"), "with --hash SHA2-512");
    server.run(0, "sign file --key k --hash SHA2-512");
    server.run(0, "key public k --out k.pem");
    for keys in ["--key k", "--public-key k.pem"] {
        server.run(0, &format!("verify file {keys} --hash SHA2-512"));
        server.run(1, &format!("verify k.pem --signature file.sig {keys} --hash SHA2-512"));
    }
    assert_mentions(&server.run(1, "verify file --public-key k.pem"), "pass --hash SHA2-512");
}

#[test]
#[ignore = "needs bash and OpenSSL 3.5"]
fn keys_signatures_and_certificates_are_exchanged_with_openssl() {
    let server = Server::start("");
    server.home.write("file", "contents");
    server.home.write("altered", "Contents");
    // The vectors cover the other small sets, which take OpenSSL a second or more to sign with.
    let is_tried = |it: &Algorithm| it.name().ends_with('f') || it.name().ends_with("SHA2-128s");
    for set in Algorithm::all().filter(|it| it.is_slh_dsa()).filter(is_tried) {
        server.certified_key(set.name(), set.name());
        server.shell(&format!(
            "rm -f file.sig ours.pem theirs.key
            lattisign key public {set} --out ours.pem
            lattisign sign file --key {set}
            check() {{ openssl pkeyutl -verify -rawin -pubin -inkey ours.pem -sigfile file.sig -in $1; }}
            check file
            fails check altered
            openssl verify -x509_strict -check_ss_sig -CAfile {set}.crt {set}.crt
            lattisign sign file --key {set} --format cms --out {set}.cms
            openssl cms -verify -binary -inform DER -in {set}.cms -CAfile {set}.crt -content file

            openssl req -x509 -newkey {set} -noenc -keyout theirs.key -subj /CN=them -out theirs.crt
            openssl pkeyutl -sign -rawin -inkey theirs.key -pkeyopt deterministic:1 -in file -out theirs.sig
            lattisign verify file --signature theirs.sig --public-key theirs.crt
            fails lattisign verify altered --signature theirs.sig --public-key theirs.crt
            lattisign key import their-{set} theirs.key
            lattisign sign file --key their-{set} --deterministic
            cmp file.sig theirs.sig"
        ));
    }
}
