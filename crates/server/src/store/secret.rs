//! A version's secret, sealed to its key's name, its number and its algorithm.

use lattisign_core::{Algorithm, Backend, PrivateKey};
use zeroize::Zeroizing;

use super::Fault;
use super::record::{KeyRecord, Record, SealedSecret, SecretForm};
use super::seal::Field::{Number, Text};
use super::seal::{DataKey, Field};

/// The one place where a sealed secret opens.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) key: &'a str,
    pub(crate) version: u32,
    pub(crate) algorithm: Algorithm,
}

impl Place<'_> {
    pub(crate) fn seal(
        self,
        secret: &PrivateKey,
        key: &DataKey,
        backend: Backend,
    ) -> Result<SealedSecret, Fault> {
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
    ) -> Result<PrivateKey, Fault> {
        let bytes = self.open_bytes(secret, key)?;
        let opened = match secret.form {
            SecretForm::Seed => PrivateKey::from_seed(self.algorithm, &bytes),
            SecretForm::PrivateKey => PrivateKey::from_bytes(self.algorithm, &bytes, backend),
        };
        opened.map_err(|_| Fault::damaged_row(KeyRecord::KIND, self.key))
    }

    fn seal_bytes(
        self,
        form: SecretForm,
        bytes: &[u8],
        key: &DataKey,
    ) -> Result<SealedSecret, Fault> {
        Ok(SealedSecret { form, sealed: key.secrets.seal(&self.fields(form), bytes)? })
    }

    fn open_bytes(self, secret: &SealedSecret, key: &DataKey) -> Result<Zeroizing<Vec<u8>>, Fault> {
        let opened = key.secrets.open(&self.fields(secret.form), &secret.sealed);
        opened.ok_or_else(|| Fault::damaged_row(KeyRecord::KIND, self.key))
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
    pub(crate) fn algorithm(&self) -> Result<Algorithm, Fault> {
        self.algorithm.parse().map_err(|_| Fault::UnknownAlgorithm(self.algorithm.clone()))
    }

    pub(super) fn reseal(&mut self, name: &str, old: &DataKey, new: &DataKey) -> Result<(), Fault> {
        let algorithm = self.algorithm()?;
        for version in &mut self.versions {
            let place = Place { key: name, version: version.version, algorithm };
            if let Some(secret) = &mut version.secret {
                *secret = place.seal_bytes(secret.form, &place.open_bytes(secret, old)?, new)?;
            }
        }
        Ok(())
    }
}
