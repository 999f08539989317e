//! The choices that ECDSA and RSA leave to the signer.

use crate::PreHash;

/// The options of an [`Input::Classical`](crate::Input::Classical). An algorithm refuses every
/// option that it does not have.
///
/// By default ECDSA uses its curve's hash and DER, and RSA uses SHA-256 and PSS.
///
/// ```
/// # #[cfg(feature = "classical")] {
/// use lattisign_core::*;
///
/// let key = PrivateKey::generate("ECDSA-P256".parse()?)?.precompute(Backend::detect());
/// let mut options = ClassicalOptions::default();
/// options.encoding = Some(EcdsaEncoding::Raw);
/// let signed = key.sign(Input::Classical { data: b"hello", options }, Randomness::Hedged)?;
/// assert_eq!(signed.signature.len(), 64);
/// # }
/// # Ok::<(), lattisign_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClassicalOptions {
    /// The function that hashes the message.
    pub hash: Option<ClassicalHash>,
    /// Whether the data is the message's digest, and not the message.
    pub prehashed: bool,
    /// RSA's padding.
    pub padding: Option<Padding>,
    /// The length of PSS's salt. By default signing uses [`SaltLength::Hash`], and verifying
    /// accepts every length.
    pub salt_length: Option<SaltLength>,
    /// The form of an ECDSA signature.
    pub encoding: Option<EcdsaEncoding>,
}

/// The hash of a classical signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClassicalHash {
    /// SHA-2 other than SHA2-512/224, or SHA-3.
    Function(PreHash),
    /// SHA-1 is broken, so it only verifies old signatures.
    Sha1,
    /// The data is prehashed by a function that is not named, and may have any length that fits
    /// the key. RSA needs [`Padding::Pkcs1v15`] for it, and adds no DigestInfo.
    Unnamed,
}

/// The padding of an RSA signature (RFC 8017).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Padding {
    /// RSASSA-PSS, with MGF1 over the message's hash function.
    Pss,
    /// RSASSA-PKCS1-v1_5.
    Pkcs1v15,
}

/// The length of the salt in PSS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SaltLength {
    /// The salt is as long as the digest.
    Hash,
    /// The salt is as long as the key allows.
    Longest,
    /// The salt has this many bytes.
    Bytes(u16),
}

/// The form of an ECDSA signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EcdsaEncoding {
    /// An ASN.1 sequence of r and s, as in X.509.
    Der,
    /// r and s at a fixed width, as in JOSE.
    Raw,
}

impl ClassicalHash {
    pub(crate) fn digest_len(self) -> Option<usize> {
        match self {
            Self::Function(hash) => Some(hash.digest_len()),
            Self::Sha1 => Some(20),
            Self::Unnamed => None,
        }
    }
}
