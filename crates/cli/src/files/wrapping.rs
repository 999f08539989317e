//! Takes a signature or a ciphertext out of the wrappings in which tools print and store it.

use serde_json::Value;

use super::read::{MAX_SMALL_FILE_BYTES, raw_or_base64};

/// This allows, for example, base64 of a JSON reply that holds `vault:v1:` and base64.
const MAX_LAYERS: usize = 4;
/// Base64 that is this long is never made of hex digits alone, and random bytes are never text.
const MIN_UNAMBIGUOUS_BYTES: usize = 64;

/// The bytes inside a file's wrappings.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Unwrapped {
    pub(crate) bytes: Vec<u8>,
    /// The name of the innermost encoding, or `None` for raw bytes.
    pub(crate) encoding: Option<&'static str>,
    /// The version of the key that a wrapping names. It is only a claim.
    pub(crate) version: Option<u32>,
}

/// Removes every wrapping. `field` is the member of a JSON reply that holds the bytes. The error is
/// worded to follow the file's name.
pub(crate) fn unwrap(saved: Vec<u8>, field: &str) -> Result<Unwrapped, String> {
    if saved.len() > MAX_SMALL_FILE_BYTES {
        return Err("is larger than 1 MiB".into());
    }
    let mut found = Unwrapped { bytes: saved, ..Unwrapped::default() };
    for layer in 0..MAX_LAYERS {
        let may_be_text = layer == 0 || found.bytes.len() >= MIN_UNAMBIGUOUS_BYTES;
        match str::from_utf8(&found.bytes).ok().filter(|_| may_be_text).map(str::to_owned) {
            Some(text) => found.decode(text.trim_start_matches('\u{feff}').trim(), field)?,
            None => break,
        }
    }
    if let Some(content) = der_string(&found.bytes) {
        (found.bytes, found.encoding) = (content.to_vec(), Some("DER"));
    }
    if let Some(format) = foreign_binary_format(&found.bytes) {
        return Err(format!("is {format}, and not a bare {field}"));
    }
    if found.encoding.is_none() {
        // This leaves raw bytes as they are, and names UTF-16.
        found.bytes = raw_or_base64(found.bytes)?;
    }
    Ok(found)
}

impl Unwrapped {
    /// Removes one layer of text.
    fn decode(&mut self, text: &str, field: &str) -> Result<(), String> {
        if let Some(format) = foreign_text_format(text) {
            return Err(format!("is {format}, and not a bare {field}"));
        }
        if text.starts_with(['{', '[', '"']) {
            return self.decode_json(text, field);
        }
        if let Some(bytes) = hex(text) {
            (self.bytes, self.encoding) = (bytes, Some("hex"));
            return Ok(());
        }
        let base64 = if let Some((version, base64)) = vault_prefixed(text) {
            self.version = Some(version);
            base64
        } else if let Some((label, body)) = pem_block(text) {
            if !label.to_ascii_lowercase().contains(field) {
                return Err(format!("is a PEM block of type {label:?}, and not a bare {field}"));
            }
            body
        } else {
            text.strip_prefix("data:")
                .and_then(|uri| uri.split_once(";base64,"))
                .map_or(text, |uri| uri.1)
        };
        self.bytes = raw_or_base64(base64.into()).map_err(|_| "is text, but not base64 or hex")?;
        self.encoding = Some("base64").filter(|_| !text.is_empty());
        Ok(())
    }

    /// Takes the value from a reply of ours, of Vault or of a cloud's KMS, or from a lone JSON value.
    fn decode_json(&mut self, text: &str, field: &str) -> Result<(), String> {
        let json: Value = serde_json::from_str(text)
            .map_err(|error| format!("begins like JSON, but is not: {error}"))?;
        let reply = json.get("data").unwrap_or(&json);
        let value = match reply.as_object() {
            Some(members) => members
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(field))
                .map(|member| member.1),
            None => Some(reply),
        };
        self.bytes = match value {
            Some(Value::String(text)) => text.clone().into(),
            Some(list @ Value::Array(_)) => serde_json::from_value(list.clone())
                .map_err(|_| "is a JSON list, but not of bytes")?,
            _ => return Err(format!("is JSON without a `{field}`")),
        };
        self.version = reply["version"].as_u64().and_then(|version| version.try_into().ok());
        self.encoding = Some("JSON");
        Ok(())
    }
}

/// Reads hex with any spaces or colons, after `0x`, `\x` or the label that `openssl dgst` prints.
fn hex(text: &str) -> Option<Vec<u8>> {
    let text = text.rsplit_once(")= ").map_or(text, |(_, digits)| digits);
    let text =
        ["0x", "0X", "\\x"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
    let digits = text.replace(|c: char| c.is_whitespace() || c == ':', "");
    hex::decode(digits).ok().filter(|bytes| bytes.len() >= MIN_UNAMBIGUOUS_BYTES / 2)
}

/// Finds `vault:vN:BASE64`, alone or in the table that Vault's command line prints.
fn vault_prefixed(text: &str) -> Option<(u32, &str)> {
    let (before, rest) = text.split_once("vault:v")?;
    let (version, base64) = rest.split_once(':')?;
    let base64 = if before.is_empty() { base64 } else { base64.lines().next()? };
    Some((version.parse().ok()?, base64))
}

/// Returns the label and the base64 of the first PEM block.
fn pem_block(text: &str) -> Option<(&str, &str)> {
    let (label, rest) = text.split_once("-----BEGIN ")?.1.split_once("-----")?;
    Some((label, rest.split_once("-----END ")?.0)).filter(|_| label.len() <= 64)
}

/// Returns the content of a DER OCTET STRING or BIT STRING, as ASN.1 tools extract them.
fn der_string(bytes: &[u8]) -> Option<&[u8]> {
    match der_value(bytes)? {
        (0x04, content) | (0x03, [0, content @ ..]) => Some(content),
        _ => None,
    }
}

/// Splits one DER value of 256 to 65,535 bytes into its tag and its content. Random bytes pass for
/// one with a given tag once in four billion times.
fn der_value(bytes: &[u8]) -> Option<(u8, &[u8])> {
    let [tag, 0x82, high, low, content @ ..] = bytes else { return None };
    (content.len() == usize::from(u16::from_be_bytes([*high, *low]))).then_some((*tag, content))
}

fn foreign_binary_format(bytes: &[u8]) -> Option<&'static str> {
    match (der_value(bytes), bytes) {
        (Some((0x30, _)), _) => Some("a DER structure, such as CMS, a certificate or a key"),
        (_, [b'S', b'S', b'H', b'S', b'I', b'G', ..]) => Some("an SSH signature"),
        // The flags and the method are part of the match, so that no signature passes for gzip.
        (_, [0x1f, 0x8b, 8, 0 | 8, _, _, _, _, 0 | 2 | 4, 0 | 3 | 255, ..]) => {
            Some("compressed with gzip")
        }
        _ => None,
    }
}

fn foreign_text_format(text: &str) -> Option<&'static str> {
    let has = |mark| text.contains(mark);
    Some(if has("-----BEGIN PGP ") {
        "an OpenPGP message"
    } else if has("-----BEGIN SSH SIGNATURE") {
        "an SSH signature"
    } else if text.starts_with("untrusted comment:") {
        "a signature of minisign or signify"
    } else if text.starts_with("eyJ") && text.matches('.').count() == 2 {
        "a JWS or a JWT, which `lattisign jwt verify` checks"
    } else if text.starts_with('{') && has("\"payloadType\"") {
        "a DSSE envelope"
    } else if has("\u{fffd}") {
        "binary data that was damaged by being saved as text"
    } else {
        return None;
    })
}
