//! Reads and writes PEM. It leaves no unwiped copy of a secret, and does not branch on one.
//!
//! The `pem` crate decodes by table and keeps copies, and `pem-rfc7468` wants one strictly wrapped
//! block. Here a block's body is only ever compared with `-` and with the space character, which
//! gives the same answer for every base64 digit.

use base64ct::{Base64, Encoding};

use super::kind;
use crate::Error;
use crate::error::quoted;
use crate::secret::Secret;

const BEGIN: &str = "-----BEGIN ";
const END: &str = "-----END ";
const DASHES: &str = "-----";

/// The number of bytes that fill a line of 64 base64 digits.
const LINE_BYTES: usize = 48;

pub(super) struct Block<'a> {
    pub(super) label: &'a str,
    /// The text between the BEGIN and END lines, or `None` if there is no matching END line.
    body: Option<&'a str>,
}

/// Returns the blocks of `text` that have one of `labels`. If there is none, the error says what
/// `text` holds in place of `wanted`.
pub(super) fn find<'a>(
    text: &'a str,
    labels: &[&str],
    wanted: &str,
) -> Result<Vec<Block<'a>>, Error> {
    let found: Vec<_> = blocks(text).filter(|block| labels.contains(&block.label)).collect();
    if !found.is_empty() {
        return Ok(found);
    }
    // `openssl ecparam -genkey` writes the curve above the key.
    let other = blocks(text).find(|block| block.label != "EC PARAMETERS");
    let found_kind = match other {
        Some(block) => kind::by_label(block.label),
        None => kind::by_text(text),
    };
    Err(match (found_kind, blocks(text).next()) {
        (Some(kind), _) => kind.instead_of(wanted),
        // If a dash is missing, the label extends into the key, so it must not be shown.
        (None, Some(block)) if !is_label(block.label) => {
            Error::malformed("its BEGIN line is damaged")
        }
        (None, Some(block)) => Error::malformed(format!(
            "the PEM block is a {}, not a {:?}",
            quoted(block.label),
            labels[0]
        )),
        (None, None) => {
            Error::malformed(format!("there is no whole \"BEGIN {}\" block", labels[0]))
        }
    })
}

fn is_label(text: &str) -> bool {
    text.len() <= 32 && text.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b' '))
}

fn blocks(mut text: &str) -> impl Iterator<Item = Block<'_>> {
    std::iter::from_fn(move || {
        let (label, rest) = text.split_once(BEGIN)?.1.split_once(DASHES)?;
        let (body, rest) = rest.split_at(rest.find('-').unwrap_or(rest.len()));
        let after =
            [END, label, DASHES].iter().try_fold(rest, |rest, part| rest.strip_prefix(part));
        text = after.unwrap_or(rest);
        Some(Block { label, body: after.map(|_| body) })
    })
}

impl Block<'_> {
    pub(super) fn decode(&self) -> Result<Secret<u8>, Error> {
        let label = self.label;
        let body = self.body.ok_or_else(|| {
            Error::malformed(format!(
                "there is no whole \"BEGIN {label}\" block: no matching END line follows the base64"
            ))
        })?;
        let (mut digits, mut len) = (Secret::zeroed(body.len()), 0);
        for digit in body.bytes().filter(|&byte| byte > b' ') {
            digits[len] = digit;
            len += 1;
        }
        let mut bytes = Secret::zeroed(len);
        match Base64::decode(&digits[..len], &mut bytes) {
            Ok(decoded) => Ok(Secret::copy_of(decoded)),
            Err(_) => {
                Err(Error::malformed(format!("the {label} block holds text that is not base64")))
            }
        }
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
