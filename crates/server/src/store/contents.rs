//! A whole store in memory, for making, backing up, restoring and sealing one anew.

use std::collections::BTreeMap;

use lattisign_core::{Algorithm, Backend, PrivateKey};
use serde::{Deserialize, Serialize};

use super::database::Connection;
use super::record::{Credential, KeyRecord, Record, Row, TokenRecord};
use super::seal::Field::Bytes;
use super::seal::{DataKey, MasterKey};
use super::{Fault, schema};
use crate::Error;
use crate::clock::unix_now;
use crate::lifecycle::Proven;

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Contents {
    pub(super) keys: BTreeMap<String, KeyRecord>,
    pub(super) tokens: BTreeMap<String, TokenRecord>,
}

pub(super) const ADMIN: &str = "admin";

pub(super) fn admin_token(text: &str, data_key: &DataKey) -> TokenRecord {
    TokenRecord {
        credential: Credential::Hash(data_key.tokens.hash(text.as_bytes()).into()),
        grants: vec!["admin".into()],
        rate: 0,
        created_at: unix_now(),
        expires_at: None,
        revoked_at: None,
    }
}

impl Contents {
    /// The token `admin` and the key `default`.
    pub(super) fn first(token: &str, data_key: &DataKey, backend: Backend) -> Result<Self, Fault> {
        const NAME: &str = "default";
        let secret = PrivateKey::generate(Algorithm::default()).map_err(Into::into);
        let key = secret
            .and_then(|secret| Proven::new(secret, backend))
            .and_then(|secret| KeyRecord::new(NAME, &secret, data_key, unix_now()))
            .map_err(|error| Error(error.message))?;
        Ok(Self {
            keys: [(NAME.into(), key)].into(),
            tokens: [(ADMIN.into(), admin_token(token, data_key))].into(),
        })
    }

    pub(super) async fn read(from: &mut Connection, data_key: &DataKey) -> Result<Self, Fault> {
        let mut contents = Self::default();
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
    pub(super) async fn install(
        &self,
        to: &mut Connection,
        master: &MasterKey,
        data_key: &DataKey,
    ) -> Result<(), Fault> {
        schema::migrate(to, 0).await?;
        to.run("UPDATE lattisign_store SET revision = 1").await?;
        self.write(to, 1, master, data_key).await
    }

    /// Writes every row and the wrapped data key, whose change makes replicas read all again.
    pub(super) async fn write(
        &self,
        to: &mut Connection,
        revision: i64,
        master: &MasterKey,
        data_key: &DataKey,
    ) -> Result<(), Fault> {
        let sql = "UPDATE lattisign_store SET master_key_id = $1, wrapped_data_key = $2";
        to.execute(sql, &[Bytes(&master.id), Bytes(&master.wrap(data_key)?)]).await?;
        let mut rows = Vec::new();
        rows.extend(self.keys.iter().map(|(name, it)| Row::new(name, it, revision, data_key)));
        rows.extend(self.tokens.iter().map(|(name, it)| Row::new(name, it, revision, data_key)));
        to.put(&rows).await
    }
}
