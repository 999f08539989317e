//! Public keys as X.509 SubjectPublicKeyInfo (RFC 9881, RFC 9935), alone or in a certificate.

use std::collections::HashSet;

use spki::SubjectPublicKeyInfoRef;
use spki::der::asn1::{AnyRef, BitStringRef};
use spki::der::{Decode, Encode, Tagged};

use super::identifier::{algorithm_of, identifier_of};
use super::kind::{self, Kind, PUBLIC};
use super::pem;
use super::public::PublicKey;
use crate::Error;

const LABEL: &str = "PUBLIC KEY";

impl PublicKey {
    /// Reads a SubjectPublicKeyInfo, or takes the key out of a certificate. The certificate is only
    /// a container: its signature, dates and key usage are not looked at.
    ///
    /// # Errors
    /// If it is malformed, or is something else. The message then says what.
    pub fn from_der(der: &[u8]) -> Result<Self, Error> {
        KeyContainer::read(der)?.key()
    }

    /// Reads the one key of `text`, as [`Self::all_from_pem`] finds it.
    ///
    /// # Errors
    /// If there is more than one, or as [`Self::all_from_pem`].
    pub fn from_pem(text: &str) -> Result<Self, Error> {
        match <[Self; 1]>::try_from(Self::all_from_pem(text)?) {
            Ok([key]) => Ok(key),
            Err(keys) => {
                Err(Error::malformed(format!("there are {} public keys, not one", keys.len())))
            }
        }
    }

    /// Reads the different keys in the `PUBLIC KEY` and `CERTIFICATE` blocks of `text`, in order,
    /// and ignores what stands around them. Of a certificate chain it takes the leaf alone, and
    /// not the keys of the authorities above it.
    ///
    /// # Errors
    /// If there is no such block, or as [`Self::from_der`].
    pub fn all_from_pem(text: &str) -> Result<Vec<Self>, Error> {
        let blocks = pem::find(text, &[LABEL, "CERTIFICATE"], PUBLIC)?;
        let ders = blocks.iter().map(pem::Block::decode).collect::<Result<Vec<_>, _>>()?;
        let containers =
            ders.iter().map(|der| KeyContainer::read(der)).collect::<Result<Vec<_>, _>>()?;
        let names = containers.iter().filter_map(|container| container.names);
        let authorities: HashSet<_> =
            names.filter(|names| names.issuer != names.subject).map(|names| names.issuer).collect();

        // If the intermediate certificate is missing, the root has issued none of the others, but
        // it is still not a leaf.
        let is_root = |names: Names| names.issuer == names.subject && !authorities.is_empty();

        let (mut keys, mut seen) = (Vec::new(), HashSet::new());
        for container in containers {
            let is_authority = container
                .names
                .is_some_and(|names| authorities.contains(names.subject) || is_root(names));
            if !is_authority && seen.insert(container.info.value()) {
                keys.push(container.key()?);
            }
        }
        if keys.is_empty() {
            return Err(Error::malformed(
                "its certificates all issue one another, so none is the leaf",
            ));
        }
        Ok(keys)
    }

    /// The SubjectPublicKeyInfo, or `None` if the algorithm has no object identifier.
    pub fn to_der(&self) -> Option<Vec<u8>> {
        let algorithm = identifier_of(self.algorithm())?;
        let der = BitStringRef::from_bytes(self.as_bytes()).and_then(|subject_public_key| {
            SubjectPublicKeyInfoRef { algorithm, subject_public_key }.to_der()
        });
        Some(der.expect("a key is far below DER's size limit"))
    }

    /// [`Self::to_der`] as a `PUBLIC KEY` block.
    pub fn to_pem(&self) -> Option<String> {
        Some(String::from_utf8_lossy(&pem::encode(LABEL, &self.to_der()?)).into_owned())
    }
}

/// A SubjectPublicKeyInfo that has not been parsed yet. If it came from a certificate, this has the
/// issuer and subject too.
struct KeyContainer<'a> {
    info: AnyRef<'a>,
    names: Option<Names<'a>>,
}

#[derive(Clone, Copy)]
struct Names<'a> {
    issuer: &'a [u8],
    subject: &'a [u8],
}

impl<'a> KeyContainer<'a> {
    fn read(der: &'a [u8]) -> Result<Self, Error> {
        let container = match kind::by_shape(der) {
            Some(Kind::PublicKey) => {
                AnyRef::from_der(der).ok().map(|info| Self { info, names: None })
            }
            Some(Kind::Certificate) => Self::in_certificate(der),
            Some(other) => return Err(other.instead_of(PUBLIC)),
            None => None,
        };
        container.ok_or_else(|| {
            Error::malformed("it is not a SubjectPublicKeyInfo or a certificate in DER")
        })
    }

    fn in_certificate(der: &'a [u8]) -> Option<Self> {
        let signed = *kind::fields(AnyRef::from_der(der).ok()?)?.first()?;
        let fields = kind::fields(signed)?;
        let after_version = usize::from(fields.first()?.tag().is_context_specific());
        let [_serial, _algorithm, issuer, _validity, subject, info] =
            *fields[after_version..].first_chunk()?;
        Some(Self { info, names: Some(Names { issuer: issuer.value(), subject: subject.value() }) })
    }

    fn key(&self) -> Result<PublicKey, Error> {
        let info: SubjectPublicKeyInfoRef = (self.info.decode_as()).map_err(|error| {
            Error::malformed(format!("it is not a SubjectPublicKeyInfo ({error})"))
        })?;
        let algorithm = algorithm_of(info.algorithm)?;
        let bytes = info.subject_public_key.as_bytes();
        PublicKey::from_bytes(
            algorithm,
            bytes.ok_or_else(|| Error::malformed("it has unused bits"))?,
        )
    }
}
