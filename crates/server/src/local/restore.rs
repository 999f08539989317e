//! Restoring a backup.

use std::path::{Path, PathBuf};

use super::backup::Inventory;
use super::backup_file::{self, Backup};
use crate::clock::unix_now;
use crate::config::{Config, DEFAULT_DESTRUCTION_DELAY};
use crate::error::SetupError;
use crate::store::{
    LocalChange, Location, Mark, MasterKeys, StoreError, draft_sqlite, files, schema,
};

/// How far [`restore`] may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Restore {
    /// Open the backup and touch no store.
    DryRun,
    /// Refuse if there is a store.
    IntoEmpty,
    /// Replace the store that is there.
    Overwrite,
}

/// Makes a store from a backup, under the master key that sealed it.
pub async fn restore(config: &Config, from: &Path, how: Restore) -> Result<Inventory, SetupError> {
    let location = Location::of(config)?;
    let mut backup = Backup::open(&backup_file::read(from)?, &MasterKeys::of(config))
        .await
        .map_err(|error| SetupError(format!("cannot restore {}: {error}", from.display())))?;
    // Otherwise a key restored to save it from destruction would be destroyed again at once.
    let (now, delay) = (unix_now(), DEFAULT_DESTRUCTION_DELAY.as_secs().cast_signed());
    backup.contents.keys.values_mut().for_each(|key| key.postpone_destruction(now + delay));
    let mut inventory = Inventory::of(&backup.contents);
    if how == Restore::DryRun {
        return Ok(inventory);
    }
    let check = |is_occupied: bool| {
        if is_occupied && how != Restore::Overwrite {
            return Err(SetupError(format!(
                "there is already a store at {location}; pass --overwrite to replace all that it holds"
            )));
        }
        Ok(())
    };
    let Backup { master, data_key, contents } = &backup;
    let install = async {
        let Some(path) = location.file() else {
            let mut connection = location.connect().await?;
            connection.begin_setup().await?;
            check(connection.has_tables().await?)?;
            connection.run(schema::DROP).await?;
            contents.install(&mut connection, master, data_key).await?;
            // Running replicas would otherwise keep what the backup lacks.
            Mark::Accept.write(&mut connection, data_key).await?;
            LocalChange::Restore.write(&mut connection, data_key).await?;
            return connection.commit_and_close().await;
        };
        let _lock = files::lock_directory(&config.data_dir)?;
        check(["", "-wal", "-shm"].iter().any(|suffix| files::with_suffix(path, suffix).exists()))?;
        let replace = async {
            let draft =
                draft_sqlite(path, contents, master, data_key, Some(LocalChange::Restore)).await?;
            inventory.replaced = set_aside(path).await?;
            Ok(files::publish(&draft, path).map_err(files::io_error("create the store", path))?)
        };
        replace.await.inspect_err(|_| discard(&files::draft_of(path)))
    };
    install.await.map_err(|error: StoreError| location.explain(error))?;
    Ok(inventory)
}

/// Copies an SQLite store, and leaves it as one file that a rename can replace. After a crash at
/// any point, it still has all its commits.
pub(super) async fn set_aside(path: &Path) -> Result<Option<PathBuf>, StoreError> {
    let parts = |database: &Path| ["", "-wal"].map(|suffix| files::with_suffix(database, suffix));
    let mut names = (1..).map(|number| files::with_suffix(path, &format!(".replaced-{number}")));
    let aside = names.find(|name| !parts(name).iter().any(|file| file.exists()));
    let (aside, mut kept) = (aside.expect("some name is free"), None);
    // The files are copied before SQLite opens them, as it may discard the log of a damaged store.
    for (file, copy) in parts(path).iter().zip(parts(&aside)).filter(|(file, _)| file.exists()) {
        let copied = files::copy_atomically(file, &copy).inspect_err(|_| discard(&aside));
        copied.map_err(files::io_error("set aside the old store", file))?;
        kept = Some(aside.clone());
    }
    // Errors are ignored here, because a damaged store is the usual reason for a restore.
    if let Ok(mut connection) = Location::Sqlite(path.into()).connect().await {
        let emptied = connection.truncate_wal().await;
        connection.close().await;
        if let Ok(false) = emptied {
            discard(&aside);
            let path = path.display();
            return Err(
                SetupError(format!("another program is using {path}; stop it first")).into()
            );
        }
    }
    // Otherwise SQLite would apply the old log to the new database.
    for file in ["-wal", "-shm"].map(|suffix| files::with_suffix(path, suffix)) {
        files::remove(&file).map_err(files::io_error("remove the old store's log", &file))?;
    }
    Ok(kept)
}

/// Removes a copy that a failed restore made, since no later destruction would erase its secrets.
fn discard(database: &Path) {
    for part in ["", "-wal", "-shm"] {
        _ = files::remove(&files::with_suffix(database, part));
    }
}
