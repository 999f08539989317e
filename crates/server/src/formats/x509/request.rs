//! A PKCS#10 request that a caller sends. Only its key and its names are taken from it.

use der::Decode;
use der::oid::AssociatedOid;
use lattisign_core::PublicKey;
use x509_cert::ext::pkix::{SubjectAltName, name::GeneralName};
use x509_cert::name::Name;
use x509_cert::request::{CertReq, ExtensionReq};

use super::{sans, signed, subject};
use crate::error::{Error, Result};

const LABELS: [&str; 2] = ["CERTIFICATE REQUEST", "NEW CERTIFICATE REQUEST"];

pub(crate) struct Request {
    pub(super) key: PublicKey,
    pub(super) subject: Name,
    pub(super) sans: Vec<GeneralName>,
    pub(crate) subject_text: String,
    pub(crate) san_texts: Vec<String>,
}

impl Request {
    /// Fails unless the request's own key has signed it.
    pub(crate) fn read(pem: &str) -> Result<Self> {
        let [der] = &signed::blocks("csr_pem", pem, &LABELS)?[..] else {
            return Err(Error::invalid("`csr_pem` has more than one request"));
        };
        let CertReq { info, algorithm, .. } = CertReq::from_der(der).map_err(malformed)?;
        let key = signed::public_key(&info.public_key).map_err(|error| {
            Error::invalid(format!("the request's key cannot be used: {error}"))
        })?;
        match signed::is_signed_by(der, &key) {
            Some(true) => {}
            Some(false) => return Err(Error::invalid("the request's signature is not valid")),
            None => {
                return Err(Error::invalid(format!(
                    "the request's signature algorithm, {}, is not supported for {}; ECDSA and RSA \
                     need SHA-256, SHA-384 or SHA-512, and RSA needs PKCS #1 v1.5",
                    algorithm.oid,
                    key.algorithm()
                )));
            }
        }
        let mut san_texts = Vec::new();
        let wishes = info.attributes.iter().filter(|attribute| attribute.oid == ExtensionReq::OID);
        for value in wishes.flat_map(|attribute| attribute.values.iter()) {
            let ExtensionReq(extensions) = value.decode_as().map_err(malformed)?;
            for extension in extensions.iter().filter(|its| its.extn_id == SubjectAltName::OID) {
                let names = SubjectAltName::from_der(extension.extn_value.as_bytes());
                for name in names.map_err(malformed)?.0 {
                    san_texts.push(sans::to_text(&name)?);
                }
            }
        }
        if info.subject.is_empty() && san_texts.is_empty() {
            return Err(Error::invalid("the request has no subject and no alternative name"));
        }
        let (subject_text, sans) = (subject::check(&info.subject)?, sans::parse(&san_texts)?);
        Ok(Self { key, subject: info.subject, sans, subject_text, san_texts })
    }
}

fn malformed(error: der::Error) -> Error {
    Error::invalid(format!("`csr_pem` is not a PKCS#10 request: {error}"))
}
