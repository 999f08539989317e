//! Private keys as PKCS#8: the three forms of RFC 9881 and RFC 9935, the forms that predate them,
//! and the single form of every other algorithm.

use pkcs8::PrivateKeyInfoRef;
use spki::der::asn1::{AnyRef, OctetStringRef};
use spki::der::referenced::OwnedToRef;
use spki::der::{Decode, Tag, TagNumber, Tagged};
use subtle::ConstantTimeEq;

use super::identifier::{Identified, identifier_of, identify};
use super::kind::{self, Kind, PRIVATE};
use super::pem;
use super::private::PrivateKey;
use crate::family::Family;
use crate::scheme::KeyMaterial;
use crate::secret::{Secret, wiping_stack};
use crate::{Algorithm, Backend, Error, SecretBytes, declassify, rsa_key};

const LABEL: &str = "PRIVATE KEY";
/// The last is the only one that [`PrivateKey::from_pem`] does not read.
const LABELS: [&str; 4] = [LABEL, "RSA PRIVATE KEY", "EC PRIVATE KEY", "ENCRYPTED PRIVATE KEY"];

const SEED: Tag = Tag::ContextSpecific { constructed: false, number: TagNumber(0) };
const EXPANDED: Tag = Tag::OctetString;

impl PrivateKey {
    /// Reads PKCS#8 that holds a seed, an expanded key or both, and checks that all of its parts,
    /// the optional public key too, come from one key. The forms that OpenSSL, oqsprovider and
    /// Bouncy Castle wrote before RFC 9881 are read too, and so are SEC 1 and PKCS #1.
    ///
    /// # Errors
    /// If it is malformed, inconsistent or encrypted, or is something else. The message then says
    /// what.
    pub fn from_der(der: &[u8], backend: Backend) -> Result<Self, Error> {
        let info = match (PrivateKeyInfoRef::from_der(der), kind::by_shape(der)) {
            (Ok(info), _) => info,
            (_, Some(Kind::RsaPrivateKey)) => return Self::from_pkcs1(der, backend),
            (_, Some(Kind::EcPrivateKey)) => return Self::from_sec1(der, None, backend),
            (_, None | Some(Kind::PrivateKey)) => {
                return Err(Error::malformed("it is not a PKCS#8 private key in DER"));
            }
            (_, Some(other)) => return Err(other.instead_of(PRIVATE)),
        };
        let content = info.private_key.as_bytes();
        let key = match identify(info.algorithm)? {
            Identified::Rsa => return Self::from_pkcs1(content, backend),
            Identified::Ecdsa(curve) => Self::from_sec1(content, Some(curve), backend)?,
            Identified::Algorithm(algorithm) if algorithm.seed_len().is_some() => {
                Self::from_any_form(algorithm, content, backend)?
            }
            Identified::Algorithm(hybrid) => Self::from_bytes(hybrid, content, backend)?,
        };
        if let Some(public) = info.public_key {
            key.check_public_key(public.as_bytes().unwrap_or_default(), backend)?;
        }
        Ok(key)
    }

    /// Reads the one block of `text` that holds a private key, and ignores what stands around it. The
    /// text may be escaped or in base64, as for [`PublicKey::all_from_pem`](crate::PublicKey::all_from_pem).
    ///
    /// # Errors
    /// If there is no such block or more than one, or as [`Self::from_der`].
    pub fn from_pem(text: &str, backend: Backend) -> Result<Self, Error> {
        let block = PrivateKeyBlock::with_label(text, &LABELS[..3])?;
        if block.dek_info.is_some() {
            return Err(Kind::EncryptedKey.instead_of(PRIVATE));
        }
        Self::from_der(&block.contents, backend)
    }

    /// Returns PKCS#8, or `None` if the algorithm has no object identifier. A key with a seed is
    /// written in the seed form, because some readers accept no other.
    pub fn to_der(&self) -> Option<SecretBytes> {
        let identifier = identifier_of(self.algorithm())?;
        let tagged = |tag, bytes: &[u8]| Secret::der_of(&AnyRef::new(tag, bytes).expect(FITS_DER));
        let (KeyMaterial::Seed(bytes) | KeyMaterial::Expanded(bytes)) = self.material();
        let content = match self.algorithm().family() {
            Some(Family::Ed25519) => tagged(Tag::OctetString, bytes),
            Some(Family::Ecdsa(_)) => self.to_sec1(bytes),
            Some(Family::Rsa(modulus_bytes)) => rsa_key::to_pkcs1(bytes, modulus_bytes),
            // RFC 9909 has no seed form, and no tag.
            None if self.algorithm().is_slh_dsa() => self.to_bytes(Backend::detect()).0,
            None if self.seed().is_some() => tagged(SEED, bytes),
            None if self.algorithm().seed_len().is_some() => tagged(EXPANDED, bytes),
            None => Secret::copy_of(bytes),
        };
        let content = OctetStringRef::new(&content).expect(FITS_DER);
        let info = PrivateKeyInfoRef::new(identifier.owned_to_ref(), content);
        Some(SecretBytes(Secret::der_of(&info)))
    }

    /// [`Self::to_der`] as a `PRIVATE KEY` block, in ASCII.
    pub fn to_pem(&self) -> Option<SecretBytes> {
        let der = self.to_der()?;
        Some(SecretBytes(wiping_stack(|| pem::encode(LABEL, &der))))
    }

    fn from_any_form(algorithm: Algorithm, der: &[u8], backend: Backend) -> Result<Self, Error> {
        let unknown = || Error::malformed("it holds neither a seed, nor an expanded key, nor both");
        // The untagged forms are told by their lengths, which no tagged form has.
        if Some(der.len()) == algorithm.seed_len() || der.len() == algorithm.private_key_len() {
            return Self::from_untagged(algorithm, der, backend);
        }
        let value = AnyRef::from_der(der).map_err(|_| unknown())?;
        match (value.tag(), kind::fields(value).as_deref()) {
            (SEED, _) => Self::from_seed(algorithm, value.value()),
            (EXPANDED, _) => Self::from_untagged(algorithm, value.value(), backend),
            (_, Some([seed, expanded]))
                if [seed.tag(), expanded.tag()] == [Tag::OctetString; 2] =>
            {
                let key = Self::from_seed(algorithm, seed.value())?;
                let agree = key.to_bytes(backend).ct_eq(expanded.value());
                // Whether the key is refused is public.
                match declassify::public(agree.unwrap_u8()) {
                    0 => Err(Error::InconsistentKey),
                    _ => Ok(key),
                }
            }
            _ => Err(unknown()),
        }
    }

    /// Reads a seed, an expanded key, or oqsprovider's expanded key followed by the public key.
    fn from_untagged(algorithm: Algorithm, bytes: &[u8], backend: Backend) -> Result<Self, Error> {
        if Some(bytes.len()) == algorithm.seed_len() {
            return Self::from_seed(algorithm, bytes);
        }
        match bytes.split_at_checked(algorithm.private_key_len()) {
            Some((expanded, public)) if public.len() == algorithm.public_key_len() => {
                let key = Self::from_bytes(algorithm, expanded, backend)?;
                key.check_public_key(public, backend)?;
                Ok(key)
            }
            _ => Self::from_bytes(algorithm, bytes, backend),
        }
    }

    fn check_public_key(&self, public: &[u8], backend: Backend) -> Result<(), Error> {
        if public != self.public_key(backend).as_bytes() {
            return Err(Error::malformed(
                "the public key in it does not belong to its private key",
            ));
        }
        Ok(())
    }
}

/// The PEM block of a private key, which may be encrypted. It is for the command line, which
/// decrypts keys, and may change in any release.
#[doc(hidden)]
pub struct PrivateKeyBlock {
    /// The `DEK-Info` header, if `contents` are encrypted as in RFC 1421.
    pub dek_info: Option<String>,
    pub contents: SecretBytes,
}

impl PrivateKeyBlock {
    /// Finds the one private key in `text`, as [`PrivateKey::from_pem`] does.
    pub fn find(text: &str) -> Result<Self, Error> {
        Self::with_label(text, &LABELS)
    }

    fn with_label(text: &str, labels: &[&str]) -> Result<Self, Error> {
        let mut blocks = wiping_stack(|| pem::read(text, labels, PRIVATE))?;
        // A file may keep an older classical key beside the one in PKCS#8, which is then meant.
        let is_pkcs8 = |block: &pem::Block| !LABELS[1..3].contains(&block.label.as_str());
        if blocks.iter().any(is_pkcs8) {
            blocks.retain(is_pkcs8);
        }
        match <[_; 1]>::try_from(blocks) {
            Ok([block]) => {
                Ok(Self { dek_info: block.dek_info, contents: SecretBytes(block.contents) })
            }
            Err(blocks) => {
                Err(Error::malformed(format!("there are {} private keys, not one", blocks.len())))
            }
        }
    }
}

const FITS_DER: &str = "a key is far below DER's size limit";
