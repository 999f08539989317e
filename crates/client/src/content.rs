//! What is signed or verified, and the reading of it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::{fmt, mem, path::PathBuf};

use aws_lc_rs::digest;
use bytes::Bytes;
use lattisign_core::{Algorithm, ClassicalOptions, EcdsaEncoding, Input, Padding, PreHash};

use crate::error::Error;
use crate::pre_hash::PreHasher;

const READ_BUFFER_BYTES: usize = 128 << 10;
/// A stream up to this long is kept in memory if it may be needed again.
const MAX_BUFFERED_BYTES: u64 = 4 << 20;
/// With the hash, this makes a note of 256 bytes.
const MAX_NAME_BYTES: usize = 184;

/// What a signature is over: some bytes, and a context.
///
/// For ML-DSA, the hybrids, ECDSA and RSA it is read in pieces and hashed locally, so its size does
/// not matter. The other algorithms need it whole, up to 1 GiB and to the server's limit.
/// Reading and hashing run on Tokio's threads for blocking work.
#[must_use]
pub struct Content {
    source: Source,
    pub(crate) context: Bytes,
    pub(crate) pre_hash: Option<PreHash>,
    /// Only the padding and the encoding are set.
    pub(crate) options: ClassicalOptions,
    /// An envelope names its algorithm, and no key of another may be tried.
    pub(crate) only_for: Option<Algorithm>,
    progress: Option<Box<dyn FnMut(u64) + Send>>,
    /// The name for the audit log, and the SHA-256 of what has been read.
    audit: Option<(String, digest::Context)>,
}

enum Source {
    File(PathBuf),
    Bytes(Bytes),
    Stream(Box<dyn Read + Send>),
}

impl Content {
    /// The bytes of a file, which is opened when they are needed.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::new(Source::File(path.into()))
    }

    /// Bytes in memory.
    pub fn bytes(bytes: impl Into<Bytes>) -> Self {
        Self::new(Source::Bytes(bytes.into()))
    }

    /// The bytes up to the end of a stream. To verify a long one, every enabled version of the key
    /// has to hash it, so prefer [`Content::file`].
    pub fn reader(reader: impl Read + Send + 'static) -> Self {
        Self::new(Source::Stream(Box::new(reader)))
    }

    /// Binds the signature to at most 255 bytes, which verifying needs too. The default is none.
    /// In an SSH signature this is the namespace, whose default is `file`.
    pub fn context(mut self, context: &[u8]) -> Self {
        self.context = Bytes::copy_from_slice(context);
        self
    }

    /// Signs or verifies the content's digest under `hash`. For an ML-DSA key that is HashML-DSA,
    /// whose signatures do not verify as ordinary ones. For ECDSA and RSA it chooses their hash.
    pub fn pre_hash(mut self, hash: PreHash) -> Self {
        self.pre_hash = Some(hash);
        self
    }

    /// Chooses RSA's padding, which verifying needs too. The default is PSS.
    pub fn padding(mut self, padding: Padding) -> Self {
        self.options.padding = Some(padding);
        self
    }

    /// Chooses the form of an ECDSA signature, which verifying needs too. The default is DER.
    pub fn encoding(mut self, encoding: EcdsaEncoding) -> Self {
        self.options.encoding = Some(encoding);
        self
    }

    /// Calls `report` with the number of bytes read so far. Verifying may read the content more than
    /// once, and the count then starts again.
    pub fn on_progress(mut self, report: impl FnMut(u64) + Send + 'static) -> Self {
        self.progress = Some(Box::new(report));
        self
    }

    /// Sends this name and the content's SHA-256 with a request to sign, as the note of its audit
    /// line. A long name loses its start.
    pub fn audit_as(mut self, name: &str) -> Self {
        let name = &name[name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME_BYTES))..];
        self.audit = Some((name.into(), digest::Context::new(&digest::SHA256)));
        self
    }

    /// Call this once the content has been read.
    pub(crate) fn into_note(self) -> String {
        let note = |(name, hash): (_, digest::Context)| {
            format!("{name} sha256:{}", hex::encode(hash.finish()))
        };
        self.audit.map(note).unwrap_or_default()
    }

    pub(crate) fn with_options(
        bytes: Vec<u8>,
        pre_hash: Option<PreHash>,
        options: ClassicalOptions,
    ) -> Self {
        Self { pre_hash, options, ..Self::bytes(bytes) }
    }

    /// The name that was given for the audit log, or nothing.
    pub(crate) fn name(&self) -> &str {
        self.audit.as_ref().map_or("", |(name, _)| name)
    }

    fn new(source: Source) -> Self {
        let options = ClassicalOptions::default();
        let (context, progress, audit) = Default::default();
        Self { source, context, pre_hash: None, options, only_for: None, progress, audit }
    }

    /// Refuses a KEM, or an option that the algorithm cannot take, before any hashing.
    pub(crate) fn check(&self, algorithm: Algorithm) -> Result<(), Error> {
        if let Some(only) = self.only_for.filter(|only| *only != algorithm) {
            return Err(Error::envelope(format_args!(
                "the signature is {only}, and not {algorithm}"
            )));
        }
        let context = &self.context[..];
        let input = match self.pre_hash {
            Some(hash) => Input::Digest { hash, digest: &[0; 64][..hash.digest_len()], context },
            None => Input::Message { message: &[], context },
        };
        algorithm.check_input(input)?;
        if self.options != ClassicalOptions::default() {
            algorithm.check_input(Input::Classical { data: &[], options: self.options })?;
        }
        Ok(())
    }

    /// Returns whether the content can be read more than once. A short stream is buffered so that
    /// it can.
    pub(crate) fn make_rereadable(&mut self) -> Result<bool, Error> {
        let (mut stream, size) = self.open().map_err(Error::read)?;
        if size.is_some() {
            return Ok(true);
        }
        let mut head = Vec::new();
        (&mut stream).take(MAX_BUFFERED_BYTES).read_to_end(&mut head).map_err(Error::read)?;
        let is_whole = (head.len() as u64) < MAX_BUFFERED_BYTES;
        self.source = if is_whole {
            Source::Bytes(head.into())
        } else {
            Source::Stream(Box::new(Cursor::new(head).chain(stream)))
        };
        Ok(is_whole)
    }

    /// Reads the content, and returns its digest.
    pub(crate) fn digest(&mut self, hash: PreHash) -> Result<Vec<u8>, Error> {
        let mut hasher = PreHasher::new(hash)?;
        self.read(|piece, _| {
            hasher.update(piece);
            Ok(())
        })?;
        Ok(hasher.finish())
    }

    /// Passes each piece to `consume`, with a lower bound on the content's whole length.
    pub(crate) fn read(
        &mut self,
        mut consume: impl FnMut(&[u8], u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (source, size) = self.open().map_err(Error::read)?;
        let (mut reader, mut position) = (BufReader::with_capacity(READ_BUFFER_BYTES, source), 0);
        loop {
            let piece = match reader.fill_buf() {
                Ok([]) => return Ok(()),
                Ok(piece) => piece,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(Error::read(error)),
            };
            let length = piece.len();
            position += length as u64;
            if let Some(report) = &mut self.progress {
                report(position);
            }
            if let Some((_, hash)) = &mut self.audit {
                hash.update(piece);
            }
            consume(piece, position.max(size.unwrap_or(0)))?;
            reader.consume(length);
        }
    }

    /// Returns a reader, and the length unless the source is a stream. This uses a stream up.
    fn open(&mut self) -> io::Result<(Box<dyn Read + Send>, Option<u64>)> {
        Ok(match &mut self.source {
            Source::File(path) => {
                let file = File::open(path)?;
                let metadata = file.metadata()?;
                (Box::new(file), metadata.is_file().then_some(metadata.len()))
            }
            Source::Bytes(bytes) => {
                (Box::new(Cursor::new(bytes.clone())), Some(bytes.len() as u64))
            }
            Source::Stream(stream) => (mem::replace(stream, Box::new(io::empty())), None),
        })
    }
}

impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Content").field("pre_hash", &self.pre_hash).finish_non_exhaustive()
    }
}

/// Runs file I/O or hashing where it cannot stall the runtime's other tasks.
pub(crate) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(outcome) => outcome,
        // The caller's reader or progress callback has panicked.
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(cancelled)) => Err(Error::read(cancelled.into())),
    }
}
