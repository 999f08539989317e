//! A connection to either database. The SQL that differs between the two is here.

use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Connection as _, PgConnection, Row as _, SqliteConnection};

use super::error::StoreError;
use super::record::{Row, RowId, Stamp};
use super::seal::Field;

/// The one row of `lattisign_store`.
pub(crate) struct Header {
    pub(super) format: i64,
    /// The number of changes. Every writer locks this row, so revisions become visible in order.
    pub(crate) revision: i64,
    pub(crate) master_key_id: Vec<u8>,
    pub(super) wrapped_data_key: Vec<u8>,
}

/// Dropping a connection rolls back its open transaction.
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
        postgres: &'static str,
    ) -> Result<(), StoreError> {
        self.run(if matches!(self, Self::Sqlite(_)) { sqlite } else { postgres }).await
    }

    pub(super) async fn begin_snapshot(&mut self) -> Result<(), StoreError> {
        self.run_either("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await
    }

    pub(super) async fn begin_write(&mut self) -> Result<(), StoreError> {
        self.run_either("BEGIN IMMEDIATE", "BEGIN ISOLATION LEVEL READ COMMITTED").await
    }

    /// Begins a write that may create or drop tables, when there may be no header row to lock.
    pub(crate) async fn begin_setup(&mut self) -> Result<(), StoreError> {
        self.begin_write().await?;
        // The number is "lattisig" in ASCII.
        self.run_either("", "SELECT pg_advisory_xact_lock(7809651199140260199)").await
    }

    /// Returns whether SQLite's write-ahead log is now empty. A reader can prevent that.
    pub(crate) async fn truncate_wal(&mut self) -> Result<bool, StoreError> {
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
    pub(super) async fn execute(
        &mut self,
        sql: &str,
        values: &[Field<'_>],
    ) -> Result<(), StoreError> {
        let sql = AssertSqlSafe(sql);
        on_either!(self, connection => _ = bound!(sql, values).execute(connection).await?);
        Ok(())
    }

    /// Reads only the format, because a newer format may have other columns.
    pub(super) async fn format(&mut self) -> Result<i64, StoreError> {
        let sql = "SELECT format FROM lattisign_store";
        Ok(on_either!(self, connection => sqlx::query_scalar(sql).fetch_one(connection).await?))
    }

    pub(crate) async fn header(&mut self) -> Result<Header, StoreError> {
        let sql = "SELECT format, revision, master_key_id, wrapped_data_key FROM lattisign_store";
        let (format, revision, master_key_id, wrapped_data_key) =
            on_either!(self, connection => sqlx::query_as(sql).fetch_one(connection).await?);
        Ok(Header { format, revision, master_key_id, wrapped_data_key })
    }

    /// Returns the number and the MAC of each mark.
    pub(super) async fn marks(&mut self) -> Result<Vec<(i64, Vec<u8>)>, StoreError> {
        let exists = match self {
            Self::Sqlite(_) => {
                "SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'lattisign_marks'"
            }
            Self::Postgres(_) => "SELECT to_regclass('lattisign_marks') IS NOT NULL",
        };
        let sql = "SELECT number, mac FROM lattisign_marks";
        on_either!(self, connection => {
            if !sqlx::query_scalar::<_, bool>(exists).fetch_one(&mut *connection).await? {
                return Ok(Vec::new());
            }
            let rows = sqlx::query(sql).fetch_all(connection).await?.into_iter();
            Ok(rows.filter_map(|row| row.try_get(0).ok().zip(row.try_get(1).ok())).collect())
        })
    }

    /// Finds the row with the highest revision up to `revision`, without reading its body.
    pub(crate) async fn last_row_by(
        &mut self,
        revision: i64,
    ) -> Result<Option<(RowId, Stamp)>, StoreError> {
        let sql = "SELECT kind, name, revision, mac FROM lattisign_records WHERE revision <= $1
                   ORDER BY revision DESC LIMIT 1";
        on_either!(self, connection => {
            let found = sqlx::query(sql).bind(revision).fetch_optional(connection).await?;
            Ok(found.map(|row| {
                let [kind, name] = [0, 1].map(|column| row.try_get(column).unwrap_or_default());
                let mac = row.try_get(3).unwrap_or_default();
                (RowId { kind, name }, Stamp::new(row.try_get(2).unwrap_or_default(), mac))
            }))
        })
    }

    /// Fails on a PostgreSQL standby that may be missing its primary's changes.
    pub(crate) async fn require_current(&mut self) -> Result<(), StoreError> {
        let Self::Postgres(connection) = self else { return Ok(()) };
        // Every role sees whether there is a WAL receiver, though not its details.
        let sql = "SELECT CASE WHEN NOT pg_is_in_recovery() THEN true
                   ELSE EXISTS (SELECT FROM pg_stat_wal_receiver) AND NOT pg_is_wal_replay_paused()
                        AND current_setting('recovery_min_apply_delay') = '0' END";
        let is_current = sqlx::query_scalar(sql).fetch_one(connection).await?;
        if is_current { Ok(()) } else { Err(StoreError::DetachedStandby) }
    }

    /// Passes each row that meets `condition` to `accept`.
    pub(super) async fn rows(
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
    pub(super) async fn put(&mut self, rows: &[Row]) -> Result<(), StoreError> {
        const ROWS_PER_STATEMENT: usize = 100;
        for rows in rows.chunks(ROWS_PER_STATEMENT) {
            let placeholders = (0..rows.len()).map(|row| {
                let [a, b, c, d, e] = [1, 2, 3, 4, 5].map(|column| 5 * row + column);
                format!("(${a}, ${b}, ${c}, ${d}, ${e})")
            });
            let sql = format!(
                "INSERT INTO lattisign_records (kind, name, revision, body, mac) VALUES {}
                 ON CONFLICT (kind, name) DO UPDATE
                 SET revision = excluded.revision, body = excluded.body, mac = excluded.mac",
                placeholders.collect::<Vec<_>>().join(", ")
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

    pub(crate) async fn commit_and_close(mut self) -> Result<(), StoreError> {
        self.run("COMMIT").await?;
        self.close().await;
        Ok(())
    }

    pub(crate) async fn close(self) {
        // An error here cannot lose a commit.
        let _ = on_either!(self, connection => connection.close().await);
    }
}
