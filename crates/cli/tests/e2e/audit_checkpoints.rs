//! Checking the audit log with no secret, and the changes that local commands make.

use serde_json::json;

use crate::api::{Rpc::*, Via::*, audit_events};
use crate::database::Cluster;
use crate::harness::{Home, Server, assert_mentions, expect, until};

on_both_databases!(local_commands_leave_a_trace);

#[tokio::test]
async fn an_auditor_with_the_public_key_finds_what_was_done_to_a_log() {
    let server = Server::start("--audit-log audit");
    let auditor = Home::new();
    auditor.write("key.pem", server.run(0, "audit public-key"));
    let verify = |status, log: &str, flags: &str| {
        auditor.write("log", log);
        expect(
            status,
            &mut auditor.lattisign(&format!("audit verify log --public-key key.pem {flags}")),
        )
    };
    server.sign("default").await;
    let is_covered = |log: String| {
        log.ends_with('\n') && log.lines().last().unwrap().contains("audit.checkpoint")
    };
    until("a checkpoint", async || is_covered(server.home.read("audit"))).await;
    let running = server.home.read("audit");
    assert_mentions(&verify(0, &running, ""), "not closed");
    tokio::time::sleep(std::time::Duration::from_millis(1500)).await;
    assert_eq!(server.home.read("audit"), running, "an idle server writes nothing");

    server.ok(Http, CreateKey, json!({"name": "last"})).await;
    let home = server.stop();
    let log = home.read("audit");
    assert_mentions(&verify(0, &log, ""), "closed cleanly");
    verify(0, &log.replace('\n', "\r\n"), "");
    let without = |text: &str| {
        String::from_iter(log.split_inclusive('\n').filter(|line| !line.contains(text)))
    };
    for (changed, finding) in [
        (log.replacen("token:admin", "token:other", 1), "was edited"),
        (log.replace(r#""key":"last""#, r#""key":"lost""#), "was edited"),
        (log.replace("audit.stop", "audit.halt"), "the checkpoint was edited"),
        (without(r#""action":"sign""#), "removed"),
        (without("audit.checkpoint"), "removed"),
    ] {
        assert_mentions(&verify(1, &changed, ""), finding);
    }
    let last_event = log[running.len()..].split_inclusive('\n').next().unwrap();
    let killed = running + last_event;
    assert_mentions(&verify(1, &killed, ""), "--allow-unsigned");
    assert_mentions(&verify(0, &killed, "--allow-unsigned"), "no checkpoint covers 1");

    for arguments in ["master-key generate new", "master-key rotate new"] {
        expect(0, &mut home.lattisign(arguments));
    }
    let after_rotation = expect(0, &mut home.lattisign("audit public-key --master-key-file new"));
    assert_eq!(after_rotation, auditor.read("key.pem"));
    auditor.write("key.pem", Server::start("").run(0, "audit public-key"));
    assert_mentions(&verify(1, &log, ""), "another store");
}

async fn local_commands_leave_a_trace(home: Home) {
    let home = home.serve("").stop();
    expect(0, &mut home.lattisign("master-key generate new"));
    let keys = format!("--master-key-file {},new", home.data("master.key").display());
    let local =
        |home: &Home, arguments| expect(0, &mut home.lattisign(&format!("{arguments} {keys}")));
    let changes = |home: &Home| {
        let lines =
            audit_events(&home.read("audit")).into_iter().filter(|line| line["who"] == "local");
        lines.map(|line| line["action"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let flags = format!("--audit-log audit {keys}");
    let server = home.serve(&flags);
    local(&server.home, "recover-admin --out admin.token");
    local(&server.home, "master-key rotate new");
    until("two changes", async || changes(&server.home).len() == 2).await;
    assert_mentions(&server.home.log(), "store.rotate_master_key");

    let home = server.stop();
    local(&home, "backup saved");
    local(&home, "restore saved --overwrite");
    let server = home.serve(&flags);
    until("the third change", async || changes(&server.home).len() == 3).await;
    let home = server.stop().serve(&flags).stop();
    assert_eq!(changes(&home), ["store.recover_admin", "store.rotate_master_key", "store.restore"]);
    local(&home, "audit verify audit");
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn a_local_change_is_logged_once_if_the_server_stops_just_after_its_line() {
    let cluster = Cluster::start();
    let home = cluster.home().serve("").stop();
    expect(0, &mut home.lattisign("recover-admin --out first.token"));
    let server = home.serve("--audit-log audit");
    // The server's mark now takes half a second to write, and is lost if the server hangs up.
    let slow_marks = "
        ALTER ROLE CURRENT_USER SET client_connection_check_interval = 10;
        CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_sleep(0.5); RETURN NEW; END';
        CREATE TRIGGER pause BEFORE UPDATE ON lattisign_marks
            FOR EACH ROW EXECUTE FUNCTION pause()";
    server.home.sql(slow_marks).await;
    expect(0, &mut server.home.lattisign("recover-admin --out second.token"));
    let lines = |home: &Home| home.read("audit").matches("store.recover_admin").count();
    until("the second change", async || lines(&server.home) == 2).await;
    assert_eq!(lines(&server.stop().serve("--audit-log audit").stop()), 2);
}
