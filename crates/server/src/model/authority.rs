//! The rules for changing a key's certificates.

use super::certificates::{Certificates, Der, MAX_CHAIN_BYTES, MAX_REVOCATIONS, Revocation};
use super::key::KeyRecord;
use super::version::VersionRecord;
use crate::error::{Error, Result};

impl KeyRecord {
    /// The certificates of a version, which must have its chain.
    pub(crate) fn certificates(&self, name: &str, number: u32) -> Result<&Certificates> {
        self.version(name, number)?.certificates.as_deref().ok_or_else(|| {
            Error::Precondition(format!(
                "version {number} of the key `{name}` has no certificate; store its chain with \
                 `lattisign key set-certificate`"
            ))
        })
    }

    /// The version's revocations stay.
    pub(crate) fn set_chain(
        &mut self,
        name: &str,
        number: u32,
        chain: Vec<Der>,
        expires_at: i64,
    ) -> Result<()> {
        let certificates = self.undeleted(name, number)?.certificates.get_or_insert_default();
        (certificates.chain, certificates.expires_at) = (chain, expires_at);
        if self.all_certificates().map(Certificates::chain_bytes).sum::<usize>() > MAX_CHAIN_BYTES {
            return Err(Error::precondition(
                "the chains of a key's versions take at most 1 MiB; destroy old versions",
            ));
        }
        Ok(())
    }

    pub(crate) fn revoke_certificate(
        &mut self,
        name: &str,
        number: u32,
        serial: &str,
        revocation: Revocation,
    ) -> Result<()> {
        let own = self.certificates(name, number)?.revoked.len();
        let all: usize = self.all_certificates().map(|version| version.revoked.len()).sum();
        let room = MAX_REVOCATIONS.saturating_sub(all - own);
        let certificates = self.versions[number as usize - 1].certificates.get_or_insert_default();
        certificates.revoke(serial, revocation, room)
    }

    fn all_certificates(&self) -> impl Iterator<Item = &Certificates> {
        self.versions.iter().filter_map(|version| version.certificates.as_deref())
    }

    fn undeleted(&mut self, name: &str, number: u32) -> Result<&mut VersionRecord> {
        self.require_not_deleted(name)?;
        let version = self.version(name, number)?;
        if version.state.is_deleted() {
            return Err(self.version_unusable(name, version));
        }
        Ok(&mut self.versions[number as usize - 1])
    }
}
