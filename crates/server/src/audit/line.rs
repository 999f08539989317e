//! Version 1 of a line, which is permanent:
//!
//! ```text
//! {"v":1,"chain":"HEX","seq":N,MEMBERS,"prev":"HEX","mac":"HEX"}
//! ```
//!
//! `chain` is random for each process, and `seq` counts from 1. `mac` is the first 16 bytes of the
//! HMAC-SHA-256 of all that comes before `,"mac"`. `prev` is the `mac` of the line before, or
//! zeros. So each line can be checked by itself. A record may gain members within a version.
//!
//! The members of a checkpoint end with `"covers":N,"digest":"HEX","proof":"BASE64"`. `digest` is
//! the SHA-256 of the SHA-256 of each line from `covers` on, which is the checkpoint before. `proof`
//! is an ML-DSA-65 signature of all that comes before `,"proof"`.

use std::{io::Write, mem};

use aws_lc_rs::digest::{self, SHA256};
use aws_lc_rs::{constant_time, hkdf, hmac};
use base64_simd::STANDARD;
use lattisign_core::{Algorithm, Backend, Input, PrivateKey, PublicKey, Randomness};
use serde::Deserialize;
use zeroize::Zeroizing;

/// Every line of any version begins with this. It cannot occur later, because quotes are escaped.
pub(super) const LINE_PREFIX: &[u8] = br#"{"v":"#;
const VERSION: u32 = 1;
const BEFORE_MAC: &[u8] = br#","mac":""#;
const BEFORE_PROOF: &str = r#","proof":""#;
const PROOF_CONTEXT: &[u8] = b"lattisign audit checkpoint";
const AFTER_MAC: &[u8] = br#""}"#;

/// Sixteen bytes in lower-case hexadecimal.
pub(super) type Hex = [u8; 32];

fn to_hex(bytes: &[u8]) -> Hex {
    let mut digits = [0; 32];
    hex::encode_to_slice(&bytes[..16], &mut digits).expect("there are two digits for each byte");
    digits
}

/// The keys that authenticate lines, and that sign checkpoints.
pub(crate) struct ChainKey {
    lines: hmac::Key,
    checkpoints: PrivateKey,
}

impl ChainKey {
    /// `secret` must serve no other purpose.
    pub(crate) fn new(secret: &[u8; 32]) -> Self {
        let mut seed = Zeroizing::new([0; 32]);
        let root = hkdf::Salt::new(hkdf::HKDF_SHA256, b"lattisign audit").extract(secret);
        (root.expand(&[b"checkpoints"], hkdf::HKDF_SHA256).and_then(|key| key.fill(&mut *seed)))
            .expect("32 bytes is within HKDF's limit");
        // The algorithm is part of the format, so it is not the default, which may change.
        let algorithm: Algorithm = "ML-DSA-65".parse().expect("it is an algorithm");
        let checkpoints = PrivateKey::from_seed(algorithm, &*seed).expect("its seed has 32 bytes");
        Self { lines: hmac::Key::new(hmac::HMAC_SHA256, secret), checkpoints }
    }

    pub(crate) fn public_key(&self) -> PublicKey {
        self.checkpoints.public_key(Backend::detect())
    }

    fn mac(&self, covered: &[u8]) -> Hex {
        to_hex(hmac::sign(&self.lines, covered).as_ref())
    }
}

/// The end of a chain, where the next line attaches.
#[derive(Clone)]
pub(super) struct ChainHead {
    chain: Hex,
    seq: u64,
    mac: Hex,
    /// The first line that the next checkpoint covers, and the hash of those so far.
    covers: u64,
    covered: digest::Context,
    /// Whether a line has come since the last checkpoint.
    pub(super) needs_checkpoint: bool,
}

impl ChainHead {
    pub(super) fn new(chain: [u8; 16]) -> Self {
        let (chain, covered) = (to_hex(&chain), digest::Context::new(&SHA256));
        Self { chain, seq: 0, mac: [b'0'; 32], covers: 1, covered, needs_checkpoint: false }
    }

    /// Adds a line, with its newline, to `out`.
    pub(super) fn append(&mut self, key: &ChainKey, members: &[u8], out: &mut Vec<u8>) {
        let start = self.begin_line(members, out);
        self.end_line(key, start, out);
        self.needs_checkpoint = true;
    }

    /// Adds a line that also signs all the earlier ones.
    pub(super) fn append_checkpoint(&mut self, key: &ChainKey, members: &[u8], out: &mut Vec<u8>) {
        let start = self.begin_line(members, out);
        let covers = mem::replace(&mut self.covers, self.seq);
        let digest = mem::replace(&mut self.covered, digest::Context::new(&SHA256)).finish();
        write!(out, r#","covers":{covers},"digest":"{}""#, hex::encode(digest))
            .expect("memory can be written");
        let input = Input::Message { message: &out[start..], context: PROOF_CONTEXT };
        // It needs no randomness, so the log does not fail with the random generator.
        let signed = key.checkpoints.sign(input, Randomness::Deterministic, Backend::detect());
        let proof = signed.expect("ML-DSA signs any message").signature;
        write!(out, r#"{BEFORE_PROOF}{}""#, STANDARD.encode_to_string(proof))
            .expect("memory can be written");
        self.end_line(key, start, out);
        self.needs_checkpoint = false;
    }

    /// Returns where the line starts.
    fn begin_line(&mut self, members: &[u8], out: &mut Vec<u8>) -> usize {
        let start = out.len();
        self.seq += 1;
        let chain = str::from_utf8(&self.chain).expect("digits are text");
        write!(out, r#"{{"v":{VERSION},"chain":"{chain}","seq":{},"#, self.seq)
            .expect("memory can be written");
        out.extend_from_slice(members);
        start
    }

    fn end_line(&mut self, key: &ChainKey, start: usize, out: &mut Vec<u8>) {
        for part in [&br#","prev":""#[..], &self.mac, b"\""] {
            out.extend_from_slice(part);
        }
        self.mac = key.mac(&out[start..]);
        for part in [BEFORE_MAC, &self.mac, AFTER_MAC] {
            out.extend_from_slice(part);
        }
        self.covered.update(digest::digest(&SHA256, &out[start..]).as_ref());
        out.push(b'\n');
    }
}

/// Whether `key` has signed this checkpoint, and nothing but its link comes after the signature.
pub(super) fn is_proven(key: &PublicKey, line: &[u8], link: &Link<'_>) -> bool {
    let check = || {
        let (signed, rest) = str::from_utf8(line).ok()?.split_once(BEFORE_PROOF)?;
        let end = format!(r#"","prev":"{}","mac":"{}"}}"#, link.prev, link.mac);
        let proof = STANDARD.decode_to_vec(rest.strip_suffix(&end)?).ok()?;
        let input = Input::Message { message: signed.as_bytes(), context: PROOF_CONTEXT };
        key.verify(input, &proof, Backend::detect()).ok()
    };
    check().is_some()
}

/// The members that tie a line into its chain.
#[derive(Deserialize)]
pub(super) struct Link<'a> {
    pub(super) chain: &'a str,
    pub(super) seq: u64,
    pub(super) action: &'a str,
    pub(super) prev: &'a str,
    pub(super) mac: &'a str,
    /// Only a checkpoint has these two.
    pub(super) covers: Option<u64>,
    pub(super) digest: Option<&'a str>,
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

/// Without a key, every well-formed line passes, and it is for the checkpoints to vouch for it.
pub(super) fn parse<'a>(key: Option<&ChainKey>, line: &'a [u8]) -> ParsedLine<'a> {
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
    let Some(key) = key else {
        // The report shows the chain's name, which nothing has vouched for yet.
        let is_hex =
            link.chain.len() == 32 && link.chain.bytes().all(|byte| byte.is_ascii_hexdigit());
        return if is_hex && link.seq > 0 {
            ParsedLine::Verified(link)
        } else {
            ParsedLine::NotARecord
        };
    };
    let mac = link.mac.as_bytes();
    let covered =
        [AFTER_MAC, mac, BEFORE_MAC].iter().try_fold(line, |rest, end| rest.strip_suffix(*end));
    match covered.map(|covered| constant_time::verify_slices_are_equal(&key.mac(covered), mac)) {
        Some(Ok(())) => ParsedLine::Verified(link),
        _ => ParsedLine::Altered(link),
    }
}
