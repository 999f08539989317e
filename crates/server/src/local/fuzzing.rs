//! The backup file's part of [`crate::fuzzing`].

use super::backup_file::{self, Backup};
use crate::config::Config;
use crate::store::{DataKey, files, schema};

/// A backup that holds `records`, whatever they are, under the master key of `config`.
pub fn seal_backup(config: &Config, records: &[u8]) -> Option<Vec<u8>> {
    let master = files::read_master_key(&config.master_key_files, None).ok()?;
    backup_file::seal(&master, &DataKey::generate().ok()?, schema::FORMAT, records).ok()
}

/// The records of a backup, as they would be written again.
pub fn open_backup(config: &Config, file: &[u8]) -> Option<Vec<u8>> {
    serde_json::to_vec(&Backup::open(file, &config.master_key_files).ok()?.contents).ok()
}
