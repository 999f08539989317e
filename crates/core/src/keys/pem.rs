//! Reads and writes PEM. It leaves no unwiped copy of a secret, and does not branch on one.
//!
//! The `pem` crate decodes by table and keeps copies, and `pem-rfc7468` wants one strictly wrapped
//! block. Here a block's body is only compared with characters that are not base64 digits, which
//! gives the same result for every digit.

use base64ct::{Base64, Encoding};
use zeroize::Zeroizing;

use super::kind::{self, Kind};
use super::text;
use crate::Error;
use crate::error::quoted;
use crate::secret::Secret;

const BEGIN: &str = "-----BEGIN ";
const END: &str = "-----END ";
const DASHES: &str = "-----";

/// The number of bytes that fill a line of 64 base64 digits.
const LINE_BYTES: usize = 48;

/// A decoded PEM block.
pub(super) struct Block {
    pub(super) label: String,
    /// The `DEK-Info` header, if the contents are encrypted as in RFC 1421.
    pub(super) dek_info: Option<String>,
    pub(super) contents: Secret<u8>,
}

/// Decodes the blocks of `text` that have one of `labels`. If there is none, the error says what
/// `text` holds in place of `wanted`.
pub(super) fn read(text: &str, labels: &[&str], wanted: &str) -> Result<Vec<Block>, Error> {
    let mut text = text::unescape(text);
    if !text.contains(BEGIN)
        && let Some(pem) = from_base64_values(&text, wanted)?
    {
        text = pem;
    }
    let matching = raw_blocks(&text).filter(|block| labels.contains(&block.label));
    let blocks = matching.map(|block| block.decode()).collect::<Result<Vec<_>, _>>()?;
    if blocks.is_empty() {
        return Err(describe_missing(&text, labels[0], wanted));
    }
    Ok(blocks)
}

/// Returns the keys and certificates among the base64 values of `text`, as PEM. Cloud services
/// encode DER that way, and Kubernetes a whole PEM file.
fn from_base64_values(text: &str, wanted: &str) -> Result<Option<Zeroizing<String>>, Error> {
    let (mut files, mut other_kind) = (Vec::new(), None);
    for value in text::base64_values(text) {
        let found = kind::by_shape(&value);
        match found.and_then(Kind::label) {
            Some(label) => files.push(encode(label, &value)),
            None if value.is_ascii() => files.push(value),
            None => other_kind = other_kind.or(found),
        }
    }
    let files: Vec<_> = files.iter().filter_map(|file| str::from_utf8(file).ok()).collect();
    let pem = text::unescape(&Zeroizing::new(files.join("\n")));
    if pem.contains(BEGIN) {
        return Ok(Some(pem));
    }
    other_kind.map_or(Ok(None), |kind| Err(kind.instead_of(wanted)))
}

fn describe_missing(text: &str, label: &str, wanted: &str) -> Error {
    // `openssl ecparam -genkey` writes the curve above the key.
    let other = raw_blocks(text).find(|block| block.label != "EC PARAMETERS");
    let found = other.map_or_else(|| kind::by_text(text), |block| kind::by_label(block.label));
    if let Some(kind) = found {
        return kind.instead_of(wanted);
    }
    Error::malformed(match raw_blocks(text).next() {
        Some(block) if is_label(block.label) => {
            format!("the PEM block is a {}, not a {label:?}", quoted(block.label))
        }
        None if text.contains("-----BEGIN%20") || text.contains("-----BEGIN+") => {
            "it is URL-encoded; decode it first".into()
        }
        None if text.contains("-Key:") => {
            "it is OpenSSL's listing of a key, without the PEM block; leave out -noout".into()
        }
        None if !text.contains("BEGIN") => format!(
            "there is no whole \"BEGIN {label}\" block, and no PEM or DER in base64; \
             a raw key needs its algorithm to be named"
        ),
        // If a dash is missing, the label extends into the key, so it must not be shown.
        _ => format!("its BEGIN line is damaged: it must be \"{BEGIN}{label}{DASHES}\""),
    })
}

fn is_label(text: &str) -> bool {
    let is_allowed = |byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b' ' | b'-');
    text.len() <= 32 && text.bytes().all(is_allowed)
}

struct RawBlock<'a> {
    label: &'a str,
    dek_info: Option<&'a str>,
    /// The base64 text, or `None` if there is no matching END line.
    body: Option<&'a str>,
}

fn raw_blocks(mut text: &str) -> impl Iterator<Item = RawBlock<'_>> {
    std::iter::from_fn(move || {
        let (label, rest) = text.split_once(BEGIN)?.1.split_once(DASHES)?;
        let (dek_info, rest) = split_dek_info(rest).map_or((None, rest), |(a, b)| (Some(a), b));
        let (body, rest) = rest.split_at(rest.find('-').unwrap_or(rest.len()));
        let after =
            [END, label, DASHES].iter().try_fold(rest, |rest, part| rest.strip_prefix(part));
        text = after.unwrap_or(rest);
        Some(RawBlock { label, dek_info, body: after.map(|_| body) })
    })
}

/// If `block` starts with the headers of an encrypted block, returns the value of `DEK-Info` and
/// the text after it.
fn split_dek_info(block: &str) -> Option<(&str, &str)> {
    let mut rest = block;
    for word in ["Proc-Type:", "4,ENCRYPTED", "DEK-Info:"] {
        rest = rest.trim_ascii_start().strip_prefix(word)?;
    }
    rest.trim_ascii_start().split_once(|char: char| char <= ' ')
}

impl RawBlock<'_> {
    fn decode(&self) -> Result<Block, Error> {
        let label = self.label;
        let body = self.body.ok_or_else(|| {
            Error::malformed(format!(
                "there is no whole \"BEGIN {label}\" block: no matching END line follows the base64"
            ))
        })?;
        let mut digits = Zeroizing::new(String::with_capacity(body.len()));
        digits.extend(body.chars().filter(|&char| char > ' '));
        let contents = text::decode::<Base64>(&digits).ok_or_else(|| {
            Error::malformed(format!("the {label} block holds text that is not base64"))
        })?;
        Ok(Block { label: label.into(), dek_info: self.dek_info.map(String::from), contents })
    }
}

pub(super) fn encode(label: &str, der: &[u8]) -> Secret<u8> {
    let [begin, end] = [BEGIN, END].map(|start| format!("{start}{label}{DASHES}\n"));
    let body_len: usize = der.chunks(LINE_BYTES).map(|line| Base64::encoded_len(line) + 1).sum();
    let mut text = Secret::zeroed(begin.len() + body_len + end.len());
    text.fill(b'\n');
    text[..begin.len()].copy_from_slice(begin.as_bytes());
    let mut at = begin.len();
    for line in der.chunks(LINE_BYTES) {
        at += Base64::encode(line, &mut text[at..]).expect("the room was counted").len() + 1;
    }
    text[at..].copy_from_slice(end.as_bytes());
    text
}
