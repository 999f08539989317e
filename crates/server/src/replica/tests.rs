use super::state::Replica;
use crate::config::Config;
use crate::store::Location;
use crate::telemetry::Metrics;

/// Makes a store, runs `sql` on its database, and returns why it then fails to load.
async fn refusal_after(sql: &'static str) -> String {
    let directory = tempfile::tempdir().unwrap();
    let config = Config::new(directory.path().into());
    let replica = Replica::load(&config, Metrics::new(&config).into()).await.unwrap();
    Location::of(&config).unwrap().connect().await.unwrap().run(sql).await.unwrap();
    replica.store.close().await;
    drop(replica);
    Replica::load(&config, Metrics::new(&config).into())
        .await
        .err()
        .unwrap_or_else(|| panic!("unnoticed: {sql}"))
        .to_string()
}

#[tokio::test]
async fn a_change_to_any_column_is_noticed() {
    for sql in [
        "UPDATE lattisign_records SET body = replace(body, 'published\":false', 'published\":true')",
        "UPDATE lattisign_records SET body = replace(body, '\"rate\":0', '\"rate\":1')",
        "UPDATE lattisign_records SET name = 'other' WHERE kind = 'key'",
        "UPDATE lattisign_records SET name = 'root' WHERE kind = 'token'",
        "UPDATE lattisign_records SET kind = 'token'",
        "UPDATE lattisign_records SET kind = 'other'",
        "UPDATE lattisign_records SET revision = 2",
        "UPDATE lattisign_records SET revision = 'text'",
        "UPDATE lattisign_records SET mac = x''",
        "UPDATE lattisign_store SET wrapped_data_key = master_key_id",
        "UPDATE lattisign_store SET format = 0",
        "DELETE FROM lattisign_store",
    ] {
        let refusal = refusal_after(sql).await;
        assert!(refusal.contains("is damaged or was altered"), "{sql}: {refusal}");
    }
}

#[tokio::test]
async fn a_newer_format_is_left_alone() {
    let refusal = refusal_after("UPDATE lattisign_store SET format = 99").await;
    assert!(refusal.contains("format 99") && refusal.contains("newer lattisign"), "{refusal}");
}
