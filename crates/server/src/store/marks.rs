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
}

/// The number of the latest mark of each kind, or 0. Numbers only grow, so an old mark that comes
/// back with a dump is not taken for a new one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Marks([i64; 2]);

impl Mark {
    const ALL: [Self; 2] = [Self::Accept, Self::Repair];

    fn name(self) -> &'static str {
        match self {
            Self::Accept => "accept",
            Self::Repair => "repair",
        }
    }

    fn mac(self, number: i64, key: &DataKey) -> Vec<u8> {
        key.mark_mac(&[Text(self.name()), Number(number)])
    }

    /// Call this in a transaction that also wraps the data key anew, since only that makes servers
    /// read the marks.
    pub(crate) async fn write(self, to: &mut Connection, key: &DataKey) -> Result<(), StoreError> {
        to.run(CREATE).await?;
        // The table may itself have gone back in time, so its numbers alone are not enough.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64;
        let number = now.max(Marks::read(to, key).await?.0[self as usize].saturating_add(1));
        let sql = "INSERT INTO lattisign_marks (kind, number, mac) VALUES ($1, $2, $3)
                   ON CONFLICT (kind) DO UPDATE SET number = excluded.number, mac = excluded.mac";
        to.execute(sql, &[Text(self.name()), Number(number), Bytes(&self.mac(number, key))]).await
    }
}

impl Marks {
    /// Ignores marks that are not authentic.
    pub(crate) async fn read(from: &mut Connection, key: &DataKey) -> Result<Self, StoreError> {
        let rows = from.marks().await?;
        Ok(Self(Mark::ALL.map(|mark| {
            let authentic = rows.iter().find(|(number, mac)| {
                verify_slices_are_equal(mac, &mark.mac(*number, key)).is_ok()
            });
            authentic.map_or(0, |(number, _)| *number)
        })))
    }

    /// Remembers the mark of this kind in `found`, and returns whether it is new.
    pub(crate) fn take_if_new(&mut self, mark: Mark, found: Self) -> bool {
        let (known, found) = (&mut self.0[mark as usize], found.0[mark as usize]);
        found > std::mem::replace(known, found.max(*known))
    }
}
