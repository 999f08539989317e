use super::backup_file;
use super::restore::set_aside;
use crate::config::Config;
use crate::store::{Contents, DataKey, Location, MasterKeys, Store};

#[tokio::test]
#[ignore = "takes 20 seconds without optimization"]
async fn a_hundred_thousand_keys_are_restored_and_backed_up_again() {
    let directory = tempfile::tempdir().unwrap();
    let config = Config::new(directory.path().into());
    let [first, second] = ["first", "second"].map(|name| directory.path().join(name));
    super::init(directory.path()).unwrap();
    let master = MasterKeys::of(&config).find(None).await.unwrap();
    let data_key = DataKey::generate().unwrap();
    let mut contents = Contents::initial("token", &data_key, config.backend).unwrap();
    let model = contents.keys["default"].clone();
    contents.keys = (0..100_000).map(|number| (format!("key-{number}"), model.clone())).collect();
    let backup = backup_file::Backup { master, data_key, contents };
    std::fs::write(&first, backup.seal().unwrap()).unwrap();

    super::restore(&config, &first, super::Restore::IntoEmpty).await.unwrap();
    assert_eq!(super::backup(&config, &second).await.unwrap().keys.len(), 100_000);
    let file = backup_file::read(&second).unwrap();
    assert!(file.len() < (1 << 30) / 20, "a million would not fit in half of the limit");
    let again = backup_file::Backup::open(&file, &MasterKeys::of(&config)).await.unwrap();
    assert!(again.contents.keys == backup.contents.keys);
}

#[tokio::test]
async fn a_restore_cut_short_leaves_every_commit_in_the_store_and_in_its_copy() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name: &str| directory.path().join(name);
    let config = Config::new(directory.path().into());
    let store = Store::open(&config).await.unwrap();
    store.writer().await.unwrap().commit(|| ()).await.unwrap();
    // A server that is killed leaves these files, with the last commit only in the log.
    std::fs::copy(path("lattisign.db"), path("old")).unwrap();
    std::fs::copy(path("lattisign.db-wal"), path("old-wal")).unwrap();

    let aside = set_aside(&path("old")).await.unwrap().unwrap();
    assert!(!path("old-wal").exists());
    for file in [path("old"), aside] {
        let mut connection = Location::Sqlite(file).connect().await.unwrap();
        assert_eq!(connection.header().await.unwrap().revision, 2);
    }
}
