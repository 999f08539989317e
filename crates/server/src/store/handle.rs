//! An open store. Nothing is written to it before the master key has proved right.

use std::{fs::File, sync::Arc};

use super::connection::{Connection, Header};
use super::create::create_if_missing;
use super::error::StoreError;
use super::location::Location;
use super::master_keys::MasterKeys;
use super::seal::DataKey;
use super::{files, schema};
use crate::config::Config;
use crate::error::SetupError;

pub(crate) struct Store {
    pub(crate) location: Location,
    pub(crate) master_keys: MasterKeys,
    unlocked: parking_lot::Mutex<Arc<Unlocked>>,
    /// Changes share one connection, since the header row serializes them anyway. A change takes
    /// the connection out, so that dropping the change also closes its transaction.
    pub(super) writer: tokio::sync::Mutex<Option<Connection>>,
    /// Whether this start created the store.
    pub(crate) is_new: bool,
    _directory_lock: Option<File>,
}

/// The data key, and the stored form that it came from.
pub(crate) struct Unlocked {
    pub(super) wrapped: Vec<u8>,
    pub(crate) data_key: DataKey,
}

impl Store {
    /// Opens the store for a server. Creates it if there is none. The format stays as it is, so
    /// that older replicas go on and the older release can come back.
    pub(crate) async fn open(config: &Config) -> Result<Self, SetupError> {
        let location = Location::of(config)?;
        let lock = location.file().map(|_| files::lock_directory(&config.data_dir)).transpose()?;
        let is_new =
            create_if_missing(&location, config).await.map_err(|error| location.explain(error))?;
        let store = Self { is_new, ..Self::connect(location, config, lock).await? };
        for path in store.master_keys.exposed_files() {
            let path = path.display();
            tracing::warn!(%path, "other users can read the master key; `chmod 600` it, or wrap it");
        }
        store.use_wal().await.map_err(|error| store.explain(error))?;
        Ok(store)
    }

    /// Opens the store for a local command, which may run beside a server.
    pub(crate) async fn open_existing(config: &Config) -> Result<Self, SetupError> {
        let location = Location::of(config)?;
        if !location.has_store().await.map_err(|error| location.explain(error))? {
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
        let mut connection = location.connect().await.map_err(|error| location.explain(error))?;
        let master_keys = MasterKeys::of(config);
        let unlocked = async {
            schema::check_format(connection.format().await?)?;
            Unlocked::new(&connection.header().await?, &master_keys).await
        };
        match unlocked.await {
            Ok(unlocked) => Ok(Self {
                location,
                master_keys,
                unlocked: Arc::new(unlocked).into(),
                writer: Some(connection).into(),
                is_new: false,
                _directory_lock: lock,
            }),
            Err(error) => {
                connection.close().await;
                Err(location.explain(error))
            }
        }
    }

    /// Lets readers of an SQLite store go on during a change.
    pub(crate) async fn use_wal(&self) -> Result<(), StoreError> {
        if self.is_shared() {
            return Ok(());
        }
        let mut writer = self.writer.lock().await;
        writer.as_mut().expect("the store was just opened").run("PRAGMA journal_mode = WAL").await
    }

    /// Raises the format to the newest, and returns the one that it found.
    pub(crate) async fn upgrade(&self) -> Result<usize, StoreError> {
        let mut writer = self.writer.lock().await;
        let connection = writer.as_mut().expect("the store was just opened");
        connection.begin_setup().await?;
        let found = schema::check_format(connection.format().await?)?;
        schema::migrate(connection, found, schema::FORMAT).await?;
        connection.run("COMMIT").await.map(|()| found)
    }

    /// Whether other replicas may be changing the store.
    pub(crate) fn is_shared(&self) -> bool {
        self.location.file().is_none()
    }

    pub(crate) fn unlocked(&self) -> Arc<Unlocked> {
        self.unlocked.lock().clone()
    }

    pub(crate) fn explain(&self, error: StoreError) -> SetupError {
        self.location.explain(error)
    }

    /// Empties SQLite's write-ahead log, which still holds rows as they were. PostgreSQL vacuums by itself.
    pub(crate) async fn truncate_wal(&self) {
        let Some(connection) = &mut *self.writer.lock().await else { return };
        let cause = match connection.truncate_wal().await {
            Ok(true) => return,
            Ok(false) => "another program is reading the store".into(),
            Err(error) => error.to_string(),
        };
        tracing::warn!(cause, "cannot empty the store's log");
    }

    pub(crate) async fn close(&self) {
        if let Some(connection) = self.writer.lock().await.take() {
            connection.close().await;
        }
    }

    /// Returns the header's data key. After a rotation of the master key, this reads the key files
    /// again.
    pub(super) async fn unlock(&self, header: &Header) -> Result<Arc<Unlocked>, StoreError> {
        schema::check_format(header.format)?;
        let known = self.unlocked();
        if known.wrapped == header.wrapped_data_key {
            return Ok(known);
        }
        let unlocked = Arc::new(Unlocked::new(header, &self.master_keys).await?);
        if !unlocked.data_key.is_of_same_store(&known.data_key) {
            return Err(StoreError::Replaced);
        }
        *self.unlocked.lock() = unlocked.clone();
        Ok(unlocked)
    }
}

impl Unlocked {
    async fn new(header: &Header, master_keys: &MasterKeys) -> Result<Self, StoreError> {
        let master = master_keys.find(Some(&header.master_key_id)).await?;
        let data_key = master.unwrap(&header.wrapped_data_key);
        Ok(Self {
            wrapped: header.wrapped_data_key.clone(),
            data_key: data_key.ok_or_else(|| StoreError::Damaged("the data key".into()))?,
        })
    }
}
