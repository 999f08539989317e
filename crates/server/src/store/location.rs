//! Where a store is, and how to connect to it.

use std::path::{Path, PathBuf};
use std::{fmt, time::Duration};

use sqlx::ConnectOptions as _;
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteSynchronous};

use super::connection::Connection;
use super::error::StoreError;
use super::files;
use crate::config::Config;
use crate::error::SetupError;

const SQLITE_FILE: &str = "lattisign.db";
const SQLITE_BUSY_TIMEOUT: Duration = Duration::from_secs(4);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A replica that freezes in the middle of a change must not block the others for long. A
/// commit must be on disk whatever the database's default, or a key that has signed could be lost.
const POSTGRES_SESSION: &str = "
    SET lock_timeout = '30s';
    SET idle_in_transaction_session_timeout = '15s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

pub(crate) enum Location {
    Sqlite(PathBuf),
    Postgres(Box<PgConnectOptions>),
}

impl Location {
    pub(crate) fn of(config: &Config) -> Result<Self, SetupError> {
        let Some(url) = &config.database_url else {
            return Ok(Self::Sqlite(config.data_dir.join(SQLITE_FILE)));
        };
        // The URL may hold a password, so no message quotes it.
        let url = url.0.trim();
        if !matches!(url.split_once("://"), Some(("postgres" | "postgresql", _))) {
            return Err(SetupError(
                "--database-url must begin with postgres://; leave it out for SQLite in the data \
                 directory"
                    .into(),
            ));
        }
        let options: PgConnectOptions =
            url.parse().map_err(|error| SetupError(format!("bad --database-url: {error}")))?;
        Ok(Self::Postgres(Box::new(options.disable_statement_logging())))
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
            (StoreError::Database(_), Self::Sqlite(_)) => {
                "; if the file is damaged, restore it from a backup"
            }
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
            Self::Postgres(options) => {
                let connected = tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await;
                let mut connection = Connection::Postgres(connected??);
                connection.run(POSTGRES_SESSION).await?;
                Ok(connection)
            }
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(options) => {
                let database = options.get_database().unwrap_or(options.get_username());
                write!(f, "postgres://{}:{}/{database}", options.get_host(), options.get_port())
            }
        }
    }
}
