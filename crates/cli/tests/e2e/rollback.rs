//! A database that goes back in time under running servers.

use serde_json::Value;

use crate::api::{Rpc::*, Via::*, valid};
use crate::database::{Cluster, url_at};
use crate::harness::{Home, Server, assert_mentions, expect, until};

on_both_databases!(
    lost_changes_are_kept_and_reported_and_can_be_repaired,
    lost_changes_can_be_given_up,
    a_change_after_a_rollback_starts_from_what_was_kept,
    a_rollback_across_a_new_master_key_loses_nothing,
    an_old_or_forged_mark_does_not_excuse_a_rollback,
);

const SAVE: &str = "CREATE TABLE saved_store AS SELECT * FROM lattisign_store;
                    CREATE TABLE saved_records AS SELECT * FROM lattisign_records";
const ROLL_BACK: &str = "BEGIN; DELETE FROM lattisign_store; DELETE FROM lattisign_records;
                         INSERT INTO lattisign_store SELECT * FROM saved_store;
                         INSERT INTO lattisign_records SELECT * FROM saved_records; COMMIT";

impl Server {
    async fn until_rolled_back(&self, rows: u32) {
        let metric = async || self.metric("lattisign_store_rows_rolled_back", &[]).await;
        until("the count of rolled-back rows", async || metric().await == f64::from(rows)).await;
    }

    fn honours(&self, token_file: &str) -> bool {
        let list = self.client(&format!("key list --token-file {token_file}")).output();
        list.unwrap().status.success()
    }

    fn audited(&self, action: &str) -> Vec<Value> {
        let log = self.home.read("audit");
        let lines = log.lines().filter_map(|line| line.parse::<Value>().ok());
        lines.filter(|line| line["action"] == action).collect()
    }

    /// Makes a key and a token, saves the database, and then changes four rows.
    async fn save_and_change(&self, save: impl AsyncFnOnce()) -> Value {
        self.run(0, "key create leaked");
        self.run(0, "token create ci --grant read:* --out ci.token");
        save().await;
        self.run(0, "key disable leaked");
        self.run(0, "key rotate default --activate-after 0");
        self.run(0, "key create later");
        self.run(0, "token revoke ci");
        self.sign("default").await.0
    }

    async fn assert_has_the_changes(&self, signed: &Value) {
        assert!(!self.honours("ci.token"));
        assert!(!self.can_sign("leaked").await && self.can_sign("later").await);
        let verdict = self.ok(Http, Verify, signed.clone()).await;
        assert_eq!(verdict, valid(2, "ML-DSA-65"));
    }
}

async fn lost_changes_are_kept_and_reported_and_can_be_repaired(home: Home) {
    let server = home.serve("--audit-log audit");
    let signed = server.save_and_change(async || _ = server.home.sql(SAVE).await).await;
    server.home.sql(ROLL_BACK).await;
    server.until_rolled_back(4).await;
    server.assert_has_the_changes(&signed).await;
    until("the audit lines", async || server.audited("store.rollback").len() == 4).await;
    assert!(server.audited("store.rollback").iter().any(|line| line["detail"] == "token=ci"));
    assert_mentions(&server.home.log(), "the store went back in time");

    server.run(0, "store repair");
    server.until_rolled_back(0).await;
    assert_eq!(server.audited("store.repair").len(), 4);
    assert_eq!(server.metric("lattisign_store_rows_refused_total", &[]).await, 0.0);
    server.stop().serve("").assert_has_the_changes(&signed).await;
}

async fn lost_changes_can_be_given_up(home: Home) {
    let server = home.serve("--audit-log audit");
    server.save_and_change(async || _ = server.home.sql(SAVE).await).await;
    server.home.sql(ROLL_BACK).await;
    server.until_rolled_back(4).await;
    server.run(0, "store accept");
    server.until_rolled_back(0).await;
    assert!(server.honours("ci.token"));
    assert!(server.can_sign("leaked").await && !server.can_sign("later").await);
    assert_eq!(server.sign("default").await.1, 1);
    until("the audit line", async || !server.audited("store.accept").is_empty()).await;
    assert_eq!(server.audited("store.accept")[0]["count"], 4);
}

async fn a_change_after_a_rollback_starts_from_what_was_kept(home: Home) {
    let server = home.serve("");
    let signed = server.save_and_change(async || _ = server.home.sql(SAVE).await).await;
    server.home.sql(ROLL_BACK).await;
    assert_mentions(&server.run(0, "key rotate default --activate-after 0"), "version 3");
    assert_mentions(&server.run(2, "key create later"), "exists");
    server.until_rolled_back(3).await;
    server.run(0, "token revoke ci");
    server.run(0, "key disable leaked");
    server.run(0, "key enable later");
    server.until_rolled_back(0).await;
    server.stop().serve("").assert_has_the_changes(&signed).await;
}

async fn a_rollback_across_a_new_master_key_loses_nothing(home: Home) {
    let home = home.serve("").stop();
    std::fs::rename(home.data("master.key"), home.path("old")).unwrap();
    expect(0, &mut home.lattisign("master-key generate new"));
    let server = home.serve("--master-key-file old --master-key-file new");
    let signed = server.save_and_change(async || _ = server.home.sql(SAVE).await).await;
    server.run(0, "master-key rotate new --master-key-file old");
    server.run(0, "recover-admin --out found --master-key-file new");
    until("the new token to work", async || server.honours("found")).await;
    server.home.sql(ROLL_BACK).await;
    server.until_rolled_back(5).await;
    assert_mentions(&server.run(2, "key list"), "not valid");

    server.run(0, "store repair --master-key-file old");
    server.until_rolled_back(0).await;
    let mut server = server.stop().serve("--master-key-file old");
    server.token = Some(server.home.read("found").trim().into());
    server.assert_has_the_changes(&signed).await;
}

async fn an_old_or_forged_mark_does_not_excuse_a_rollback(home: Home) {
    let server = home.serve("");
    server.run(0, "store accept");
    let signed = server.save_and_change(async || _ = server.home.sql(SAVE).await).await;
    server.home.sql(ROLL_BACK).await;
    server.until_rolled_back(4).await;
    server.run(0, "store repair");
    server.until_rolled_back(0).await;
    server.home.sql(&format!("UPDATE lattisign_marks SET number = number + 1; {ROLL_BACK}")).await;
    server.until_rolled_back(4).await;
    server.assert_has_the_changes(&signed).await;
}

#[tokio::test]
#[ignore = "needs sqlite3"]
async fn sqlites_own_restore_is_noticed() {
    let server = Server::start("");
    let sqlite = |command| {
        let store = server.home.data("lattisign.db");
        expect(0, server.home.command("sqlite3").arg(store).args([".timeout 5000", command]));
    };
    let signed = server.save_and_change(async || sqlite(".backup saved.db")).await;
    sqlite(".restore saved.db");
    server.until_rolled_back(4).await;
    server.assert_has_the_changes(&signed).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn a_restored_dump_is_noticed() {
    let cluster = Cluster::start();
    let server = cluster.home().serve("");
    let run = |program, arguments: &str| {
        let database = ["--dbname", &url_at(cluster.port)];
        expect(0, cluster.program(program).args(database).args(arguments.split(' ')));
    };
    let signed = server.save_and_change(async || run("pg_dump", "--clean --file dump")).await;
    run("psql", "--file dump");
    server.until_rolled_back(4).await;
    server.assert_has_the_changes(&signed).await;
}

/// The other history stays behind the paused replica's revision, reaches it, or passes it.
#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn a_paused_replica_learns_of_the_other_history_and_keeps_its_own() {
    for later_changes in [0, 3, 6] {
        let cluster = Cluster::start();
        let paused = cluster.home().serve("");
        paused.run(0, "key create other");
        let signed = paused.save_and_change(async || _ = paused.home.sql(SAVE).await).await;
        // A list makes the replica poll, so that it has followed its own changes.
        paused.run(0, "key list");
        paused.signal("STOP");
        paused.home.sql(ROLL_BACK).await;
        let fresh = cluster.home().serve("");
        fresh.run(0, "key disable other");
        for turn in 0..later_changes {
            fresh.run(0, &format!("key update leaked --rotation-period {}d", turn + 1));
        }
        paused.signal("CONT");
        paused.until_rolled_back(4).await;
        paused.assert_has_the_changes(&signed).await;
        assert!(!paused.can_sign("other").await);

        fresh.run(0, "store repair");
        paused.until_rolled_back(0).await;
        let everything = |server: &Server| server.run(0, "key list") + &server.run(0, "token list");
        assert_eq!(everything(&fresh), everything(&paused));
        assert!(!fresh.can_sign("leaked").await && !fresh.can_sign("other").await);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn a_repair_erases_neither_of_two_secrets_with_one_number() {
    let cluster = Cluster::start();
    let old = cluster.home().serve("");
    let signed = old.save_and_change(async || _ = old.home.sql(SAVE).await).await;
    old.home.sql(ROLL_BACK).await;
    old.until_rolled_back(4).await;
    let fresh = cluster.home().serve("");
    fresh.run(0, "key rotate default --activate-after 0");
    let (signed_by_fresh, _) = fresh.sign("default").await;
    fresh.run(0, "store repair");
    old.until_rolled_back(1).await;
    assert_mentions(&old.run(2, "key rotate default"), "other secrets");
    old.assert_has_the_changes(&signed).await;
    assert_eq!(fresh.ok(Http, Verify, signed_by_fresh).await["valid"], true);
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn what_others_enabled_during_an_outage_is_no_rollback() {
    let cluster = Cluster::start();
    let [cut_off, other] = [(); 2].map(|()| cluster.home().serve(""));
    cut_off.run(0, "key disable default");
    cut_off.signal("STOP");
    cluster.halt();
    cluster.resume();
    other.run(0, "key enable default");
    cut_off.signal("CONT");
    until("it to catch up", async || cut_off.can_sign("default").await).await;
    assert_eq!(cut_off.metric("lattisign_store_rows_rolled_back", &[]).await, 0.0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL's server programs"]
async fn a_standby_is_fresh_only_while_it_follows_its_primary() {
    let primary = Cluster::start();
    let writer = primary.home().serve("");
    let standby = primary.standby();
    let at_standby = |query: &str| {
        let mut home = primary.home();
        home.database_url = Some(url_at(standby.port) + query);
        home
    };
    let receivers = "SELECT 'one' FROM pg_stat_wal_receiver";
    until("it to stream", async || at_standby("").sql(receivers).await.len() == 1).await;
    for wanted in ["read-write", "primary"] {
        let refusal = at_standby(&format!("?target_session_attrs={wanted}")).refusal("");
        assert_mentions(&refusal, "target_session_attrs");
    }
    let reader = at_standby("").serve("--max-staleness 2");
    writer.run(0, "key create later");
    until("the key to arrive", async || reader.can_sign("later").await).await;

    reader.home.sql("ALTER SYSTEM SET primary_conninfo = ''").await;
    reader.home.sql("SELECT pg_reload_conf()::text").await;
    until("it to give up", async || !reader.is_ready().await).await;
    assert_mentions(&reader.home.log(), "is a standby");
    assert_mentions(&at_standby("").refusal(""), "is a standby");
}
