//! Reads a key from a file in whichever encoding the file has.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use lattisign_client::internal::{SshKey, is_ssh_key_line};
use lattisign_core::{Algorithm, Backend, PrivateKey, PrivateKeyBlock, PublicKey};
use pkcs8::der::{AnyRef, Decode, Reader, SliceReader, Tag, Tagged};
use serde_json::Value;
use zeroize::Zeroizing;

use crate::files;
use crate::password::{EncryptedKey, Password};

const BEGIN: &str = "-----BEGIN ";

enum Encoding<'a> {
    Der,
    /// A JWK or a JWK set.
    Jwk(&'a str),
    /// Text that may hold PEM or base64, such as a cloud service's JSON.
    Text(&'a str),
    Unknown,
}

impl<'a> Encoding<'a> {
    fn of(bytes: &'a [u8]) -> Self {
        // Bouncy Castle's PKCS#12 is BER, which the DER reader names in its error.
        let is_der = AnyRef::from_der(bytes).is_ok_and(|value| value.tag() == Tag::Sequence);
        if is_der || bytes.starts_with(b"\x30\x80\x02\x01\x03") {
            return Self::Der;
        }
        let Ok(text) = str::from_utf8(bytes) else { return Self::Unknown };
        let text = text.trim_start_matches('\u{feff}').trim_start();
        // Text around a JWK is an error for the JSON reader to point at.
        let is_jwk = text.contains("\"kty\"") && (text.starts_with('{') || !text.contains(BEGIN));
        let is_empty_set = text.split_ascii_whitespace().flat_map(str::chars).eq(EMPTY_SET.chars());
        if is_jwk || is_empty_set { Self::Jwk(text) } else { Self::Text(text) }
    }
}

/// A server publishes this until it has a key.
const EMPTY_SET: &str = r#"{"keys":[]}"#;

/// Whether a file that was given as raw bytes is clearly something else.
pub(crate) fn is_encoded(bytes: &[u8]) -> bool {
    match Encoding::of(bytes) {
        Encoding::Der | Encoding::Jwk(_) => true,
        Encoding::Text(text) => text.contains(BEGIN) || text.starts_with('{'),
        Encoding::Unknown => false,
    }
}

/// The name and version that `key public` writes beside a key.
pub(crate) struct Label {
    pub(crate) name: String,
    pub(crate) version: u32,
}

impl Label {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (name, version) = text.trim().split_once(", version ")?;
        let is_name = name.bytes().all(|byte| byte.is_ascii_graphic());
        Some(Self { name: name.into(), version: version.parse().ok()? }).filter(|_| is_name)
    }

    /// Finds the label of `key` in a bundle or among SSH's lines.
    pub(crate) fn of(key: &PublicKey, text: &str) -> Option<Self> {
        let in_bundle = text.split("# ").filter_map(|part| {
            let (comment, block) = part.split_once('\n')?;
            Some((PublicKey::from_pem(block).ok()?, comment))
        });
        let in_lines = ssh_lines(text).flatten().map(|(key, comment)| (key.public, comment));
        in_bundle
            .chain(in_lines)
            .find(|(found, _)| found == key)
            .and_then(|(_, comment)| Self::parse(comment))
    }
}

fn ssh_lines(text: &str) -> impl Iterator<Item = Result<(SshKey, &str), lattisign_client::Error>> {
    text.trim_start_matches('\u{feff}')
        .lines()
        .filter(|line| is_ssh_key_line(line))
        .map(SshKey::from_line)
}

/// Reads one key or more. With `algorithm` the file may also hold a raw key, in base64 or not.
pub(crate) fn public_keys(path: &Path, algorithm: Option<Algorithm>) -> Result<Vec<PublicKey>> {
    public_keys_in(&contents(path)?, path, algorithm)
}

/// `bytes` are the [`contents`] of `path`.
pub(crate) fn public_keys_in(
    bytes: &[u8],
    path: &Path,
    algorithm: Option<Algorithm>,
) -> Result<Vec<PublicKey>> {
    let read = || {
        let encoded = match Encoding::of(bytes) {
            Encoding::Der => PublicKey::from_der(bytes).map(|key| vec![key]).map_err(Into::into),
            Encoding::Jwk(text) => from_jwks(text),
            Encoding::Text(text) if !text.contains(BEGIN) && ssh_lines(text).next().is_some() => {
                Ok(ssh_lines(text).map(|line| Ok(line?.0.public)).collect::<Result<_>>()?)
            }
            Encoding::Text(text) => PublicKey::all_from_pem(text).map_err(Into::into),
            Encoding::Unknown => Err(anyhow!("{UNKNOWN}; a raw key needs --algorithm")),
        };
        let mut keys = match (encoded, algorithm) {
            (Err(_), Some(algorithm)) if !is_encoded(bytes) => {
                let raw = files::raw_or_base64(bytes.to_vec());
                let raw = raw.map_err(|problem| anyhow!("it {problem}"))?;
                vec![PublicKey::from_bytes(algorithm, &raw)?]
            }
            (encoded, _) => encoded?,
        };
        // A bundle may hold versions of several algorithms, of which --algorithm then picks one.
        let is_asked = |key: &PublicKey| Some(key.algorithm()) == algorithm;
        if keys.iter().any(is_asked) {
            keys.retain(is_asked);
        }
        keys.iter().try_for_each(|key| check_algorithm(key.algorithm(), algorithm))?;
        anyhow::Ok(keys)
    };
    read().with_context(|| cannot_use(path))
}

/// Reads a JWK, or the signing keys of a set. A set may be shared with signers of other algorithms.
fn from_jwks(text: &str) -> Result<Vec<PublicKey>> {
    let json = serde_json::from_str::<Value>(text).unwrap_or_default();
    let Some(set) = json["keys"].as_array() else { return Ok(vec![PublicKey::from_jwk(text)?]) };
    let is_ml_dsa = |jwk: &&Value| {
        let algorithm = jwk["alg"].as_str().and_then(|name| name.parse().ok());
        jwk["kty"] == "AKP" && algorithm.is_some_and(Algorithm::is_ml_dsa)
    };
    let keys = set.iter().filter(|jwk| jwk["use"] != "enc").filter_map(|jwk| {
        Some(PublicKey::from_jwk(&jwk.to_string())).filter(|key| key.is_ok() || is_ml_dsa(&jwk))
    });
    let keys = keys.collect::<Result<Vec<_>, _>>()?;
    ensure!(!keys.is_empty(), "the JWK set has no signing key of a supported type and size");
    Ok(keys)
}

pub(crate) fn private_key(
    path: &Path,
    algorithm: Option<Algorithm>,
    password: &Password,
) -> Result<PrivateKey> {
    let (bytes, backend) = (contents(path)?, Backend::detect());
    let from_der = |der: &[u8]| match EncryptedKey::from_der(der)? {
        Some(encrypted) => password.decrypt(&encrypted),
        None => Ok(PrivateKey::from_der(der, backend)?),
    };
    let read = || {
        let key = match Encoding::of(&bytes) {
            Encoding::Der => from_der(&bytes)?,
            Encoding::Jwk(text) => PrivateKey::from_jwk(text, backend)?,
            Encoding::Text(text) => {
                let PrivateKeyBlock { dek_info, contents } = PrivateKeyBlock::find(text)?;
                match dek_info {
                    Some(header) => {
                        password.decrypt(&EncryptedKey::from_dek_info(&header, &contents)?)?
                    }
                    None => from_der(&contents)?,
                }
            }
            Encoding::Unknown => bail!("{UNKNOWN}; give raw bytes by --seed or --private-key"),
        };
        check_algorithm(key.algorithm(), algorithm)?;
        Ok(key)
    };
    read().with_context(|| cannot_use(path))
}

/// Reads a file, and undoes what shells and editors do to one.
pub(crate) fn contents(path: &Path) -> Result<Zeroizing<Vec<u8>>> {
    let mut bytes = files::read_bounded(path)?;
    ensure!(!bytes.is_empty(), "{}: it is empty", cannot_use(path));
    if let Some(text) = from_utf16(&bytes) {
        ensure!(
            !text.contains(|char: char| char < '\t'),
            "{}: it is binary data that was damaged by being saved as UTF-16 text, as \
             PowerShell's `>` does; have the program write the file itself",
            cannot_use(path)
        );
        return Ok(Zeroizing::new(text.as_bytes().to_vec()));
    }
    let has_pem = bytes.windows(BEGIN.len()).any(|window| window == BEGIN.as_bytes());
    if let Some(len) = der_len(&bytes) {
        bytes.truncate(len);
    } else if has_pem && str::from_utf8(&bytes).is_err() {
        // PEM is ASCII, so the code page of the text around it does not matter.
        bytes.retain(u8::is_ascii);
    }
    Ok(bytes)
}

/// Returns the length of a DER SEQUENCE that is followed by at most a line ending.
fn der_len(bytes: &[u8]) -> Option<usize> {
    let der = SliceReader::new(bytes).and_then(|mut reader| reader.tlv_bytes()).ok()?;
    let is_whole = matches!(&bytes[der.len()..], b"" | b"\n" | b"\r\n");
    (der.starts_with(&[0x30]) && is_whole).then_some(der.len())
}

/// Decodes UTF-16 that starts with a byte-order mark, as Windows PowerShell writes it.
fn from_utf16(bytes: &[u8]) -> Option<Zeroizing<String>> {
    let (to_unit, units): (fn(_) -> _, _) = match bytes.as_chunks() {
        ([[0xff, 0xfe], units @ ..], []) => (u16::from_le_bytes, units),
        ([[0xfe, 0xff], units @ ..], []) => (u16::from_be_bytes, units),
        _ => return None,
    };
    // With room for the longest result, the text is never moved and leaves no copy.
    let mut text = Zeroizing::new(String::with_capacity(3 * units.len()));
    for char in char::decode_utf16(units.iter().copied().map(to_unit)) {
        text.push(char.ok()?);
    }
    Some(text)
}

const UNKNOWN: &str = "it is neither whole DER nor text with PEM or a JWK";

fn check_algorithm(found: Algorithm, asked: Option<Algorithm>) -> Result<()> {
    let asked = asked.unwrap_or(found);
    ensure!(found == asked, "the key is {found}, but --algorithm says {asked}");
    Ok(())
}

pub(crate) fn cannot_use(path: &Path) -> String {
    format!("cannot use {}", files::name(path))
}
