//! Keys and tokens in SQLite or PostgreSQL: sealed, authenticated, and numbered by revision.

pub(crate) mod backup;
pub(crate) mod contents;
pub(crate) mod database;
mod error;
pub(crate) mod files;
#[cfg(feature = "unstable-fuzzing")]
pub(crate) mod fuzzing;
pub(crate) mod open;
mod record;
pub(crate) mod schema;
pub(crate) mod seal;
mod secret;
mod session;
#[cfg(test)]
mod tests;

use std::{fs::File, path::PathBuf, sync::Arc};

use crate::error::SetupError;
use database::{Connection, Header, Location};
pub(crate) use error::StoreError;
pub(crate) use files::generate_token;
pub(crate) use record::{Record, Row};
pub(crate) use seal::{DataKey, TokenHasher};
pub(crate) use secret::{SealContext, SelfTestedKey};
pub(crate) use session::{Position, Reader, Writer};

pub(crate) struct Store {
    location: Location,
    master_key_files: Vec<PathBuf>,
    unlocked: parking_lot::Mutex<Arc<Unlocked>>,
    /// Changes take turns at one connection, as they would at the header row anyway. It is empty
    /// while in use, so a change that is dropped midway takes its transaction with it.
    writer: tokio::sync::Mutex<Option<Connection>>,
    /// Whether this start made it.
    pub(crate) is_new: bool,
    _directory_lock: Option<File>,
}

/// The data key, and the stored form that it came from.
pub(crate) struct Unlocked {
    wrapped: Vec<u8>,
    pub(crate) data_key: DataKey,
}

impl Store {
    /// Whether other replicas may be changing it.
    pub(crate) fn is_shared(&self) -> bool {
        self.location.file().is_none()
    }

    pub(crate) fn unlocked(&self) -> Arc<Unlocked> {
        self.unlocked.lock().clone()
    }

    pub(crate) fn explain(&self, error: StoreError) -> SetupError {
        error.at(&self.location)
    }

    /// Empties SQLite's log, which still holds rows as they were. PostgreSQL vacuums by itself.
    pub(crate) async fn scrub(&self) {
        let Some(connection) = &mut *self.writer.lock().await else { return };
        let cause = match connection.empty_log().await {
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

    /// The data key of the store as it now is. After a rotation of the master key, the files are
    /// read again.
    fn unlock(&self, header: &Header) -> Result<Arc<Unlocked>, StoreError> {
        schema::readable(header.format)?;
        let known = self.unlocked();
        if known.wrapped == header.wrapped_data_key {
            return Ok(known);
        }
        let unlocked = Arc::new(Unlocked::new(header, &self.master_key_files)?);
        if !unlocked.data_key.is_of_same_store(&known.data_key) {
            return Err(StoreError::Replaced);
        }
        *self.unlocked.lock() = unlocked.clone();
        Ok(unlocked)
    }
}

impl Unlocked {
    fn new(header: &Header, master_key_files: &[PathBuf]) -> Result<Self, StoreError> {
        let master = open::master_key(master_key_files, Some(&header.master_key_id))?;
        let data_key = master.unwrap(&header.wrapped_data_key);
        Ok(Self {
            wrapped: header.wrapped_data_key.clone(),
            data_key: data_key.ok_or_else(|| StoreError::Damaged("the data key".into()))?,
        })
    }
}
