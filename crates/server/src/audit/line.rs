//! Version 1 of a line, which is permanent:
//!
//! ```text
//! {"v":1,"chain":"HEX","seq":N,MEMBERS,"prev":"HEX","mac":"HEX"}
//! ```
//!
//! `chain` is random for each process, and `seq` counts from 1. `mac` is the first 16 bytes of the
//! HMAC-SHA-256 of all that comes before `,"mac"`. `prev` is the `mac` of the line before, or
//! zeros. So each line can be checked by itself. A record may gain members within a version.

use std::io::Write;

use aws_lc_rs::{constant_time, hmac};
use serde::Deserialize;

/// Every line of any version begins with this. It cannot occur later, because quotes are escaped.
pub(super) const LINE_PREFIX: &[u8] = br#"{"v":"#;
const VERSION: u32 = 1;
const BEFORE_MAC: &[u8] = br#","mac":""#;
const AFTER_MAC: &[u8] = br#""}"#;

/// Sixteen bytes in lower-case hexadecimal.
pub(super) type Hex = [u8; 32];

fn to_hex(bytes: &[u8]) -> Hex {
    let mut digits = [0; 32];
    hex::encode_to_slice(&bytes[..16], &mut digits).expect("there are two digits for each byte");
    digits
}

/// The key that authenticates lines.
pub(crate) struct ChainKey(hmac::Key);

impl ChainKey {
    /// `secret` must serve no other purpose.
    pub(crate) fn new(secret: &[u8; 32]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret))
    }

    fn mac(&self, covered: &[u8]) -> Hex {
        to_hex(hmac::sign(&self.0, covered).as_ref())
    }
}

/// The end of a chain, where the next line attaches.
#[derive(Clone, Copy)]
pub(super) struct ChainHead {
    chain: Hex,
    seq: u64,
    mac: Hex,
}

impl ChainHead {
    pub(super) fn new(chain: [u8; 16]) -> Self {
        Self { chain: to_hex(&chain), seq: 0, mac: [b'0'; 32] }
    }

    /// Adds a line, with its newline, to `out`.
    pub(super) fn append(&mut self, key: &ChainKey, members: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        self.seq += 1;
        let chain = str::from_utf8(&self.chain).expect("digits are text");
        write!(out, r#"{{"v":{VERSION},"chain":"{chain}","seq":{},"#, self.seq)
            .expect("memory can be written");
        for part in [members, br#","prev":""#, &self.mac, b"\""] {
            out.extend_from_slice(part);
        }
        self.mac = key.mac(&out[start..]);
        for part in [BEFORE_MAC, &self.mac, AFTER_MAC, b"\n"] {
            out.extend_from_slice(part);
        }
    }
}

/// The members that tie a line into its chain.
#[derive(Deserialize)]
pub(super) struct Link<'a> {
    pub(super) chain: &'a str,
    pub(super) seq: u64,
    pub(super) action: &'a str,
    pub(super) prev: &'a str,
    pub(super) mac: &'a str,
}

pub(super) enum ParsedLine<'a> {
    Verified(Link<'a>),
    /// The line is well formed, but its MAC is wrong, so none of its members can be trusted.
    Altered(Link<'a>),
    /// The line is unfinished, because a write was cut short.
    Torn,
    OtherVersion(u32),
    NotARecord,
}

pub(super) fn parse<'a>(key: &ChainKey, line: &'a [u8]) -> ParsedLine<'a> {
    #[derive(Deserialize)]
    struct Versioned {
        v: u32,
    }
    let has_prefix = line.starts_with(LINE_PREFIX) || LINE_PREFIX.starts_with(line);
    match serde_json::from_slice(line) {
        Ok(Versioned { v: VERSION }) => {}
        Ok(Versioned { v }) => return ParsedLine::OtherVersion(v),
        Err(error) if has_prefix && error.is_eof() => return ParsedLine::Torn,
        Err(_) => return ParsedLine::NotARecord,
    }
    let Ok(link) = serde_json::from_slice::<Link>(line) else { return ParsedLine::NotARecord };
    let mac = link.mac.as_bytes();
    let covered =
        [AFTER_MAC, mac, BEFORE_MAC].iter().try_fold(line, |rest, end| rest.strip_suffix(*end));
    match covered.map(|covered| constant_time::verify_slices_are_equal(&key.mac(covered), mac)) {
        Some(Ok(())) => ParsedLine::Verified(link),
        _ => ParsedLine::Altered(link),
    }
}
