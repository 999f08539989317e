//! Private keys as PKCS#8: the three forms of RFC 9881 and RFC 9935, the forms that predate them,
//! and the single form of the hybrids.

use pkcs8::PrivateKeyInfoRef;
use spki::der::asn1::{AnyRef, OctetStringRef};
use spki::der::{Decode, Encode, Tag, TagNumber, Tagged};
use subtle::ConstantTimeEq;

use super::identifier::{algorithm_of, identifier_of};
use super::kind::{self, Kind, PRIVATE};
use super::pem;
use super::private::PrivateKey;
use crate::scheme::KeyMaterial;
use crate::secret::{Secret, wiping_stack};
use crate::{Algorithm, Backend, Error, SecretBytes, declassify};

const LABEL: &str = "PRIVATE KEY";

const SEED: Tag = Tag::ContextSpecific { constructed: false, number: TagNumber(0) };
const EXPANDED: Tag = Tag::OctetString;

impl PrivateKey {
    /// Reads PKCS#8 that holds a seed, an expanded key or both, and checks that all of its parts,
    /// the optional public key too, come from one key. The forms that OpenSSL, oqsprovider and
    /// Bouncy Castle wrote before RFC 9881 are read too.
    ///
    /// # Errors
    /// If it is malformed, inconsistent or encrypted, or is something else. The message then says
    /// what.
    pub fn from_der(der: &[u8], backend: Backend) -> Result<Self, Error> {
        let info = PrivateKeyInfoRef::from_der(der).map_err(|_| match kind::by_shape(der) {
            None | Some(Kind::PrivateKey) => {
                Error::malformed("it is not a PKCS#8 private key in DER")
            }
            Some(other) => other.instead_of(PRIVATE),
        })?;
        let (algorithm, content) = (algorithm_of(info.algorithm)?, info.private_key);
        let key = match algorithm.seed_len() {
            Some(_) => Self::from_any_form(algorithm, content.as_bytes(), backend)?,
            None => Self::from_bytes(algorithm, content.as_bytes(), backend)?,
        };
        if let Some(public) = info.public_key {
            key.check_public_key(public.as_bytes().unwrap_or_default(), backend)?;
        }
        Ok(key)
    }

    /// Reads the one `PRIVATE KEY` block of `text`, and ignores what stands around it. The text may
    /// be escaped or in base64, as for [`PublicKey::all_from_pem`](crate::PublicKey::all_from_pem).
    ///
    /// # Errors
    /// If there is no such block or more than one, or as [`Self::from_der`].
    pub fn from_pem(text: &str, backend: Backend) -> Result<Self, Error> {
        let block = PrivateKeyBlock::with_label(text, &[LABEL])?;
        if block.dek_info.is_some() {
            return Err(Kind::EncryptedKey.instead_of(PRIVATE));
        }
        Self::from_der(&block.contents, backend)
    }

    /// Returns PKCS#8, or `None` if the algorithm has no object identifier. A key with a seed is
    /// written in the seed form, because some readers accept no other.
    pub fn to_der(&self) -> Option<SecretBytes> {
        let identifier = identifier_of(self.algorithm())?;
        let tagged = |tag, bytes: &[u8]| encode(&AnyRef::new(tag, bytes).expect(FITS_DER));
        let content = match (self.material(), self.algorithm().seed_len()) {
            (KeyMaterial::Seed(seed), _) => tagged(SEED, seed),
            (KeyMaterial::Expanded(key), Some(_)) => tagged(EXPANDED, key),
            (KeyMaterial::Expanded(hybrid), None) => SecretBytes(Secret::copy_of(hybrid)),
        };
        Some(encode(&PrivateKeyInfoRef::new(
            identifier,
            OctetStringRef::new(&content).expect(FITS_DER),
        )))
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
        Self::with_label(text, &[LABEL, "ENCRYPTED PRIVATE KEY"])
    }

    fn with_label(text: &str, labels: &[&str]) -> Result<Self, Error> {
        match <[_; 1]>::try_from(wiping_stack(|| pem::read(text, labels, PRIVATE))?) {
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

/// Encodes directly into a buffer that is wiped on drop.
fn encode(value: &impl Encode) -> SecretBytes {
    let mut der = Secret::zeroed(value.encoded_len().and_then(usize::try_from).expect(FITS_DER));
    value.encode_to_slice(&mut der).expect("the room was counted");
    SecretBytes(der)
}
