//! Deciding whether a stored row may replace the one in memory.

use super::error::StoreError;
use super::record::{Record, Row};
use super::seal::DataKey;
use crate::model::{KeyRecord, TokenRecord};

/// What a server uses in place of a stored row that has lost a change.
pub(crate) struct Merged {
    /// It has the stored row's revision, or 0 if the store has no such row.
    pub(crate) row: Row,
    /// Whether the stored key has other secrets, which writing this row would erase.
    pub(crate) is_conflict: bool,
}

/// The row in memory and the stored one, each with the key that seals it.
pub(crate) struct Comparison<'a> {
    pub(crate) held: &'a Row,
    pub(crate) held_key: &'a DataKey,
    pub(crate) stored: Option<&'a Row>,
    pub(crate) stored_key: &'a DataKey,
    /// The store is known to have gone back, so a higher revision does not prove a later change.
    pub(crate) went_back: bool,
}

impl Comparison<'_> {
    /// Returns `None` if the stored row has lost nothing.
    pub(crate) fn merge(&self) -> Result<Option<Merged>, StoreError> {
        if self.held.kind == TokenRecord::KIND {
            let (mut held, stored) = self.open::<TokenRecord>()?;
            if !self.held_key.seals_like(self.stored_key) {
                held.reseal(&self.held.name, self.held_key, self.stored_key)?;
            }
            let merged = self.combine(held, stored, TokenRecord::can_follow, TokenRecord::merge);
            return Ok(merged.map(|row| Merged { row, is_conflict: false }));
        }
        let (mut held, stored) = self.open::<KeyRecord>()?;
        if !self.held_key.seals_like(self.stored_key) {
            held.reseal(&self.held.name, self.held_key, self.stored_key)?;
        }
        if let Some(stored) = &stored {
            held.adopt_equal_secrets(&self.held.name, stored, self.stored_key)?;
        }
        let is_conflict = stored.as_ref().is_some_and(|stored| stored.conflicts_with(&held));
        let merged = self.combine(held, stored, KeyRecord::can_follow, KeyRecord::merge);
        Ok(merged.map(|row| Merged { row, is_conflict }))
    }

    fn open<R: Record>(&self) -> Result<(R, Option<R>), StoreError> {
        let stored = self.stored.map(|row| row.open(self.stored_key)).transpose()?;
        Ok((self.held.open(self.held_key)?, stored))
    }

    fn combine<R: Record>(
        &self,
        held: R,
        stored: Option<R>,
        can_follow: fn(&R, &R) -> bool,
        merge: fn(&R, &R, bool) -> R,
    ) -> Option<Row> {
        let revision = self.stored.map_or(0, |row| row.revision);
        let is_newer = revision > self.held.revision;
        let merged = match &stored {
            Some(stored) if is_newer && !self.went_back && can_follow(stored, &held) => {
                return None;
            }
            Some(stored) => merge(&held, stored, is_newer),
            None => held,
        };
        (stored.as_ref() != Some(&merged))
            .then(|| Row::new(&self.held.name, &merged, revision, self.stored_key))
    }
}
