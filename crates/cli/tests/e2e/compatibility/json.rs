//! The fields that each command prints with `--json`, against compatibility/json.txt.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use super::snapshot;
use crate::harness::{Server, expect};

/// Commands and their arguments, ordered so that each succeeds after those before it.
const WHILE_SERVING: &[(&str, &str)] = &[
    ("algorithms", ""),
    ("bench", "--algorithm ML-KEM-512"),
    ("key create", "k --exportable"),
    ("key export", "k --out k.key"),
    ("key import", "copy k.key"),
    ("key rotate", "k"),
    ("key update", "k --rotation-period 90d"),
    ("key disable", "copy"),
    ("key enable", "copy"),
    ("key destroy", "copy"),
    ("key cancel-destruction", "copy"),
    ("key list", ""),
    ("key show", "k"),
    ("key public", "k"),
    ("key public", "k --all-versions"),
    ("key csr", "k"),
    ("key certificate", "k"),
    ("key set-certificate", "root root.crt"),
    ("ca issue", "root leaf.csr"),
    ("ca revoke", "root 01 --version 1"),
    ("ca crl", "root"),
    ("sign", "root.crt --key certified --format cms"),
    ("verify", "root.crt --key certified"),
    ("sign", "leaf.csr --format dsse"),
    ("verify", "leaf.csr"),
    ("sign", "file"),
    ("sign", "file --out -"),
    ("verify", "file"),
    ("jwt sign", "--key login --claims {} --ttl 1h"),
    ("jwt verify", "jwt --key login"),
    ("jwt keys", "--key login"),
    ("encapsulate", "--key inbox --out sent"),
    ("decapsulate", "sent --key inbox"),
    ("token create", "t --grant sign:k --ttl 1h"),
    ("token list", ""),
    ("whoami", ""),
    ("token revoke", "t"),
    ("init", "--out secrets"),
    ("backup", "all.backup"),
    ("master-key generate", "next.key"),
];
const ONCE_STOPPED: &[(&str, &str)] = &[
    ("audit verify", "audit.log"),
    ("audit public-key", ""),
    ("audit search", "audit.log --file file --count-by who"),
    ("audit search", "audit.log --signature file.sig"),
    ("restore", "all.backup --overwrite"),
    ("store repair", ""),
    ("store accept", ""),
    ("store upgrade", ""),
    ("recover-admin", "--out new.token"),
    ("master-key rotate", "next.key"),
];

#[test]
fn commands_keep_their_json_fields() {
    let server = Server::start("--audit-log audit.log");
    server.run(0, "key create inbox --algorithm ML-KEM-512");
    server.run(0, "key create login --purpose jwt");
    server.run(0, "key create root --purpose ca");
    server.run(0, "key certificate root --out root.crt");
    server.run(0, "key csr default --out leaf.csr");
    server.certified_key("certified", "ML-DSA-44");
    server.home.write("file", "text");
    server.home.write("jwt", server.run(0, "jwt sign --key login --claims {} --ttl 1h"));

    let (mut facts, mut ran) = (BTreeSet::new(), BTreeSet::new());
    let mut record = |command: &'static str, printed: String| {
        ran.insert(command);
        list(&format!("lattisign {command}: $"), &printed.parse().unwrap(), &mut facts);
    };
    record("health", server.run(0, &format!("health {} --json", server.address)));
    for (command, arguments) in WHILE_SERVING {
        record(command, server.run(0, &format!("{command} {arguments} --json")));
    }
    // Another server stands in for Vault, since it describes its keys in the same way.
    let source = Server::start("");
    source.run(0, "key create theirs --algorithm Ed25519");
    let mut migrate = server.client("migrate vault theirs --json");
    migrate.env("VAULT_ADDR", format!("http://{}", source.address));
    record("migrate vault", expect(0, migrate.env("VAULT_TOKEN", source.token.as_ref().unwrap())));
    let home = server.stop();
    for (command, arguments) in ONCE_STOPPED {
        let mut local = home.lattisign(&format!("{command} {arguments} --json"));
        record(command, expect(0, &mut local));
    }

    // It needs an HSM or a KMS, so `custody.rs` checks its field.
    ran.insert("master-key wrap");
    let commands = fs::read_to_string(snapshot::path("commands.txt")).unwrap();
    let with_json = commands.lines().filter_map(|line| line.strip_suffix(": --json stands alone"));
    for command in with_json.filter(|command| !commands.contains(&format!("{command} "))) {
        assert!(ran.contains(&command["lattisign ".len()..]), "`{command}` is not run here");
    }
    snapshot::check("json.txt", &facts);
}

fn list(path: &str, value: &Value, facts: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Null => "may be null",
        Value::Bool(_) => "is a boolean",
        Value::Number(_) => "is a number",
        Value::String(_) => "is a string",
        Value::Array(items) => {
            items.iter().for_each(|item| list(&format!("{path}[]"), item, facts));
            "is an array"
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(name, field)| list(&format!("{path}.{name}"), field, facts));
            "is an object"
        }
    };
    facts.insert(format!("{path} {kind}"));
}
