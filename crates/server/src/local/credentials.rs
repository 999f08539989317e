//! Creating and replacing the master key and the admin token.

use std::path::{Path, PathBuf};

use super::command::{require_absent, with_store};
use crate::config::{Config, Custody};
use crate::error::SetupError;
use crate::store::files::{self, SecretFile};
use crate::store::{ADMIN, Contents, LocalChange, MasterKeys, admin_token};

/// Writes `master.key` and `admin.token` in `directory`, where neither may exist yet.
pub fn init(directory: &Path) -> Result<(), SetupError> {
    let (master_key, token) = prepare_init(directory)?;
    generate_master_key(&master_key)?;
    SecretFile::admin_token(&token).generate().map(drop)
}

/// Does the same as [`init`], with a master key that is wrapped by the key at `uri`.
pub async fn init_wrapped(
    directory: &Path,
    uri: &str,
    custody: &Custody,
) -> Result<(), SetupError> {
    let (master_key, token) = prepare_init(directory)?;
    wrap_master_key(None, uri, custody, &master_key).await?;
    SecretFile::admin_token(&token).generate().map(drop)
}

/// Makes the directory, and returns the paths of the master key and the token.
fn prepare_init(directory: &Path) -> Result<(PathBuf, PathBuf), SetupError> {
    let Config { mut master_key_files, admin_token_file, .. } = Config::new(directory.into());
    let master_key = master_key_files.remove(0);
    require_absent(&master_key).and_then(|()| require_absent(&admin_token_file))?;
    files::make_directory(directory).map_err(files::io_error("make the directory", directory))?;
    Ok((master_key, admin_token_file))
}

/// Writes a new master key to a new file.
pub fn generate_master_key(path: &Path) -> Result<(), SetupError> {
    require_absent(path)?;
    SecretFile::master_key(path).generate().map(drop)
}

/// Writes to a new file the master key in `from`, wrapped by the key at `uri`. Without `from` it
/// makes a key, which is never on disk in the clear.
pub async fn wrap_master_key(
    from: Option<&Path>,
    uri: &str,
    custody: &Custody,
    out: &Path,
) -> Result<(), SetupError> {
    require_absent(out)?;
    let text = MasterKeys::wrap(from, uri, custody).await?;
    files::write_atomically(out, &[text.as_bytes()])
        .map_err(files::io_error("write the master key", out))
}

/// Reseals everything, in one transaction, under the master key in `new_key_file`.
pub async fn rotate_master_key(config: &Config, new_key_file: &Path) -> Result<(), SetupError> {
    if let Ok(false) = new_key_file.try_exists() {
        let path = new_key_file.display();
        return Err(SetupError(format!(
            "{path} is missing; `lattisign master-key generate {path}` makes it"
        )));
    }
    let new_master = MasterKeys::in_file(new_key_file, &config.custody).find(None).await?;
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
        contents.tokens.iter_mut().try_for_each(|(name, token)| token.reseal(name, old, &new))?;
        contents.write(&mut writer.connection, position.revision, &new_master, &new).await?;
        LocalChange::RotateMasterKey.write(&mut writer.connection, &new).await?;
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
        let unlocked = writer.position.unlocked.clone();
        writer.write(ADMIN, &admin_token(&text, &unlocked.data_key)).await?;
        LocalChange::RecoverAdmin.write(&mut writer.connection, &unlocked.data_key).await?;
        writer.commit(|| ()).await
    })
    .await
}
