//! What a line says, and its encoding as JSON.

use std::io::{self, Write};
use std::{net::IpAddr, time::SystemTime};

use aws_lc_rs::digest::{SHA256, digest};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::error::Code;

pub(super) const START: &str = "audit.start";
pub(super) const RESUME: &str = "audit.resume";
pub(super) const CHECKPOINT: &str = "audit.checkpoint";
pub(super) const STOP: &str = "audit.stop";

/// Longer text is truncated, which keeps every line within the verifier's limit.
pub(super) const MAX_TEXT_BYTES: usize = 1024;
/// A buffer that is reused shrinks to this size, so that one burst does not hold memory for ever.
pub(super) const MAX_KEPT_BUFFER: usize = 256 << 10;

/// One event. Its time is that of the `append`. No field may hold a secret or a message.
#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Record<'a> {
    #[serde(serialize_with = "truncated")]
    pub(crate) who: &'a str,
    pub(crate) action: &'static str,
    #[serde(serialize_with = "truncated_name", skip_serializing_if = "str::is_empty")]
    pub(crate) key: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) version: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) input: Option<Digest>,
    /// The digest of the certificate, signing request or CRL that was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) output: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) signature: Option<Digest>,
    /// The caller's own text, which proves nothing.
    #[serde(serialize_with = "truncated", skip_serializing_if = "str::is_empty")]
    pub(crate) note: &'a str,
    #[serde(serialize_with = "claim", skip_serializing_if = "Option::is_none")]
    pub(crate) jwt_sub: Option<&'a RawValue>,
    #[serde(serialize_with = "claim", skip_serializing_if = "Option::is_none")]
    pub(crate) jwt_id: Option<&'a RawValue>,
    pub(crate) outcome: &'static str,
    /// The number of events, if the line is a summary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) count: Option<u64>,
    #[serde(serialize_with = "truncated", skip_serializing_if = "str::is_empty")]
    pub(crate) detail: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ttl_seconds: Option<u32>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub(crate) serial: &'a str,
    /// The names in a certificate. They are not truncated, so they must have passed `x509`'s limits.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub(crate) subject: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub(crate) sans: &'a [String],
    #[serde(skip_serializing_if = "str::is_empty")]
    pub(crate) token_id: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub(crate) team: &'a str,
    #[serde(serialize_with = "truncated", skip_serializing_if = "str::is_empty")]
    pub(crate) caller_subject: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) address: Option<IpAddr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) request_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) traceparent: Option<&'a str>,
}

impl<'a> Record<'a> {
    pub(crate) fn new(who: &'a str, action: &'static str, outcome: Code) -> Self {
        Self { who, action, outcome: outcome.name(), ..Self::default() }
    }

    /// A record about the log itself.
    pub(super) fn by_server(action: &'static str) -> Self {
        Self::new("server", action, Code::Ok)
    }
}

/// Identifies an input without revealing it.
#[derive(Clone, Copy)]
pub(crate) enum Digest {
    Sha256([u8; 32]),
    /// The message representative of FIPS 204.
    Mu([u8; 64]),
}

impl Digest {
    pub(crate) fn of(input: &[u8]) -> Self {
        Self::Sha256(digest(&SHA256, input).as_ref().try_into().expect("SHA-256 has 32 bytes"))
    }

    /// The digest of a PEM block's contents, which is a certificate's usual fingerprint.
    pub(crate) fn of_pem(text: &str) -> Option<Self> {
        pem::parse(text).ok().map(|block| Self::of(block.contents()))
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (name, bytes) = match self {
            Self::Sha256(bytes) => ("sha256", &bytes[..]),
            Self::Mu(bytes) => ("mu", &bytes[..]),
        };
        let digits = &mut [0; 128][..2 * bytes.len()];
        hex::encode_to_slice(bytes, digits).expect("there are two digits for each byte");
        let digits = str::from_utf8(digits).expect("digits are text");
        serializer.collect_str(&format_args!("{name}:{digits}"))
    }
}

/// A caller may send any text as a key's name, but no name is longer than this.
fn truncated_name<S: Serializer>(text: &&str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&text[..text.floor_char_boundary(128)])
}

/// Records as the members of JSON objects, without the braces, one after the other.
#[derive(Default)]
pub(super) struct Encoded {
    pub(super) bytes: Vec<u8>,
    pub(super) lengths: Vec<usize>,
}

impl Encoded {
    pub(super) fn extend(&mut self, more: &Self) {
        self.bytes.extend_from_slice(&more.bytes);
        self.lengths.extend_from_slice(&more.lengths);
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(MAX_KEPT_BUFFER);
        self.lengths.clear();
    }

    pub(super) fn records(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.bytes[..];
        self.lengths.iter().map_while(move |&length| rest.split_off(..length))
    }
}

pub(super) fn encode<'a>(records: impl IntoIterator<Item = Record<'a>>) -> Encoded {
    let time = humantime::format_rfc3339_micros(SystemTime::now().max(SystemTime::UNIX_EPOCH));
    let (mut bytes, mut lengths, mut time_len) = (Vec::with_capacity(512), Vec::new(), 0);
    for record in records {
        let start = bytes.len();
        if start == 0 {
            write!(bytes, r#""time":"{time}","#).expect("memory can be written");
            time_len = bytes.len();
        } else {
            bytes.extend_from_within(..time_len);
        }
        let mut serializer = serde_json::Serializer::with_formatter(&mut bytes, AsciiMembers);
        record.serialize(&mut serializer).expect("text and numbers can be written to memory");
        lengths.push(bytes.len() - start);
    }
    Encoded { bytes, lengths }
}

fn truncated<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    if text.len() <= MAX_TEXT_BYTES {
        return serializer.serialize_str(text);
    }
    serializer
        .collect_str(&format_args!("{}...", &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]))
}

/// A claim of any type becomes text, so that it cannot add members to the line.
fn claim<S: Serializer>(value: &Option<&RawValue>, serializer: S) -> Result<S::Ok, S::Error> {
    let json = value.map_or("", RawValue::get);
    truncated(&serde_json::from_str::<String>(json).unwrap_or_else(|_| json.into()), serializer)
}

/// Leaves out the braces, and escapes all but printable ASCII: JSON itself allows characters that
/// terminals obey and that some readers take for the end of a line.
struct AsciiMembers;

impl serde_json::ser::Formatter for AsciiMembers {
    fn begin_object<W: ?Sized + io::Write>(&mut self, _: &mut W) -> io::Result<()> {
        Ok(())
    }

    fn end_object<W: ?Sized + io::Write>(&mut self, _: &mut W) -> io::Result<()> {
        Ok(())
    }

    fn write_string_fragment<W>(&mut self, out: &mut W, text: &str) -> io::Result<()>
    where
        W: ?Sized + io::Write,
    {
        const DELETE: u8 = 0x7f;
        if text.bytes().all(|byte| byte < DELETE) {
            return out.write_all(text.as_bytes());
        }
        text.encode_utf16().try_for_each(|unit| match u8::try_from(unit) {
            Ok(byte) if byte < DELETE => out.write_all(&[byte]),
            _ => write!(out, "\\u{unit:04x}"),
        })
    }
}
