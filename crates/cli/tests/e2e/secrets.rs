//! No secret shows where it should not, in any usual encoding.

use std::path::Path;

use serde_json::json;

use crate::api::{BOTH, Rpc::*, Via::*, base64, bytes};
use crate::database::Cluster;
use crate::harness::{Home, expect};

/// Returns the secret as raw bytes, hex, a list of numbers, and both base64 alphabets at each of
/// the three alignments.
fn encodings(secret: &[u8]) -> Vec<Vec<u8>> {
    let list = format!("{secret:?}").replace(['[', ']'], "");
    let mut texts =
        vec![hex::encode(secret), hex::encode_upper(secret), list.replace(' ', ""), list];
    for skipped in 0..3 {
        let text = base64(&secret[skipped..][..(secret.len() - skipped) / 3 * 3]);
        texts.extend([text.replace('+', "-").replace('/', "_"), text]);
    }
    texts.into_iter().map(String::into_bytes).chain([secret.to_vec()]).collect()
}

fn files_in(directory: &Path, found: &mut Vec<(String, Vec<u8>)>) {
    for path in directory.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files_in(&path, found);
        } else if !path.ends_with("master.key") && !path.ends_with("admin.token") {
            found.push((path.display().to_string(), std::fs::read(path).unwrap()));
        }
    }
}

async fn assert_no_leak(home: Home, also_in: impl FnOnce(&mut Vec<(String, Vec<u8>)>)) {
    let mut server = home.serve("--log-level debug --audit-log audit");
    let (seed, message) = (*b"\xfb\xffthirty more bytes of the seed!", b"a confidential message");
    server
        .ok(Grpc, CreateKey, json!({"name": "k", "seed": base64(seed), "exportable": true}))
        .await;
    server.ok(Http, Sign, json!({"key": "k", "message": base64(message)})).await;
    let generated = {
        server.ok(Http, RotateKey, json!({"key": "k"})).await;
        server.ok(Http, ExportKey, json!({"key": "k", "version": 2})).await
    };
    server
        .ok(Http, CreateKey, json!({"name": "whole", "private_key": generated["private_key"]}))
        .await;
    let token = server.new_token("t", json!({"grants": ["read:k"]})).await;
    let admin = server.token.clone().unwrap();

    let mut said = String::new();
    for via in BOTH {
        for (rpc, request) in [
            (CreateKey, json!({"name": "k", "seed": base64(seed)})),
            (CreateKey, json!({"name": "n", "seed": base64([&seed[..], b"!"].concat())})),
            (CreateKey, json!({"name": "n", "private_key": base64(seed)})),
            (RevokeToken, json!({"name": token})),
        ] {
            said += &server.refused(via, rpc, request).await.message;
        }
        said += &server.ok(via, ListTokens, json!({})).await.to_string();
        said += &server.ok(via, ListKeys, json!({})).await.to_string();
    }
    let misspelt = json!({"name": "n", "seed": base64(seed) + "!"});
    said += &server.refused(Http, CreateKey, misspelt).await.message;
    for wrong in [token.clone(), format!("{admin}x")] {
        server.token = Some(wrong);
        said += &server.refused(Http, Sign, json!({"key": "k", "message": ""})).await.message;
    }
    said += &server.http("GET", "/metrics", "").await.body;
    said += &expect(0, &mut server.client("backup saved"));

    let home = server.kill();
    let mut places = vec![("replies".into(), said.into_bytes())];
    files_in(&home.path(""), &mut places);
    also_in(&mut places);
    let master = std::fs::read_to_string(home.data("master.key")).unwrap();
    let mut secrets = vec![seed.to_vec(), message.to_vec(), bytes(&generated["seed"])];
    secrets.push(bytes(&generated["private_key"])[32..64].to_vec());
    for text in [&token, &admin, master.trim()] {
        secrets.push(text[4..].into());
        secrets.push(base64_simd::URL_SAFE_NO_PAD.decode_to_vec(&text[4..]).unwrap());
    }
    let as_text = |bytes: &[u8]| bytes.iter().map(|byte| char::from(*byte)).collect::<String>();
    let needles: Vec<_> = secrets
        .iter()
        .flat_map(|secret| encodings(secret))
        .map(|encoded| as_text(&encoded))
        .collect();
    let places: Vec<_> = places.iter().map(|(name, contents)| (name, as_text(contents))).collect();
    assert!(places.iter().any(|(_, text)| text.contains("\"sealed\":")), "the rows were not read");
    for (name, text) in places {
        assert_eq!(needles.iter().find(|needle| text.contains(*needle)), None, "{name}");
    }
}

#[tokio::test]
async fn none_is_in_sqlite_backups_logs_metrics_or_errors() {
    assert_no_leak(Home::new(), |_| {}).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn none_is_ever_sent_to_postgres() {
    let cluster = Cluster::prepare();
    // Statements are logged with their parameters, so the log has everything that the database
    // received.
    cluster.configure("log_statement = all\n");
    cluster.resume();
    let log = || ("PostgreSQL's log".into(), std::fs::read(cluster.path("log")).unwrap());
    assert_no_leak(cluster.home(), |places| places.push(log())).await;
}

#[test]
fn the_databases_password_is_not_repeated() {
    let mut home = Home::new();
    for url in ["postgres://user:hunter2@127.0.0.1:port/db", "postgre://user:hunter2@127.0.0.1"] {
        home.database_url = Some(url.into());
        home.write("bad.toml", format!("database-url = {url}"));
        let help = expect(0, &mut home.lattisign("serve --help"));
        for text in [home.refusal(""), home.refusal("--config bad.toml"), help] {
            assert!(!text.contains("hunter2"), "{text}");
        }
    }
}
