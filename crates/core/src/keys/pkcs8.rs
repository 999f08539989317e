//! Private keys as PKCS#8: the three forms of RFC 9881 and RFC 9935, and the single form of the
//! hybrids.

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
    /// the optional public key too, come from one key.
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
        match info.public_key {
            Some(public) if public.as_bytes() != Some(key.public_key(backend).as_bytes()) => {
                Err(Error::malformed("the public key in it does not belong to its private key"))
            }
            _ => Ok(key),
        }
    }

    /// Reads the one `PRIVATE KEY` block of `text`, and ignores what stands around it.
    ///
    /// # Errors
    /// If there is no such block or more than one, or as [`Self::from_der`].
    pub fn from_pem(text: &str, backend: Backend) -> Result<Self, Error> {
        match &pem::find(text, &[LABEL], PRIVATE)?[..] {
            [block] => Self::from_der(&wiping_stack(|| block.decode())?, backend),
            blocks => {
                Err(Error::malformed(format!("there are {} private keys, not one", blocks.len())))
            }
        }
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
        let value = AnyRef::from_der(der).map_err(|_| unknown())?;
        match (value.tag(), kind::fields(value).as_deref()) {
            (SEED, _) => Self::from_seed(algorithm, value.value()),
            (EXPANDED, _) => Self::from_bytes(algorithm, value.value(), backend),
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
}

const FITS_DER: &str = "a key is far below DER's size limit";

/// Encodes directly into a buffer that is wiped on drop.
fn encode(value: &impl Encode) -> SecretBytes {
    let mut der = Secret::zeroed(value.encoded_len().and_then(usize::try_from).expect(FITS_DER));
    value.encode_to_slice(&mut der).expect("the room was counted");
    SecretBytes(der)
}
