//! Following a store's changes, and making one.

use std::sync::Arc;

use tokio::sync::MutexGuard;

use super::connection::{Connection, Header};
use super::error::StoreError;
use super::handle::{Store, Unlocked};
use super::record::{Record, Row};
use super::schema;
use super::seal::Field::{Number, Text};

/// A point in a store's history.
#[derive(Clone)]
pub(crate) struct Position {
    pub(crate) unlocked: Arc<Unlocked>,
    pub(crate) revision: i64,
}

impl Position {
    /// Whether the header shows no restore, new master key or rollback between the two.
    pub(crate) fn follows(&self, earlier: &Self) -> bool {
        self.unlocked.wrapped == earlier.unlocked.wrapped && self.revision >= earlier.revision
    }
}

/// A connection that only reads. Drop it after an error.
pub(crate) struct Reader<'a> {
    store: &'a Store,
    connection: Connection,
}

impl Store {
    pub(crate) async fn reader(&self) -> Result<Reader<'_>, StoreError> {
        Ok(Reader { store: self, connection: self.location.connect().await? })
    }

    /// Waits for this process's change in progress, and blocks the next until the guard is dropped.
    pub(crate) async fn pause_changes(&self) -> impl Send {
        self.writer.lock().await
    }

    /// Begins a change, once every other process's has ended.
    pub(crate) async fn writer(&self) -> Result<Writer<'_>, StoreError> {
        let mut slot = self.writer.lock().await;
        // The database may have closed the connection while it was idle.
        let mut idle = slot.take();
        if let Some(connection) = &mut idle
            && connection.begin_write().await.is_err()
        {
            idle = None;
        }
        let mut connection = match idle {
            Some(connection) => connection,
            None => {
                let mut connection = self.location.connect().await?;
                connection.begin_write().await?;
                connection
            }
        };
        connection.run("UPDATE lattisign_store SET revision = revision + 1").await?;
        let header = connection.header().await?;
        let (position, format) = (self.position(&header).await?, header.format as usize);
        Ok(Writer { connection, position, format, slot })
    }

    async fn position(&self, header: &Header) -> Result<Position, StoreError> {
        Ok(Position { unlocked: self.unlock(header).await?, revision: header.revision })
    }
}

impl Reader<'_> {
    /// This costs one query of one row.
    pub(crate) async fn position(&mut self) -> Result<Position, StoreError> {
        self.store.position(&self.connection.header().await?).await
    }

    /// Until [`Self::finish`], all reads see the store as it is at the position returned.
    pub(crate) async fn snapshot(&mut self) -> Result<Position, StoreError> {
        self.connection.begin_snapshot().await?;
        self.position().await
    }

    /// Ends the snapshot with the rows changed after a revision, or with all.
    pub(crate) async fn finish(
        &mut self,
        after: Option<i64>,
        accept: impl FnMut(Row) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        match after {
            Some(seen) => self.connection.rows("revision > $1", &[Number(seen)], accept).await?,
            None => self.connection.rows("TRUE", &[], accept).await?,
        }
        self.connection.run("COMMIT").await
    }

    pub(crate) fn connection(&mut self) -> &mut Connection {
        &mut self.connection
    }

    pub(crate) async fn close(self) {
        self.connection.close().await;
    }
}

/// A change in progress. Dropping it undoes the change.
pub(crate) struct Writer<'a> {
    pub(crate) connection: Connection,
    /// The store's position after this change.
    pub(crate) position: Position,
    /// The store's format before this change.
    pub(crate) format: usize,
    slot: MutexGuard<'a, Option<Connection>>,
}

impl Writer<'_> {
    pub(crate) async fn read<R: Record>(&mut self, name: &str) -> Result<Option<Row>, StoreError> {
        let mut found = None;
        let keep = |row| {
            found = Some(row);
            Ok(())
        };
        self.connection.rows("kind = $1 AND name = $2", &[Text(R::KIND), Text(name)], keep).await?;
        Ok(found)
    }

    /// Reads the rows of one kind that changed after a revision.
    pub(crate) async fn changed<R: Record>(
        &mut self,
        after: i64,
        accept: impl FnMut(Row) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let values = [Number(after), Text(R::KIND)];
        self.connection.rows("revision > $1 AND kind = $2", &values, accept).await
    }

    pub(crate) async fn write<R: Record>(
        &mut self,
        name: &str,
        record: &R,
    ) -> Result<Row, StoreError> {
        self.require_format(record.format()).await?;
        let Position { unlocked, revision } = &self.position;
        let row = Row::new(name, record, *revision, &unlocked.data_key);
        self.connection.put(std::slice::from_ref(&row)).await?;
        Ok(row)
    }

    /// One server has an SQLite store, so it may raise the format. On PostgreSQL that would stop
    /// the replicas of the older release.
    async fn require_format(&mut self, needed: usize) -> Result<(), StoreError> {
        let found = self.format;
        if found < needed && matches!(self.connection, Connection::Postgres(_)) {
            return Err(StoreError::NeedsUpgrade { found, needed });
        }
        schema::migrate(&mut self.connection, found, needed).await
    }

    /// Calls `then` once the change is on disk, and before the next change begins.
    pub(crate) async fn commit<T>(mut self, then: impl FnOnce() -> T) -> Result<T, StoreError> {
        self.connection.run("COMMIT").await?;
        *self.slot = Some(self.connection);
        Ok(then())
    }

    /// Undoes the change, and keeps the connection for the next one.
    pub(crate) async fn roll_back(mut self) {
        if self.connection.run("ROLLBACK").await.is_ok() {
            *self.slot = Some(self.connection);
        }
    }
}
