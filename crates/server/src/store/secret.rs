//! A version's secret, sealed to its key's name, its number and its algorithm.

use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use lattisign_core::{Algorithm, Backend, PrivateKey, PublicKey};
use zeroize::Zeroizing;

use super::error::StoreError;
use super::record::Record;
use super::seal::Field::{Number, Text};
use super::seal::{DataKey, Field};
use crate::model::{KeyRecord, SealedSecret, SecretForm, VersionRecord};

/// What the server has of one version.
#[derive(Clone)]
pub(crate) enum VersionKey {
    Private(PrivateKey),
    /// The version only verifies.
    Public(Arc<PublicKey>),
}

impl VersionKey {
    pub(crate) fn algorithm(&self) -> Algorithm {
        match self {
            Self::Private(key) => key.algorithm(),
            Self::Public(key) => key.algorithm(),
        }
    }

    pub(crate) fn public_key(&self, backend: Backend) -> Arc<PublicKey> {
        match self {
            Self::Private(key) => Arc::new(key.public_key(backend)),
            Self::Public(key) => key.clone(),
        }
    }
}

/// What a secret is sealed to. It opens in no other context.
#[derive(Clone, Copy)]
pub(crate) struct SealContext<'a> {
    pub(crate) key: &'a str,
    pub(crate) version: u32,
    pub(crate) algorithm: Algorithm,
}

impl<'a> SealContext<'a> {
    pub(crate) fn of(key: &'a str, record: &KeyRecord, version: &VersionRecord) -> Self {
        Self { key, version: version.version, algorithm: record.kind_of(version).algorithm }
    }

    pub(super) fn seal(
        self,
        secret: &VersionKey,
        key: &DataKey,
        backend: Backend,
    ) -> Result<SealedSecret, StoreError> {
        match secret {
            VersionKey::Public(public) => {
                self.seal_bytes(SecretForm::PublicKey, public.as_bytes(), key)
            }
            VersionKey::Private(private) => match private.seed() {
                Some(seed) => self.seal_bytes(SecretForm::Seed, seed, key),
                None => self.seal_bytes(SecretForm::PrivateKey, &private.to_bytes(backend), key),
            },
        }
    }

    pub(crate) fn open(
        self,
        secret: &SealedSecret,
        key: &DataKey,
        backend: Backend,
    ) -> Result<VersionKey, StoreError> {
        let (bytes, algorithm) = (self.open_bytes(secret, key)?, self.algorithm);
        let opened = match secret.form {
            SecretForm::Seed => PrivateKey::from_seed(algorithm, &bytes).map(VersionKey::Private),
            SecretForm::PrivateKey => {
                PrivateKey::from_bytes(algorithm, &bytes, backend).map(VersionKey::Private)
            }
            SecretForm::PublicKey => {
                PublicKey::from_bytes(algorithm, &bytes).map(Arc::new).map(VersionKey::Public)
            }
        };
        opened.map_err(|_| StoreError::damaged_row(KeyRecord::KIND, self.key))
    }

    fn seal_bytes(
        self,
        form: SecretForm,
        bytes: &[u8],
        key: &DataKey,
    ) -> Result<SealedSecret, StoreError> {
        Ok(SealedSecret { form, sealed: key.secrets.seal(&self.fields(form), bytes)? })
    }

    fn open_bytes(
        self,
        secret: &SealedSecret,
        key: &DataKey,
    ) -> Result<Zeroizing<Vec<u8>>, StoreError> {
        let opened = key.secrets.open(&self.fields(secret.form), &secret.sealed);
        opened.ok_or_else(|| StoreError::damaged_row(KeyRecord::KIND, self.key))
    }

    fn fields(&self, form: SecretForm) -> [Field<'_>; 4] {
        let form = match form {
            SecretForm::Seed => "seed",
            SecretForm::PrivateKey => "private_key",
            SecretForm::PublicKey => "public_key",
        };
        [Text(self.key), Number(self.version.into()), Text(self.algorithm.name()), Text(form)]
    }
}

impl KeyRecord {
    pub(crate) fn reseal(
        &mut self,
        name: &str,
        old: &DataKey,
        new: &DataKey,
    ) -> Result<(), StoreError> {
        for index in 0..self.versions.len() {
            let context = SealContext::of(name, self, &self.versions[index]);
            if let Some(secret) = &mut self.versions[index].secret {
                *secret =
                    context.seal_bytes(secret.form, &context.open_bytes(secret, old)?, new)?;
            }
        }
        Ok(())
    }

    /// Sealing is randomized. This copies the sealed form of each secret that `other` also has, so
    /// that the two records can be compared.
    pub(super) fn adopt_equal_secrets(
        &mut self,
        name: &str,
        other: &Self,
        key: &DataKey,
    ) -> Result<(), StoreError> {
        for (index, theirs) in other.versions.iter().enumerate().take(self.versions.len()) {
            let context = SealContext::of(name, self, &self.versions[index]);
            if let (Some(ours), Some(theirs)) = (&mut self.versions[index].secret, &theirs.secret)
                && ours != theirs
                && let Ok(their_bytes) = context.open_bytes(theirs, key)
                && verify_slices_are_equal(&context.open_bytes(ours, key)?, &their_bytes).is_ok()
            {
                ours.clone_from(theirs);
            }
        }
        Ok(())
    }
}

#[test]
fn a_secret_is_bound_to_its_name_version_and_algorithm() {
    let (data_key, backend) = (DataKey::generate().unwrap(), Backend::portable());
    let context = SealContext { key: "a", version: 1, algorithm: Algorithm::ML_DSA_44 };
    let secret = VersionKey::Private(PrivateKey::from_seed(context.algorithm, &[7; 32]).unwrap());
    let sealed = context.seal(&secret, &data_key, backend).unwrap();
    let opened = context.open(&sealed, &data_key, backend).unwrap();
    assert_eq!(opened.public_key(backend), secret.public_key(backend));
    for other in [
        SealContext { key: "b", ..context },
        SealContext { version: 2, ..context },
        SealContext { algorithm: Algorithm::ML_DSA_65, ..context },
    ] {
        assert!(other.open(&sealed, &data_key, backend).is_err());
    }
    assert!(context.open(&sealed, &data_key.successor().unwrap(), backend).is_err());
}
