//! Keys, signatures and certificates exchanged with OpenSSL and Python's `cryptography`.

use crate::harness::{Server, assert_mentions, expect};

const SETS: [&str; 3] = ["ML-DSA-44", "ML-DSA-65", "ML-DSA-87"];

impl Server {
    /// Runs `openssl`, which must succeed, and returns its standard output and standard error.
    #[track_caller]
    pub(crate) fn openssl(&self, arguments: &str) -> String {
        let output =
            self.home.command("openssl").args(arguments.split_whitespace()).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "openssl {arguments}\n{text}");
        text
    }
}

#[test]
#[ignore = "needs OpenSSL 3.5"]
fn openssl_and_we_take_each_others_keys_and_signatures() {
    let server = Server::start("");
    server.home.write("file", "message\r\n");
    for set in SETS {
        server.run(0, &format!("key create {set} --algorithm {set} --exportable"));
        server.run(0, &format!("key export {set} --out {set}.key"));
        server.run(0, &format!("key public {set} --out ours.pem"));
        let derived = server.openssl(&format!("pkey -in {set}.key -pubout"));
        assert_eq!(derived, server.home.read("ours.pem"));

        for form in ["seed-only", "priv-only", "seed-priv"] {
            let form_of = format!("-provparam ml-dsa.output_formats={form}");
            server.openssl(&format!("genpkey -algorithm {set} {form_of} -out theirs.key"));
            server.openssl("pkey -in theirs.key -pubout -out theirs.pem");
            server.run(0, &format!("key import {set}-{form} theirs.key --exportable"));
            assert_eq!(
                server.run(0, &format!("key public {set}-{form}")),
                server.home.read("theirs.pem")
            );
            server.home.write("back.key", server.run(0, &format!("key export {set}-{form}")));
            assert_eq!(server.openssl("pkey -in back.key -pubout"), server.home.read("theirs.pem"));
        }

        let longest = "c".repeat(255);
        for context in ["", "v1", &longest] {
            let (ours, theirs) = match context {
                "" => Default::default(),
                _ => (format!("--context {context}"), format!("-pkeyopt context-string:{context}")),
            };
            server.run(0, &format!("sign file --key {set} {ours}"));
            server.openssl(&format!(
                "pkeyutl -verify -rawin -pubin -inkey ours.pem -in file -sigfile file.sig {theirs}"
            ));
            server.openssl(&format!(
                "pkeyutl -sign -rawin -inkey theirs.key -in file -out file.sig {theirs}"
            ));
            server.run(0, &format!("verify file --public-key theirs.pem {ours}"));
            server.run(0, &format!("verify file --key {set}-seed-priv {ours}"));
            server.run(1, "verify file --public-key theirs.pem --context other");
        }
    }
}

#[test]
#[ignore = "needs OpenSSL 3.5"]
fn openssl_and_we_read_each_others_protected_keys() {
    let server = Server::start("");
    server.home.write("password", "pässword\n");
    server.openssl("genpkey -algorithm ML-DSA-44 -out plain.key");
    let public = server.openssl("pkey -in plain.key -pubout");
    let protect = |how: &str| {
        server.openssl(&format!("pkcs8 -topk8 -in plain.key -passout file:password -out key {how}"))
    };
    let import = |status, name: &str| {
        server.run(status, &format!("key import {name} key --password-file password --exportable"))
    };
    let ways = ["-v2 aes128 -outform DER", "-v2 des3 -v2prf hmacWithSHA1", "-scrypt", ""];
    for (number, how) in ways.into_iter().enumerate() {
        protect(how);
        import(0, &format!("k{number}"));
        assert_eq!(server.run(0, &format!("key public k{number}")), public, "{how}");
    }
    let text = server.home.read("key");
    server.home.write("key", format!("\u{feff}Ours\r\n{}", text.replace('\n', "\r\n\r\n")));
    import(0, "as-saved");
    for (guess, cause) in [("guess", "is wrong, or"), ("pässword ", "white space"), ("", "empty")]
    {
        let mut wrong = server.client("key import refused key");
        assert_mentions(&expect(2, wrong.env("LATTISIGN_KEY_PASSWORD", guess)), cause);
    }
    protect("-v1 PBE-MD5-DES -provider legacy -provider default");
    assert_mentions(&import(2, "refused"), "`openssl pkcs8 -topk8 -provider legacy");

    server.run(0, "key export k0 --out ours.key --password-file password");
    assert_eq!(server.openssl("pkey -in ours.key -passin file:password -pubout"), public);
}

#[test]
#[ignore = "needs OpenSSL 3.5"]
fn every_output_format_of_openssl_imports() {
    let server = Server::start("");
    for set in SETS.into_iter().chain(["ML-KEM-512", "ML-KEM-768", "ML-KEM-1024"]) {
        server.openssl(&format!("genpkey -algorithm {set} -out plain.key"));
        let public = server.openssl("pkey -in plain.key -pubout");
        for form in ["seed-priv", "seed-only", "priv-only", "oqskeypair", "bare-seed", "bare-priv"]
        {
            let choice = format!("-provparam {}.output_formats={form}", set[..6].to_lowercase());
            for (encoding, flags) in [("pem", "-text"), ("der", "-outform DER")] {
                server.openssl(&format!("pkey -in plain.key {choice} {flags} -out key"));
                let name = format!("{set}-{form}-{encoding}");
                server.run(0, &format!("key import {name} key"));
                assert_eq!(server.run(0, &format!("key public {name}")), public, "{name}");
            }
        }
    }
}

#[test]
#[ignore = "needs OpenSSL 3.5"]
fn every_cipher_and_hash_of_openssl_imports() {
    let server = Server::start("");
    server.home.write("password", "pässword\n");
    server.openssl("genpkey -algorithm ML-DSA-44 -out plain.key");
    let public = server.openssl("pkey -in plain.key -pubout");
    let succeeds = |arguments: &str| {
        let mut openssl = server.home.command("openssl");
        openssl.args(arguments.split_whitespace()).output().unwrap().status.success()
    };

    let list = server.openssl("enc -list");
    let ciphers = list.split_whitespace().filter_map(|word| word.strip_prefix('-'));
    let hashes = "hmacWithMD5 hmacWithSHA1 hmacWithSHA224 hmacWithSHA384 hmacWithSHA512 \
        hmacWithSHA512-224 hmacWithSHA512-256 id-hmacWithSHA3-224 id-hmacWithSHA3-256 \
        id-hmacWithSHA3-384 id-hmacWithSHA3-512 hmacWithSM3 HMAC-MD5 HMAC-SHA1";
    let others = [
        "-v1 PBE-SHA1-3DES",
        "-v1 PBE-SHA1-2DES",
        "-saltlen 64",
        "-scrypt -scrypt_N 16 -saltlen 64",
    ];
    let ways = (ciphers.map(|cipher| (format!("-v2 {cipher}"), false)))
        .chain(hashes.split(' ').map(|hash| (format!("-v2 aes256 -v2prf {hash}"), true)))
        .chain(others.map(|how| (how.to_owned(), true)));
    let mut imported = 0;
    for (how, must_succeed) in ways {
        // This form's length is a multiple of 8, which key wrap without padding needs.
        let is_written = succeeds(&format!(
            "pkcs8 -topk8 -in plain.key -provparam ml-dsa.output_formats=bare-priv \
             -passout file:password -out key {how}"
        ));
        // OpenSSL lists ciphers that it cannot use for keys.
        if !(is_written && succeeds("pkey -in key -passin file:password -noout")) {
            assert!(!must_succeed, "{how}");
            continue;
        }
        if how.ends_with("des3-wrap") || how.ends_with("CMS3DESwrap") {
            let refusal = server.run(2, "key import refused key --password-file password");
            assert_mentions(&refusal, "a cipher that is not supported");
            continue;
        }
        let name = format!("k{imported}{}", how.replace(' ', "_"));
        server.run(0, &format!("key import {name} key --password-file password"));
        assert_eq!(server.run(0, &format!("key public {name}")), public, "{how}");
        imported += 1;
    }
    assert!(imported >= 90, "OpenSSL wrote only {imported} files");
}

#[test]
#[ignore = "needs OpenSSL 3.5"]
fn openssl_accepts_our_requests_and_certificates() {
    let server = Server::start("");
    server.home.write("file", "message");
    server.openssl("req -x509 -newkey ed25519 -noenc -subj /CN=Root -keyout ca.key -out ca.crt");
    for set in SETS {
        server.run(0, &format!("key create {set} --algorithm {set}"));
        server.run(0, &format!("sign file --key {set}"));
        let names = "--subject CN=Releases,O=Example --san dns:example.com --san ip:192.0.2.1";
        server.run(0, &format!("key csr {set} {names} --out request"));
        assert_mentions(&server.openssl("req -in request -verify -noout"), "verify OK");
        server.openssl(
            "x509 -req -in request -CA ca.crt -CAkey ca.key -copy_extensions copy -out issued",
        );
        server.openssl(
            "verify -CAfile ca.crt -verify_hostname example.com -verify_ip 192.0.2.1 issued",
        );
        server.home.write("chain", server.home.read("issued") + &server.home.read("ca.crt"));
        server.run(0, "verify file --public-key chain");

        server.run(0, &format!("key certificate {set} {names} --ca --ttl 2d --out own"));
        server.openssl("verify -x509_strict -check_ss_sig -CAfile own own");
        let subject =
            server.openssl("x509 -in own -noout -subject -nameopt RFC2253 -checkend 86400");
        assert_mentions(&subject, "subject=CN=Releases,O=Example");
        server.openssl("x509 -in own -outform DER -out own.der");
        server.run(0, "verify file --public-key own.der");
        server.openssl("x509 -in own -addtrust codeSigning -text -out trusted");
        server.run(0, "verify file --public-key trusted");
    }
}

#[test]
#[ignore = "needs OpenSSL 3.5"]
fn openssl_and_we_agree_on_shared_secrets() {
    let server = Server::start("");
    for set in ["ML-KEM-512", "ML-KEM-768", "ML-KEM-1024"] {
        server.openssl(&format!("genpkey -algorithm {set} -out theirs.key"));
        server.run(0, &format!("key import {set} theirs.key"));
        server.run(0, &format!("key public {set} --out ours.pem"));
        server.openssl("pkeyutl -encap -pubin -inkey ours.pem -out ciphertext -secret theirs");
        server.run(0, &format!("decapsulate ciphertext --key {set} --secret-out {set}.1"));
        assert_eq!(server.bytes_of("theirs"), server.bytes_of(&format!("{set}.1")));

        server.run(0, &format!("encapsulate --key {set} --out {set}.sent --secret-out {set}.2"));
        server.openssl(&format!("pkeyutl -decap -inkey theirs.key -in {set}.sent -secret theirs"));
        assert_eq!(server.bytes_of("theirs"), server.bytes_of(&format!("{set}.2")));
    }
}

#[test]
#[ignore = "needs OpenSSL 3.5"]
fn openssls_other_keys_are_called_by_their_names() {
    let server = Server::start("");
    for (algorithm, name) in [
        ("RSA -pkeyopt rsa_keygen_bits:1024", "RSA key of 1024 bits, which is too weak"),
        ("RSA -pkeyopt rsa_keygen_bits:2560", "2560 bits, which is not supported"),
        ("RSA-PSS", "restricted to one padding"),
        ("EC -pkeyopt ec_paramgen_curve:P-224", "P-224, which is too weak"),
        ("EC -pkeyopt ec_paramgen_curve:secp256k1", "secp256k1"),
        ("EC -pkeyopt ec_paramgen_curve:P-256 -pkeyopt ec_param_enc:explicit", "name its curve"),
        ("Ed448", "Ed448"),
    ] {
        server.openssl(&format!("genpkey -algorithm {algorithm} -out key"));
        for encoding in ["PEM", "DER"] {
            server.openssl(&format!("pkey -in key -outform {encoding} -out private"));
            assert_mentions(&server.run(2, "key import refused private"), name);
            server.openssl(&format!("pkey -in key -outform {encoding} -pubout -out public"));
            assert_mentions(&server.run(2, "verify key --public-key public"), name);
        }
    }
}

#[test]
#[ignore = "needs python3 with cryptography 51"]
fn python_and_we_take_each_others_keys_and_signatures() {
    let server = Server::start("");
    server.home.write("file", "message\r\n");
    for set in SETS {
        server.run(0, &format!("key create {set} --algorithm {set} --exportable"));
        server.home.write("ours.key", server.run(0, &format!("key export {set}")));
        server.run(0, &format!("key public {set} --out ours.pem"));
        server.run(0, &format!("sign file --key {set} --out ours.sig"));
        server.run(0, &format!("sign file --key {set} --out ours.v1.sig --context v1"));
        expect(0, server.home.command("python3").args(["-c", include_str!("interop.py")]));

        server.run(0, "verify file --public-key theirs.pem --signature theirs.sig");
        server.run(0, "verify file --public-key theirs.pem --signature theirs.v1.sig --context v1");
        server.run(1, "verify file --public-key theirs.pem --signature theirs.v1.sig");
        for file in ["theirs.key", "protected.key"] {
            let mut import =
                server.client(&format!("key import {set}-{file} {file} --algorithm {set}"));
            expect(0, import.env("LATTISIGN_KEY_PASSWORD", "password"));
            server.run(0, &format!("verify file --key {set}-{file} --signature theirs.sig"));
        }
    }
}
