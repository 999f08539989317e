//! The audit log of a real server.

use std::fs;
use std::io::Read;

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::api::{Rpc::*, Via::*, audit_events, base64};
use crate::harness::{Home, Server, assert_mentions, expect, until};

fn records(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

on_both_databases!(uses_changes_and_denials_are_recorded_before_their_replies);

async fn uses_changes_and_denials_are_recorded_before_their_replies(home: Home) {
    let mut server = home.serve("--audit-log audit");
    let last = |server: &Server| {
        let line = server.last_audited();
        let fields =
            ["who", "action", "key", "version", "outcome"].map(|name| line[name].to_string());
        (fields.join(" ").replace('"', ""), line)
    };
    let item = json!({"key": "k", "message": base64("text")});
    for (rpc, request, expected) in [
        (CreateKey, json!({"name": "k", "exportable": true}), "create_key k 1"),
        (RotateKey, json!({"key": "k", "activate_after_seconds": 0}), "rotate_key k 2"),
        (ExportKey, json!({"key": "k"}), "export_key k 2"),
        (DisableKey, json!({"key": "k", "version": 1}), "disable_key k 1"),
        (CreateToken, json!({"name": "t", "grants": ["read:*"]}), "create_token null null"),
        (RevokeToken, json!({"name": "t"}), "revoke_token null null"),
        (SignBatch, json!({"requests": [item, item]}), "sign_batch k 2"),
        (Sign, item.clone(), "sign k 2"),
    ] {
        server.ok(Grpc, rpc, request).await;
        assert_eq!(last(&server).0, format!("token:admin {expected} OK"));
    }
    assert_eq!(
        last(&server).1["input"],
        format!("sha256:{}", hex::encode(digest(&SHA256, b"text")))
    );

    server.token = Some(server.new_token("weak", json!({"grants": ["read:other"]})).await);
    let forged = json!({"key": "k\n{\"who\":1}", "message": ""});
    server.refused(Grpc, Sign, forged.clone()).await;
    assert_eq!(last(&server).1["key"], forged["key"]);
    for (rpc, request, action) in
        [(Verify, item, "verify"), (GetKey, json!({"key": "k"}), "get_key")]
    {
        server.refused(Http, rpc, request).await;
        assert_eq!(last(&server).0, format!("token:weak {action} k null PERMISSION_DENIED"));
    }
    let before = server.home.read("audit").len();
    let junk = json!({"key": "\u{1}".repeat(1000), "message": ""});
    server.ok(Grpc, SignBatch, json!({"requests": vec![junk; 512]})).await;
    assert_eq!(last(&server).1["count"], 504);
    assert!(server.home.read("audit").len() - before < 32 << 10);

    server.token = None;
    for _ in 0..50 {
        server.refused(Http, ListKeys, json!({})).await;
    }
    let lines = records(&server.stop().read("audit"));
    let unknown = lines.iter().filter(|line| line["who"] == "unknown");
    let counts: Vec<_> = unknown.filter_map(|line| line["count"].as_u64()).collect();
    assert!(counts.len() < 10 && counts.iter().sum::<u64>() == 50, "{counts:?}");
}

#[tokio::test]
async fn a_moved_log_is_reopened_and_verify_finds_what_was_done_to_it() {
    let server = Server::start("--audit-log audit");
    for _ in 0..4 {
        server.sign("default").await;
    }
    fs::rename(server.home.path("audit"), server.home.path("audit.1")).unwrap();
    server.sign("default").await;
    let home = server.stop();
    // How many checkpoints lie among the records depends on the time that the calls took.
    let [moved, all] = [home.read("audit.1").lines().count(), home.read("audit").lines().count()];
    let (next, all) = (moved + 1, moved + all);
    assert!(moved >= 5 && records(&home.read("audit"))[0]["seq"] == next);
    let verify = |code| expect(code, &mut home.lattisign("audit verify audit audit.1"));
    assert_mentions(&verify(0), &format!("sequence numbers 1 to {all}"));
    assert_mentions(&verify(0), "A cut tail cannot be seen");

    assert_mentions(&expect(1, &mut home.lattisign("audit verify audit")), "--partial");
    let partial = expect(0, &mut home.lattisign("audit verify --partial audit"));
    assert_mentions(&partial, &format!("{next} to {all}"));
    let id = &records(&home.read("audit"))[0]["chain"];
    for (file, first, last, closed) in [("audit", next, all, true), ("audit.1", 1, moved, false)] {
        let printed = expect(0, home.lattisign("audit verify --partial --json").arg(file));
        let chain = json!({"id": id, "first": first, "last": last, "closed": closed});
        assert_eq!(records(&printed)[0]["chains"], json!([chain]));
    }

    let text = home.read("audit.1");
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let reordered = |order: &[usize]| {
        order.iter().map(|index| lines[*index]).chain(lines[5..].to_vec()).collect::<String>()
    };
    for (changed, finding) in [
        (text.replacen("server", "others", 1), "audit.1:1: the line was edited"),
        (text.replacen("token:admin", "token:other", 1), "the line was edited"),
        (reordered(&[2, 3, 4]), "records 1 to 2 were removed"),
        (reordered(&[0, 1, 3, 4]), "record 3 was removed"),
        (reordered(&[0, 1, 2, 3]), "record 5 was removed"),
        (reordered(&[0, 2, 1, 3, 4]), "moved"),
    ] {
        home.write("audit.1", changed);
        assert_mentions(&verify(1), finding);
    }
}

/// Signs until the audit log fails, and checks that other calls are then refused too. Returns the
/// number of signatures made.
async fn sign_until_refused(server: &Server, at_once: usize) -> usize {
    let batch = json!({"requests": vec![json!({"key": "default", "message": ""}); at_once]});
    for made in (0..10_000).step_by(at_once) {
        if let Err(refusal) = server.call(Grpc, SignBatch, batch.clone()).await {
            refusal.assert("UNAVAILABLE", "audit log");
            until("readiness to fail", async || !server.is_ready().await).await;
            assert!(!server.can_sign("default").await);
            let change = server.refused(Http, CreateKey, json!({"name": "unrecorded"})).await;
            change.assert("UNAVAILABLE", "audit log");
            assert_eq!(server.metric("lattisign_audit_failing", &[]).await, 1.0);
            assert_eq!(server.metric("lattisign_audit_failures_total", &[]).await, 3.0);
            return made;
        }
    }
    panic!("the log never failed");
}

async fn assert_recovers(server: &Server) {
    until("readiness", async || server.is_ready().await).await;
    server.sign("default").await;
    server.ok(Http, CreateKey, json!({"name": "unrecorded"})).await;
}

#[tokio::test]
async fn no_signature_leaves_while_the_log_is_full() {
    let server = Home::new().serve_with_file_limit(200, "--audit-log audit");
    // Single signatures fill the file completely, so that no room is left in which the log could
    // resume.
    let made = sign_until_refused(&server, 1).await;
    assert!(made > 0 && server.home.read("audit").matches("sign_batch").count() >= made);
    fs::rename(server.home.path("audit"), server.home.path("audit.1")).unwrap();
    assert_recovers(&server).await;
    expect(0, &mut server.stop().lattisign("audit verify audit.1 audit"));
}

#[tokio::test]
async fn no_signature_leaves_while_the_log_hangs() {
    let home = Home::new();
    expect(0, home.command("mkfifo").arg("pipe"));
    // Opening a FIFO for both reading and writing does not wait for the other end.
    let mut pipe = fs::File::options().read(true).write(true).open(home.path("pipe")).unwrap();
    let server = home.serve("--audit-log pipe");
    sign_until_refused(&server, 50).await;
    std::thread::spawn(move || while pipe.read(&mut [0; 4096]).is_ok() {});
    assert_recovers(&server).await;
}

#[tokio::test]
async fn standard_output_holds_the_log_and_nothing_else() {
    let server = Server::start("--audit-log -");
    server.sign("default").await;
    let home = server.stop();
    assert_eq!(audit_events(&home.read("stdout"))[1]["action"], "sign");
    expect(0, &mut home.lattisign("audit verify stdout"));
}
