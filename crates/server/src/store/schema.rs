//! The tables, in SQL that SQLite and PostgreSQL both accept.

use super::connection::Connection;
use super::error::StoreError;
use super::seal::Field;

/// Entry `n` takes a store from format `n` to `n + 1`. Released entries never change. An entry
/// is empty if its format only adds a field to a record.
const MIGRATIONS: &[&str] = &[TABLES, ""];

const TABLES: &str = "
    CREATE TABLE lattisign_store (
        format BIGINT NOT NULL,
        revision BIGINT NOT NULL,
        master_key_id BYTEA NOT NULL,
        wrapped_data_key BYTEA NOT NULL
    );
    INSERT INTO lattisign_store VALUES (0, 0, '', '');
    CREATE TABLE lattisign_records (
        kind TEXT NOT NULL,
        name TEXT NOT NULL,
        revision BIGINT NOT NULL,
        body TEXT NOT NULL,
        mac BYTEA NOT NULL,
        PRIMARY KEY (kind, name)
    );
    CREATE INDEX lattisign_records_by_revision ON lattisign_records (revision);
";

pub(crate) const FORMAT: usize = MIGRATIONS.len();

pub(crate) const DROP: &str = "DROP TABLE IF EXISTS lattisign_store, lattisign_records";

/// Returns the stored format if this program can read it.
pub(crate) fn check_format(format: i64) -> Result<usize, StoreError> {
    match usize::try_from(format) {
        Ok(format @ 1..=FORMAT) => Ok(format),
        Ok(0) | Err(_) => Err(StoreError::Damaged("the format version".into())),
        Ok(found) => Err(StoreError::NewerFormat { found, known: FORMAT }),
    }
}

/// Raises a store of format `from` (0 if it is empty) to the format `to`. Call it in a transaction.
pub(super) async fn migrate(
    connection: &mut Connection,
    from: usize,
    to: usize,
) -> Result<(), StoreError> {
    for (done, migration) in MIGRATIONS.iter().enumerate().take(to).skip(from) {
        connection.run(migration).await?;
        let format = [Field::Number(done as i64 + 1)];
        connection.execute("UPDATE lattisign_store SET format = $1", &format).await?;
    }
    Ok(())
}
