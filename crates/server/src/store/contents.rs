//! A whole store in memory, for creating, backing up, restoring and resealing one.

use std::collections::BTreeMap;

use lattisign_core::{Algorithm, Backend, PrivateKey};
use serde::{Deserialize, Serialize};

use super::connection::Connection;
use super::error::StoreError;
use super::new_secret::{EditContext, SelfTestedKey};
use super::record::{Record, Row};
use super::schema;
use super::seal::Field::Bytes;
use super::seal::{DataKey, MasterKey};
use super::secret::VersionKey;
use crate::clock::unix_now;
use crate::error::SetupError;
use crate::model::{Credential, KeyRecord, TokenRecord};

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Contents {
    /// A backup has it in its first line.
    #[serde(skip)]
    pub(crate) format: usize,
    pub(crate) keys: BTreeMap<String, KeyRecord>,
    pub(crate) tokens: BTreeMap<String, TokenRecord>,
}

pub(crate) const ADMIN: &str = "admin";

pub(crate) fn admin_token(text: &str, data_key: &DataKey) -> TokenRecord {
    let credential = Credential::Hash(data_key.tokens.hash(text.as_bytes()).into());
    TokenRecord::new(credential, vec!["admin".into()], unix_now())
}

impl Contents {
    /// The contents of a new store: the token `admin` and the key `default`.
    pub(crate) fn initial(
        token: &str,
        data_key: &DataKey,
        backend: Backend,
    ) -> Result<Self, StoreError> {
        const NAME: &str = "default";
        let secret = PrivateKey::generate(Algorithm::default()).map_err(Into::into);
        let mut key = KeyRecord::new(Algorithm::default());
        let context = EditContext { name: NAME, data_key, now: unix_now() };
        secret
            .and_then(|secret| SelfTestedKey::new(VersionKey::Private(secret), backend))
            .and_then(|secret| secret.add_to(&mut key, secret.kind(), context, 0))
            .map_err(|error| SetupError(error.message()))?;
        Ok(Self {
            format: schema::FORMAT,
            keys: [(NAME.into(), key)].into(),
            tokens: [(ADMIN.into(), admin_token(token, data_key))].into(),
        })
    }

    pub(crate) async fn read(
        from: &mut Connection,
        data_key: &DataKey,
    ) -> Result<Self, StoreError> {
        let mut contents =
            Self { format: schema::check_format(from.format().await?)?, ..Self::default() };
        let accept = |row: Row| {
            match row.kind.as_str() {
                KeyRecord::KIND => _ = contents.keys.insert(row.name.clone(), row.open(data_key)?),
                _ => _ = contents.tokens.insert(row.name.clone(), row.open(data_key)?),
            }
            Ok(())
        };
        from.rows("TRUE", &[], accept).await?;
        Ok(contents)
    }

    /// Makes the tables and fills them. Call it in a transaction.
    pub(crate) async fn install(
        &self,
        to: &mut Connection,
        master: &MasterKey,
        data_key: &DataKey,
    ) -> Result<(), StoreError> {
        schema::migrate(to, 0, self.format).await?;
        to.run("UPDATE lattisign_store SET revision = 1").await?;
        self.write(to, 1, master, data_key).await
    }

    /// Writes every row and the wrapped data key.
    pub(crate) async fn write(
        &self,
        to: &mut Connection,
        revision: i64,
        master: &MasterKey,
        data_key: &DataKey,
    ) -> Result<(), StoreError> {
        wrap_data_key(to, master, data_key).await?;
        let mut rows = Vec::new();
        rows.extend(self.keys.iter().map(|(name, key)| Row::new(name, key, revision, data_key)));
        rows.extend(
            self.tokens.iter().map(|(name, token)| Row::new(name, token, revision, data_key)),
        );
        to.put(&rows).await
    }
}

/// The stored form differs each time, and a new one makes every server read the whole store again.
pub(crate) async fn wrap_data_key(
    to: &mut Connection,
    master: &MasterKey,
    data_key: &DataKey,
) -> Result<(), StoreError> {
    let sql = "UPDATE lattisign_store SET master_key_id = $1, wrapped_data_key = $2";
    to.execute(sql, &[Bytes(&master.id), Bytes(&master.wrap(data_key)?)]).await
}
