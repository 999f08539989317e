//! What needs the master key, and so has no route. Of a [`Config`], these use only the settings
//! that find the store and its master keys.

use std::path::{Path, PathBuf};

use lattisign_proto::v1;
use serde::Serialize;

use crate::audit::{self, AuditReport, ChainKey};
use crate::clock::unix_now;
use crate::config::{Config, DEFAULT_DESTRUCTION_DELAY};
use crate::error::SetupError;
use crate::store::backup::{self, Backup};
use crate::store::contents::{ADMIN, Contents, admin_token};
use crate::store::database::Location;
use crate::store::files::{self, SecretFile};
use crate::store::seal::{DataKey, MasterKey};
use crate::store::{Store, StoreError, open, schema};

/// The keys and tokens of a backup.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inventory {
    /// Every key, destroyed ones too, in order of name.
    pub keys: Vec<v1::Key>,
    /// Every token, expired and revoked ones too, in order of name.
    pub tokens: Vec<v1::Token>,
    /// Where [`restore`] put the SQLite file that it replaced.
    pub replaced: Option<PathBuf>,
}

/// How far [`restore`] may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Restore {
    /// Open the backup and touch no store.
    DryRun,
    /// Refuse if there is a store.
    IntoEmpty,
    /// Replace the store that is there.
    Overwrite,
}

/// Writes `master.key` and `admin.token` in `directory`, where neither may be.
pub fn init(directory: &Path) -> Result<(), SetupError> {
    let config = Config::new(directory.into());
    let (master_key, token) = (&config.master_key_files[0], &config.admin_token_file);
    require_absent(master_key).and_then(|()| require_absent(token))?;
    files::make_directory(directory).map_err(files::failed("make the directory", directory))?;
    SecretFile::master_key(master_key).generate()?;
    SecretFile::admin_token(token).generate().map(drop)
}

/// Writes a new master key to a new file.
pub fn generate_master_key(path: &Path) -> Result<(), SetupError> {
    require_absent(path)?;
    SecretFile::master_key(path).generate().map(drop)
}

/// Seals everything anew, in one transaction, under the master key in `new_key_file`.
pub async fn rotate_master_key(config: &Config, new_key_file: &Path) -> Result<(), SetupError> {
    let new_master = SecretFile::master_key(new_key_file).read()?.ok_or_else(|| {
        let path = new_key_file.display();
        SetupError(format!("{path} is missing; `lattisign master-key generate {path}` makes it"))
    })?;
    let new_master = MasterKey::new(&new_master);
    with_store(config, async |store| {
        store.upgrade().await?;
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
        store.scrub().await;
        Ok(())
    })
    .await
}

/// Makes a new token `admin` in context of the old, and writes it to a new file.
pub async fn recover_admin(config: &Config, out: &Path) -> Result<(), SetupError> {
    require_absent(out)?;
    with_store(config, async |store| {
        store.upgrade().await?;
        let mut writer = store.writer().await?;
        let text = SecretFile::admin_token(out).generate()?;
        let token = admin_token(&text, &writer.position.unlocked.data_key);
        writer.write(ADMIN, &token).await?;
        writer.commit(|| ()).await
    })
    .await
}

/// Writes the store as it is at one moment to a new file, sealed under its master key.
pub async fn backup(config: &Config, out: &Path) -> Result<Inventory, SetupError> {
    require_absent(out)?;
    with_store(config, async |store| {
        let mut reader = store.reader().await?;
        let unlocked = reader.snapshot().await?.unlocked;
        let id = reader.connection().header().await?.master_key_id;
        let backup = Backup {
            master: open::master_key(&config.master_key_files, Some(&id))?,
            data_key: DataKey::new(&unlocked.data_key.material),
            contents: Contents::read(reader.connection(), &unlocked.data_key).await?,
        };
        reader.close().await;
        files::write_whole(out, &[&backup.seal()?])
            .map_err(files::failed("write the backup", out))?;
        Ok(Inventory::of(&backup.contents))
    })
    .await
}

/// Makes a store from a backup, under the master key that sealed it.
pub async fn restore(config: &Config, from: &Path, how: Restore) -> Result<Inventory, SetupError> {
    let location = Location::of(config)?;
    let mut backup = Backup::open(&backup::read(from)?, &config.master_key_files)
        .map_err(|error| SetupError(format!("cannot restore {}: {error}", from.display())))?;
    // Or a key restored to save it from destruction would be destroyed again at once.
    let (now, delay) = (unix_now(), DEFAULT_DESTRUCTION_DELAY.as_secs().cast_signed());
    backup.contents.keys.values_mut().for_each(|key| key.postpone_destruction(now + delay));
    let mut inventory = Inventory::of(&backup.contents);
    if how == Restore::DryRun {
        return Ok(inventory);
    }
    let check = |occupied: bool| match occupied && how != Restore::Overwrite {
        true => Err(SetupError(format!(
            "there is already a store at {location}; pass --overwrite to replace all that it holds"
        ))),
        false => Ok(()),
    };
    let Backup { master, data_key, contents } = &backup;
    let install = async {
        let Some(path) = location.file() else {
            let mut connection = location.connect().await?;
            connection.begin_setup().await?;
            check(connection.has_tables().await?)?;
            connection.run(schema::DROP).await?;
            contents.install(&mut connection, master, data_key).await?;
            return open::finish(connection).await;
        };
        let _lock = files::claim_directory(&config.data_dir)?;
        check(["", "-wal", "-shm"].iter().any(|it| files::with_suffix(path, it).exists()))?;
        let replace = async {
            let draft = open::draft_sqlite(path, contents, master, data_key).await?;
            inventory.replaced = set_aside(path).await?;
            Ok(files::publish(&draft, path).map_err(files::failed("create the store", path))?)
        };
        replace.await.inspect_err(|_| discard(&files::draft_of(path)))
    };
    install.await.map_err(|error: StoreError| error.at(&location))?;
    Ok(inventory)
}

/// Copies an SQLite store, and leaves it as one file that a rename can replace. After a crash at
/// any point, it still has all its commits.
pub(crate) async fn set_aside(path: &Path) -> Result<Option<PathBuf>, StoreError> {
    let parts = |database: &Path| ["", "-wal"].map(|it| files::with_suffix(database, it));
    let mut names = (1..).map(|number| files::with_suffix(path, &format!(".replaced-{number}")));
    let aside = names.find(|name| !parts(name).iter().any(|file| file.exists()));
    let (aside, mut kept) = (aside.expect("some name is free"), None);
    // Before SQLite opens them: it may discard the log of a damaged database.
    for (file, copy) in parts(path).iter().zip(parts(&aside)).filter(|(file, _)| file.exists()) {
        let copied = files::copy_whole(file, &copy).inspect_err(|_| discard(&aside));
        copied.map_err(files::failed("set aside the old store", file))?;
        kept = Some(aside.clone());
    }
    // A store too damaged for this is the usual reason for a restore.
    if let Ok(mut connection) = Location::Sqlite(path.into()).connect().await {
        let emptied = connection.empty_log().await;
        connection.close().await;
        if let Ok(false) = emptied {
            discard(&aside);
            let path = path.display();
            return Err(
                SetupError(format!("another program is using {path}; stop it first")).into()
            );
        }
    }
    // Or SQLite would apply the old log to the new database.
    for file in ["-wal", "-shm"].map(|it| files::with_suffix(path, it)) {
        files::remove(&file).map_err(files::failed("remove the old store's log", &file))?;
    }
    Ok(kept)
}

/// For a copy that a failed restore made: no later destruction would reach its sealed secrets.
fn discard(database: &Path) {
    for part in ["", "-wal", "-shm"] {
        _ = files::remove(&files::with_suffix(database, part));
    }
}

/// Checks audit logs, given in any order, under the key that the store holds for them.
pub async fn verify_audit(config: &Config, logs: &[PathBuf]) -> Result<AuditReport, SetupError> {
    let unlocked = with_store(config, async |store| Ok(store.unlocked())).await?;
    let key = ChainKey::new(unlocked.data_key.audit_secret());
    audit::verify(&key, logs).map_err(|error| SetupError(error.to_string()))
}

impl Inventory {
    fn of(contents: &Contents) -> Self {
        let now = unix_now();
        Self {
            keys: contents.keys.iter().map(|(name, key)| key.describe(name, now)).collect(),
            tokens: contents.tokens.iter().map(|(name, it)| it.describe(name, now)).collect(),
            replaced: None,
        }
    }
}

async fn with_store<T>(
    config: &Config,
    work: impl AsyncFnOnce(&Store) -> Result<T, StoreError>,
) -> Result<T, SetupError> {
    let store = Store::open_existing(config).await?;
    let outcome = work(&store).await;
    store.close().await;
    outcome.map_err(|error| store.explain(error))
}

fn require_absent(path: &Path) -> Result<(), SetupError> {
    match path.symlink_metadata() {
        Ok(_) => Err(SetupError(format!(
            "{} exists, and is not overwritten; choose another name, or remove it",
            path.display()
        ))),
        Err(_) => Ok(()),
    }
}
