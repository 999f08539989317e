//! The body of a call to sign or to verify, and the text form of a signature.

use base64_simd::{Base64, STANDARD, URL_SAFE_NO_PAD};
use bytes::Bytes;
use serde::Deserialize;

use super::fields::{Batch, Flag, Text, Unsupported, Version, check_repeated_name};
use super::route::SigningPath;
use crate::error::{Error, Result};

const MU: &str = "mldsa-mu";
const PREFIX: &str = "vault:v";

/// As in Vault, these mean nothing to a key that signs the message itself.
const HASHES: [&str; 11] = [
    "", "none", "sha1", "sha2-224", "sha2-256", "sha2-384", "sha2-512", "sha3-224", "sha3-256",
    "sha3-384", "sha3-512",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "reading an unsupported option is what refuses it")]
pub(super) struct SigningFields {
    name: Option<String>,
    input: Option<String>,
    signature: Option<String>,
    signature_context: Option<String>,
    context: Option<String>,
    batch_input: Option<Batch<Item>>,
    key_version: Option<Version>,
    hash_algorithm: Option<String>,
    prehashed: Option<Flag>,
    marshaling_algorithm: Option<String>,
    hmac: Option<Unsupported>,
    cmac: Option<Unsupported>,
    // These options are for RSA, but some clients send them with every key.
    signature_algorithm: Option<Text>,
    salt_length: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Item {
    input: Option<String>,
    pub(super) signature: Option<String>,
    signature_context: Option<String>,
    context: Option<String>,
    pub(super) reference: Option<Text>,
}

/// What holds for every item of a call.
pub(super) struct Options {
    pub(super) is_batch: bool,
    pub(super) is_mu: bool,
    /// 0 means the latest version.
    pub(super) version: u32,
    /// Items that have no context of their own use this one.
    context: Bytes,
    signature_encoding: &'static Base64,
}

pub(super) struct Input {
    pub(super) message: Option<Bytes>,
    pub(super) mu: Option<Bytes>,
    pub(super) context: Bytes,
}

impl SigningFields {
    /// Returns the options and at least one item.
    pub(super) fn split(self, path: SigningPath<'_>) -> Result<(Options, Vec<Item>)> {
        check_repeated_name(self.name.as_deref(), path.key)?;
        refuse_derivation(self.context.as_deref())?;
        let hash = path.hash.or(self.hash_algorithm.as_deref()).unwrap_or_default();
        let options = Options {
            is_batch: self.batch_input.is_some(),
            is_mu: is_mu(hash, self.prehashed.is_some_and(|Flag(set)| set))?,
            version: self.key_version.map_or(0, |Version(number)| number),
            context: decode("signature_context", &self.signature_context.unwrap_or_default())?,
            signature_encoding: match self.marshaling_algorithm.as_deref() {
                None | Some("" | "asn1") => &STANDARD,
                Some("jws") => &URL_SAFE_NO_PAD,
                Some(_) => return Err(Error::invalid("`marshaling_algorithm` is `asn1` or `jws`")),
            },
        };
        let items = match self.batch_input {
            Some(Batch(items)) if items.is_empty() => {
                return Err(Error::invalid("missing batch input to process"));
            }
            Some(Batch(items)) => items,
            None => vec![Item {
                input: Some(self.input.unwrap_or_default()),
                signature: self.signature,
                signature_context: None,
                context: None,
                reference: None,
            }],
        };
        Ok((options, items))
    }
}

impl Options {
    pub(super) fn input(&self, item: &Item) -> Result<Input> {
        refuse_derivation(item.context.as_deref())?;
        let text = item.input.as_ref().ok_or_else(|| Error::invalid("missing input"))?;
        let input = Some(decode("input", text)?);
        let (message, mu) = if self.is_mu { (None, input) } else { (input, None) };
        let context = match item.signature_context.as_deref() {
            None | Some("") => self.context.clone(),
            Some(own) => decode("signature_context", own)?,
        };
        Ok(Input { message, mu, context })
    }

    pub(super) fn write_signature(&self, version: u32, signature: &[u8]) -> String {
        let mut text = format!("{PREFIX}{version}:");
        self.signature_encoding.encode_append(signature, &mut text);
        text
    }

    /// The version is never 0, which would have the service try them all.
    pub(super) fn read_signature(&self, item: &Item) -> Result<(u32, Bytes)> {
        let invalid = |why| Error::invalid(format!("invalid signature: {why}"));
        let text = item.signature.as_deref().and_then(|text| text.strip_prefix(PREFIX));
        let (version, encoded) = (text.ok_or_else(|| invalid("no prefix"))?.split_once(':'))
            .ok_or_else(|| invalid("wrong number of fields"))?;
        let version = (version.parse().ok().filter(|version| *version != 0))
            .ok_or_else(|| invalid("version number could not be decoded"))?;
        if ![0, version].contains(&self.version) {
            return Err(invalid("its version is not `key_version`"));
        }
        let signature = from_base64(self.signature_encoding, encoded)
            .ok_or_else(|| Error::invalid("invalid base64 signature value"))?;
        Ok((version, signature))
    }
}

fn is_mu(hash: &str, prehashed: bool) -> Result<bool> {
    match (hash, prehashed) {
        (MU, true) => Ok(true),
        (MU, false) => Err(Error::invalid("`mldsa-mu` needs `prehashed`")),
        (_, true) => Err(Error::invalid(
            "`prehashed` is supported only with the `hash_algorithm` `mldsa-mu`",
        )),
        _ if HASHES.contains(&hash) => Ok(false),
        _ => Err(Error::invalid(format!("invalid hash algorithm `{hash:.64}`"))),
    }
}

fn refuse_derivation(context: Option<&str>) -> Result<()> {
    match context {
        None | Some("") => Ok(()),
        Some(_) => Err(Error::invalid(
            "`context` derives a key, which is not supported; the ML-DSA context string goes in \
             `signature_context`",
        )),
    }
}

fn decode(field: &str, text: &str) -> Result<Bytes> {
    from_base64(&STANDARD, text).ok_or_else(|| {
        Error::invalid(format!(
            "unable to decode {field} as base64: it must be standard and padded"
        ))
    })
}

/// Vault skips line breaks, so scripts give it the wrapped output of `base64`.
fn from_base64(encoding: &Base64, text: &str) -> Option<Bytes> {
    let unwrapped = |_| encoding.decode_to_vec(text.replace(['\r', '\n'], ""));
    encoding.decode_to_vec(text).or_else(unwrapped).ok().map(Bytes::from)
}
