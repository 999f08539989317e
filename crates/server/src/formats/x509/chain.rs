//! The certificate chain of a key's version.

use der::Decode;
use der::oid::AssociatedOid;
use lattisign_core::PublicKey;
use x509_cert::ext::pkix::{BasicConstraints, KeyUsage, NameConstraints, SubjectKeyIdentifier};
use x509_cert::{Certificate, TbsCertificate};

use super::draft::to_pem;
use super::signed;
use crate::error::{Error, Result};
use crate::model::Der;

const MAX_CERTIFICATES: usize = 8;

/// It has at least one certificate. Each is followed by that of its issuer.
pub(crate) struct Chain {
    pub(crate) encoded: Vec<Der>,
    certificates: Vec<Certificate>,
}

impl Chain {
    pub(crate) fn stored(encoded: Vec<Der>) -> Result<Self> {
        let decode = |(index, Der(der)): (usize, &Der)| {
            Certificate::from_der(der)
                .map_err(|error| bad(index, &format!("is malformed: {error}")))
        };
        let certificates = encoded.iter().enumerate().map(decode).collect::<Result<_>>()?;
        Ok(Self { encoded, certificates })
    }

    /// Reads and checks a caller's chain for `key`.
    pub(crate) fn read(pem: &str, key: &PublicKey, is_ca: bool, now: i64) -> Result<Self> {
        let blocks = signed::blocks("pem", pem, &["CERTIFICATE"])?;
        if blocks.len() > MAX_CERTIFICATES {
            let message = format!("a chain has at most {MAX_CERTIFICATES} certificates");
            return Err(Error::TooLarge(message));
        }
        let chain = Self::stored(blocks.into_iter().map(Der).collect())?;
        if signed::public_key(chain.own().subject_public_key_info()).ok().as_ref() != Some(key) {
            return Err(bad(0, "does not hold this version's public key; its own must come first"));
        }
        for (index, certificate) in chain.iter().enumerate() {
            if expiry(certificate) < now {
                let end = certificate.validity().not_after;
                return Err(bad(index, &format!("expired at {end}")));
            }
            if index > 0 {
                chain.check_link(index)?;
            }
            if index > 0 || is_ca {
                require_authority(certificate, index == 0).map_err(|why| bad(index, why))?;
            }
        }
        Ok(chain)
    }

    pub(crate) fn expires_at(&self) -> i64 {
        self.iter().map(expiry).min().unwrap_or(0)
    }

    pub(crate) fn own(&self) -> &TbsCertificate {
        self.own_certificate().tbs_certificate()
    }

    pub(super) fn own_certificate(&self) -> &Certificate {
        &self.certificates[0]
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &TbsCertificate> {
        self.certificates.iter().map(Certificate::tbs_certificate)
    }

    /// A signature by an algorithm that the server lacks is left for verifiers to check.
    fn check_link(&self, index: usize) -> Result<()> {
        let [below, issuer] = [index - 1, index].map(|at| self.certificates[at].tbs_certificate());
        let key = signed::public_key(issuer.subject_public_key_info()).ok();
        let is_signed = key.and_then(|key| signed::is_signed_by(&self.encoded[index - 1].0, &key));
        if below.issuer() != issuer.subject() || is_signed == Some(false) {
            return Err(bad(index, "did not issue the one before it"));
        }
        Ok(())
    }
}

/// The chain as a PEM file.
pub(crate) fn chain_pem(chain: &[Der]) -> String {
    chain.iter().map(|Der(der)| to_pem("CERTIFICATE", der.clone())).collect()
}

pub(super) fn extension<'a, T: Decode<'a, Error = der::Error> + AssociatedOid>(
    certificate: &'a TbsCertificate,
) -> der::Result<Option<T>> {
    Ok(certificate.get_extension()?.map(|(_, extension)| extension))
}

/// This also reads the extensions that issuing needs, so that a bad one is found at once.
fn require_authority(certificate: &TbsCertificate, is_own: bool) -> Result<(), &'static str> {
    let malformed = |_| "has a malformed or repeated extension";
    extension::<NameConstraints>(certificate).map_err(malformed)?;
    extension::<SubjectKeyIdentifier>(certificate).map_err(malformed)?;
    let basic = extension::<BasicConstraints>(certificate).map_err(malformed)?;
    let usage = extension::<KeyUsage>(certificate).map_err(malformed)?;
    if !basic.is_some_and(|basic| basic.ca) {
        return Err("is not that of an authority: it lacks CA:TRUE");
    }
    if usage.is_some_and(|usage| !usage.key_cert_sign() || (is_own && !usage.crl_sign())) {
        return Err("has a key usage that forbids signing certificates or CRLs");
    }
    Ok(())
}

fn expiry(certificate: &TbsCertificate) -> i64 {
    certificate.validity().not_after.to_unix_duration().as_secs() as i64
}

fn bad(index: usize, fault: &str) -> Error {
    Error::invalid(format!("certificate {} of the chain {fault}", index + 1))
}
