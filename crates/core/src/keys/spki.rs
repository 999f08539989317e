//! Public keys as X.509 SubjectPublicKeyInfo (RFC 9881, RFC 9935), alone or in a certificate.

use std::collections::HashSet;

use spki::SubjectPublicKeyInfoRef;
use spki::der::asn1::{AnyRef, BitStringRef};
use spki::der::referenced::OwnedToRef;
use spki::der::{Decode, Encode, Reader, SliceReader, Tagged};

use super::identifier::{Identified, identifier_of, identify, with_oid};
use super::kind::{self, Kind, PUBLIC};
use super::pem;
use super::public::PublicKey;
use crate::family::Family;
use crate::secret::wiping_stack;
use crate::{Error, Tier, rsa_key};

const LABEL: &str = "PUBLIC KEY";
const TRUSTED_CERTIFICATE: &str = "TRUSTED CERTIFICATE";
const LABELS: [&str; 5] =
    [LABEL, "CERTIFICATE", "X509 CERTIFICATE", TRUSTED_CERTIFICATE, "RSA PUBLIC KEY"];

impl PublicKey {
    /// Reads a SubjectPublicKeyInfo or PKCS #1, or takes the key out of a certificate. The certificate
    /// is only a container: its signature, dates and key usage are not looked at.
    ///
    /// # Errors
    /// If it is malformed, or is something else. The message then says what.
    pub fn from_der(der: &[u8]) -> Result<Self, Error> {
        KeyContainer::read(der)?.key()
    }

    /// Reads the one key of `text`, as [`Self::all_from_pem`] finds it. Classical keys count
    /// only if there is no other.
    ///
    /// # Errors
    /// If there is more than one, or as [`Self::all_from_pem`].
    pub fn from_pem(text: &str) -> Result<Self, Error> {
        let mut keys = Self::all_from_pem(text)?;
        let is_post_quantum = |key: &Self| key.algorithm().tier() != Tier::Classical;
        if keys.iter().any(is_post_quantum) {
            keys.retain(is_post_quantum);
        }
        match <[Self; 1]>::try_from(keys) {
            Ok([key]) => Ok(key),
            Err(keys) => {
                Err(Error::malformed(format!("there are {} public keys, not one", keys.len())))
            }
        }
    }

    /// Reads the different keys in the `PUBLIC KEY` and `CERTIFICATE` blocks of `text`, in order,
    /// and ignores what stands around them. Of a certificate chain it takes the leaf alone, and
    /// not the keys of the authorities above it. Keys of other algorithms are skipped, and
    /// so are classical keys that are too weak or cannot be read.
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
        let usable = leaves.iter().filter_map(|leaf| match leaf.key() {
            Err(_) if leaf.may_be_skipped() => None,
            key => Some(key),
        });
        let keys = usable.collect::<Result<Vec<_>, _>>()?;
        // If every key was skipped, the first one's error names its algorithm.
        if keys.is_empty() { Ok(vec![first.key()?]) } else { Ok(keys) }
    }

    /// The SubjectPublicKeyInfo, or `None` if the algorithm has no object identifier.
    pub fn to_der(&self) -> Option<Vec<u8>> {
        let identifier = identifier_of(self.algorithm())?;
        let bytes = match self.algorithm().family() {
            Some(Family::Rsa(modulus_bytes)) => {
                &rsa_key::public_to_pkcs1(self.as_bytes(), modulus_bytes)
            }
            _ => self.as_bytes(),
        };
        let der = BitStringRef::from_bytes(bytes).and_then(|subject_public_key| {
            let algorithm = identifier.owned_to_ref();
            SubjectPublicKeyInfoRef { algorithm, subject_public_key }.to_der()
        });
        Some(der.expect("a key is far below DER's size limit"))
    }

    /// [`Self::to_der`] as a `PUBLIC KEY` block.
    pub fn to_pem(&self) -> Option<String> {
        Some(String::from_utf8_lossy(&pem::encode(LABEL, &self.to_der()?)).into_owned())
    }
}

/// A SubjectPublicKeyInfo or PKCS #1 key that has not been parsed yet. If it came from a certificate,
/// this has the issuer and subject too.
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
            Some(Kind::PublicKey | Kind::RsaPublicKey) => {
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

    fn may_be_skipped(&self) -> bool {
        let is_ours = |info: SubjectPublicKeyInfoRef| {
            with_oid(info.algorithm.oid).is_some_and(|known| known.tier() != Tier::Classical)
        };
        self.pkcs1().is_some() || self.info.decode_as().is_ok_and(|info| !is_ours(info))
    }

    fn pkcs1(&self) -> Option<Vec<u8>> {
        self.info.to_der().ok().filter(|der| kind::by_shape(der) == Some(Kind::RsaPublicKey))
    }

    fn key(&self) -> Result<PublicKey, Error> {
        if let Some(der) = self.pkcs1() {
            return PublicKey::from_pkcs1(&der);
        }
        let info: SubjectPublicKeyInfoRef = (self.info.decode_as()).map_err(|error| {
            Error::malformed(format!("it is not a SubjectPublicKeyInfo ({error})"))
        })?;
        let identified = identify(info.algorithm)?;
        let bytes = info.subject_public_key.as_bytes();
        let bytes = bytes.ok_or_else(|| Error::malformed("it has unused bits"))?;
        match identified {
            Identified::Algorithm(algorithm) => PublicKey::from_bytes(algorithm, bytes),
            Identified::Ecdsa(curve) => PublicKey::from_point(curve, bytes),
            Identified::Rsa => PublicKey::from_pkcs1(bytes),
        }
    }
}
