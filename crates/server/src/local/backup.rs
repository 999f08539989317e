//! Taking a backup, and listing what one holds.

use std::path::{Path, PathBuf};

use lattisign_proto::v1;
use serde::Serialize;

use super::backup_file::Backup;
use super::command::{require_absent, with_store};
use crate::clock::unix_now;
use crate::config::Config;
use crate::error::SetupError;
use crate::model::Purpose;
use crate::store::{Contents, DataKey, files};

/// The keys and tokens of a backup.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inventory {
    /// Every key, destroyed ones too, in order of name.
    pub keys: Vec<v1::Key>,
    /// Every token, expired and revoked ones too, in order of name.
    pub tokens: Vec<v1::Token>,
    /// Where [`restore`](super::restore()) put the SQLite file that it replaced.
    pub replaced: Option<PathBuf>,
}

impl Inventory {
    pub(super) fn of(contents: &Contents) -> Self {
        let now = unix_now();
        let keys = contents.keys.iter().filter(|(_, key)| key.purpose != Purpose::Wrapping);
        Self {
            keys: keys.map(|(name, key)| key.describe(name, now)).collect(),
            tokens: contents.tokens.iter().map(|(name, token)| token.describe(name, now)).collect(),
            replaced: None,
        }
    }
}

/// Writes the store as it is at one moment to a new file, sealed under its master key.
pub async fn backup(config: &Config, out: &Path) -> Result<Inventory, SetupError> {
    require_absent(out)?;
    with_store(config, async |store| {
        let mut reader = store.reader().await?;
        let unlocked = reader.snapshot().await?.unlocked;
        let id = reader.connection().header().await?.master_key_id;
        let backup = Backup {
            master: store.master_keys.find(Some(&id)).await?,
            data_key: DataKey::new(&unlocked.data_key.material),
            contents: Contents::read(reader.connection(), &unlocked.data_key).await?,
        };
        reader.close().await;
        files::write_atomically(out, &[&backup.seal()?])
            .map_err(files::io_error("write the backup", out))?;
        Ok(Inventory::of(&backup.contents))
    })
    .await
}
