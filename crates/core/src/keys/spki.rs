//! Public keys as X.509 SubjectPublicKeyInfo (RFC 9881, RFC 9935), alone or in a certificate.

use std::collections::HashSet;

use spki::SubjectPublicKeyInfoRef;
use spki::der::asn1::{AnyRef, BitStringRef};
use spki::der::{Decode, Encode, Reader, SliceReader, Tagged};

use super::identifier::{algorithm_of, identifier_of, with_oid};
use super::kind::{self, Kind, PUBLIC};
use super::pem;
use super::public::PublicKey;
use crate::Error;
use crate::secret::wiping_stack;

const LABEL: &str = "PUBLIC KEY";
const TRUSTED_CERTIFICATE: &str = "TRUSTED CERTIFICATE";
const LABELS: [&str; 4] = [LABEL, "CERTIFICATE", "X509 CERTIFICATE", TRUSTED_CERTIFICATE];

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
    /// not the keys of the authorities above it. Keys of other algorithms are skipped.
    ///
    /// Line breaks may be escaped, as in JSON and environment files. If `text` has no block, its
    /// base64 values are read instead. Each may hold DER or a whole PEM file.
    ///
    /// # Errors
    /// If there is no key of a supported algorithm, or as [`Self::from_der`].
    pub fn all_from_pem(text: &str) -> Result<Vec<Self>, Error> {
        let blocks = wiping_stack(|| pem::read(text, &LABELS, PUBLIC))?;
        let containers =
            blocks.iter().map(KeyContainer::in_block).collect::<Result<Vec<_>, _>>()?;
        let names = containers.iter().filter_map(|container| container.names);
        let authorities: HashSet<_> =
            names.filter(|names| names.issuer != names.subject).map(|names| names.issuer).collect();

        // If the intermediate certificate is missing, the root has issued none of the others, but
        // it is still not a leaf.
        let is_root = |names: Names| names.issuer == names.subject && !authorities.is_empty();
        let is_authority = |names: Names| authorities.contains(names.subject) || is_root(names);

        let mut seen = HashSet::new();
        let leaves: Vec<_> = (containers.iter())
            .filter(|container| !container.names.is_some_and(is_authority))
            .filter(|leaf| seen.insert(leaf.info.value()))
            .collect();
        let Some(first) = leaves.first() else {
            return Err(Error::malformed(
                "its certificates all issue one another, so none is the leaf",
            ));
        };
        let supported = leaves.iter().filter(|leaf| !leaf.has_other_algorithm());
        let keys = supported.map(|leaf| leaf.key()).collect::<Result<Vec<_>, _>>()?;
        // If every key was skipped, the first one's error names its algorithm.
        if keys.is_empty() { Ok(vec![first.key()?]) } else { Ok(keys) }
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
    fn in_block(block: &'a pem::Block) -> Result<Self, Error> {
        let der = &block.contents[..];
        // OpenSSL appends its trust settings to the certificate.
        let first = SliceReader::new(der).and_then(|mut reader| reader.tlv_bytes());
        Self::read(first.ok().filter(|_| block.label == TRUSTED_CERTIFICATE).unwrap_or(der))
    }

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

    fn has_other_algorithm(&self) -> bool {
        let info = self.info.decode_as::<SubjectPublicKeyInfoRef>();
        info.is_ok_and(|info| with_oid(info.algorithm.oid).is_none())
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
