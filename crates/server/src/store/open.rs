//! Opening a store, and making one. An existing store is never made afresh, and is not written to
//! before the master key has proved right.

use std::path::{Path, PathBuf};
use std::{fs::File, sync::Arc};

use super::contents::Contents;
use super::database::{Connection, Location};
use super::files::{self, SecretFile};
use super::seal::{DataKey, MasterKey};
use super::{Store, StoreError, Unlocked, schema};
use crate::config::Config;
use crate::error::SetupError;

const USE_INIT: &str = "with PostgreSQL, `lattisign init --out DIR` writes it beforehand";

impl Store {
    /// For a server: makes the store if there is none, and brings its format up to date.
    pub(crate) async fn open(config: &Config) -> Result<Self, SetupError> {
        let location = Location::of(config)?;
        let lock = location.file().map(|_| files::claim_directory(&config.data_dir)).transpose()?;
        let made = match location.file() {
            Some(path) => create_sqlite_if_missing(path, config).await,
            None => create_postgres_if_missing(&location, config).await,
        };
        let is_new = made.map_err(|error| error.at(&location))?;
        let store = Self { is_new, ..Self::connect(location, config, lock).await? };
        store.upgrade().await.map_err(|error| store.explain(error))?;
        Ok(store)
    }

    /// For a local command, which may run beside a server.
    pub(crate) async fn open_existing(config: &Config) -> Result<Self, SetupError> {
        let location = Location::of(config)?;
        if !exists(&location).await.map_err(|error| error.at(&location))? {
            return Err(SetupError(format!(
                "there is no store at {location}; name it with --data-dir or --database-url"
            )));
        }
        Self::connect(location, config, None).await
    }

    async fn connect(
        location: Location,
        config: &Config,
        lock: Option<File>,
    ) -> Result<Self, SetupError> {
        let mut connection = location.connect().await.map_err(|error| error.at(&location))?;
        let unlocked = async {
            schema::readable(connection.format().await?)?;
            Unlocked::new(&connection.header().await?, &config.master_key_files)
        };
        match unlocked.await {
            Ok(unlocked) => Ok(Self {
                location,
                master_key_files: config.master_key_files.clone(),
                unlocked: Arc::new(unlocked).into(),
                writer: Some(connection).into(),
                is_new: false,
                _directory_lock: lock,
            }),
            Err(error) => {
                connection.close().await;
                Err(error.at(&location))
            }
        }
    }

    pub(crate) async fn upgrade(&self) -> Result<(), StoreError> {
        let mut writer = self.writer.lock().await;
        let connection = writer.as_mut().expect("it was just opened");
        if !self.is_shared() {
            connection.run("PRAGMA journal_mode = WAL").await?;
        }
        connection.begin_setup().await?;
        let format = schema::readable(connection.format().await?)?;
        schema::migrate(connection, format).await?;
        connection.run("COMMIT").await
    }
}

pub(crate) async fn exists(location: &Location) -> Result<bool, StoreError> {
    if let Some(path) = location.file() {
        return Ok(path.try_exists().map_err(files::failed("find the store", path))?);
    }
    let mut connection = location.connect().await?;
    let found = connection.has_tables().await;
    connection.close().await;
    found
}

/// The master key with this id, or else the first. While keys are being rotated, some of the files
/// may be missing.
pub(crate) fn master_key(paths: &[PathBuf], id: Option<&[u8]>) -> Result<MasterKey, StoreError> {
    let mut error = StoreError::WrongMasterKey;
    for path in paths {
        match SecretFile::master_key(path).read()?.map(|text| MasterKey::new(&text)) {
            Some(key) if id.is_none_or(|id| id == key.id) => return Ok(key),
            Some(_) => {}
            None => {
                let advice = match id {
                    Some(_) => "nothing can be read without it; put it back",
                    None => &format!("{USE_INIT}; do that"),
                };
                error = StoreError::File(SetupError(format!(
                    "the master key {} is missing: {advice}, or name it with --master-key-file",
                    path.display()
                )));
            }
        }
    }
    Err(error)
}

async fn create_sqlite_if_missing(path: &Path, config: &Config) -> Result<bool, StoreError> {
    if exists(&Location::Sqlite(path.into())).await? {
        return Ok(false);
    }
    let log = files::with_suffix(path, "-wal");
    if log.exists() {
        return Err(StoreError::File(SetupError(format!(
            "{} is missing, but its log {} is there; put the database back, or remove the log \
             to start with no keys",
            path.display(),
            log.display()
        ))));
    }
    let master_file = config.master_key_files.first().ok_or(StoreError::WrongMasterKey)?;
    let master = MasterKey::new(&SecretFile::master_key(master_file).read_or_generate()?);
    let token = SecretFile::admin_token(&config.admin_token_file).read_or_generate()?;
    let data_key = DataKey::generate()?;
    let draft = draft_sqlite(
        path,
        &Contents::first(&token, &data_key, config.backend)?,
        &master,
        &data_key,
    )
    .await?;
    files::publish(&draft, path).map_err(files::failed("create the store", path))?;
    Ok(true)
}

/// Builds a store under another name, to be renamed. So a file at `path` was once a whole store,
/// and an empty one is damage rather than an interrupted first start.
pub(crate) async fn draft_sqlite(
    path: &Path,
    contents: &Contents,
    master: &MasterKey,
    data_key: &DataKey,
) -> Result<PathBuf, StoreError> {
    // SQLite gives its other files the permissions of this one.
    let draft = files::draft_of(path);
    files::create_afresh(&draft).map_err(files::failed("create the store", path))?;
    let mut connection = Location::Sqlite(draft.clone()).connect().await?;
    connection.begin_setup().await?;
    contents.install(&mut connection, master, data_key).await?;
    finish(connection).await?;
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
        let master = master_key(&config.master_key_files, None)?;
        let path = &config.admin_token_file;
        let token = SecretFile::admin_token(path).read()?.ok_or_else(|| {
            SetupError(format!(
                "the admin token {} is missing: {USE_INIT}; do that, or name it with \
                 --admin-token-file",
                path.display()
            ))
        })?;
        let data_key = DataKey::generate()?;
        Contents::first(&token, &data_key, config.backend)?
            .install(&mut connection, &master, &data_key)
            .await?;
    }
    finish(connection).await?;
    Ok(is_new)
}

pub(crate) async fn finish(mut connection: Connection) -> Result<(), StoreError> {
    connection.run("COMMIT").await?;
    connection.close().await;
    Ok(())
}
