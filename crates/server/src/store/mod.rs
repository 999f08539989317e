//! Keys and tokens on disk: sealed, authenticated, and read once at the start.

mod files;
mod rows;
mod schema;
mod seal;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::{fs::File, sync::Arc, time::Duration};

use lattisign_core::{Algorithm, PrivateKey};
use sqlx::Connection as _;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePool, SqlitePoolOptions, SqliteSynchronous};

use crate::access::{Grant, Token};
use crate::config::Config;
use crate::error::{Code, Error, Result, StartError};
use crate::keyring::{Key, unix_now};
use files::SecretFile;
pub(crate) use seal::TokenHasher;
use seal::{DataKey, MasterKey};

type Connection = sqlx::SqliteConnection;

const DATABASE_FILE: &str = "lattisign.db";
const LONGEST_WAIT: Duration = Duration::from_secs(4);

pub(crate) struct Store {
    path: PathBuf,
    pool: SqlitePool,
    data_key: DataKey,
    /// Whether this start made it.
    pub(crate) is_new: bool,
    _directory_lock: File,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("{0}")]
    Database(#[from] sqlx::Error),
    #[error("the system's random generator failed: {0}")]
    Random(getrandom::Error),
    #[error("{0} is damaged or was altered; restore the store from a backup")]
    Damaged(String),
    #[error(
        "it has format {0}, and this program reads up to {known}; use a newer lattisign",
        known = schema::FORMAT
    )]
    NewerFormat(usize),
    #[error("it was sealed under another master key; name the right one with --master-key-file")]
    WrongMasterKey,
}

impl Fault {
    fn at(self, path: &Path) -> StartError {
        let advice = match self {
            Self::Database(_) => "; if the file is damaged, restore it from a backup",
            _ => "",
        };
        StartError(format!("cannot use the store at {}: {self}{advice}", path.display()))
    }
}

impl From<Fault> for StartError {
    fn from(fault: Fault) -> Self {
        Self(fault.to_string())
    }
}

impl Store {
    /// Opens the store, first making it if there is none. An existing store is never made afresh,
    /// and is not written to before the master key has proved right.
    pub(crate) async fn open(config: &Config) -> Result<Self, StartError> {
        let directory_lock = files::claim_directory(&config.data_dir)?;
        let path = config.data_dir.join(DATABASE_FILE);
        let master_file = SecretFile {
            path: &config.master_key_file,
            role: "master key",
            prefix: "lsm_",
            shortest: 32,
        };
        let is_new = !path.try_exists().map_err(files::failed("find the store", &path))?;
        let master_text = match is_new {
            true => master_file.read_or_generate()?,
            false => master_file.read()?.ok_or_else(|| {
                StartError(format!(
                    "the master key {} is missing, and the store at {} cannot be read without \
                     it; put it back, or name it with --master-key-file",
                    master_file.path.display(),
                    path.display()
                ))
            })?,
        };
        let master = MasterKey::new(&master_text);
        if is_new {
            create(&path, &master, config).await?;
        }
        // One connection: SQLite has one writer, and only changes come here.
        let pool = SqlitePoolOptions::new()
            .max_connections(1)
            .acquire_timeout(LONGEST_WAIT)
            .connect_lazy_with(options(&path));
        match unlock(&pool, &master).await {
            Ok(data_key) => {
                Ok(Self { path, pool, data_key, is_new, _directory_lock: directory_lock })
            }
            Err(fault) => {
                pool.close().await;
                Err(fault.at(&path))
            }
        }
    }

    pub(crate) fn token_hasher(&self) -> TokenHasher {
        self.data_key.tokens.clone()
    }

    pub(crate) async fn load(&self) -> Result<(Vec<Arc<Key>>, Vec<Token>), StartError> {
        let read = async {
            let mut snapshot = self.pool.begin().await?;
            let keys = rows::read_keys(&mut snapshot, &self.data_key).await?;
            Ok((keys, rows::read_tokens(&mut snapshot, &self.data_key).await?))
        };
        read.await.map_err(|fault: Fault| fault.at(&self.path))
    }

    /// Returns once the key is on disk.
    pub(crate) async fn insert_key(&self, key: &Key) -> Result<()> {
        let write = async {
            let mut transaction = self.pool.begin().await?;
            rows::insert_key(&mut transaction, &self.data_key, key).await?;
            Ok(transaction.commit().await?)
        };
        write.await.map_err(|fault| match fault {
            Fault::Database(sqlx::Error::Database(error)) if error.is_unique_violation() => {
                Error::new(Code::AlreadyExists, format!("a key named `{}` exists", key.name))
            }
            Fault::Database(cause) => {
                tracing::error!(%cause, "cannot write to the store");
                Error::new(Code::Unavailable, "the store cannot be written; try again shortly")
            }
            fault => Error::internal(fault),
        })
    }

    pub(crate) async fn close(&self) {
        self.pool.close().await;
    }
}

fn options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(path)
        .synchronous(SqliteSynchronous::Full)
        .busy_timeout(LONGEST_WAIT)
}

/// Builds the store under another name and then renames it. So a file at `path` was once a whole
/// store, and an empty one is damage rather than an interrupted first start.
async fn create(path: &Path, master: &MasterKey, config: &Config) -> Result<(), StartError> {
    let log = files::with_suffix(path, "-wal");
    if log.exists() {
        return Err(StartError(format!(
            "{} is missing, but its log {} is there; put the database back, or remove the log \
             to start with no keys",
            path.display(),
            log.display()
        )));
    }
    let token_file = SecretFile {
        path: &config.admin_token_file,
        role: "admin token",
        prefix: "lst_",
        shortest: 16,
    };
    let data_key = DataKey::generate()?;
    let admin = Token {
        name: "admin".into(),
        hash: data_key.tokens.hash(token_file.read_or_generate()?.as_bytes()),
        grants: vec![Grant::Admin],
        created_at: unix_now(),
    };
    let secret = PrivateKey::generate(Algorithm::default())
        .map_err(|error| StartError(error.to_string()))?;

    // SQLite gives its other files the permissions of this one.
    let draft = files::with_suffix(path, ".new");
    files::create_afresh(&draft).map_err(files::failed("create the store", path))?;
    let fill = async {
        let mut connection = Connection::connect_with(&options(&draft)).await?;
        let mut transaction = connection.begin().await?;
        schema::migrate(&mut transaction, 0).await?;
        sqlx::query("INSERT INTO wrapped_data_keys (master_key_id, wrapped) VALUES ($1, $2)")
            .bind(&master.id)
            .bind(master.wrap(&data_key)?)
            .execute(&mut *transaction)
            .await?;
        rows::insert_token(&mut transaction, &data_key, &admin).await?;
        rows::insert_key(&mut transaction, &data_key, &Key::new("default".into(), secret)).await?;
        transaction.commit().await?;
        Ok(connection.close().await?)
    };
    fill.await.map_err(|fault: Fault| fault.at(path))?;
    files::publish(&draft, path).map_err(files::failed("create the store", path))
}

/// Checks the format and the master key, and only then brings the store up to date.
async fn unlock(pool: &SqlitePool, master: &MasterKey) -> Result<DataKey, Fault> {
    let mut connection = pool.acquire().await?;
    let format = schema::format(&mut connection).await?;
    let wrapped: Vec<u8> =
        sqlx::query_scalar("SELECT wrapped FROM wrapped_data_keys WHERE master_key_id = $1")
            .bind(&master.id)
            .fetch_optional(&mut *connection)
            .await?
            .ok_or(Fault::WrongMasterKey)?;
    let data_key = master.unwrap(&wrapped).ok_or_else(|| Fault::Damaged("the data key".into()))?;
    sqlx::query("PRAGMA journal_mode = WAL").execute(&mut *connection).await?;
    let mut transaction = connection.begin().await?;
    schema::migrate(&mut transaction, format).await?;
    transaction.commit().await?;
    Ok(data_key)
}
