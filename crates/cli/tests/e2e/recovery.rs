//! Backups, the master key, the admin token, and altered rows.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::api::{Rpc::*, Via::*};
use crate::database::Cluster;
use crate::harness::{Home, Server, assert_mentions, expect, until};

on_both_databases!(
    a_backup_taken_while_serving_comes_back_on_another_machine,
    the_master_key_rotates_while_the_server_runs,
    a_server_that_lacks_the_new_master_key_does_not_serve_for_ever,
    the_master_key_gives_a_way_back_in,
    an_altered_or_replayed_row_is_refused_and_counted,
);

/// Returns everything that callers can see of a store.
async fn everything(server: &Server) -> [Value; 3] {
    let sign = json!({"key": "default", "message": "", "deterministic": true});
    [
        server.ok(Http, ListKeys, json!({})).await,
        server.ok(Http, ListTokens, json!({})).await,
        server.ok(Http, Sign, sign).await,
    ]
}

async fn a_backup_taken_while_serving_comes_back_on_another_machine(home: Home) {
    let server = home.serve("");
    let run = |code, arguments| expect(code, &mut server.client(arguments));
    run(0, "key create release --published --rotation-period 90d");
    run(0, "key rotate default --activate-after 0");
    run(0, "key disable default --version 1");
    run(0, "token create ci --grant sign:* --out ci.token");
    run(0, "backup saved");
    assert_mentions(&run(2, "backup saved"), "not overwritten");
    let before = everything(&server).await;

    let other = Home::new();
    let saved = fs::read(server.home.path("saved")).unwrap();
    let restore = |code, contents: &[u8], flags: &str| {
        other.write("saved", contents);
        expect(code, &mut other.lattisign(&format!("restore saved {flags}")))
    };
    assert_mentions(&restore(2, &saved, ""), "master.key is missing");
    other.install(&server.home.data("master.key"), "master.key");
    other.install(&server.home.data("admin.token"), "admin.token");
    assert_mentions(&restore(2, &saved[..saved.len() - 1], ""), "damaged");
    assert_mentions(&restore(2, b"lattisign backup 3\n", ""), "newer lattisign");
    assert_mentions(&restore(2, b"", ""), "not a lattisign backup");
    assert_mentions(&restore(0, &saved, "--dry-run"), "Would restore");
    assert!(!other.data("lattisign.db").exists());
    let listing = restore(0, &saved, "");
    for name in ["release", "default", "ci", "admin"] {
        assert_mentions(&listing, &format!("\n{name} "));
    }
    assert_mentions(&listing, "the backup's master key");
    assert_mentions(&restore(2, &saved, ""), "--overwrite");
    other.write("damaged", "not a database");
    other.install(&other.path("damaged"), "lattisign.db");
    assert_mentions(&restore(0, &saved, "--overwrite"), "replaced-1");
    assert_eq!(fs::read(other.data("lattisign.db.replaced-1")).unwrap(), b"not a database");
    let mut copy = other.serve("");
    assert_eq!(everything(&copy).await, before);
    copy.token = Some(server.home.read("ci.token").trim().into());
    assert!(copy.can_sign("release").await);

    run(0, "key create later");
    let server = if server.home.database_url.is_some() {
        assert_mentions(&run(2, "restore saved"), "--overwrite");
        run(0, "restore saved --overwrite");
        server
    } else {
        assert_mentions(&run(2, "restore saved --overwrite"), "another server");
        let home = server.kill();
        assert_mentions(&expect(0, &mut home.lattisign("restore saved --overwrite")), "replaced-1");
        home.serve("")
    };
    until("the later key to go", async || !server.can_sign("later").await).await;
    assert_eq!(everything(&server).await, before);
}

#[tokio::test]
async fn a_restore_that_another_program_blocks_leaves_no_copy_behind() {
    use sqlx::Connection;
    let server = Server::start("");
    expect(0, &mut server.client("backup saved"));
    let store = server.home.data("lattisign.db");
    let mut reader = sqlx::SqliteConnection::connect(store.to_str().unwrap()).await.unwrap();
    sqlx::raw_sql("BEGIN; SELECT * FROM lattisign_records").execute(&mut reader).await.unwrap();
    expect(0, &mut server.client("key create later"));
    let home = server.kill();
    let listing = || {
        let entries = fs::read_dir(store.parent().unwrap()).unwrap();
        entries.map(|entry| entry.unwrap().file_name()).collect::<BTreeSet<_>>()
    };
    let before = listing();
    let refusal = expect(2, &mut home.lattisign("restore saved --overwrite"));
    assert_mentions(&refusal, "another program is using");
    assert_eq!(listing(), before);
    reader.close().await.unwrap();
    assert!(home.serve("").can_sign("later").await);
}

async fn the_master_key_rotates_while_the_server_runs(home: Home) {
    let home = home.serve("").stop();
    fs::rename(home.data("master.key"), home.path("old")).unwrap();
    expect(0, &mut home.lattisign("master-key generate new"));
    home.write("both.toml", "master-key-file = ['old', 'new']\naudit-log = 'audit'");
    let server = home.serve("--config both.toml");
    let run = |code, arguments| expect(code, &mut server.client(arguments));
    let before = everything(&server).await;
    let stored =
        async || server.home.sql("SELECT body FROM lattisign_records WHERE kind = 'key'").await;
    let sealed_under_old = stored().await;

    run(0, "master-key rotate new --master-key-file old");
    assert_ne!(stored().await, sealed_under_old);
    let again = run(2, "master-key rotate new --master-key-file old --master-key-file new");
    assert_mentions(&again, "already sealed");
    assert_eq!(everything(&server).await, before);
    run(0, "key create afterwards");
    assert_eq!(server.metric("lattisign_store_rows_refused_total", &[]).await, 0.0);

    let home = server.stop();
    assert_mentions(&home.refusal("--master-key-file old"), "another master key");
    expect(0, &mut home.lattisign("audit verify audit --master-key-file new"));
    let server = home.serve("--master-key-file new");
    assert_eq!(everything(&server).await[2], before[2]);
    assert!(server.can_sign("afterwards").await);
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn a_replica_that_lacks_the_new_master_key_recovers_when_its_file_is_replaced() {
    let cluster = Cluster::start();
    let server = cluster.home().serve("");
    expect(0, &mut server.client("master-key generate new"));
    expect(0, &mut server.client("master-key rotate new"));
    assert!(server.can_sign("default").await);
    server.refused(Http, CreateKey, json!({"name": "k"})).await.assert("UNAVAILABLE", "store");
    assert_mentions(&server.home.log(), "another master key");
    fs::rename(server.home.path("new"), server.home.data("master.key")).unwrap();
    server.ok(Http, CreateKey, json!({"name": "k"})).await;
}

async fn a_server_that_lacks_the_new_master_key_does_not_serve_for_ever(home: Home) {
    let mut server = home.serve("--max-staleness 2");
    expect(0, &mut server.client("master-key generate new"));
    expect(0, &mut server.client("master-key rotate new"));
    expect(0, &mut server.client("recover-admin --out found --master-key-file new"));
    until("it to give up", async || !server.is_ready().await).await;
    let sign = json!({"key": "default", "message": ""});
    server.refused(Http, Sign, sign.clone()).await.assert("UNAVAILABLE", "--max-staleness");

    fs::rename(server.home.path("new"), server.home.data("master.key")).unwrap();
    until("it to recover", async || server.is_ready().await).await;
    server.refused(Http, Sign, sign).await.assert("UNAUTHENTICATED", "not valid");
    server.token = Some(server.home.read("found").trim().into());
    assert!(server.can_sign("default").await);
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn a_change_straight_after_a_restore_is_not_taken_for_a_replay() {
    let cluster = Cluster::start();
    let server = cluster.home().serve("");
    server.new_token("leaked", json!({"grants": ["admin"]})).await;
    expect(0, &mut server.client("backup saved"));
    // The replica may poll between the restore and the change, but is unlikely to do so every time.
    for _ in 0..8 {
        expect(0, &mut server.client("restore saved --overwrite"));
        let revoked = server.ok(Http, RevokeToken, json!({"name": "leaked"})).await;
        assert_eq!(revoked["state"], "revoked");
    }
    assert_eq!(server.metric("lattisign_store_rows_refused_total", &[]).await, 0.0);
}

async fn the_master_key_gives_a_way_back_in(home: Home) {
    let server = home.serve("");
    let run = |code, arguments| expect(code, &mut server.client(arguments));
    run(0, "recover-admin --out found");
    run(0, "token list --token-file found");
    assert_mentions(&run(2, "token list"), "not valid");
    assert_mentions(&run(2, "recover-admin --out found"), "not overwritten");
    let nowhere = expect(2, &mut Home::new().lattisign("recover-admin --out found"));
    assert_mentions(&nowhere, "there is no store");
}

async fn an_altered_or_replayed_row_is_refused_and_counted(home: Home) {
    let mut server = home.serve("");
    let refused =
        async |server: &Server| server.metric("lattisign_store_rows_refused_total", &[]).await;
    server.home.sql("CREATE TABLE earlier AS SELECT * FROM lattisign_records").await;
    server.ok(Http, DisableKey, json!({"key": "default"})).await;
    let replay = "DELETE FROM lattisign_records WHERE kind = 'key';
                  INSERT INTO lattisign_records SELECT * FROM earlier WHERE kind = 'key'";
    server.home.sql(replay).await;
    let update = json!({"key": "default", "precompute": false});
    for tries in [1.0, 2.0] {
        server.refused(Http, UpdateKey, update.clone()).await.assert("INTERNAL", "log");
        assert!(!server.can_sign("default").await);
        assert_eq!(refused(&server).await, tries);
    }

    server.token = Some(server.new_token("weak", json!({"grants": ["read:*"]})).await);
    let promote = "UPDATE lattisign_records SET body = replace(body, 'read:*', 'admin'),
                       revision = revision + 1 WHERE name = 'weak';
                   UPDATE lattisign_store SET revision = revision + 1";
    server.home.sql(promote).await;
    until("the row to be counted", async || refused(&server).await == 3.0).await;
    server.refused(Http, ListTokens, json!({})).await.assert("UNAUTHENTICATED", "not valid");
    assert_mentions(&server.stop().refusal(""), "the token \"weak\" is damaged or was altered");
}
