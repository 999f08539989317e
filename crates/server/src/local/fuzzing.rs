//! The backup file's part of [`crate::fuzzing`].

use super::backup_file::{self, Backup};
use crate::config::Config;
use crate::store::{DataKey, MasterKeys, schema};

/// A backup that holds `records`, whatever they are, under the master key of `config`.
pub fn seal_backup(config: &Config, records: &[u8]) -> Option<Vec<u8>> {
    let master = block_on(MasterKeys::of(config).find(None))?.ok()?;
    backup_file::seal(&master, &DataKey::generate().ok()?, schema::FORMAT, records).ok()
}

/// The records of a backup, as they would be written again.
pub fn open_backup(config: &Config, file: &[u8]) -> Option<Vec<u8>> {
    let backup = block_on(Backup::open(file, &MasterKeys::of(config)))?.ok()?;
    serde_json::to_vec(&backup.contents).ok()
}

fn block_on<T>(work: impl Future<Output = T>) -> Option<T> {
    Some(tokio::runtime::Builder::new_current_thread().enable_time().build().ok()?.block_on(work))
}
