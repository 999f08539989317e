//! Where a store is, and how to connect to it.

use std::path::{Path, PathBuf};
use std::{fmt, time::Duration};

use sqlx::ConnectOptions as _;
use sqlx::sqlite::{SqliteConnectOptions, SqliteSynchronous};

use super::connection::Connection;
use super::error::StoreError;
use super::files;
use super::postgres::PostgresUrl;
use crate::config::Config;
use crate::error::SetupError;

const SQLITE_FILE: &str = "lattisign.db";
const SQLITE_BUSY_TIMEOUT: Duration = Duration::from_secs(4);

// These are SQLite's result codes.
const SQLITE_ERROR: i32 = 1;
const SQLITE_READONLY: i32 = 8;
const SQLITE_IOERR: i32 = 10;
const SQLITE_CORRUPT: i32 = 11;
const SQLITE_FULL: i32 = 13;
const SQLITE_CANTOPEN: i32 = 14;
const SQLITE_NOTADB: i32 = 26;

pub(crate) enum Location {
    Sqlite(PathBuf),
    Postgres(Box<PostgresUrl>),
}

impl Location {
    pub(crate) fn of(config: &Config) -> Result<Self, SetupError> {
        let Some(url) = &config.database_url else {
            return Ok(Self::Sqlite(config.data_dir.join(SQLITE_FILE)));
        };
        Ok(Self::Postgres(Box::new(PostgresUrl::parse(url.0.trim())?)))
    }

    pub(crate) fn file(&self) -> Option<&Path> {
        match self {
            Self::Sqlite(path) => Some(path),
            Self::Postgres(_) => None,
        }
    }

    /// Adds the location and advice to an error, for an operator.
    pub(crate) fn explain(&self, error: StoreError) -> SetupError {
        let advice = match (&error, self) {
            (StoreError::File(_), _) => return error.into(),
            (StoreError::Database(_), Self::Sqlite(_)) => match error.sqlite_code() {
                Some(SQLITE_FULL | SQLITE_IOERR) => {
                    "; check that the disk has free space, and that no quota or file size limit \
                     is reached"
                }
                Some(SQLITE_READONLY | SQLITE_CANTOPEN) => {
                    "; check that this user may write to the file and its directory, and that the \
                     disk has free space"
                }
                // The first of these is the code for a missing table.
                Some(SQLITE_ERROR | SQLITE_CORRUPT | SQLITE_NOTADB) => {
                    "; if the file is damaged, restore it from a backup"
                }
                _ => "",
            },
            (StoreError::Database(_) | StoreError::Timeout, Self::Postgres(_)) => {
                "; check --database-url, and that PostgreSQL is running"
            }
            _ => "",
        };
        SetupError(format!("cannot use the store at {self}: {error}{advice}"))
    }

    pub(super) async fn has_store(&self) -> Result<bool, StoreError> {
        if let Some(path) = self.file() {
            return Ok(path.try_exists().map_err(files::io_error("find the store", path))?);
        }
        let mut connection = self.connect().await?;
        let found = connection.has_tables().await;
        connection.close().await;
        found
    }

    pub(crate) async fn connect(&self) -> Result<Connection, StoreError> {
        match self {
            Self::Sqlite(path) => {
                let options = SqliteConnectOptions::new()
                    .filename(path)
                    .synchronous(SqliteSynchronous::Full)
                    // On macOS a plain fsync leaves the data in the drive's cache.
                    .pragma("fullfsync", "ON")
                    // Otherwise a destroyed secret would linger in the file's free pages.
                    .pragma("secure_delete", "ON")
                    .busy_timeout(SQLITE_BUSY_TIMEOUT)
                    .disable_statement_logging();
                Ok(Connection::Sqlite(options.connect().await?))
            }
            Self::Postgres(url) => Ok(Connection::Postgres(url.connect().await?)),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(url) => url.fmt(f),
        }
    }
}
