//! A connection to either database. All that differs between the two is here.

use std::path::{Path, PathBuf};
use std::{fmt, time::Duration};

use futures_util::TryStreamExt;
use sqlx::postgres::{PgConnectOptions, PgConnection};
use sqlx::sqlite::{SqliteConnectOptions, SqliteConnection, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions as _, Connection as _, Row as _};

use super::StoreError;
use super::record::Row;
use super::seal::Field;
use crate::config::Config;
use crate::error::SetupError;

const SQLITE_FILE: &str = "lattisign.db";
const LONGEST_WAIT_FOR_A_LOCK: Duration = Duration::from_secs(4);
const LONGEST_CONNECT: Duration = Duration::from_secs(10);

/// A replica that freezes in the middle of a change must not keep the others from theirs. And a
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

    pub(crate) async fn connect(&self) -> Result<Connection, StoreError> {
        match self {
            Self::Sqlite(path) => {
                let options = SqliteConnectOptions::new()
                    .filename(path)
                    .synchronous(SqliteSynchronous::Full)
                    // On macOS a plain fsync leaves the data in the drive's cache.
                    .pragma("fullfsync", "ON")
                    // Or a destroyed secret would linger in the file's free pages.
                    .pragma("secure_delete", "ON")
                    .busy_timeout(LONGEST_WAIT_FOR_A_LOCK)
                    .disable_statement_logging();
                Ok(Connection::Sqlite(options.connect().await?))
            }
            Self::Postgres(options) => {
                let connected = tokio::time::timeout(LONGEST_CONNECT, options.connect()).await;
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

/// The one row of `lattisign_store`.
pub(crate) struct Header {
    pub(crate) format: i64,
    /// Counts changes. Writers take turns at this row, so revisions become visible in order.
    pub(crate) revision: i64,
    pub(crate) master_key_id: Vec<u8>,
    pub(crate) wrapped_data_key: Vec<u8>,
}

/// Dropping it in a transaction rolls that back.
pub(crate) enum Connection {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

macro_rules! on_either {
    ($self:expr, $connection:ident => $body:expr) => {
        match $self {
            Connection::Sqlite($connection) => $body,
            Connection::Postgres($connection) => $body,
        }
    };
}

macro_rules! bound {
    ($sql:expr, $values:expr) => {
        $values.iter().fold(sqlx::query($sql), |query, value| match *value {
            Field::Text(text) => query.bind(text),
            Field::Bytes(bytes) => query.bind(bytes),
            Field::Number(number) => query.bind(number),
        })
    };
}

impl Connection {
    pub(crate) async fn run(&mut self, script: &'static str) -> Result<(), StoreError> {
        on_either!(self, connection => _ = sqlx::raw_sql(script).execute(connection).await?);
        Ok(())
    }

    async fn run_either(
        &mut self,
        sqlite: &'static str,
        other: &'static str,
    ) -> Result<(), StoreError> {
        self.run(if matches!(self, Self::Sqlite(_)) { sqlite } else { other }).await
    }

    pub(crate) async fn begin_snapshot(&mut self) -> Result<(), StoreError> {
        self.run_either("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await
    }

    pub(crate) async fn begin_write(&mut self) -> Result<(), StoreError> {
        self.run_either("BEGIN IMMEDIATE", "BEGIN ISOLATION LEVEL READ COMMITTED").await
    }

    /// Begins a write that may make or drop tables, where there may be no row to take turns at.
    pub(crate) async fn begin_setup(&mut self) -> Result<(), StoreError> {
        self.begin_write().await?;
        // The number is "lattisig" in ASCII.
        self.run_either("", "SELECT pg_advisory_xact_lock(7809651199140260199)").await
    }

    /// Returns whether SQLite's log is now empty. A reader in the way is not an error, but a row.
    pub(crate) async fn empty_log(&mut self) -> Result<bool, StoreError> {
        let Self::Sqlite(connection) = self else { return Ok(true) };
        let checkpoint = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)");
        Ok(!checkpoint.fetch_one(connection).await.map(|is_busy: bool| is_busy)?)
    }

    pub(crate) async fn has_tables(&mut self) -> Result<bool, StoreError> {
        let sql = match self {
            Self::Sqlite(_) => "SELECT count(*) > 0 FROM sqlite_schema",
            Self::Postgres(_) => {
                "SELECT count(*) > 0 FROM pg_tables WHERE schemaname = ANY (current_schemas(false))
                 AND tablename IN ('lattisign_store', 'lattisign_records')"
            }
        };
        Ok(on_either!(self, connection => sqlx::query_scalar(sql).fetch_one(connection).await?))
    }

    /// `sql` is this program's own text. Values go in `values`.
    pub(crate) async fn execute(
        &mut self,
        sql: &str,
        values: &[Field<'_>],
    ) -> Result<(), StoreError> {
        let sql = AssertSqlSafe(sql);
        on_either!(self, connection => _ = bound!(sql, values).execute(connection).await?);
        Ok(())
    }

    /// The format alone: a newer one may have other columns.
    pub(crate) async fn format(&mut self) -> Result<i64, StoreError> {
        let sql = "SELECT format FROM lattisign_store";
        Ok(on_either!(self, connection => sqlx::query_scalar(sql).fetch_one(connection).await?))
    }

    pub(crate) async fn header(&mut self) -> Result<Header, StoreError> {
        let sql = "SELECT format, revision, master_key_id, wrapped_data_key FROM lattisign_store";
        let (format, revision, master_key_id, wrapped_data_key) =
            on_either!(self, connection => sqlx::query_as(sql).fetch_one(connection).await?);
        Ok(Header { format, revision, master_key_id, wrapped_data_key })
    }

    /// Hands over, one at a time, the rows that meet `condition`.
    pub(crate) async fn rows(
        &mut self,
        condition: &'static str,
        values: &[Field<'_>],
        mut accept: impl FnMut(Row) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let sql = AssertSqlSafe(format!(
            "SELECT kind, name, revision, body, mac FROM lattisign_records WHERE {condition}"
        ));
        on_either!(self, connection => {
            let mut rows = bound!(sql, values).fetch(connection);
            while let Some(row) = rows.try_next().await? {
                // SQLite lets a column hold a value of any type. Such a row fails its MAC.
                accept(Row {
                    kind: row.try_get(0).unwrap_or_default(),
                    name: row.try_get(1).unwrap_or_default(),
                    revision: row.try_get(2).unwrap_or_default(),
                    body: row.try_get(3).unwrap_or_default(),
                    mac: row.try_get(4).unwrap_or_default(),
                })?;
            }
        });
        Ok(())
    }

    /// Adds the rows, or replaces those of the same kind and name.
    pub(crate) async fn put(&mut self, rows: &[Row]) -> Result<(), StoreError> {
        const ROWS_PER_STATEMENT: usize = 100;
        for rows in rows.chunks(ROWS_PER_STATEMENT) {
            let places = (0..rows.len()).map(|row| {
                let [a, b, c, d, e] = [1, 2, 3, 4, 5].map(|column| 5 * row + column);
                format!("(${a}, ${b}, ${c}, ${d}, ${e})")
            });
            let sql = format!(
                "INSERT INTO lattisign_records (kind, name, revision, body, mac) VALUES {}
                 ON CONFLICT (kind, name) DO UPDATE
                 SET revision = excluded.revision, body = excluded.body, mac = excluded.mac",
                places.collect::<Vec<_>>().join(", ")
            );
            let mut values = Vec::new();
            for row in rows {
                values.extend(row.fields());
                values.push(Field::Bytes(&row.mac));
            }
            self.execute(&sql, &values).await?;
        }
        Ok(())
    }

    pub(crate) async fn close(self) {
        // Whatever was committed is safe either way.
        let _ = on_either!(self, connection => connection.close().await);
    }
}
