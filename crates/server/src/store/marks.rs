//! Marks: what a local command tells the running servers, through the store.
//!
//! They have a table of their own, which the first mark creates and earlier releases ignore.

use std::time::SystemTime;

use aws_lc_rs::constant_time::verify_slices_are_equal;

use super::connection::Connection;
use super::error::StoreError;
use super::seal::DataKey;
use super::seal::Field::{Bytes, Number, Text};

const CREATE: &str = "
    CREATE TABLE IF NOT EXISTS lattisign_marks (
        kind TEXT PRIMARY KEY,
        number BIGINT NOT NULL,
        mac BYTEA NOT NULL
    )";

#[derive(Clone, Copy)]
pub(crate) enum Mark {
    /// The store is as the operator wants it, whatever it has lost.
    Accept,
    /// The servers are to write back what the store has lost.
    Repair,
    /// A server has logged the local changes up to this number.
    Reported,
}

/// A local command that changes the store, and so leaves a record for the servers' logs.
#[derive(Clone, Copy)]
pub(crate) enum LocalChange {
    RecoverAdmin,
    RotateMasterKey,
    Restore,
}

/// The number of the latest mark of each kind, or 0. Numbers only grow, so an old mark that comes
/// back with a dump is not taken for a new one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Marks([i64; 3]);

impl Mark {
    const ALL: [Self; 3] = [Self::Accept, Self::Repair, Self::Reported];

    fn name(self) -> &'static str {
        match self {
            Self::Accept => "accept",
            Self::Repair => "repair",
            Self::Reported => "reported",
        }
    }

    /// Call this in a transaction that also wraps the data key anew, since only that makes servers
    /// read these marks.
    pub(crate) async fn write(self, to: &mut Connection, key: &DataKey) -> Result<(), StoreError> {
        let number = next_number(to, key).await?;
        self.put(to, key, number).await
    }

    pub(crate) async fn put(
        self,
        to: &mut Connection,
        key: &DataKey,
        number: i64,
    ) -> Result<(), StoreError> {
        put(to, self.name(), number, &mac(self.name(), number, key)).await
    }
}

impl LocalChange {
    const ALL: [Self; 3] = [Self::RecoverAdmin, Self::RotateMasterKey, Self::Restore];

    /// The action in the audit log.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::RecoverAdmin => "store.recover_admin",
            Self::RotateMasterKey => "store.rotate_master_key",
            Self::Restore => "store.restore",
        }
    }

    /// Call this in the command's own transaction. Each change has a row, so none hides another.
    pub(crate) async fn write(self, to: &mut Connection, key: &DataKey) -> Result<(), StoreError> {
        let (name, number) = (self.name(), next_number(to, key).await?);
        put(to, &format!("{name} {number}"), number, &mac(name, number, key)).await
    }

    /// Returns the authentic changes, oldest first. A change's number is its time in microseconds.
    pub(crate) async fn read_all(
        from: &mut Connection,
        key: &DataKey,
    ) -> Result<Vec<(i64, Self)>, StoreError> {
        let rows = from.marks().await?;
        let mut changes = Vec::from_iter(Self::ALL.into_iter().flat_map(|change| {
            numbers_of(change.name(), &rows, key).map(move |number| (number, change))
        }));
        changes.sort_by_key(|(number, _)| *number);
        Ok(changes)
    }
}

fn mac(kind: &str, number: i64, key: &DataKey) -> Vec<u8> {
    key.mark_mac(&[Text(kind), Number(number)])
}

/// The numbers of the rows that are authentic marks of this kind.
fn numbers_of(kind: &str, rows: &[(i64, Vec<u8>)], key: &DataKey) -> impl Iterator<Item = i64> {
    rows.iter().filter_map(move |(number, found)| {
        verify_slices_are_equal(found, &mac(kind, *number, key)).ok().map(|()| *number)
    })
}

/// The table may itself have gone back in time, so its numbers alone are not enough.
async fn next_number(to: &mut Connection, key: &DataKey) -> Result<i64, StoreError> {
    to.run(CREATE).await?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64;
    let (rows, kinds) =
        (to.marks().await?, [Mark::ALL.map(Mark::name), LocalChange::ALL.map(LocalChange::name)]);
    let numbers = kinds.as_flattened().iter().flat_map(|kind| numbers_of(kind, &rows, key));
    Ok(now.max(numbers.max().unwrap_or(0).saturating_add(1)))
}

async fn put(to: &mut Connection, row: &str, number: i64, mac: &[u8]) -> Result<(), StoreError> {
    let sql = "INSERT INTO lattisign_marks (kind, number, mac) VALUES ($1, $2, $3)
               ON CONFLICT (kind) DO UPDATE SET number = excluded.number, mac = excluded.mac";
    to.execute(sql, &[Text(row), Number(number), Bytes(mac)]).await
}

impl Marks {
    /// Ignores marks that are not authentic.
    pub(crate) async fn read(from: &mut Connection, key: &DataKey) -> Result<Self, StoreError> {
        let rows = from.marks().await?;
        Ok(Self(Mark::ALL.map(|mark| numbers_of(mark.name(), &rows, key).max().unwrap_or(0))))
    }

    pub(crate) fn number(self, mark: Mark) -> i64 {
        self.0[mark as usize]
    }

    /// Remembers the mark of this kind in `found`, and returns whether it is new.
    pub(crate) fn take_if_new(&mut self, mark: Mark, found: Self) -> bool {
        let (known, found) = (&mut self.0[mark as usize], found.0[mark as usize]);
        found > std::mem::replace(known, found.max(*known))
    }
}
