//! What the audit log says of a signature, and `audit search`.

use std::path::Path;

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::api::{BOTH, Rpc::*, Via::*, base64, bytes};
use crate::harness::{Home, Server, assert_mentions, expect};

fn logged(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(digest(&SHA256, bytes)))
}

#[tokio::test]
async fn a_line_has_the_address_the_note_and_the_signatures_hash() {
    let server = Server::start("--audit-log audit");
    let note = "a\"b\n{\"who\":\"x\"}\u{1b}[2J\u{2028} matched=input";
    for via in BOTH {
        let signed =
            server.ok(via, Sign, json!({"key": "default", "message": "", "note": note})).await;
        let line = server.last_audited();
        assert_eq!([&line["address"], &line["note"]], ["127.0.0.1", note]);
        assert_eq!(line["signature"], logged(&bytes(&signed["signature"])));
        let long = json!({"key": "default", "message": "", "note": "x".repeat(257)});
        assert_mentions(&server.refused(via, Sign, long).await.message, "256");
    }
    let shown = server.run(0, "audit search audit --key default");
    assert!(
        shown.lines().all(|line| line.starts_with("20") && !line.contains(char::is_control)),
        "{shown}"
    );

    server.run(0, "key create jwt --purpose jwt");
    let claims = json!({"sub": "alice", "jti": {"who": 1}});
    let signed =
        server.ok(Http, SignJwt, json!({"key": "jwt", "claims": claims, "ttl_seconds": 9})).await;
    let line = server.last_audited();
    assert_eq!([&line["jwt_sub"], &line["jwt_id"]], ["alice", r#"{"who":1}"#]);
    server.home.write("jwt", format!("{}\r\n", signed["token"].as_str().unwrap()));
    assert_mentions(&server.run(0, "audit search audit --signature jwt"), "sign_jwt OK key=jwt");
}

#[tokio::test]
async fn a_search_finds_who_signed_a_file_from_the_file_or_its_signature() {
    let server = Server::start("--audit-log audit");
    server.run(0, "token create ci --grant sign:* --out ci.token");
    for (key, algorithm) in [("p256", "ECDSA-P256"), ("ed", "Ed25519")] {
        server.run(0, &format!("key create {key} --algorithm {algorithm}"));
    }
    for (key, matched) in [("default", "note"), ("p256", "input"), ("ed", "input")] {
        server.home.write(key, format!("the release for {key}"));
        server.run(0, &format!("sign {key} --key {key} --token-file ci.token"));
        let found = server.run(0, &format!("audit search audit --file {key}"));
        let expected =
            format!("token:ci sign OK key={key} version=1 address=127.0.0.1 matched={matched}");
        assert_mentions(&found, &expected);
        assert_eq!(found.lines().count(), 1);

        let signature = server.bytes_of(&format!("{key}.sig"));
        server.home.write("pasted", base64(&signature) + "\r\n");
        for file in [&format!("{key}.sig"), "pasted"] {
            let by_signature = server.run(0, &format!("audit search audit --signature {file}"));
            assert_eq!(by_signature, found.replace(&format!("={matched}"), "=signature"));
        }
    }
    server.ok(Http, Sign, json!({"key": "default", "message": base64("sent whole")})).await;
    server.home.write("whole", "sent whole");
    assert_mentions(&server.run(0, "audit search audit --file whole"), "token:admin sign OK");
    server.run(1, "audit search audit --file ci.token");
    assert_mentions(&server.run(2, "audit search audit --file absent"), "absent");
    assert_mentions(&server.run(2, "audit search ci.token"), "not an audit log");
}

#[tokio::test]
async fn sums_tell_how_much_each_team_signed() {
    let mut server = Server::start("--audit-log audit");
    let admin = server.token.clone();
    for (team, count) in [("pay", 3), ("web", 5)] {
        server.token = admin.clone();
        let grants = |action| json!({"grants": [format!("{action}:{team}-*")]});
        server.token = Some(server.new_token(team, grants("admin")).await);
        let key = format!("{team}-key");
        server.ok(Http, CreateKey, json!({"name": key})).await;
        server.token = Some(server.new_token(&format!("{team}-ci"), grants("sign")).await);
        let item = json!({"key": key, "message": ""});
        server.ok(Grpc, SignBatch, json!({"requests": vec![item; count]})).await;
        assert!(!server.can_sign("default").await);
    }
    let home = server.stop();
    let saved = home.read("audit").replace('\n', "\r\n\r\n");
    home.write("saved", format!("\u{feff}{saved}{{\"time\":\"cut"));
    let sums = |status, filter: &str| {
        let search = format!("audit search saved --json --count-by {filter}");
        let printed: Value =
            serde_json::from_str(&expect(status, &mut home.lattisign(&search))).unwrap();
        let counts = printed["counts"].as_array().unwrap().iter();
        let signers = counts.filter(|sum| sum["signatures"] != 0);
        signers
            .map(|sum| format!("{} {} ", sum["value"].as_str().unwrap(), sum["signatures"]))
            .collect::<String>()
    };
    assert_eq!(sums(0, "team --since 1h"), "pay 3 web 5 ");
    assert_eq!(sums(0, "WHO --who web"), "token:web-ci 5 ");
    assert_eq!(sums(0, "key --key p* --since 2020-01-01"), "pay-key 3 ");
    assert_eq!(sums(1, "team --until 1h"), "");
}

#[test]
fn a_search_reads_the_first_releases_log() {
    let log = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1/audit.jsonl");
    let (home, text) = (Home::new(), std::fs::read_to_string(&log).unwrap());
    assert_eq!(expect(0, home.lattisign("audit search --json").arg(&log)), text);
    assert_mentions(
        &expect(0, home.lattisign("audit search --key default").arg(&log)),
        " sign OK key=default",
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_search_needs_less_memory_than_its_log() {
    let server = Server::start("--audit-log audit");
    server.sign("default").await;
    server.home.write("line", server.last_audited().to_string());
    // The log has some 40 MB of records and then a line of 300 MB. The limit is 256 MiB.
    let script = "{ yes \"$(cat line)\" | head -n 80000; head -c 300000000 /dev/zero; } | \
                  (ulimit -d 262144; \"$0\" audit search - --count-by key)";
    let printed = expect(0, server.home.command("sh").args(["-c", script, crate::harness::BINARY]));
    assert_mentions(&printed, "80000");
}
