//! A version's certificate chain, and the certificates that it has revoked.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::base64;
use crate::error::{Error, Result};

/// A key is stored as one record, so these bound all its versions together.
pub(super) const MAX_CHAIN_BYTES: usize = 1 << 20;
pub(super) const MAX_REVOCATIONS: usize = 10_000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Certificates {
    /// The version's own certificate comes first.
    pub(crate) chain: Vec<Der>,
    /// When the first of them to expire does so.
    pub(crate) expires_at: i64,
    /// By serial number, in hexadecimal.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) revoked: BTreeMap<String, Revocation>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Der(#[serde(with = "base64")] pub(crate) Vec<u8>);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Revocation {
    pub(crate) at: i64,
    /// It is `None` for a certificate that another program issued, whose expiry is not known.
    pub(crate) expires_at: Option<i64>,
}

impl Revocation {
    /// A certificate is still valid in the second of its expiry.
    pub(crate) fn is_needed(&self, now: i64) -> bool {
        self.expires_at.is_none_or(|end| now <= end)
    }
}

impl Certificates {
    pub(super) fn chain_bytes(&self) -> usize {
        self.chain.iter().map(|der| der.0.len()).sum()
    }

    /// `room` is how many revocations the key's other versions leave.
    pub(super) fn revoke(&mut self, serial: &str, new: Revocation, room: usize) -> Result<()> {
        if self.revoked.contains_key(serial) || !new.is_needed(new.at) {
            return Ok(());
        }
        self.revoked.retain(|_, old| old.is_needed(new.at));
        if self.revoked.len() >= room {
            return Err(Error::Precondition(format!(
                "a key holds at most {MAX_REVOCATIONS} revocations of certificates that have not \
                 expired; revoke this authority's own certificate instead"
            )));
        }
        self.revoked.insert(serial.into(), new);
        Ok(())
    }

    /// The revocations of `other` that these lack. An expired one is removed only when another is
    /// added, so the newest tells which were removed on purpose.
    pub(super) fn lacking<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a String, &'a Revocation)> {
        let cleaned_at = self.revoked.values().map(|revocation| revocation.at).max().unwrap_or(0);
        other.revoked.iter().filter(move |(serial, revocation)| {
            revocation.is_needed(cleaned_at) && !self.revoked.contains_key(*serial)
        })
    }

    /// The chain of `newer`, with the revocations of both.
    pub(super) fn merge(newer: &Self, older: &Self) -> Self {
        let mut merged = newer.clone();
        merged.revoked.extend(newer.lacking(older).map(|(serial, lost)| (serial.clone(), *lost)));
        merged
    }
}

#[test]
fn a_lost_revocation_is_told_from_one_that_has_expired() {
    let revoked = |from: &Certificates, serial, at, expires_at| {
        let mut changed = from.clone();
        changed.revoke(serial, Revocation { at, expires_at }, 2).map(|()| changed)
    };
    let first = revoked(&Certificates::default(), "01", 10, Some(20)).unwrap();
    let in_time = revoked(&first, "02", 20, None).unwrap();
    let later = revoked(&first, "03", 21, Some(99)).unwrap();
    assert_eq!(Vec::from_iter(later.revoked.keys()), ["03"]);
    assert_eq!([later.lacking(&first).count(), first.lacking(&later).count()], [0, 1]);
    assert_eq!(Vec::from_iter(Certificates::merge(&later, &in_time).revoked.keys()), ["02", "03"]);
    assert!(revoked(&in_time, "04", 20, None).is_err());
    assert!(revoked(&in_time, "02", 30, None).unwrap() == in_time);
}
