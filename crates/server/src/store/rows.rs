//! Keys and tokens as rows. Each row ends in a MAC of its table and all its other columns.

use std::{collections::HashMap, sync::Arc};

use futures_util::TryStreamExt;
use lattisign_core::PrivateKey;

use super::seal::Field::{Bytes, Number, Text};
use super::seal::{DataKey, Field};
use super::{Connection, Fault};
use crate::access::{Grant, Token};
use crate::keyring::{Key, Version};

const SEED: &str = "seed";

/// Declares a table's columns once, so that none can be written or read without the MAC over it.
macro_rules! table {
    ($row:ident, $table:literal, $values:literal, { $($column:ident: $type:ty,)+ }) => {
        struct $row { $($column: $type,)+ }

        impl $row {
            const SELECT: &str =
                concat!("SELECT ", $(stringify!($column), ", ",)+ "mac FROM ", $table);

            fn fields(&self) -> Vec<Field<'_>> {
                vec![Text($table), $(self.$column.as_field()),+]
            }

            async fn insert(&self, to: &mut Connection, data_key: &DataKey) -> Result<(), Fault> {
                let sql = concat!(
                    "INSERT INTO ", $table, " (", $(stringify!($column), ", ",)+ "mac) VALUES ",
                    $values
                );
                let mac = data_key.row_mac(&self.fields());
                sqlx::query(sql)$(.bind(&self.$column))+.bind(mac).execute(to).await?;
                Ok(())
            }

            /// Hands every row to `accept`, which returns `None` if it makes no sense.
            async fn read_all(
                from: &mut Connection,
                data_key: &DataKey,
                mut accept: impl FnMut(&Self) -> Option<()>,
            ) -> Result<(), Fault> {
                let mut rows =
                    sqlx::query_as::<_, ($($type,)+ Vec<u8>)>(Self::SELECT).fetch(from);
                while let Some(($($column,)+ mac)) = rows.try_next().await? {
                    let row = Self { $($column),+ };
                    let fields = row.fields();
                    if !data_key.row_is_authentic(&fields, &mac) || accept(&row).is_none() {
                        let name = if let Text(name) = fields[1] { name } else { "" };
                        return Err(Fault::Damaged(format!("the row of {name:?} in {}", $table)));
                    }
                }
                Ok(())
            }
        }
    };
}

table!(KeyRow, "keys", "($1, $2, $3, $4, $5, $6)", {
    name: String,
    algorithm: String,
    precompute: i64,
    published: i64,
    current_version: i64,
});

table!(VersionRow, "key_versions", "($1, $2, $3, $4, $5, $6, $7)", {
    key_name: String,
    version: i64,
    algorithm: String,
    created_at: i64,
    secret_form: String,
    sealed_secret: Vec<u8>,
});

table!(TokenRow, "tokens", "($1, $2, $3, $4, $5)", {
    name: String,
    hash: Vec<u8>,
    grants: String,
    created_at: i64,
});

impl VersionRow {
    fn secret_is_bound_to(&self) -> [Field<'_>; 4] {
        [Text(&self.key_name), Number(self.version), Text(&self.algorithm), Text(&self.secret_form)]
    }

    fn seal(key: &Key, version: &Version, data_key: &DataKey) -> Result<Self, Fault> {
        let mut row = Self {
            key_name: key.name.clone(),
            version: version.number.into(),
            algorithm: key.algorithm.name().into(),
            created_at: version.created_at,
            secret_form: SEED.into(),
            sealed_secret: Vec::new(),
        };
        let seed = version.secret.seed().expect("keys are made from seeds");
        row.sealed_secret = data_key.secrets.seal(&row.secret_is_bound_to(), seed)?;
        Ok(row)
    }

    fn open(&self, data_key: &DataKey) -> Option<Arc<Version>> {
        let secret = data_key.secrets.open(&self.secret_is_bound_to(), &self.sealed_secret)?;
        let secret = match self.secret_form.as_str() {
            SEED => PrivateKey::from_seed(self.algorithm.parse().ok()?, &secret).ok()?,
            _ => return None,
        };
        Some(Version::new(self.version.try_into().ok()?, self.created_at, secret))
    }
}

pub(super) async fn insert_key(
    to: &mut Connection,
    data_key: &DataKey,
    key: &Key,
) -> Result<(), Fault> {
    let row = KeyRow {
        name: key.name.clone(),
        algorithm: key.algorithm.name().into(),
        precompute: key.precompute.into(),
        published: key.published.into(),
        current_version: key.current_version.into(),
    };
    row.insert(to, data_key).await?;
    for version in &key.versions {
        VersionRow::seal(key, version, data_key)?.insert(to, data_key).await?;
    }
    Ok(())
}

pub(super) async fn read_keys(
    from: &mut Connection,
    data_key: &DataKey,
) -> Result<Vec<Arc<Key>>, Fault> {
    let mut versions_by_key = HashMap::<String, Vec<_>>::new();
    VersionRow::read_all(from, data_key, |row| {
        versions_by_key.entry(row.key_name.clone()).or_default().push(row.open(data_key)?);
        Some(())
    })
    .await?;
    let mut keys = Vec::with_capacity(versions_by_key.len());
    KeyRow::read_all(from, data_key, |row| {
        let (name, mut versions) = versions_by_key.remove_entry(&row.name)?;
        versions.sort_by_key(|version| version.number);
        let key = Key {
            name,
            algorithm: row.algorithm.parse().ok()?,
            precompute: row.precompute != 0,
            published: row.published != 0,
            current_version: row.current_version.try_into().ok()?,
            versions,
        };
        key.version(key.current_version).ok()?;
        keys.push(Arc::new(key));
        Some(())
    })
    .await?;
    match versions_by_key.keys().next() {
        Some(name) => Err(Fault::Damaged(format!("the key {name:?}, which has only versions,"))),
        None => Ok(keys),
    }
}

pub(super) async fn insert_token(
    to: &mut Connection,
    data_key: &DataKey,
    token: &Token,
) -> Result<(), Fault> {
    let row = TokenRow {
        name: token.name.clone(),
        hash: token.hash.into(),
        grants: token.grants.iter().map(|grant| grant.text()).collect::<Vec<_>>().join(" "),
        created_at: token.created_at,
    };
    row.insert(to, data_key).await
}

pub(super) async fn read_tokens(
    from: &mut Connection,
    data_key: &DataKey,
) -> Result<Vec<Token>, Fault> {
    let mut tokens = Vec::new();
    TokenRow::read_all(from, data_key, |row| {
        tokens.push(Token {
            name: row.name.clone(),
            hash: row.hash[..].try_into().ok()?,
            grants: row.grants.split_whitespace().map(Grant::parse).collect::<Option<_>>()?,
            created_at: row.created_at,
        });
        Some(())
    })
    .await?;
    Ok(tokens)
}

trait Column {
    fn as_field(&self) -> Field<'_>;
}

impl Column for String {
    fn as_field(&self) -> Field<'_> {
        Text(self)
    }
}

impl Column for Vec<u8> {
    fn as_field(&self) -> Field<'_> {
        Bytes(self)
    }
}

impl Column for i64 {
    fn as_field(&self) -> Field<'_> {
        Number(*self)
    }
}
