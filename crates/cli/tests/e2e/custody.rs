//! A master key that an HSM, Vault or AWS KMS wraps, or that a command prints.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::api::{Rpc::*, Via::*};
use crate::harness::{Home, Server, assert_mentions, expect};
use crate::transit::real_vault::Vault;

/// A key in a KMS or an HSM, and the variables that lead to it.
#[derive(Clone)]
struct Keeper {
    uri: String,
    variables: Vec<(&'static str, String)>,
}

impl Keeper {
    fn command(&self, home: &Home, arguments: &str) -> Command {
        let mut command = home.lattisign(arguments);
        command.envs(self.variables.clone()).env("LATTISIGN_LISTEN", "127.0.0.1:0");
        command
    }

    fn run(&self, status: i32, home: &Home, arguments: &str) -> String {
        expect(status, &mut self.command(home, &arguments.replace("URI", &self.uri)))
    }

    fn serve(&self, home: Home, flags: &str) -> Server {
        let command = self.command(&home, &format!("serve {flags}"));
        home.launch(command)
    }

    fn with(&self, name: &'static str, value: &str) -> Self {
        let variables = [&self.variables[..], &[(name, value.into())]].concat();
        Self { variables, ..self.clone() }
    }

    /// Wraps a store's key, rotates to one that was never plain, and restores a backup elsewhere.
    /// It returns the restored server, whose master key is the file `new`.
    async fn through_a_stores_life(&self) -> Server {
        let server = Server::start("");
        let (signed, _) = server.sign("default").await;
        let home = server.stop();
        fs::rename(home.data("master.key"), home.path("plain")).unwrap();
        let printed = self.run(0, &home, "master-key wrap plain --with URI --out wrapped --json");
        assert_mentions(&printed, r#""master_key_file":"wrapped""#);
        assert_mentions(
            &self.run(2, &home, "master-key wrap plain --with URI --out wrapped"),
            "wrapped",
        );
        assert!(!home.read("wrapped").contains(home.read("plain").trim()));
        fs::remove_file(home.path("plain")).unwrap();
        self.run(0, &home, "master-key generate new --with URI");

        let server = self.serve(home, "--master-key-file wrapped,new");
        self.run(0, &server.home, "master-key rotate new --master-key-file wrapped");
        server.ok(Http, CreateKey, json!({"name": "later"})).await;
        self.run(0, &server.home, "backup saved --master-key-file new");

        let other = Home::new();
        other
            .write("new", format!("\u{feff}{}", server.home.read("new").replace('\n', "\r\n\r\n")));
        other.write("saved", fs::read(server.home.path("saved")).unwrap());
        other.install(&server.home.data("admin.token"), "admin.token");
        self.run(0, &other, "restore saved --master-key-file new");
        let copy = self.serve(other, "--master-key-file new");
        assert_eq!(copy.ok(Grpc, Verify, signed).await["valid"], true);
        assert!(copy.can_sign("later").await && !copy.home.data("master.key").exists());

        let fresh = Home::new();
        self.run(0, &fresh, "init --out . --with URI");
        assert!(fresh.read("master.key").starts_with("lattisign wrapped master key"));
        let server =
            self.serve(fresh, "--master-key-file master.key --admin-token-file admin.token");
        server.run(0, "sign master.key --token-file admin.token");
        copy
    }

    /// Checks that a start fails with this cause, with a store and without, and makes no key.
    fn assert_start_fails(&self, home: &Home, cause: &str) {
        let (fresh, before) = (Home::new(), home.read("new"));
        fresh.install(&home.path("new"), "master.key");
        assert_mentions(&self.run(2, home, "serve --master-key-file new"), cause);
        assert_mentions(&self.run(2, &fresh, "serve"), cause);
        assert!(!home.data("master.key").exists());
        assert_eq!(fs::read_to_string(fresh.data("master.key")).unwrap(), before);
    }
}

#[tokio::test]
#[ignore = "needs Debian's softhsm2 and opensc"]
async fn an_hsm_holds_the_master_key() {
    const MODULE: &str = "/usr/lib/softhsm/libsofthsm2.so";
    let hsm = Home::new();
    let path = |name| hsm.path(name).display().to_string();
    fs::create_dir(hsm.path("tokens")).unwrap();
    hsm.write("conf", format!("directories.tokendir = {}\n", path("tokens")));
    hsm.write("pin", "made-up\r\n");
    hsm.write("wrong-pin", "another");
    for line in [
        "softhsm2-util --init-token --free --label ours --pin made-up --so-pin made-up",
        &format!(
            "pkcs11-tool --module {MODULE} --pin made-up --keygen --key-type AES:32 --label root"
        ),
    ] {
        expect(0, hsm.command("sh").env("SOFTHSM2_CONF", path("conf")).args(["-c", line]));
    }
    let keeper = Keeper {
        uri: "pkcs11:token=ours;object=root".into(),
        variables: vec![
            ("SOFTHSM2_CONF", path("conf")),
            ("LATTISIGN_PKCS11_MODULE", MODULE.into()),
            ("LATTISIGN_PKCS11_PIN_FILE", path("pin")),
        ],
    };
    let home = keeper.through_a_stores_life().await.stop();
    keeper.with("LATTISIGN_PKCS11_PIN_FILE", &path("wrong-pin")).assert_start_fails(&home, "PIN");
    keeper.with("LATTISIGN_PKCS11_MODULE", &path("pin")).assert_start_fails(&home, "cannot load");
    let file = home.read("new");
    for (from, to, cause) in [
        ("object=root", "object=other", "no such secret key"),
        ("token=ours", "token=other", "no such token"),
        ("object=root", "object=root?module-path=/other.so", "--pkcs11-module"),
        ("key: ", "key: AAAA", "altered"),
    ] {
        home.write("new", file.replace(from, to));
        keeper.assert_start_fails(&home, cause);
    }
}

#[tokio::test]
#[ignore = "needs vault"]
async fn vault_holds_the_master_key_and_is_needed_only_to_start() {
    let vault = Vault::start().await;
    let variables = vec![
        ("VAULT_ADDR", format!("http://{}", vault.address)),
        ("VAULT_TOKEN", "made-up".into()),
    ];
    let keeper = Keeper { uri: "hashivault://root".into(), variables };
    // Vault would make a key under a misspelt name.
    assert_mentions(&keeper.run(2, &vault.home, "master-key generate k --with URI"), "root");
    assert!(!vault.home.path("k").exists());
    vault.vault("POST transit/keys/root", json!({})).await;
    let server = keeper.through_a_stores_life().await;
    let refused = Home::new();
    refused.write("new", server.home.read("new"));
    refused.install(&server.home.data("lattisign.db"), "lattisign.db");
    keeper.with("VAULT_TOKEN", "another").assert_start_fails(&refused, "403");
    drop(vault);
    server.ok(Http, CreateKey, json!({"name": "alone"})).await;
    assert!(server.can_sign("alone").await);
    keeper.assert_start_fails(&server.stop(), "refused");
}

#[cfg(feature = "aws-kms")]
#[tokio::test]
#[ignore = "needs python3 with moto"]
async fn aws_kms_holds_the_master_key_and_is_needed_only_to_start() {
    let (home, moto) = (Home::new(), crate::moto::Moto::start());
    let variables = moto.variables.clone();
    let create = "import boto3; print(boto3.client('kms').create_key()['KeyMetadata']['Arn'])";
    let arn = expect(0, home.command("python3").args(["-c", create]).envs(variables.clone()));
    let keeper = Keeper { uri: format!("awskms:///{}", arn.trim()), variables };
    let missing = keeper.run(2, &home, "master-key generate k --with awskms:///alias/missing");
    assert_mentions(&missing, "NotFound");
    let server = keeper.through_a_stores_life().await;
    drop(moto);
    server.ok(Http, CreateKey, json!({"name": "alone"})).await;
    assert!(server.can_sign("alone").await);
    keeper.assert_start_fails(&server.stop(), "refused");
}

#[cfg(not(feature = "aws-kms"))]
#[test]
fn a_build_without_aws_kms_says_how_to_get_it() {
    let home = Home::new();
    let error = expect(2, &mut home.lattisign("master-key generate k --with awskms:///alias/k"));
    assert_mentions(&error, "--features aws-kms");
}

#[test]
fn a_bad_uri_is_refused_and_not_repeated() {
    let home = Home::new();
    for (uri, cause) in [
        ("gcpkms://secret", "hashivault://KEY"),
        ("pkcs11:object=k?pin-value=secret", "--pkcs11-pin-file"),
        ("pkcs11:token=secret", "must name a key"),
        ("awskms://secret/alias/k", "AWS_ENDPOINT_URL_KMS"),
        ("awskms:///arn:aws:kms:secret.invalid/:1:key/k", "region"),
    ] {
        let error = expect(2, home.lattisign("master-key generate k --with").arg(uri));
        assert_mentions(&error, cause);
        assert!(!error.contains("secret") && !home.path("k").exists(), "{error}");
    }
}

#[tokio::test]
async fn a_command_prints_the_master_key() {
    let home = Home::new();
    expect(0, &mut home.lattisign("init --out ."));
    let variables = vec![
        ("LATTISIGN_MASTER_KEY_COMMAND", "cat master.key".into()),
        ("LATTISIGN_ADMIN_TOKEN_FILE", "admin.token".into()),
    ];
    let keeper = Keeper { uri: String::new(), variables };
    let server = keeper.serve(home, "");
    server.run(0, "sign master.key --token-file admin.token");
    let home = server.stop();
    keeper.run(0, &home, "backup saved");
    keeper.run(0, &home, "restore saved --overwrite");
    keeper.run(0, &home, "master-key generate new");
    for (command, cause) in [
        ("echo 'the KMS is sealed' >&2; exit 3", "the KMS is sealed"),
        ("true", "--master-key-command"),
        ("yes", "--master-key-command"),
        ("cat new", "master key"),
    ] {
        let other = keeper.with("LATTISIGN_MASTER_KEY_COMMAND", command);
        assert_mentions(&other.run(2, &home, "serve"), cause);
        assert!(!home.data("master.key").exists());
    }
    keeper.run(0, &home, "master-key rotate new");
    let server = keeper.with("LATTISIGN_MASTER_KEY_COMMAND", "cat new").serve(home, "");
    server.run(0, "verify master.key --key default --token-file admin.token");
}

#[test]
fn a_plain_master_key_that_others_can_read_gets_a_warning() {
    let home = Server::start("").stop();
    assert!(!home.log().contains("other users"));
    expect(0, home.command("chmod").arg("o+r").arg(home.data("master.key")));
    assert_mentions(&home.serve("").home.log(), "other users");
}
