//! Keys and tokens as rows: one JSON record each, under one MAC.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::StoreError;
use super::seal::Field::{Number, Text};
use super::seal::{DataKey, Field};
use crate::model::{KeyRecord, TokenRecord};

pub(crate) trait Record:
    Clone + PartialEq + Serialize + DeserializeOwned + Send + Sync + 'static
{
    const KIND: &str;

    /// The oldest stored format that can hold this record.
    fn format(&self) -> usize;

    /// Leaves out what is no rule, if only that would need a newer format than the store's.
    fn fit(&mut self, _format: usize) {}
}

/// A record as the database holds it.
#[derive(Clone)]
pub(crate) struct Row {
    pub(crate) kind: String,
    pub(crate) name: String,
    /// The revision of the change that wrote the row.
    pub(crate) revision: i64,
    pub(super) body: String,
    pub(super) mac: Vec<u8>,
}

/// Tells one writing of a row from every other, even from one with the same revision.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Stamp {
    pub(crate) revision: i64,
    mac_prefix: [u8; 8],
}

impl Stamp {
    pub(super) fn new(revision: i64, mac: &[u8]) -> Self {
        Self { revision, mac_prefix: mac.first_chunk().copied().unwrap_or_default() }
    }
}

/// The kind and name of a row.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RowId {
    pub(crate) kind: String,
    pub(crate) name: String,
}

impl RowId {
    pub(crate) fn of<R: Record>(name: &str) -> Self {
        Self { kind: R::KIND.into(), name: name.into() }
    }

    pub(crate) fn is_key(&self) -> bool {
        self.kind == KeyRecord::KIND
    }
}

impl Row {
    pub(crate) fn id(&self) -> RowId {
        RowId { kind: self.kind.clone(), name: self.name.clone() }
    }

    pub(crate) fn stamp(&self) -> Stamp {
        Stamp::new(self.revision, &self.mac)
    }

    pub(crate) fn is_authentic(&self, key: &DataKey) -> bool {
        key.row_is_authentic(&self.fields(), &self.mac)
    }

    pub(crate) fn new<R: Record>(name: &str, record: &R, revision: i64, key: &DataKey) -> Self {
        let body = serde_json::to_string(record).expect("every record has a JSON form");
        let mut row = Self { kind: R::KIND.into(), name: name.into(), revision, body, mac: vec![] };
        row.mac = key.row_mac(&row.fields());
        row
    }

    pub(crate) fn open<R: Record>(&self, key: &DataKey) -> Result<R, StoreError> {
        if self.kind != R::KIND || !self.is_authentic(key) {
            return Err(self.damaged());
        }
        serde_json::from_str(&self.body).map_err(|_| self.damaged())
    }

    pub(crate) fn damaged(&self) -> StoreError {
        StoreError::damaged_row(&self.kind, &self.name)
    }

    pub(super) fn fields(&self) -> [Field<'_>; 4] {
        [Text(&self.kind), Text(&self.name), Number(self.revision), Text(&self.body)]
    }
}

impl Record for KeyRecord {
    const KIND: &str = "key";

    fn format(&self) -> usize {
        KeyRecord::format(self)
    }
}

impl Record for TokenRecord {
    const KIND: &str = "token";

    fn format(&self) -> usize {
        if self.ancestors.is_empty() { self.format_of_rules() } else { 2 }
    }

    fn fit(&mut self, format: usize) {
        if format.max(self.format_of_rules()) == 1 {
            self.ancestors.clear();
        }
    }
}
