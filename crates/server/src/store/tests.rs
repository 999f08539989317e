use super::*;
use crate::config::Config;
use crate::local;
use crate::replica::Replica;
use crate::telemetry::Metrics;

/// Makes a store, runs `sql` behind its back, and returns why it then fails to load.
async fn refusal_after(sql: &'static str) -> String {
    let directory = tempfile::tempdir().unwrap();
    let config = Config::new(directory.path().into());
    let (replica, _) = Replica::load(&config, &Metrics::new(&config)).await.unwrap();
    replica.store.writer.lock().await.as_mut().unwrap().run(sql).await.unwrap();
    replica.store.close().await;
    drop(replica);
    Replica::load(&config, &Metrics::new(&config))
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

#[test]
fn a_secret_is_bound_to_its_name_version_and_algorithm() {
    use lattisign_core::{Algorithm, Backend, PrivateKey};

    let (data_key, backend) = (DataKey::generate().unwrap(), Backend::portable());
    let context = SealContext { key: "a", version: 1, algorithm: Algorithm::ML_DSA_44 };
    let secret = PrivateKey::from_seed(context.algorithm, &[7; 32]).unwrap();
    let sealed = context.seal(&secret, &data_key, backend).unwrap();
    assert_eq!(context.open(&sealed, &data_key, backend).unwrap().seed(), secret.seed());
    for other in [
        SealContext { key: "b", ..context },
        SealContext { version: 2, ..context },
        SealContext { algorithm: Algorithm::ML_DSA_65, ..context },
    ] {
        assert!(other.open(&sealed, &data_key, backend).is_err());
    }
    assert!(context.open(&sealed, &data_key.successor().unwrap(), backend).is_err());
}

#[tokio::test]
#[ignore = "takes 20 seconds without optimization"]
async fn a_hundred_thousand_keys_are_restored_and_backed_up_again() {
    use contents::Contents;

    let directory = tempfile::tempdir().unwrap();
    let config = Config::new(directory.path().into());
    let [first, second] = ["first", "second"].map(|name| directory.path().join(name));
    local::init(directory.path()).unwrap();
    let master = open::master_key(&config.master_key_files, None).unwrap();
    let data_key = DataKey::generate().unwrap();
    let mut contents = Contents::first("token", &data_key, config.backend).unwrap();
    let model = contents.keys["default"].clone();
    contents.keys = (0..100_000).map(|number| (format!("key-{number}"), model.clone())).collect();
    let backup = backup::Backup { master, data_key, contents };
    std::fs::write(&first, backup.seal().unwrap()).unwrap();

    local::restore(&config, &first, local::Restore::IntoEmpty).await.unwrap();
    assert_eq!(local::backup(&config, &second).await.unwrap().keys.len(), 100_000);
    let file = backup::read(&second).unwrap();
    assert!(file.len() < (1 << 30) / 20, "a million would not fit in half of the limit");
    let again = backup::Backup::open(&file, &config.master_key_files).unwrap();
    assert!(again.contents.keys == backup.contents.keys);
}

#[tokio::test]
async fn a_restore_cut_short_leaves_every_commit_in_the_store_and_in_its_copy() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name: &str| directory.path().join(name);
    let config = Config::new(directory.path().into());
    let (replica, _) = Replica::load(&config, &Metrics::new(&config)).await.unwrap();
    replica.store.writer().await.unwrap().commit(|| ()).await.unwrap();
    // As a server that was killed leaves them, with the last commit only in the log.
    std::fs::copy(path("lattisign.db"), path("old")).unwrap();
    std::fs::copy(path("lattisign.db-wal"), path("old-wal")).unwrap();

    let aside = local::set_aside(&path("old")).await.unwrap().unwrap();
    assert!(!path("old-wal").exists());
    for file in [path("old"), aside] {
        let mut connection = Location::Sqlite(file).connect().await.unwrap();
        assert_eq!(connection.header().await.unwrap().revision, 2);
    }
}
