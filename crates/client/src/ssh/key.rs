//! A public key and its signatures, as SSH encodes them.

use base64_simd::STANDARD;
use lattisign_core::{Algorithm, EcdsaEncoding, Family, Padding, PreHash, PublicKey};
use ssh_encoding::{Decoder, Encode, MpintRef};

use super::wire::{malformed, read_strings, strings};
use crate::content::Content;
use crate::error::Error;

/// Each key type, with its algorithm. The first for an algorithm is its default.
pub const SSH_TYPES: [(&str, &str); 9] = [
    ("ssh-mldsa44-ed25519", "MLDSA44-Ed25519-SHA512"),
    // OpenSSH 10.5 knows only this spelling, and 10.6 only the other.
    ("ssh-mldsa44-ed25519@openssh.com", "MLDSA44-Ed25519-SHA512"),
    ("ssh-ed25519", "Ed25519"),
    ("ecdsa-sha2-nistp256", "ECDSA-P256"),
    ("ecdsa-sha2-nistp384", "ECDSA-P384"),
    ("ecdsa-sha2-nistp521", "ECDSA-P521"),
    ("ssh-rsa", "RSA-2048"),
    ("ssh-rsa", "RSA-3072"),
    ("ssh-rsa", "RSA-4096"),
];

pub(super) const RSA_SHA256: &str = "rsa-sha2-256";
pub(crate) const RSA_SHA512: &str = "rsa-sha2-512";
/// A raw RSA key is the modulus, and then the exponent in this many bytes.
const EXPONENT_BYTES: usize = 4;

/// A public key under one of its type's names.
#[derive(Clone, Debug, PartialEq)]
pub struct SshKey {
    key_type: &'static str,
    /// The key itself.
    pub public: PublicKey,
}

impl SshKey {
    /// The key under each name of its type.
    pub fn all_of(public: &PublicKey) -> impl Iterator<Item = Self> {
        let types = SSH_TYPES.into_iter().filter(|(_, name)| *name == public.algorithm().name());
        types.map(|(key_type, _)| Self { key_type, public: public.clone() })
    }

    /// An empty `key_type` chooses the default.
    pub fn new(public: &PublicKey, key_type: &str) -> Result<Self, Error> {
        let algorithm = public.algorithm();
        if Self::all_of(public).next().is_none() {
            return Err(Error::envelope(format_args!(
                "SSH has no key type for {algorithm}; use MLDSA44-Ed25519-SHA512 or a classical key"
            )));
        }
        Self::all_of(public).find(|key| key_type.is_empty() || key.key_type == key_type).ok_or_else(
            || Error::envelope(format_args!("{key_type:.64} is not the SSH type of {algorithm}")),
        )
    }

    /// Reads a line of a `.pub` file. Returns the key and its comment.
    pub fn from_line(line: &str) -> Result<(Self, &str), Error> {
        let (key_type, rest) = line.trim().split_once(char::is_whitespace).unwrap_or_default();
        let (base64, comment) =
            rest.trim().split_once(char::is_whitespace).unwrap_or((rest.trim(), ""));
        let blob = STANDARD
            .decode_to_vec(base64)
            .map_err(|_| Error::envelope("an SSH key is not base64"))?;
        let key = Self::from_blob(&blob)?;
        if key.key_type != key_type {
            return Err(Error::envelope("an SSH key is not of the type that its line names"));
        }
        Ok((key, comment.trim()))
    }

    /// The line of a `.pub` file, without a comment.
    pub fn to_line(&self) -> String {
        format!("{} {}", self.key_type, STANDARD.encode_to_string(self.to_blob()))
    }

    pub(crate) fn from_blob(blob: &[u8]) -> Result<Self, Error> {
        let name = Decoder::from_bytes(blob).and_then(|mut fields| fields.read_string_ref());
        let name = name.map_err(malformed)?;
        let mut outcome =
            Err(Error::envelope(format_args!("the SSH key type {name:.64?} is not supported")));
        for (key_type, algorithm) in SSH_TYPES.into_iter().filter(|(known, _)| *known == name) {
            let algorithm: Algorithm = algorithm.parse()?;
            let raw = match algorithm.family() {
                Some(Family::Ecdsa(_)) => Ok(read_strings::<3>(blob)?[2].to_vec()),
                Some(Family::Rsa(width)) => {
                    let numbers = read_numbers(&blob[4 + name.len()..], [EXPONENT_BYTES, width]);
                    numbers.map(|[e, n]| [n, e].concat())
                }
                _ => Ok(read_strings::<2>(blob)?[1].to_vec()),
            };
            outcome = raw.and_then(|raw| {
                Ok(Self { key_type, public: PublicKey::from_bytes(algorithm, &raw)? })
            });
            if outcome.is_ok() {
                break;
            }
        }
        match outcome? {
            key if key.to_blob() == blob => Ok(key),
            _ => Err(Error::envelope("its SSH key is malformed")),
        }
    }

    pub(crate) fn to_blob(&self) -> Vec<u8> {
        let (name, raw) = (self.key_type.as_bytes(), self.public.as_bytes());
        match self.public.algorithm().family() {
            Some(Family::Ecdsa(_)) => strings(&[name, &name["ecdsa-sha2-".len()..], raw]),
            Some(Family::Rsa(width)) => {
                [strings(&[name]), numbers([&raw[width..], &raw[..width]])].concat()
            }
            _ => strings(&[name, raw]),
        }
    }

    /// The name of its signatures. `for_rsa` chooses RSA's, which has one for each hash.
    pub(crate) fn signature_type(&self, for_rsa: &'static str) -> &'static str {
        if self.key_type == "ssh-rsa" { for_rsa } else { self.key_type }
    }

    /// The message, with the options that a signature of this type has.
    pub(crate) fn content(&self, signature_type: &str, message: Vec<u8>) -> Content {
        let content = Content::bytes(message);
        match self.public.algorithm().family() {
            Some(Family::Ecdsa(_)) => content.encoding(EcdsaEncoding::Raw),
            Some(Family::Rsa(_)) => {
                let hash =
                    if signature_type == RSA_SHA256 { PreHash::Sha256 } else { PreHash::Sha512 };
                content.padding(Padding::Pkcs1v15).pre_hash(hash)
            }
            _ => content,
        }
    }

    pub(crate) fn encode_signature(&self, signature_type: &str, raw: &[u8]) -> Vec<u8> {
        let body = match self.public.algorithm().family() {
            Some(Family::Ecdsa(_)) => &numbers(raw.split_at(raw.len() / 2).into()),
            _ => raw,
        };
        strings(&[signature_type.as_bytes(), body])
    }

    /// Returns the signature's type and its raw bytes.
    pub(crate) fn decode_signature(&self, blob: &[u8]) -> Result<(&'static str, Vec<u8>), Error> {
        let [name, body] = read_strings(blob)?;
        let mut types = [RSA_SHA256, RSA_SHA512].map(|rsa| self.signature_type(rsa)).into_iter();
        let signature_type = types.find(|known| known.as_bytes() == name).ok_or_else(|| {
            Error::envelope("its signature is not of its key's type, or uses SHA-1")
        })?;
        let raw = match self.public.algorithm().family() {
            Some(Family::Ecdsa(_)) => {
                read_numbers(body, [self.public.as_bytes().len() / 2; 2])?.concat()
            }
            _ => body.into(),
        };
        Ok((signature_type, raw))
    }
}

/// Whether a line begins as that of a `.pub` file does.
pub fn is_ssh_key_line(line: &str) -> bool {
    let mut words = line.split_whitespace();
    words
        .next()
        .is_some_and(|first| ["ssh-", "ecdsa-", "sk-"].iter().any(|start| first.starts_with(start)))
        && words.next().is_some_and(|second| second.starts_with("AAAA"))
}

fn numbers(pair: [&[u8]; 2]) -> Vec<u8> {
    let encode = |number| MpintRef::from_bytes(number)?.encode_vec();
    pair.map(|number| encode(number).expect("a number is far below 4 GiB")).concat()
}

/// Reads two numbers that are not negative, and pads each to its width.
fn read_numbers(bytes: &[u8], widths: [usize; 2]) -> Result<[Vec<u8>; 2], Error> {
    let read = || {
        let (mut decoder, mut pair) =
            (Decoder::from_bytes(bytes)?, widths.map(|width| vec![0; width]));
        for number in &mut pair {
            decoder.read_mpint_bytes(number)?;
        }
        decoder.finish(pair)
    };
    read().map_err(malformed)
}
