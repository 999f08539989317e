//! The body of a call to sign or to verify, and the text form of a signature.

use std::sync::Arc;

use base64_simd::{Base64, STANDARD, URL_SAFE_NO_PAD};
use bytes::Bytes;
use lattisign_core::{ClassicalHash, Padding, PreHash, SaltLength};
use serde::Deserialize;

use super::fields::{
    Batch, Flag, Text, Unsupported, Version, base64, check_repeated_name, from_base64,
};
use super::route::SigningPath;
use crate::error::{Error, Result};
use crate::service::{TransitInput, TransitOptions};

const PREFIX: &str = "vault:v";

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
    signature_algorithm: Option<Text>,
    salt_length: Option<Text>,
    // This option is for CMAC, but some clients send it with every key.
    mac_length: Option<Text>,
}

/// What holds for every item of a call.
pub(super) struct Options {
    pub(super) is_batch: bool,
    /// 0 means the latest version.
    pub(super) version: u32,
    /// Items that have no context of their own use this one.
    context: Bytes,
    signing: Arc<TransitOptions>,
}

impl<B> Fields<B> {
    /// `in_path` is the hash that the path names, which overrides those of the body.
    fn options(&self, in_path: Option<&str>) -> Result<Options> {
        refuse_derivation(self.context.as_deref())?;
        let hashes = [&self.urlalgorithm, &self.hash_algorithm, &self.algorithm];
        let in_body =
            hashes.into_iter().flatten().map(|hash| &**hash).find(|hash| !hash.is_empty());
        let as_vault_reads_it = match self.hash_algorithm.as_deref() {
            Some("") => self.algorithm.as_deref(),
            named => named,
        };
        let prehashed = self.prehashed.is_some_and(|Flag(set)| set);
        let signing = TransitOptions {
            hash: hash(in_path.or(in_body).unwrap_or_default(), prehashed)?,
            classical_hash: hash(in_path.or(as_vault_reads_it).unwrap_or_default(), prehashed),
            prehashed,
            padding: padding(self.signature_algorithm.as_ref().map_or("", |Text(name)| name)),
            salt_length: salt_length(self.salt_length.as_ref().map_or("", |Text(length)| length)),
            is_jws: match self.marshaling_algorithm.as_deref() {
                None | Some("" | "asn1") => false,
                Some("jws") => true,
                Some(_) => return Err(Error::invalid("`marshaling_algorithm` is `asn1` or `jws`")),
            },
        };
        let context = self.signature_context.as_deref().unwrap_or_default();
        Ok(Options {
            is_batch: self.batch_input.is_some(),
            version: self.key_version.map_or(0, |Version(number)| number),
            context: base64("signature_context", context)?,
            signing: Arc::new(signing),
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
    pub(super) fn is_mu(&self) -> bool {
        self.signing.hash.is_none()
    }

    pub(super) fn input(&self, key: &str, item: &Item) -> Result<TransitInput> {
        // Vault ignores an item's options. Here these may be off, or may repeat the call's.
        let own = item.options(None)?;
        if (own.signing.prehashed && !self.signing.prehashed)
            || (own.is_mu() && !self.is_mu())
            || (own.signing.is_jws && !self.signing.is_jws)
            || ![0, self.version].contains(&own.version)
        {
            return Err(Error::invalid(
                "`key_version`, `prehashed` and `marshaling_algorithm` hold for a whole batch: give \
                 them beside `batch_input`",
            ));
        }
        let text = item.input.as_ref().ok_or_else(|| Error::invalid("missing input"))?;
        let (data, options) = (base64("input", text)?, self.signing.clone());
        let context = if own.context.is_empty() { self.context.clone() } else { own.context };
        Ok(TransitInput { key: key.into(), version: self.version, data, context, options })
    }

    fn signature_encoding(&self) -> &'static Base64 {
        if self.signing.is_jws { &URL_SAFE_NO_PAD } else { &STANDARD }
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

/// Returns `None` for ML-DSA's mu. SHA2-256 is the default for every key type.
fn hash(name: &str, prehashed: bool) -> Result<Option<ClassicalHash>> {
    Ok(Some(ClassicalHash::Function(match name {
        "mldsa-mu" if prehashed => return Ok(None),
        "mldsa-mu" => return Err(Error::invalid("`mldsa-mu` needs `prehashed`")),
        "none" => return Ok(Some(ClassicalHash::Unnamed)),
        "sha1" => return Ok(Some(ClassicalHash::Sha1)),
        "sha2-224" => PreHash::Sha224,
        "" | "sha2-256" => PreHash::Sha256,
        "sha2-384" => PreHash::Sha384,
        "sha2-512" => PreHash::Sha512,
        "sha3-224" => PreHash::Sha3_224,
        "sha3-256" => PreHash::Sha3_256,
        "sha3-384" => PreHash::Sha3_384,
        "sha3-512" => PreHash::Sha3_512,
        _ => return Err(Error::invalid(format!("invalid hash algorithm `{name:.64}`"))),
    })))
}

fn padding(name: &str) -> Result<Padding> {
    match name {
        "" | "pss" => Ok(Padding::Pss),
        "pkcs1v15" => Ok(Padding::Pkcs1v15),
        _ => Err(Error::invalid("`signature_algorithm` is `pss` or `pkcs1v15`")),
    }
}

/// Go's constants for `auto` and `hash` are 0 and -1, and Vault takes those too.
fn salt_length(text: &str) -> Result<Option<SaltLength>> {
    match text.parse::<i64>() {
        Ok(0) => Ok(None),
        Ok(-1) => Ok(Some(SaltLength::Hash)),
        Ok(bytes @ 1..) => Ok(Some(SaltLength::Bytes(bytes.try_into().unwrap_or(u16::MAX)))),
        _ if text.is_empty() || text.eq_ignore_ascii_case("auto") => Ok(None),
        _ if text.eq_ignore_ascii_case("hash") => Ok(Some(SaltLength::Hash)),
        _ => Err(Error::invalid("`salt_length` is `auto`, `hash` or a number of bytes")),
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
