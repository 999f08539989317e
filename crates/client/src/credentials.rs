//! What a client shows to the server in each call.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use http::HeaderValue;
use zeroize::Zeroizing;

use crate::error::Error;

const REREAD_INTERVAL: Duration = Duration::from_secs(1);
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Identifies the caller. The default is none, which suits published keys, and callers that are
/// known by a [client certificate](crate::Builder::client_certificate).
///
/// `Debug` does not show the secret.
#[derive(Clone, Debug, Default)]
pub struct Credentials(Source);

#[derive(Clone, Debug, Default)]
enum Source {
    #[default]
    None,
    Token(HeaderValue),
    File(Arc<Mutex<TokenFile>>),
}

#[derive(Debug)]
struct TokenFile {
    path: PathBuf,
    header: HeaderValue,
    read_at: Instant,
}

impl Credentials {
    /// A bearer token. White space and a byte-order mark around it are ignored, so the text of a
    /// token file can be passed as it is.
    ///
    /// # Errors
    /// If the token is empty, or is not one word of printable ASCII.
    pub fn token(token: &str) -> Result<Self, Error> {
        header(token).map(|header| Self(Source::Token(header)))
    }

    /// A bearer token in a file that may be renewed, such as a Kubernetes service account's. A call
    /// reads the file again if the last reading is over a second old. While the file is missing or
    /// empty, the last token stays in use.
    ///
    /// # Errors
    /// If the file cannot be read now, or does not hold a token.
    pub fn token_file(path: impl Into<PathBuf>) -> Result<Self, Error> {
        let path = path.into();
        let header = read_header(&path).map_err(|error| {
            Error::settings(format_args!("cannot use {}: {error}", path.display()))
        })?;
        // A pipe can be read only once.
        if !path.is_file() {
            return Ok(Self(Source::Token(header)));
        }
        Ok(Self(Source::File(Arc::new(TokenFile { path, header, read_at: Instant::now() }.into()))))
    }

    /// The value of the `authorization` header for the next request. It is for lattisign's own
    /// programs, and may change.
    #[doc(hidden)]
    pub fn authorization(&self) -> Option<HeaderValue> {
        let file = match &self.0 {
            Source::None => return None,
            Source::Token(header) => return Some(header.clone()),
            Source::File(file) => &mut *file.lock().unwrap_or_else(PoisonError::into_inner),
        };
        if file.read_at.elapsed() >= REREAD_INTERVAL {
            file.read_at = Instant::now();
            if let Ok(header) = read_header(&file.path) {
                file.header = header;
            }
        }
        Some(file.header.clone())
    }
}

fn read_header(path: &Path) -> io::Result<HeaderValue> {
    let file = File::open(path)?;
    // A buffer that grows leaves copies behind, and a pipe does not tell its length.
    let capacity = (file.metadata()?.len() + 1).clamp(32 << 10, MAX_FILE_BYTES + 1);
    let mut text = Zeroizing::new(String::with_capacity(capacity as usize));
    if file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    header(&text).map_err(io::Error::other)
}

fn header(token: &str) -> Result<HeaderValue, Error> {
    let token = token.trim_start_matches('\u{feff}').trim();
    if token.is_empty() {
        return Err(Error::settings("the token is empty"));
    }
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::settings(
            "the token must be one line of printable ASCII characters, without spaces",
        ));
    }
    let text = Zeroizing::new(["Bearer ", token].concat());
    let mut header = HeaderValue::from_maybe_shared(bytes::Bytes::from_owner(text))
        .expect("printable ASCII is a valid header value");
    header.set_sensitive(true);
    Ok(header)
}

#[test]
fn debug_hides_the_token() {
    let credentials = Credentials::token("\u{feff}lst_secret\r\n").unwrap();
    assert_eq!(credentials.authorization().unwrap(), "Bearer lst_secret");
    assert!(!format!("{credentials:?}").contains("secret"));
}
