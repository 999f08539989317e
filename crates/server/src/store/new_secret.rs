//! A key on its way into the store.

use std::sync::Arc;

use lattisign_core::{Backend, Input, PublicKey, Randomness};

use super::seal::DataKey;
use super::secret::{SealContext, VersionKey};
use crate::error::{Error, Result};
use crate::model::{KeyRecord, SealedSecret, VersionKind, VersionRecord};

/// A key whose private half, if it has one, has been seen to work. Only such a key is stored.
#[derive(Clone)]
pub(crate) struct SelfTestedKey {
    key: VersionKey,
    public: Arc<PublicKey>,
    backend: Backend,
}

impl SelfTestedKey {
    pub(crate) fn new(key: VersionKey, backend: Backend) -> Result<Self> {
        let public = key.public_key(backend);
        let works = match &key {
            VersionKey::Public(_) => true,
            VersionKey::Private(secret) if secret.algorithm().is_kem() => {
                let sent = public.encapsulate(backend)?;
                secret.decapsulate(&sent.ciphertext, backend)? == sent.shared_secret
            }
            VersionKey::Private(secret) => {
                let input = Input::message(b"lattisign self-test");
                let signed = secret.sign(input, Randomness::Hedged, backend);
                match signed {
                    // AWS-LC does not test that an RSA key's factors are prime, until it signs.
                    Err(_) if secret.algorithm().family().is_some() => {
                        return Err(Error::invalid("the key is damaged: it cannot sign"));
                    }
                    signed => public.verify(input, &signed?.signature, backend).is_ok(),
                }
            }
        };
        if !works {
            return Err(Error::internal("a new key failed its test"));
        }
        Ok(Self { key, public, backend })
    }

    pub(crate) fn kind(&self) -> VersionKind {
        let verify_only = matches!(self.key, VersionKey::Public(_));
        VersionKind { verify_only, ..VersionKind::of(self.key.algorithm()) }
    }

    /// Seals this key as the next version of `record`, and returns that version's number.
    pub(crate) fn add_to(
        &self,
        record: &mut KeyRecord,
        kind: VersionKind,
        EditContext { name, data_key, now }: EditContext<'_>,
        delay: u32,
    ) -> Result<u32> {
        record.add_version(name, kind, |version| self.seal(name, version, data_key), now, delay)
    }

    pub(crate) fn seal(&self, key: &str, version: u32, data_key: &DataKey) -> Result<SealedSecret> {
        let context = SealContext { key, version, algorithm: self.key.algorithm() };
        Ok(context.seal(&self.key, data_key, self.backend)?)
    }

    /// Whether a version of `record` that is not destroyed has the same public key as this.
    pub(crate) fn is_same_as(
        &self,
        record: &KeyRecord,
        version: &VersionRecord,
        EditContext { name, data_key, .. }: EditContext<'_>,
    ) -> Result<bool> {
        let context = SealContext::of(name, record, version);
        let sealed = version.secret.as_ref().filter(|_| context.algorithm == self.key.algorithm());
        let Some(sealed) = sealed else { return Ok(false) };
        Ok(context.open(sealed, data_key, self.backend)?.public_key(self.backend) == self.public)
    }
}

/// What an edit of a record needs beside the record.
#[derive(Clone, Copy)]
pub(crate) struct EditContext<'a> {
    pub(crate) name: &'a str,
    pub(crate) data_key: &'a DataKey,
    pub(crate) now: i64,
}
