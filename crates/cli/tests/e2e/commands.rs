//! The client commands.

use std::{fs, io::Write, process::Stdio};

use lattisign_core::{Backend, Input, PublicKey};
use serde_json::Value;

use crate::harness::{Home, Process, Server, assert_mentions, expect};

#[test]
fn a_file_too_large_to_upload_is_signed_and_verified_with_and_without_the_server() {
    let server = Server::start("--max-message-bytes 1KiB");
    let run = |status, arguments| expect(status, &mut server.client(arguments));
    let image: Vec<u8> = (0..300_001u32).map(|n| (n % 251) as u8).collect();
    server.home.write("image.tar", &image);
    assert_mentions(&run(0, "key create release --algorithm ml-dsa-87"), "ML-DSA-87");
    assert_mentions(&run(0, "sign image.tar --key release --context v1"), "image.tar.sig");
    assert_mentions(&run(0, "verify image.tar --key release --context v1"), "Valid");
    assert_mentions(&run(1, "verify image.tar --key release"), "INVALID");
    let verdict = r#"{"file":"image.tar","valid":false,"version":0}"#;
    assert_eq!(run(1, "verify image.tar --context v1 --json").trim_end(), verdict);

    let pem = run(0, "key public release");
    let signature = fs::read(server.home.path("image.tar.sig")).unwrap();
    let whole = Input::Message { message: &image, context: b"v1" };
    assert!(
        PublicKey::from_pem(&pem).unwrap().verify(whole, &signature, Backend::portable()).is_ok()
    );

    let home = server.stop();
    home.write("key.pem", format!("\u{feff}Our key:\r\n{}\r\n", pem.replace('\n', "\r\n")));
    let offline = || home.lattisign("verify image.tar --public-key key.pem --context v1");
    expect(0, &mut offline());
    home.write("image.tar", &image[1..]);
    expect(1, &mut offline());
    home.write("key.pem", "hello");
    assert_mentions(&expect(2, &mut offline()), "key.pem");
}

#[test]
fn keys_are_shown_to_people_and_as_json() {
    let server = Server::start("");
    let run = |arguments| expect(0, &mut server.client(arguments));
    let json = |arguments| serde_json::from_str::<Value>(&run(arguments)).unwrap();
    let created = json("key create a --published --no-precompute --json");
    assert_eq!([&created["published"], &created["precompute"]], [true, false]);
    assert_eq!(json("key show a --json"), created);
    assert_eq!(json("key list --json")["keys"][0], created);
    assert_eq!(json("key public a --json")["pem"], run("key public a --version 1"));
    assert_mentions(&run("key show"), "algorithm        ML-DSA-65\n");
    let table = "NAME     ALGORITHM  VERSION  PUBLISHED  STATE    CLASSICAL VERSIONS\n\
                 a        ML-DSA-65  1        yes        enabled  none\n\
                 default  ML-DSA-65  1        no         enabled  none\n";
    assert_eq!(run("key list"), table);
}

#[test]
fn failures_exit_with_2_and_name_the_cause() {
    let server = Server::start("");
    server.home.write("file", "precious");
    server.home.write("wrong.token", "lst_wrong");
    for (arguments, cause) in [
        ("sign absent", "cannot read absent"),
        ("sign /usr", "cannot read /usr"),
        ("sign file --key missing", "no key named `missing`"),
        ("sign file --out ./file", "the file to be signed"),
        (&format!("sign file --context {}", "x".repeat(256)), "255"),
        ("verify file", "cannot read file.sig"),
        ("key create default", "exists"),
        ("key list --token-file wrong.token", "not valid"),
        ("key list --data-dir elsewhere", "LATTISIGN_TOKEN"),
        ("key list --server nonsense", "http://HOST:PORT"),
        ("bench --algorithm RSA", "ML-DSA-65"),
    ] {
        assert_mentions(&expect(2, &mut server.client(arguments)), cause);
    }
    assert_eq!(fs::read_to_string(server.home.path("file")).unwrap(), "precious");
    let token = server.token.as_ref().unwrap();
    expect(0, server.client("key list --data-dir elsewhere").env("LATTISIGN_TOKEN", token));
}

#[test]
fn bench_reports_every_operation_and_mode() {
    let mut bench = Home::new().lattisign("bench --algorithm ML-DSA-44 --backend portable --json");
    let rows: Vec<Value> = serde_json::from_str(&expect(0, bench.current_dir("/"))).unwrap();
    let names = rows.iter().map(|row| {
        assert_eq!([&row["algorithm"], &row["backend"]], ["ML-DSA-44", "portable"]);
        assert!(row["microseconds"].as_f64().unwrap() > 0.0);
        format!("{} {}", row["operation"], row["mode"]).replace('"', "")
    });
    let expected =
        "keygen cold, sign cold, sign held, sign batch, verify cold, verify held, verify batch";
    assert_eq!(names.collect::<Vec<_>>().join(", "), expected);
}

#[test]
fn a_mistyped_output_path_overwrites_no_secret() {
    let server = Server::start("");
    let run = |status, arguments: &str| expect(status, &mut server.client(arguments));
    run(0, "key create k --exportable");
    run(0, "key export k --out k.key");
    run(0, "token create t --grant sign:k --out t.token");
    run(0, "master-key generate next.key");
    run(0, "backup all.backup");
    for format in ["der", "raw", "seed"] {
        run(0, &format!("key export k --format {format} --out k.{format}"));
    }
    run(0, "key export k --out key.sig");
    // ML-KEM-1024's ciphertexts are as long as its public keys.
    run(0, "key create kem --algorithm ML-KEM-1024");
    run(0, "encapsulate --key kem --out sent --secret-out shared");
    let home = &server.home;
    home.write("own.key", crate::api::base64([0xa5; 32]) + "\n");
    home.write("k.jwk", run(0, "key public k --format jwk").replacen('{', r#"{"priv":"AA","#, 1));
    home.write("both.pem", run(0, "key certificate k") + &home.read("k.key"));
    home.write("issued.der", pem::parse(run(0, "key certificate k")).unwrap().contents());
    home.write("settings", run(0, "key public k") + "PASSWORD=secret\n");
    home.write("long.backup", [&b"lattisign backup 1\n"[..], &[0xff; 3290]].concat());
    home.write("file", "text");
    let names = "k.key k.der k.raw k.seed k.jwk key.sig both.pem settings own.key next.key t.token \
                 all.backup long.backup sent shared issued.der";
    let files = names.split(' ').map(|name| home.path(name)).chain([home.data("lattisign.db")]);
    for file in files {
        let before = fs::read(&file).unwrap();
        for command in ["sign file", "key public k", "key csr k", "key certificate k"] {
            let refusal = expect(2, server.client(command).arg("--out").arg(&file));
            assert_mentions(&refusal, "exists and is not a");
        }
        assert_eq!(fs::read(&file).unwrap(), before);
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("own.key", home.path("file.sig")).unwrap();
        assert_mentions(&run(2, "sign file"), "is not a signature");
    }
    assert_mentions(&run(2, "encapsulate --key kem --out sent"), "exists");
    assert_mentions(&run(2, "token create brief --grant sign:k --ttl 0"), "--ttl");
}

#[test]
fn a_dash_is_standard_input_once_and_never_the_name_of_a_file() {
    let server = Server::start("");
    let with_token_piped = |status, arguments| {
        let token = fs::File::open(server.home.data("admin.token")).unwrap();
        expect(status, server.client(arguments).stdin(token))
    };
    assert_mentions(&with_token_piped(0, "key public --token-file - --out -"), "PUBLIC KEY");
    for twice in [
        "sign - --base64 --token-file -",
        "key --token-file - import k --seed -",
        "key import k - --password-file -",
        "jwt verify --key k --token-file -",
        "decapsulate - --key k --token-file -",
    ] {
        assert_mentions(&with_token_piped(2, twice), "only one file");
    }
    for local in [
        "init --out",
        "backup",
        "restore",
        "master-key generate",
        "master-key rotate",
        "recover-admin --out",
        "audit verify",
    ] {
        assert_mentions(&server.run(2, &format!("{local} -")), "needs a real file");
    }
    assert!(!server.home.path("-").exists());
}

/// The client must keep polling its connection. Otherwise it would not notice that the connection
/// has closed, and its next call would fail.
#[test]
fn a_command_that_waits_for_input_lets_its_connection_close() {
    let server = Server::start("--drain-timeout 1h");
    let mut sign = server.client("jwt sign - --key k");
    let mut sign = Process(sign.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    // This is more than a pipe holds, so once the write returns, the command has connected and is
    // reading.
    sign.0.stdin.as_mut().unwrap().write_all(&vec![b' '; 1 << 19]).unwrap();
    server.stop();
    assert!(sign.0.try_wait().unwrap().is_none());
}

#[test]
fn local_commands_find_the_store_by_the_configuration_file() {
    let home = Server::start("").stop();
    home.write("server.toml", "data-dir = 'elsewhere'");
    let mut backup = home.lattisign("backup all.backup");
    assert_mentions(&expect(2, backup.env("LATTISIGN_CONFIG", "server.toml")), "elsewhere");

    // A flag overrides one setting of the file, and the other settings still apply, also in a
    // nested command.
    let data = home.data("");
    fs::rename(data.join("master.key"), home.path("old.key")).unwrap();
    expect(0, &mut home.lattisign("master-key generate new.key"));
    home.write("server.toml", "data-dir = 'elsewhere'\nmaster_key_file = ['old.key']\nworkers = 1");
    let mut rotate = home.lattisign("master-key rotate new.key --config server.toml");
    assert_mentions(&expect(0, rotate.arg("--data-dir").arg(data)), "now sealed under new.key");
}
