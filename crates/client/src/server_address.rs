//! Which server holds a data directory. A running server keeps its address in a locked file there,
//! so that a client can tell whether the directory's admin token belongs to the server that it calls.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::path::Path;

use crate::endpoint::Endpoint;

/// This is not the store's own lock file, because a client's probe could then stop a server's start.
const FILE_NAME: &str = "serve.address";
const MAX_FILE_BYTES: u64 = 64 << 10;

/// Records a server's address. The record counts for as long as the returned file is open.
pub fn record_server_address(data_dir: &Path, address: SocketAddr) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.read(true).append(true).create(true).open(data_dir.join(FILE_NAME))?;
    // Replicas may share a directory. Only the first to start clears the old addresses.
    if file.try_lock().is_ok() {
        file.set_len(0)?;
        file.unlock()?;
    }
    file.write_all(format!("{address}\n").as_bytes())?;
    file.lock_shared()?;
    Ok(file)
}

/// Whether a running server has recorded the endpoint's address in this directory.
pub(crate) fn is_held_by(data_dir: &Path, endpoint: &Endpoint) -> bool {
    let Ok(file) = File::open(data_dir.join(FILE_NAME)) else { return false };
    let mut text = String::new();
    matches!(file.try_lock(), Err(TryLockError::WouldBlock))
        && file.take(MAX_FILE_BYTES).read_to_string(&mut text).is_ok()
        && text
            .lines()
            .filter_map(|line| line.parse().ok())
            .any(|address| endpoint.reaches(address))
}
