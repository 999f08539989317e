//! Vault's own clients, unmodified, against our server.

use std::process::Command;

use crate::harness::{Server, assert_mentions, expect, manual};

fn client(server: &Server, program: &str) -> Command {
    let mut command = server.home.command(program);
    command.env("VAULT_ADDR", format!("http://{}", server.address));
    command.env("VAULT_TOKEN", server.token.as_ref().unwrap()).env("CHECKPOINT_DISABLE", "1");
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
#[ignore = "needs bash and vault"]
fn the_vault_command_works_as_the_manual_shows() {
    let server = Server::start("");
    let page = manual("vault.md");
    let blocks = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let script = String::from_iter(blocks);
    assert!(!script.contains("VAULT_ADDR"), "the script must stay with this server");
    let output = expect(0, client(&server, "bash").args(["-euo", "pipefail", "-c", &script]));
    let mut unread = output.split_whitespace().collect::<Vec<_>>().join(" ");
    for promise in script.split("# prints: ").skip(1).filter_map(|rest| rest.lines().next()) {
        assert_mentions(&unread, promise);
        unread = unread.split_once(promise).unwrap().1.into();
    }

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
