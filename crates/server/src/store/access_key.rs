//! The secret of an AWS access key, sealed to its id.

use zeroize::Zeroizing;

use super::error::StoreError;
use super::files::random_text;
use super::record::Record;
use super::seal::Field::{self, Text};
use super::seal::{DataKey, random};
use crate::model::{AccessKey, Credential, TokenRecord};

impl AccessKey {
    /// Returns a new access key and its secret.
    pub(crate) fn generate(key: &DataKey) -> Result<(Self, Zeroizing<String>), StoreError> {
        // The id is as long as AWS's own, and its prefix keeps it from being taken for one.
        let id = format!("LSAK{}", hex::encode_upper(*random::<8>()?));
        let secret = random_text("lsa_")?;
        let sealed_secret = key.secrets.seal(&context(&id), secret.as_bytes())?;
        Ok((Self { id, sealed_secret }, secret))
    }

    /// `token` is the name for the error.
    pub(crate) fn open(
        &self,
        token: &str,
        key: &DataKey,
    ) -> Result<Zeroizing<Vec<u8>>, StoreError> {
        let secret = key.secrets.open(&context(&self.id), &self.sealed_secret);
        secret.ok_or_else(|| StoreError::damaged_row(TokenRecord::KIND, token))
    }
}

impl TokenRecord {
    pub(crate) fn reseal(
        &mut self,
        name: &str,
        old: &DataKey,
        new: &DataKey,
    ) -> Result<(), StoreError> {
        if let Credential::Aws(key) = &mut self.credential {
            key.sealed_secret = new.secrets.seal(&context(&key.id), &key.open(name, old)?)?;
        }
        Ok(())
    }
}

fn context(id: &str) -> [Field<'_>; 2] {
    [Text("access key"), Text(id)]
}
