//! The names that a caller may put into a certificate.

use std::net::IpAddr;

use der::asn1::{Ia5String, Ia5StringRef, OctetString, PrintableStringRef, Utf8StringRef};
use der::oid::db::rfc4519::{COMMON_NAME, COUNTRY_NAME};
use der::{Tag, Tagged};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::{attr::AttributeTypeAndValue, name::Name};

use crate::error::{Error, Result};

const MAX_NAME_BYTES: usize = 1024;
/// RFC 5280 sets this limit, and some parsers enforce it.
const MAX_COMMON_NAME_CHARS: usize = 64;
const MAX_SANS: usize = 100;
/// All the names must fit in one line of the audit log.
const MAX_SAN_BYTES: usize = 16 << 10;

pub(super) fn subject(text: &str, key: &str) -> Result<Name> {
    if text.len() > MAX_NAME_BYTES {
        let message = format!("`subject` is longer than {MAX_NAME_BYTES} bytes");
        return Err(Error::TooLarge(message));
    }
    let default = format!("CN={key:.MAX_COMMON_NAME_CHARS$}");
    let text = if text.is_empty() { &default } else { text };
    let name = normalize_escapes(text).and_then(|text| text.parse::<Name>().ok()).ok_or_else(|| {
        Error::invalid(
            "`subject` must be a name as in RFC 4514, such as `CN=Releases,O=Example\\, Inc.,C=US`, \
             with no space after a comma that separates",
        )
    })?;
    for attribute in name.iter() {
        if let Some(problem) = problem_with(attribute) {
            return Err(Error::invalid(format!("`{attribute}` in `subject` {problem}")));
        }
    }
    Ok(name)
}

/// Rewrites each escaped backslash as `\5c`, and returns `None` if an escape is incomplete. The
/// parser looks at only two bytes to tell whether a separator is escaped, and it silently drops an
/// incomplete escape.
fn normalize_escapes(text: &str) -> Option<String> {
    let text = text.replace(r"\\", r"\5c");
    let is_complete = |escape: &str| match escape.as_bytes() {
        [high, rest @ ..] if high.is_ascii_hexdigit() => {
            rest.first().is_some_and(u8::is_ascii_hexdigit)
        }
        other => !other.is_empty(),
    };
    text.split('\\').skip(1).all(is_complete).then_some(text)
}

/// RFC 4514 can spell any bytes, in hexadecimal. This accepts only text.
fn problem_with(attribute: &AttributeTypeAndValue) -> Option<&'static str> {
    let value = &attribute.value;
    let text = match value.tag() {
        Tag::Utf8String => Utf8StringRef::try_from(value).ok().map(|text| text.as_str()),
        Tag::PrintableString => PrintableStringRef::try_from(value).ok().map(|text| text.as_str()),
        Tag::Ia5String => Ia5StringRef::try_from(value).ok().map(|text| text.as_str()),
        _ => None,
    };
    match text.filter(|text| !text.contains(char::is_control)) {
        None => Some("has characters that it may not have"),
        Some("") => Some("is empty"),
        Some(text) if attribute.oid == COUNTRY_NAME && text.len() != 2 => {
            Some("must have two letters")
        }
        Some(text)
            if attribute.oid == COMMON_NAME && text.chars().count() > MAX_COMMON_NAME_CHARS =>
        {
            Some("is longer than 64 characters")
        }
        Some(_) => None,
    }
}

pub(super) fn alternatives(sans: &[String]) -> Result<Vec<GeneralName>> {
    if sans.len() > MAX_SANS || sans.iter().map(String::len).sum::<usize>() > MAX_SAN_BYTES {
        let message =
            format!("`sans` holds at most {MAX_SANS} names, of {MAX_SAN_BYTES} bytes in all");
        return Err(Error::TooLarge(message));
    }
    let read = |text: &String| {
        alternative(text).ok_or_else(|| {
            Error::invalid(format!(
                "bad name `{text:.128}` in `sans`: write dns:HOST, ip:ADDRESS, uri:URI or \
                 email:ADDRESS, in at most {MAX_NAME_BYTES} characters of ASCII without spaces"
            ))
        })
    };
    sans.iter().map(read).collect()
}

fn alternative(text: &str) -> Option<GeneralName> {
    if text.len() > MAX_NAME_BYTES || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return None;
    }
    let (kind, name) = text.split_once(':')?;
    let ascii = |text: &str| Ia5String::new(text).ok();
    let has_parts = |separator, is_right: fn(&str) -> bool| {
        name.split_once(separator).is_some_and(|(left, right)| !left.is_empty() && is_right(right))
    };
    Some(match kind.to_ascii_lowercase().as_str() {
        "dns" if is_host(name.strip_prefix("*.").unwrap_or(name)) => {
            GeneralName::DnsName(ascii(name)?)
        }
        "email" if has_parts('@', is_host) => GeneralName::Rfc822Name(ascii(name)?),
        "uri" if has_parts(':', |rest| !rest.is_empty()) => {
            GeneralName::UniformResourceIdentifier(ascii(name)?)
        }
        // A bare SPIFFE id is accepted here, as it is for a token's `san`.
        "spiffe" if name.starts_with("//") => GeneralName::UniformResourceIdentifier(ascii(text)?),
        "ip" => {
            let octets = match name.parse().ok()? {
                IpAddr::V4(address) => address.octets().to_vec(),
                IpAddr::V6(address) => address.octets().to_vec(),
            };
            GeneralName::IpAddress(OctetString::new(octets).ok()?)
        }
        _ => return None,
    })
}

fn is_host(name: &str) -> bool {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    name.len() <= 253 && name.split('.').all(is_label)
}
