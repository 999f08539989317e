//! The subject alternative names that a caller may put into a certificate.

use std::net::IpAddr;

use der::asn1::{Ia5String, OctetString};
use x509_cert::ext::pkix::name::GeneralName;

use crate::error::{Error, Result};

const MAX_NAME_BYTES: usize = 1024;
const MAX_SANS: usize = 100;
/// All the names must fit in one line of the audit log.
const MAX_SAN_BYTES: usize = 16 << 10;

pub(super) fn parse(sans: &[String]) -> Result<Vec<GeneralName>> {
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

/// Spells a name as [`parse`] reads it.
pub(super) fn to_text(name: &GeneralName) -> Result<String> {
    let address = |octets: &[u8]| match octets.as_array::<4>() {
        Some(four) => Some(IpAddr::from(*four)),
        None => octets.as_array::<16>().map(|sixteen| IpAddr::from(*sixteen)),
    };
    let text = match name {
        GeneralName::DnsName(name) => Some(format!("dns:{name}")),
        GeneralName::Rfc822Name(name) => Some(format!("email:{name}")),
        GeneralName::UniformResourceIdentifier(name) => Some(format!("uri:{name}")),
        GeneralName::IpAddress(octets) => address(octets.as_bytes()).map(|ip| format!("ip:{ip}")),
        _ => None,
    };
    text.ok_or_else(|| {
        Error::invalid(
            "an alternative name must be a host, an IP address, a URI or an email address",
        )
    })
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

pub(super) fn is_host(name: &str) -> bool {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    name.len() <= 253 && name.split('.').all(is_label)
}
