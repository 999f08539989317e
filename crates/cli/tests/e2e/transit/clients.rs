//! Vault's own clients, unmodified, against our server.

use std::process::{Command, Stdio};
use std::{env, time::Duration};

use crate::database::free_port;
use crate::harness::{Process, Server, assert_mentions, expect, manual, until};
use crate::manual::follow;

fn client(server: &Server, program: &str) -> Command {
    let mut command = server.home.command(program);
    server.as_vault_of(&mut command);
    command
}

#[test]
#[ignore = "needs python3 with hvac and cryptography"]
fn hvac_creates_signs_verifies_and_rotates() {
    let server = Server::start("");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/transit/hvac_session.py");
    assert_eq!(expect(0, client(&server, "python3").arg(script)), "done\n");
}

#[test]
#[ignore = "needs bash, vault and OpenSSL"]
fn vault_works_as_the_manual_shows() {
    let server = Server::start("");
    follow(&manual("reference/vault.md"), &server, &mut server.bash());

    let vault = |status, arguments: &str| {
        expect(status, client(&server, "vault").args(arguments.split(' ')))
    };
    assert_mentions(&vault(2, "read transit/keys/contracts"), "No value found");
    assert_mentions(&vault(2, "write -f transit/keys/aes"), "* the default key type, AES");
    server.home.write("token", server.token.as_ref().unwrap());
    let login = "vault login -no-print - < token && vault token lookup";
    let logged_in =
        expect(0, client(&server, "bash").env_remove("VAULT_TOKEN").args(["-c", login]));
    assert_mentions(&logged_in, "[admin]");
}

#[tokio::test]
#[ignore = "needs conda-forge's opentofu and terraform-provider-vault"]
async fn opentofu_manages_the_key_of_the_manual() {
    let server = Server::start("");
    let page = manual("reference/vault.md");
    let example = page.split_once("```hcl\n").unwrap().1.split_once("```").unwrap().0;
    let source = r#"terraform {
      required_providers { vault = { source = "registry.terraform.io/hashicorp/vault" } }
    }"#;
    server.home.write("main.tf", format!("{source}\n{example}"));
    let path = env::var_os("PATH").unwrap();
    let bin = env::split_paths(&path).find(|bin| bin.join("tofu").exists()).unwrap();
    let tofu = |arguments: &str| {
        expect(0, client(&server, "tofu").args(arguments.split(' ')).arg("-no-color"))
    };
    // With this option it installs from the directory, and asks no registry.
    tofu(&format!("init -plugin-dir={}", bin.join("../plugins").display()));
    tofu("apply -auto-approve");
    assert_mentions(&server.run(0, "key show releases"), "ML-DSA-87");
    tofu("plan -detailed-exitcode");
    // The guide to moving in warns of this.
    server.run(0, "key rotate releases --algorithm MLDSA65-Ed25519-SHA512");
    assert_mentions(&tofu("plan"), "must be replaced");
    tofu("destroy -auto-approve");
    assert!(!server.can_sign("releases").await);
}

#[tokio::test]
#[ignore = "needs vault"]
async fn vault_proxy_logs_in_once_with_a_token_that_never_expires() {
    let mut server = Server::start("");
    let listen = format!("127.0.0.1:{}", free_port());
    server.home.write("token", server.token.as_ref().unwrap());
    let settings = serde_json::json!({
        "vault": {"address": format!("http://{}", server.address)},
        "auto_auth": {"method": [{"type": "token_file", "config": {"token_file_path": "token"}}]},
        "api_proxy": {"use_auto_auth_token": "force"},
        "listener": [{"tcp": {"address": listen, "tls_disable": true}}],
    });
    server.home.write("proxy.json", settings.to_string());
    let mut proxy = client(&server, "vault");
    proxy.env_remove("VAULT_TOKEN").args(["proxy", "-config=proxy.json"]);
    let _proxy = Process(proxy.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let name = "lattisign_request_duration_seconds_count";
    until("a login", async || server.metric(name, &["look_up_token"]).await > 0.0).await;
    tokio::time::sleep(Duration::from_secs(4)).await;
    assert!(server.metric(name, &["look_up_token"]).await <= 2.0);

    (server.address, server.token) = (listen, None);
    assert_eq!(server.vault("PUT transit/sign/default", super::hello()).await.status, 200);
}
