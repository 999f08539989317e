//! The backup file: a line of text, the master key's id, and all else sealed under that key.

use std::path::Path;
use std::{fs::File, io::Read};

use zeroize::Zeroizing;

use crate::error::SetupError;
use crate::store::seal::Field::Text;
use crate::store::seal::{Cipher, DATA_KEY_LEN, DataKey, MASTER_KEY_ID_LEN, MasterKey};
use crate::store::{Contents, MasterKeys, StoreError, files, schema};

const MAGIC: &str = "lattisign backup ";
/// A backup is opened in memory. A million keys of one version take under half of this.
const MAX_BACKUP_LEN: usize = 1 << 30;

pub(super) struct Backup {
    pub(super) master: MasterKey,
    pub(super) data_key: DataKey,
    pub(super) contents: Contents,
}

impl Backup {
    pub(super) fn seal(&self) -> Result<Vec<u8>, StoreError> {
        let records = serde_json::to_vec(&self.contents).expect("every record has a JSON form");
        seal(&self.master, &self.data_key, self.contents.format, &records)
    }

    pub(super) async fn open(file: &[u8], master_keys: &MasterKeys) -> Result<Self, StoreError> {
        let refuse = |why: &str| StoreError::File(SetupError(why.into()));
        let damaged = || {
            refuse("it is damaged, cut short, or was copied as text; use another copy or backup")
        };
        if !file.starts_with(MAGIC.as_bytes()) {
            return Err(refuse("it is not a lattisign backup"));
        }
        let mut parts = file.splitn(2, |&byte| byte == b'\n');
        let line = parts.next().and_then(|line| str::from_utf8(line).ok()).ok_or_else(damaged)?;
        let format = schema::check_format(line[MAGIC.len()..].parse().map_err(|_| damaged())?)?;
        let rest = parts.next().unwrap_or_default();
        let (id, sealed) = rest.split_first_chunk::<MASTER_KEY_ID_LEN>().ok_or_else(damaged)?;
        let master = master_keys.find(Some(id)).await?;
        let plain = master.backups.open(&[Text(line)], sealed).ok_or_else(damaged)?;
        let (material, records) = plain.split_first_chunk::<DATA_KEY_LEN>().ok_or_else(damaged)?;
        let contents = serde_json::from_slice(records).map_err(|_| damaged())?;
        Ok(Self {
            master,
            data_key: DataKey::new(material),
            contents: Contents { format, ..contents },
        })
    }
}

pub(super) fn seal(
    master: &MasterKey,
    key: &DataKey,
    format: usize,
    records: &[u8],
) -> Result<Vec<u8>, StoreError> {
    let line = format!("{MAGIC}{format}");
    let length =
        line.len() + 1 + MASTER_KEY_ID_LEN + Cipher::OVERHEAD + DATA_KEY_LEN + records.len();
    if length > MAX_BACKUP_LEN {
        return Err(StoreError::File(SetupError(format!(
            "the backup would have {length} bytes, and `restore` reads at most 1 GiB; back up the \
             database with its own tools"
        ))));
    }
    let plain = Zeroizing::new([&key.material[..], records].concat());
    let sealed = master.backups.seal(&[Text(&line)], &plain)?;
    Ok([line.as_bytes(), b"\n", &master.id, &sealed].concat())
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, SetupError> {
    let (mut bytes, limit) = (Vec::new(), MAX_BACKUP_LEN as u64);
    let mut read = || {
        let file = File::open(path)?;
        // A pipe has no length until it has been read.
        let length = file.metadata()?.len();
        if length > limit {
            return Ok(false);
        }
        bytes.try_reserve_exact(length as usize)?;
        Ok(file.take(limit + 1).read_to_end(&mut bytes)? <= MAX_BACKUP_LEN)
    };
    if !read().map_err(files::io_error("read the backup", path))? {
        return Err(SetupError(format!("{} is over the 1 GiB of a backup", path.display())));
    }
    Ok(bytes)
}

#[test]
fn no_backup_is_written_that_is_too_long_to_be_read() {
    let (master, key) = (MasterKey::new("master"), DataKey::generate().unwrap());
    let room = (1 << 30) - seal(&master, &key, 1, b"").unwrap().len();
    // These zeros are never touched, and so take no memory.
    let refusal = seal(&master, &key, 1, &vec![0; room + 1]).unwrap_err().to_string();
    assert!(refusal.contains("1073741825 bytes, and `restore` reads at most 1 GiB"), "{refusal}");
}
