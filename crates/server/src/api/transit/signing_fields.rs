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

pub(super) type SigningFields = Fields<Batch<Item>>;
/// Some clients use one class for a call and for the items of its batch, so both have every field.
pub(super) type Item = Fields<Unsupported>;

/// An unknown field is refused: a misspelt `signature_context` must not be signed without one.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "reading an unsupported option is what refuses it")]
pub(super) struct Fields<B> {
    name: Option<String>,
    input: Option<String>,
    pub(super) signature: Option<String>,
    signature_context: Option<String>,
    context: Option<String>,
    pub(super) reference: Option<Text>,
    batch_input: Option<B>,
    key_version: Option<Version>,
    urlalgorithm: Option<String>,
    hash_algorithm: Option<String>,
    algorithm: Option<String>,
    prehashed: Option<Flag>,
    marshaling_algorithm: Option<String>,
    hmac: Option<Unsupported>,
    cmac: Option<Unsupported>,
    // These options are for RSA and CMAC, but some clients send them with every key.
    signature_algorithm: Option<Text>,
    salt_length: Option<Text>,
    mac_length: Option<Text>,
}

/// What holds for every item of a call.
pub(super) struct Options {
    pub(super) is_batch: bool,
    pub(super) is_mu: bool,
    /// 0 means the latest version.
    pub(super) version: u32,
    /// Items that have no context of their own use this one.
    context: Bytes,
    is_jws: bool,
}

pub(super) struct Input {
    pub(super) message: Option<Bytes>,
    pub(super) mu: Option<Bytes>,
    pub(super) context: Bytes,
}

impl<B> Fields<B> {
    /// `in_path` is the hash that the path names, which overrides those of the body.
    fn options(&self, in_path: Option<&str>) -> Result<Options> {
        refuse_derivation(self.context.as_deref())?;
        let hashes = [&self.urlalgorithm, &self.hash_algorithm, &self.algorithm];
        let hash = in_path.or(hashes
            .into_iter()
            .flatten()
            .map(|hash| &**hash)
            .find(|hash| !hash.is_empty()));
        Ok(Options {
            is_batch: self.batch_input.is_some(),
            is_mu: is_mu(hash.unwrap_or_default(), self.prehashed.is_some_and(|Flag(set)| set))?,
            version: self.key_version.map_or(0, |Version(number)| number),
            context: decode(
                "signature_context",
                self.signature_context.as_deref().unwrap_or_default(),
            )?,
            is_jws: match self.marshaling_algorithm.as_deref() {
                None | Some("" | "asn1") => false,
                Some("jws") => true,
                Some(_) => return Err(Error::invalid("`marshaling_algorithm` is `asn1` or `jws`")),
            },
        })
    }
}

impl SigningFields {
    /// Returns the options and at least one item.
    pub(super) fn split(self, path: SigningPath<'_>) -> Result<(Options, Vec<Item>)> {
        check_repeated_name(self.name.as_deref(), path.key)?;
        let options = self.options(path.hash)?;
        let items = match self.batch_input {
            Some(Batch(items)) if items.is_empty() => {
                return Err(Error::invalid("missing batch input to process"));
            }
            Some(Batch(items)) => items,
            None => vec![Item {
                input: Some(self.input.unwrap_or_default()),
                signature: self.signature,
                ..Default::default()
            }],
        };
        items.iter().try_for_each(|item| check_repeated_name(item.name.as_deref(), path.key))?;
        Ok((options, items))
    }
}

impl Options {
    pub(super) fn input(&self, item: &Item) -> Result<Input> {
        // Vault ignores an item's options. Here they may be off, or may repeat the call's.
        let is_prehashed = item.prehashed.is_some_and(|Flag(set)| set);
        let own = item.options((self.is_mu && is_prehashed).then_some(MU))?;
        if (own.is_mu && !self.is_mu)
            || (own.is_jws && !self.is_jws)
            || ![0, self.version].contains(&own.version)
        {
            return Err(Error::invalid(
                "`key_version`, `prehashed` and `marshaling_algorithm` hold for a whole batch: give \
                 them beside `batch_input`",
            ));
        }
        let text = item.input.as_ref().ok_or_else(|| Error::invalid("missing input"))?;
        let input = Some(decode("input", text)?);
        let (message, mu) = if self.is_mu { (None, input) } else { (input, None) };
        let context = if own.context.is_empty() { self.context.clone() } else { own.context };
        Ok(Input { message, mu, context })
    }

    fn signature_encoding(&self) -> &'static Base64 {
        if self.is_jws { &URL_SAFE_NO_PAD } else { &STANDARD }
    }

    pub(super) fn write_signature(&self, version: u32, signature: &[u8]) -> String {
        let mut text = format!("{PREFIX}{version}:");
        self.signature_encoding().encode_append(signature, &mut text);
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
        let signature = from_base64(self.signature_encoding(), encoded)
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
