//! A version's secret, sealed to its key's name, its number and its algorithm.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use lattisign_core::{Algorithm, Backend, Input, PrivateKey, Randomness};
use zeroize::Zeroizing;

use super::error::StoreError;
use super::record::Record;
use super::seal::Field::{Number, Text};
use super::seal::{DataKey, Field};
use crate::error::{Error, Result};
use crate::model::{KeyRecord, SealedSecret, SecretForm};

/// A private key that has been seen to work with its public key. Only such a key is stored.
pub(crate) struct SelfTestedKey(PrivateKey, Backend);

impl SelfTestedKey {
    pub(crate) fn new(secret: PrivateKey, backend: Backend) -> Result<Self> {
        let public = secret.public_key(backend);
        let works = if secret.algorithm().is_kem() {
            let sent = public.encapsulate(backend)?;
            secret.decapsulate(&sent.ciphertext, backend)? == sent.shared_secret
        } else {
            let input = Input::message(b"lattisign self-test");
            let signature = secret.sign(input, Randomness::Hedged, backend)?.signature;
            public.verify(input, &signature, backend).is_ok()
        };
        if !works {
            return Err(Error::internal("a new key failed its test"));
        }
        Ok(Self(secret, backend))
    }

    pub(crate) fn algorithm(&self) -> Algorithm {
        self.0.algorithm()
    }

    /// Seals this secret as the next version of `record`, and returns that version's number.
    pub(crate) fn add_to(
        &self,
        record: &mut KeyRecord,
        name: &str,
        data_key: &DataKey,
        now: i64,
        delay: u32,
    ) -> Result<u32> {
        let seal = |version| {
            let context = SealContext { key: name, version, algorithm: self.algorithm() };
            Ok(context.seal(&self.0, data_key, self.1)?)
        };
        record.add_version(name, seal, now, delay)
    }
}

/// What a secret is sealed to. It opens in no other context.
#[derive(Clone, Copy)]
pub(crate) struct SealContext<'a> {
    pub(crate) key: &'a str,
    pub(crate) version: u32,
    pub(crate) algorithm: Algorithm,
}

impl SealContext<'_> {
    fn seal(
        self,
        secret: &PrivateKey,
        key: &DataKey,
        backend: Backend,
    ) -> Result<SealedSecret, StoreError> {
        match secret.seed() {
            Some(seed) => self.seal_bytes(SecretForm::Seed, seed, key),
            None => {
                let expanded = secret.to_bytes(backend);
                self.seal_bytes(SecretForm::PrivateKey, &expanded, key)
            }
        }
    }

    pub(crate) fn open(
        self,
        secret: &SealedSecret,
        key: &DataKey,
        backend: Backend,
    ) -> Result<PrivateKey, StoreError> {
        let bytes = self.open_bytes(secret, key)?;
        let opened = match secret.form {
            SecretForm::Seed => PrivateKey::from_seed(self.algorithm, &bytes),
            SecretForm::PrivateKey => PrivateKey::from_bytes(self.algorithm, &bytes, backend),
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
        };
        [Text(self.key), Number(self.version.into()), Text(self.algorithm.name()), Text(form)]
    }
}

impl KeyRecord {
    pub(crate) fn parse_algorithm(&self) -> Result<Algorithm, StoreError> {
        self.algorithm.parse().map_err(|_| StoreError::UnknownAlgorithm(self.algorithm.clone()))
    }

    pub(crate) fn reseal(
        &mut self,
        name: &str,
        old: &DataKey,
        new: &DataKey,
    ) -> Result<(), StoreError> {
        let algorithm = self.parse_algorithm()?;
        for version in &mut self.versions {
            let context = SealContext { key: name, version: version.version, algorithm };
            if let Some(secret) = &mut version.secret {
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
        let algorithm = self.parse_algorithm()?;
        for (ours, theirs) in self.versions.iter_mut().zip(&other.versions) {
            let context = SealContext { key: name, version: ours.version, algorithm };
            if let (Some(ours), Some(theirs)) = (&mut ours.secret, &theirs.secret)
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
    let secret = PrivateKey::from_seed(context.algorithm, &[7; 32]).unwrap();
    let sealed = context.seal(&secret, &data_key, backend).unwrap();
    assert_eq!(context.open(&sealed, &data_key, backend).unwrap().seed(), secret.seed());
    for other in [
        SealContext { key: "b", ..context },
        SealContext { version: 2, ..context },
        SealContext { algorithm: Algorithm::ML_DSA_65, ..context },
    ] {
        assert!(other.open(&sealed, &data_key, backend).is_err());
    }
    assert!(context.open(&sealed, &data_key.successor().unwrap(), backend).is_err());
}
