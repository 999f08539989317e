//! Variables that are set but empty.

use std::collections::BTreeSet;

use super::outputs;
use crate::harness::{Home, Server, assert_mentions, expect};

const UNSAFE_FOR_SERVE: [&str; 8] = [
    "AUDIT_LOG",
    "DATABASE_URL",
    "DATA_DIR",
    "MASTER_KEY_COMMAND",
    "MASTER_KEY_FILE",
    "TLS_CERT",
    "TLS_CLIENT_CA",
    "TLS_KEY",
];
const UNSAFE_FOR_CLIENTS: [&str; 7] =
    ["TOKEN", "TOKEN_FILE", "SERVER", "DATA_DIR", "CA_CERT", "CLIENT_CERT", "CLIENT_KEY"];

#[test]
fn a_client_names_an_empty_variable_and_does_nothing() {
    let server = Server::start("");
    for variable in UNSAFE_FOR_CLIENTS.map(|name| format!("LATTISIGN_{name}")) {
        for value in ["", " \r"] {
            let refusal = expect(2, server.client("key destroy default").env(&variable, value));
            assert_mentions(&refusal, &format!("{variable} is set but empty"));
        }
    }
    assert_mentions(&server.run(0, "key list"), "enabled");
}

#[test]
fn an_empty_variable_is_harmless_where_it_is_overridden_or_unused() {
    let server = Server::start("");
    server.home.write("file", "text");
    server.run(0, "sign file");
    server.run(0, "key public --out key.pem");
    let mut offline = server.client("verify file --public-key key.pem");
    expect(0, offline.envs(UNSAFE_FOR_CLIENTS.map(|name| (format!("LATTISIGN_{name}"), ""))));

    let (url, token) = (format!("http://{}", server.address), server.home.data("admin.token"));
    // A global flag may come before its subcommand or after it.
    for arguments in [format!("key list --server {url}"), format!("key --server {url} list")] {
        let mut list = server.client(&arguments);
        list.envs([("LATTISIGN_SERVER", ""), ("LATTISIGN_TOKEN", ""), ("LATTISIGN_TLS_KEY", "")]);
        expect(0, list.arg("--token-file").arg(&token));
    }

    let home = Home::new();
    home.write("settings.toml", "audit-log = 'audit'");
    let mut serve = home.serve_command("--config settings.toml");
    serve.env("LATTISIGN_AUDIT_LOG", "");
    assert!(home.launch(serve).home.path("audit").exists());
}

#[test]
fn serve_names_an_empty_variable_with_an_unsafe_default_and_ignores_the_others() {
    let home = Home::new();
    let help = expect(0, &mut home.lattisign("serve --help"));
    let names = help.split("[env: ").skip(1).filter_map(|rest| rest.split(['=', ']']).next());
    let mut harmless: BTreeSet<_> = names.collect();
    for variable in UNSAFE_FOR_SERVE.map(|name| format!("LATTISIGN_{name}")) {
        assert!(harmless.remove(&*variable), "{variable}");
        // If the variable were ignored, this address would stop the start with another message.
        let refusal = expect(2, home.serve_command("--listen 0.0.0.0:0").env(&variable, ""));
        assert_mentions(&refusal, &format!("{variable} is set but empty"));
    }
    let refusal = expect(2, home.lattisign("backup file").env("LATTISIGN_DATABASE_URL", ""));
    assert_mentions(&refusal, "LATTISIGN_DATABASE_URL is set but empty");
    assert!(!home.data("").exists());

    assert!(harmless.len() > 20);
    let mut serve = home.lattisign("serve --listen 127.0.0.1:0");
    serve.envs(harmless.iter().map(|variable| (variable, "")));
    let server = home.launch(serve);
    let mut health = server.client(&format!("health {}", server.address));
    assert_eq!(outputs(0, health.env("LATTISIGN_OPS_LISTEN", "")).0, "Ready\n");
}
