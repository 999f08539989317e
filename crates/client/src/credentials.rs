//! What a client shows to the server in each call.

use http::HeaderValue;
use zeroize::Zeroizing;

use crate::error::Error;

/// Identifies the caller. The default is none, which suits published keys, and callers that are
/// known by a [client certificate](crate::Builder::client_certificate).
///
/// `Debug` does not show the secret.
#[derive(Clone, Debug, Default)]
pub struct Credentials(Option<HeaderValue>);

impl Credentials {
    /// A bearer token. White space and a byte-order mark around it are ignored, so the text of a
    /// token file can be passed as it is.
    ///
    /// # Errors
    /// If the token is empty, or is not one word of printable ASCII.
    pub fn token(token: &str) -> Result<Self, Error> {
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
        Ok(Self(Some(header)))
    }

    /// The value of the `authorization` header for the next request. It is for lattisign's own
    /// programs, and may change.
    #[doc(hidden)]
    pub fn authorization(&self) -> Option<HeaderValue> {
        self.0.clone()
    }
}

#[test]
fn debug_hides_the_token() {
    let credentials = Credentials::token("\u{feff}lst_secret\r\n").unwrap();
    assert_eq!(credentials.authorization().unwrap(), "Bearer lst_secret");
    assert!(!format!("{credentials:?}").contains("secret"));
}
