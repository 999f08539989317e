//! The tables, in SQL that SQLite and PostgreSQL both accept.

use super::{Connection, Fault};

/// Entry `n` takes a store from format `n` to `n + 1`. Released entries never change.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE store_format (version BIGINT NOT NULL);
    INSERT INTO store_format (version) VALUES (0);
    CREATE TABLE wrapped_data_keys (
        master_key_id BYTEA NOT NULL PRIMARY KEY,
        wrapped BYTEA NOT NULL
    );
    CREATE TABLE keys (
        name TEXT NOT NULL PRIMARY KEY,
        algorithm TEXT NOT NULL,
        precompute BIGINT NOT NULL,
        published BIGINT NOT NULL,
        current_version BIGINT NOT NULL,
        mac BYTEA NOT NULL
    );
    CREATE TABLE key_versions (
        key_name TEXT NOT NULL REFERENCES keys (name),
        version BIGINT NOT NULL,
        algorithm TEXT NOT NULL,
        created_at BIGINT NOT NULL,
        secret_form TEXT NOT NULL,
        sealed_secret BYTEA NOT NULL,
        mac BYTEA NOT NULL,
        PRIMARY KEY (key_name, version)
    );
    CREATE TABLE tokens (
        name TEXT NOT NULL PRIMARY KEY,
        hash BYTEA NOT NULL UNIQUE,
        grants TEXT NOT NULL,
        created_at BIGINT NOT NULL,
        mac BYTEA NOT NULL
    );
"];

pub(super) const FORMAT: usize = MIGRATIONS.len();

/// The format of an existing store, if this program can read it.
pub(super) async fn format(connection: &mut Connection) -> Result<usize, Fault> {
    let found: i64 =
        sqlx::query_scalar("SELECT version FROM store_format").fetch_one(connection).await?;
    match usize::try_from(found) {
        Ok(format @ 1..=FORMAT) => Ok(format),
        Ok(0) | Err(_) => Err(Fault::Damaged("the format version".into())),
        Ok(newer) => Err(Fault::NewerFormat(newer)),
    }
}

/// Brings a store of format `from` (0 if it is empty) up to date. Call it in a transaction.
pub(super) async fn migrate(connection: &mut Connection, from: usize) -> Result<(), Fault> {
    for (done, migration) in MIGRATIONS.iter().enumerate().skip(from) {
        sqlx::raw_sql(*migration).execute(&mut *connection).await?;
        let record = sqlx::query("UPDATE store_format SET version = $1").bind(done as i64 + 1);
        record.execute(&mut *connection).await?;
    }
    Ok(())
}
