use super::*;

/// Makes a store, runs `sql` behind its back, and returns why it then fails to load.
async fn refusal_after(sql: &'static str) -> String {
    let directory = tempfile::tempdir().unwrap();
    let config = Config::new(directory.path().into());
    let store = Store::open(&config).await.unwrap();
    let secret = PrivateKey::generate(Algorithm::default()).unwrap();
    store.insert_key(&Key::new("other".into(), secret)).await.unwrap();
    assert_eq!(store.load().await.unwrap().0.len(), 2);
    sqlx::raw_sql(sql).execute(&store.pool).await.unwrap();
    store.close().await;
    drop(store);
    let reload = async { Store::open(&config).await?.load().await };
    reload.await.err().unwrap_or_else(|| panic!("unnoticed: {sql}")).to_string()
}

#[tokio::test]
async fn a_change_to_any_column_is_noticed() {
    for sql in [
        "UPDATE keys SET published = 1",
        "UPDATE keys SET precompute = 0",
        "UPDATE keys SET algorithm = 'ML-DSA-44'",
        "UPDATE key_versions SET created_at = 0",
        "UPDATE key_versions SET sealed_secret = \
         (SELECT sealed_secret FROM key_versions WHERE key_name = 'other')",
        "DELETE FROM key_versions WHERE key_name = 'other'",
        "PRAGMA foreign_keys = OFF; DELETE FROM keys WHERE name = 'other'",
        "UPDATE tokens SET name = 'root'",
        "UPDATE tokens SET hash = mac",
        "UPDATE wrapped_data_keys SET wrapped = master_key_id",
    ] {
        let refusal = refusal_after(sql).await;
        assert!(refusal.contains("is damaged or was altered"), "{sql}: {refusal}");
    }
}

#[tokio::test]
async fn a_newer_format_is_left_alone() {
    let refusal = refusal_after("UPDATE store_format SET version = 99").await;
    assert!(refusal.contains("format 99") && refusal.contains("newer lattisign"), "{refusal}");
}
