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
