//! The destination of lines: a pipe, standard output, or a file that is reopened when it moves.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What the writer needs of its destination. Any call may block.
pub(super) trait Sink: Send + 'static {
    /// Reopens the file if it has moved, and ends any unfinished line in it.
    fn prepare(&mut self) -> io::Result<()>;
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize>;
    /// Removes the last `torn` bytes of a write that failed, if that is possible.
    fn discard_torn(&mut self, torn: usize);
    /// Returns the file of the last write, if it can be synced.
    fn file(&self) -> Option<&Arc<File>>;
}

pub(super) struct Destination {
    /// `None` is standard output.
    path: Option<PathBuf>,
    open: Option<(Arc<File>, Metadata)>,
    in_mid_line: bool,
}

impl Destination {
    pub(super) fn new(path: &Path) -> Self {
        let path = (path != Path::new("-")).then(|| path.into());
        Self { path, open: None, in_mid_line: false }
    }

    fn is_current(&self) -> bool {
        let Some((_, opened)) = &self.open else { return false };
        let Some(path) = &self.path else { return true };
        fs::metadata(path).is_ok_and(|found| identity(&found) == identity(opened))
    }

    fn reopen(&mut self) -> io::Result<()> {
        if let (Some((old, _)), Some(path)) = (self.open.take(), &self.path) {
            let path = path.display();
            if is_deleted(&old) {
                tracing::warn!(%path, "the audit log was deleted; its chain goes on in a new file");
            } else {
                tracing::info!(%path, "the audit log was moved; its chain goes on in a new file");
            }
        }
        let file = self.path.as_deref().map_or_else(standard_output, open_to_append)?;
        let metadata = file.metadata()?;
        if let Some(path) = self.path.as_deref().filter(|_| metadata.is_file()) {
            // The server may lack permission to read the file or its directory, which is no error.
            self.in_mid_line = last_byte(path).map_or(metadata.len() > 0, |byte| byte != b'\n');
            let _ = sync_directory(path);
        }
        self.open = Some((Arc::new(file), metadata));
        Ok(())
    }
}

impl Sink for Destination {
    fn prepare(&mut self) -> io::Result<()> {
        if !self.is_current() {
            self.reopen()?;
        }
        if self.in_mid_line {
            self.in_mid_line = self.write(b"\n").inspect_err(|_| self.open = None)? == 0;
        }
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (file, _) = self.open.as_ref().ok_or(io::ErrorKind::NotConnected)?;
        (&**file).write(bytes)
    }

    fn discard_torn(&mut self, torn: usize) {
        let truncate = |file: &Arc<File>| truncate_by(file, torn as u64).is_ok();
        // Standard output may not be in append mode, and truncating would then leave a hole.
        self.in_mid_line = torn > 0 && !(self.path.is_some() && self.file().is_some_and(truncate));
        self.open = None;
    }

    fn file(&self) -> Option<&Arc<File>> {
        self.open.as_ref().filter(|(_, metadata)| metadata.is_file()).map(|(file, _)| file)
    }
}

fn truncate_by(mut file: &File, torn: u64) -> io::Result<()> {
    let end = file.stream_position()?;
    // If another process has appended since, its lines must stay.
    if file.metadata()?.len() != end {
        return Err(io::ErrorKind::ResourceBusy.into());
    }
    file.set_len(end.saturating_sub(torn))
}

fn open_to_append(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.append(true).create(true).open(path)
}

fn last_byte(path: &Path) -> io::Result<u8> {
    let (mut file, mut byte) = (File::open(path)?, [0]);
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut byte)?;
    Ok(byte[0])
}

fn sync_directory(path: &Path) -> io::Result<()> {
    File::open(path.canonicalize()?.parent().unwrap_or(path))?.sync_all()
}

/// The result is unbuffered, so a write that returns has reached the kernel.
fn standard_output() -> io::Result<File> {
    #[cfg(unix)]
    let owned = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    #[cfg(windows)]
    let owned = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned();
    owned.map(File::from)
}

#[cfg(unix)]
fn identity(metadata: &Metadata) -> (u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino())
}

#[cfg(unix)]
fn is_deleted(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| std::os::unix::fs::MetadataExt::nlink(&metadata) == 0)
}

#[cfg(not(unix))]
fn is_deleted(_: &File) -> bool {
    false
}

#[cfg(not(unix))]
fn identity(metadata: &Metadata) -> Option<std::time::SystemTime> {
    metadata.created().ok()
}
