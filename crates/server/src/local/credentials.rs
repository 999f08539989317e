//! Creating and replacing the master key and the admin token.

use std::path::Path;

use super::command::{require_absent, with_store};
use crate::config::Config;
use crate::error::SetupError;
use crate::store::files::{self, SecretFile};
use crate::store::seal::MasterKey;
use crate::store::{ADMIN, Contents, admin_token};

/// Writes `master.key` and `admin.token` in `directory`, where neither may exist yet.
pub fn init(directory: &Path) -> Result<(), SetupError> {
    let config = Config::new(directory.into());
    let (master_key, token) = (&config.master_key_files[0], &config.admin_token_file);
    require_absent(master_key).and_then(|()| require_absent(token))?;
    files::make_directory(directory).map_err(files::io_error("make the directory", directory))?;
    SecretFile::master_key(master_key).generate()?;
    SecretFile::admin_token(token).generate().map(drop)
}

/// Writes a new master key to a new file.
pub fn generate_master_key(path: &Path) -> Result<(), SetupError> {
    require_absent(path)?;
    SecretFile::master_key(path).generate().map(drop)
}

/// Reseals everything, in one transaction, under the master key in `new_key_file`.
pub async fn rotate_master_key(config: &Config, new_key_file: &Path) -> Result<(), SetupError> {
    let new_master = SecretFile::master_key(new_key_file).read()?.ok_or_else(|| {
        let path = new_key_file.display();
        SetupError(format!("{path} is missing; `lattisign master-key generate {path}` makes it"))
    })?;
    let new_master = MasterKey::new(&new_master);
    with_store(config, async |store| {
        store.use_wal().await?;
        let mut writer = store.writer().await?;
        if writer.connection.header().await?.master_key_id == new_master.id {
            let path = new_key_file.display();
            return Err(SetupError(format!("the store is already sealed under {path}")).into());
        }
        let position = writer.position.clone();
        let old = &position.unlocked.data_key;
        let new = old.successor()?;
        let mut contents = Contents::read(&mut writer.connection, old).await?;
        contents.keys.iter_mut().try_for_each(|(name, key)| key.reseal(name, old, &new))?;
        contents.write(&mut writer.connection, position.revision, &new_master, &new).await?;
        writer.commit(|| ()).await?;
        store.truncate_wal().await;
        Ok(())
    })
    .await
}

/// Makes a new token `admin` in place of the old, and writes it to a new file.
pub async fn recover_admin(config: &Config, out: &Path) -> Result<(), SetupError> {
    require_absent(out)?;
    with_store(config, async |store| {
        store.use_wal().await?;
        let mut writer = store.writer().await?;
        let text = SecretFile::admin_token(out).generate()?;
        let token = admin_token(&text, &writer.position.unlocked.data_key);
        writer.write(ADMIN, &token).await?;
        writer.commit(|| ()).await
    })
    .await
}
