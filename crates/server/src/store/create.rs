//! Creating a store at the first start. An existing store is never created again.

use std::path::{Path, PathBuf};

use super::contents::Contents;
use super::error::StoreError;
use super::files::{self, INIT_ADVICE, SecretFile};
use super::location::Location;
use super::marks::LocalChange;
use super::master_keys::MasterKeys;
use super::seal::{DataKey, MasterKey};
use crate::config::Config;
use crate::error::SetupError;

/// Returns whether this call created the store.
pub(super) async fn create_if_missing(
    location: &Location,
    config: &Config,
) -> Result<bool, StoreError> {
    match location.file() {
        Some(_) if location.has_store().await? => Ok(false),
        Some(path) => create_sqlite(path, config).await.map(|()| true),
        None => create_postgres_if_missing(location, config).await,
    }
}

async fn create_sqlite(path: &Path, config: &Config) -> Result<(), StoreError> {
    let log = files::with_suffix(path, "-wal");
    if log.exists() {
        return Err(StoreError::File(SetupError(format!(
            "{} is missing, but its log {} is there; put the database back, or remove the log \
             to start with no keys",
            path.display(),
            log.display()
        ))));
    }
    // With a command, a key that is missing is a mistake, and none is made in its place.
    let first_file = config.master_key_files.first().filter(|_| config.custody.command.is_none());
    if let Some(path) = first_file.filter(|path| matches!(path.try_exists(), Ok(false))) {
        SecretFile::master_key(path).generate()?;
    }
    let master = MasterKeys::of(config).find(None).await?;
    let token = SecretFile::admin_token(&config.admin_token_file).read_or_generate()?;
    let data_key = DataKey::generate()?;
    let contents = Contents::initial(&token, &data_key, config.backend)?;
    let draft = draft_sqlite(path, &contents, &master, &data_key, None).await?;
    Ok(files::publish(&draft, path).map_err(files::io_error("create the store", path))?)
}

/// Builds a store under another name, to be renamed. So a file at `path` was once a whole store,
/// and an empty one is damage rather than an interrupted first start.
pub(crate) async fn draft_sqlite(
    path: &Path,
    contents: &Contents,
    master: &MasterKey,
    data_key: &DataKey,
    change: Option<LocalChange>,
) -> Result<PathBuf, StoreError> {
    // SQLite gives its other files the permissions of this one.
    let draft = files::draft_of(path);
    files::create_draft(&draft).map_err(files::io_error("create the store", path))?;
    let mut connection = Location::Sqlite(draft.clone()).connect().await?;
    connection.begin_setup().await?;
    contents.install(&mut connection, master, data_key).await?;
    if let Some(change) = change {
        change.write(&mut connection, data_key).await?;
    }
    connection.commit_and_close().await?;
    Ok(draft)
}

async fn create_postgres_if_missing(
    location: &Location,
    config: &Config,
) -> Result<bool, StoreError> {
    let mut connection = location.connect().await?;
    connection.begin_setup().await?;
    let is_new = !connection.has_tables().await?;
    if is_new {
        let master = MasterKeys::of(config).find(None).await?;
        let path = &config.admin_token_file;
        let token = SecretFile::admin_token(path).read()?.ok_or_else(|| {
            SetupError(format!(
                "the admin token {} is missing: {INIT_ADVICE}; do that, or name it with \
                 --admin-token-file",
                path.display()
            ))
        })?;
        let data_key = DataKey::generate()?;
        Contents::initial(&token, &data_key, config.backend)?
            .install(&mut connection, &master, &data_key)
            .await?;
    }
    connection.commit_and_close().await?;
    Ok(is_new)
}
