//! The subject alternative names by which a client certificate is mapped to a token.

use std::{fmt, io, str::FromStr};

use x509_cert::ext::pkix::{SubjectAltName, name::GeneralName};
use x509_cert::{Certificate, der::Decode};

use crate::error::Error;

const MAX_NAME_BYTES: usize = 2048;

/// A subject alternative name. The kinds stay apart, so that one cannot pass for another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum San {
    /// A URI is compared as written. SPIFFE ids are URIs.
    Uri(String),
    /// A host name is kept in lower case. A `*` in it has no special meaning.
    Dns(String),
    /// An address is kept with its domain in lower case.
    Email(String),
}

impl fmt::Display for San {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Uri(name) => write!(out, "uri:{name}"),
            Self::Dns(name) => write!(out, "dns:{name}"),
            Self::Email(name) => write!(out, "email:{name}"),
        }
    }
}

impl FromStr for San {
    type Err = Error;

    /// Accepts what `Display` writes, or a bare SPIFFE id.
    fn from_str(text: &str) -> Result<Self, Error> {
        let plain = text.len() <= MAX_NAME_BYTES
            && text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'*');
        let (kind, name) = text.split_once(':').unwrap_or_default();
        let san = match kind.to_ascii_lowercase().as_str() {
            _ if !plain || name.is_empty() => None,
            "spiffe" => Some(Self::Uri(text.into())),
            "uri" => Some(Self::Uri(name.into())),
            "dns" => Some(Self::Dns(name.to_ascii_lowercase())),
            "email" => Self::email(name),
            _ => None,
        };
        san.ok_or_else(|| {
            Error::invalid(format!(
                "`san` must be one exact name of at most {MAX_NAME_BYTES} bytes, without `*`: \
                 spiffe://DOMAIN/PATH, uri:URI, dns:HOST or email:ADDRESS"
            ))
        })
    }
}

impl San {
    fn email(address: &str) -> Option<Self> {
        let (user, domain) = address.rsplit_once('@')?;
        Some(Self::Email(format!("{user}@{}", domain.to_ascii_lowercase())))
    }
}

pub(crate) fn from_certificate(certificate: &[u8]) -> io::Result<Vec<San>> {
    let extension = Certificate::from_der(certificate)
        .and_then(|parsed| parsed.tbs_certificate().get_extension::<SubjectAltName>())
        .map_err(|error| {
            io::Error::other(format!("the client's certificate is damaged: {error}"))
        })?;
    let names = extension.into_iter().flat_map(|(_critical, names)| names.0);
    Ok(names.filter_map(san).collect())
}

fn san(name: GeneralName) -> Option<San> {
    match name {
        GeneralName::UniformResourceIdentifier(uri) => Some(San::Uri(uri.as_str().into())),
        GeneralName::DnsName(host) => Some(San::Dns(host.as_str().to_ascii_lowercase())),
        GeneralName::Rfc822Name(address) => San::email(address.as_str()),
        _ => None,
    }
}
