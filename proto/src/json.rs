//! The messages as HTTP bodies: snake_case fields, and bytes in base64.
//!
//! Write messages with [`to_vec`]. Plain `serde_json` would write their bytes as
//! arrays of numbers.

pub(crate) mod embedded;
pub(crate) mod read;

use std::{fmt, io};

use base64_simd::AsOut;
use serde::de::DeserializeOwned;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::v1::{SignResult, VerifyResult};
/// These are for the server's own request bodies. They may change in any release.
#[doc(hidden)]
pub use read::{Object, optional_bytes};

/// Why a body is not the expected message. The text names the field, where there is one.
#[derive(Debug)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// Reads a message. As in proto3's JSON, names may be in camelCase, integers may be strings, and
/// `null` means absent. Base64 may be standard or URL-safe, padded or not, and may have line breaks.
///
/// A repeated field is an error, and so is an unknown field of a request. A batch is cut one item
/// past [`MAX_BATCH_ITEMS`](crate::MAX_BATCH_ITEMS), so that it can be refused in bounded memory.
pub fn from_slice<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    serde_json::from_slice(body).map(|read::Object(message)| message).map_err(|error| {
        // Tracking the path allocates, so a body is parsed with it only after it has failed.
        let mut again = serde_json::Deserializer::from_slice(body);
        match serde_path_to_error::deserialize::<_, read::Object<T>>(&mut again) {
            Err(located) if error.is_data() => Error(located.to_string()),
            _ => Error(error.to_string()),
        }
    })
}

/// Writes a message.
///
/// # Panics
/// If `message` has no JSON form. Every message of this crate has one.
pub fn to_vec(message: &impl Serialize) -> Vec<u8> {
    let mut body = Vec::new();
    append(&mut body, message);
    body
}

/// Writes a message at the end of `body`. It is for lattisign's own crates, and may change.
#[doc(hidden)]
pub fn append(body: &mut Vec<u8>, message: &impl Serialize) {
    let mut serializer = serde_json::Serializer::with_formatter(body, Base64Bytes);
    message.serialize(&mut serializer).expect("every message has a JSON form");
}

/// Writes bytes directly as base64, so that a signature is not scanned for characters to escape.
struct Base64Bytes;

impl serde_json::ser::Formatter for Base64Bytes {
    fn write_byte_array<W: ?Sized + io::Write>(
        &mut self,
        writer: &mut W,
        bytes: &[u8],
    ) -> io::Result<()> {
        writer.write_all(b"\"")?;
        let mut text = [0; 1024];
        for piece in bytes.chunks(text.len() / 4 * 3) {
            writer.write_all(base64_simd::STANDARD.encode(piece, text[..].as_out()))?;
        }
        // The bytes may be a private key.
        text.fill(0);
        std::hint::black_box(&text);
        writer.write_all(b"\"")
    }
}

macro_rules! fields_or_error {
    ($result:ty: $($field:ident),+) => {
        impl Serialize for $result {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let mut map = serializer.serialize_map(None)?;
                match &self.error {
                    Some(error) => map.serialize_entry("error", error)?,
                    None => { $(map.serialize_entry(stringify!($field), &self.$field)?;)+ }
                }
                map.end()
            }
        }
    };
}

fields_or_error!(SignResult: signature, version, algorithm);
fields_or_error!(VerifyResult: valid, version, algorithm);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::v1::{self, SignBatchRequest, SignRequest};

    fn refusal(body: &str) -> String {
        from_slice::<SignRequest>(body.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn reads_every_spelling_of_base64() {
        for text in ["+/8=", "+/8", "-_8=", "-_8", r"+\/8=", r"+/\r\n8=\n", "-_\n  8\n"] {
            let body = format!(r#"{{"message":"{text}","version":null}}"#);
            let request: SignRequest = from_slice(body.as_bytes()).unwrap();
            assert_eq!(request.message.unwrap(), [0xfb, 0xff][..], "{text}");
        }
    }

    #[test]
    fn reads_what_proto3_json_writes() {
        for number in ["60", r#""60""#, "60.0", "6e1", r#""6e1""#] {
            let body = format!(r#"{{"claims":"{{\"a\":1}}","ttlSeconds":{number}}}"#);
            let request: v1::SignJwtRequest = from_slice(body.as_bytes()).unwrap();
            assert_eq!((&*request.claims, request.ttl_seconds), (r#"{"a":1}"#, 60), "{number}");
        }
        for number in ["1.5", "4294967296", r#""""#, r#""-1""#, r#""NaN""#, r#""1e99""#, "true"] {
            assert!(refusal(&format!(r#"{{"version":{number}}}"#)).starts_with("version: "));
        }
        let twice = from_slice::<v1::SignJwtRequest>(br#"{"ttl_seconds":1,"ttlSeconds":2}"#);
        assert!(twice.unwrap_err().to_string().contains("duplicate field `ttl_seconds`"));
        assert_eq!(from_slice::<SignBatchRequest>(br#"{"requests":null}"#).unwrap().requests, []);
    }

    #[test]
    fn refusals_name_the_field() {
        assert!(refusal(r#"{"contxt":""}"#).contains("unknown field `contxt`"));
        assert!(refusal(r#"{"mu":null,"mu":""}"#).contains("duplicate field `mu`"));
        assert!(refusal(r#"{"context":"a"}"#).starts_with("context: not valid base64"));
        // The space may be a `+` that passed through a URL.
        assert!(refusal(r#"{"mu":"AA A"}"#).starts_with("mu: not valid base64: it has a space"));
        assert!(refusal(r#"{"version":-1}"#).starts_with("version: "));
        assert!(refusal("[]").contains("expected a JSON object"));
        assert!(refusal("{} {}").contains("trailing"));
    }

    #[test]
    fn a_long_batch_is_cut_just_past_the_limit() {
        let body = format!(r#"{{"requests":[{}{{}}]}}"#, "{},".repeat(5000));
        let batch: SignBatchRequest = from_slice(body.as_bytes()).unwrap();
        assert_eq!(batch.requests.len(), crate::MAX_BATCH_ITEMS + 1);
    }

    #[test]
    fn claims_are_an_object_whose_text_is_kept() {
        let claims = r#"{"n": 123456789012345678901234567890,"x":1.10,"x":1e400}"#;
        let body = format!(r#"{{"key":"","claims":{claims},"ttl_seconds":0,"typ":""}}"#);
        let request: v1::SignJwtRequest = from_slice(body.as_bytes()).unwrap();
        assert_eq!(request.claims, claims);
        assert_eq!(to_vec(&request), body.as_bytes());
    }

    #[test]
    fn a_result_is_its_fields_or_its_error() {
        let mut result = SignResult { signature: vec![0xfb, 0xff].into(), ..Default::default() };
        assert_eq!(to_vec(&result), br#"{"signature":"+/8=","version":0,"algorithm":""}"#);
        result.error = Some(v1::Error { code: "NOT_FOUND".into(), message: "no".into() });
        assert_eq!(to_vec(&result), br#"{"error":{"code":"NOT_FOUND","message":"no"}}"#);
    }
}
