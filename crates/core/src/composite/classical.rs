//! The classical halves of the hybrids. AWS-LC computes them, and wipes its own copies of a key.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    self, EcdsaKeyPair, EcdsaSigningAlgorithm, Ed25519KeyPair, KeyPair as _, ParsedPublicKey,
    VerificationAlgorithm,
};

use crate::family::UNCOMPRESSED_POINT;
use crate::scheme_error::SchemeError;
use crate::{declassify, random};

/// An estimate of the memory that AWS-LC allocates for one key, which it does not report.
pub(super) const HEAP_BYTES: usize = 1024;

pub(super) struct Classical {
    name: &'static str,
    /// The ECDSA curve and hash, or `None` for Ed25519.
    ecdsa: Option<&'static EcdsaSigningAlgorithm>,
    verifier: &'static dyn VerificationAlgorithm,
    /// An encoded private key is `prefix`, the secret and `suffix`. For ECDSA that forms an
    /// ECPrivateKey with a named curve and no public key.
    prefix: &'static [u8],
    suffix: &'static [u8],
    secret_bytes: usize,
    pub(super) public_key_bytes: usize,
    /// The maximum length of a signature.
    pub(super) signature_bytes: usize,
}

pub(super) static ED25519: Classical = Classical {
    name: "Ed25519",
    ecdsa: None,
    verifier: &signature::ED25519,
    prefix: &[],
    suffix: &[],
    secret_bytes: 32,
    public_key_bytes: 32,
    signature_bytes: 64,
};

pub(super) static P256: Classical = Classical {
    name: "P-256",
    ecdsa: Some(&signature::ECDSA_P256_SHA256_ASN1_SIGNING),
    verifier: &signature::ECDSA_P256_SHA256_ASN1,
    prefix: b"\x30\x31\x02\x01\x01\x04\x20",
    suffix: b"\xa0\x0a\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07",
    secret_bytes: 32,
    public_key_bytes: 65,
    signature_bytes: 72,
};

pub(super) static P384: Classical = Classical {
    name: "P-384",
    ecdsa: Some(&signature::ECDSA_P384_SHA384_ASN1_SIGNING),
    verifier: &signature::ECDSA_P384_SHA384_ASN1,
    prefix: b"\x30\x3e\x02\x01\x01\x04\x30",
    suffix: b"\xa0\x07\x06\x05\x2b\x81\x04\x00\x22",
    secret_bytes: 48,
    public_key_bytes: 97,
    signature_bytes: 104,
};

impl Classical {
    pub(super) fn private_key_bytes(&self) -> usize {
        self.prefix.len() + self.secret_bytes + self.suffix.len()
    }

    pub(super) fn is_randomized(&self) -> bool {
        self.ecdsa.is_some()
    }

    /// Fills `key` with a new private key.
    pub(super) fn generate(&self, key: &mut [u8]) -> Result<(), SchemeError> {
        let secret = self.prefix.len()..self.prefix.len() + self.secret_bytes;
        key[..secret.start].copy_from_slice(self.prefix);
        key[secret.end..].copy_from_slice(self.suffix);
        // At most one draw in 2³² is not a valid scalar, so eight draws fail only if the generator
        // is broken.
        for _ in 0..8 {
            random::fill(&mut key[secret.clone()])?;
            // The key stays secret. It is exempt from our constant-time check because only AWS-LC
            // computes with it.
            crate::declassify::public_bytes(key);
            if self.key_pair(key).is_ok() {
                return Ok(());
            }
        }
        Err(SchemeError::Random)
    }

    pub(super) fn key_pair(&self, key: &[u8]) -> Result<KeyPair, SchemeError> {
        let framed = key.starts_with(self.prefix) && key.ends_with(self.suffix);
        let pair = framed.then(|| match self.ecdsa {
            Some(curve) => EcdsaKeyPair::from_private_key_der(curve, key).map(KeyPair::Ecdsa),
            None => Ed25519KeyPair::from_seed_unchecked(key).map(KeyPair::Ed25519),
        });
        pair.and_then(Result::ok).ok_or_else(|| self.not_a_key("private"))
    }

    pub(super) fn public_key(&self, key: &[u8]) -> Result<ParsedPublicKey, SchemeError> {
        let framed = self.ecdsa.is_none() || key.starts_with(&[UNCOMPRESSED_POINT]);
        let parsed = framed.then(|| ParsedPublicKey::new(self.verifier, key));
        parsed.and_then(Result::ok).ok_or_else(|| self.not_a_key("public"))
    }

    fn not_a_key(&self, half: &str) -> SchemeError {
        SchemeError::malformed(format!("its classical half is not a {half} key of {}", self.name))
    }
}

pub(super) enum KeyPair {
    Ed25519(Ed25519KeyPair),
    Ecdsa(EcdsaKeyPair),
}

impl KeyPair {
    pub(super) fn public_key(&self) -> Vec<u8> {
        declassified(match self {
            Self::Ed25519(pair) => pair.public_key().as_ref(),
            Self::Ecdsa(pair) => pair.public_key().as_ref(),
        })
    }

    pub(super) fn sign(&self, message: &[u8]) -> Result<Vec<u8>, SchemeError> {
        let signature = match self {
            Self::Ed25519(pair) => pair.try_sign(message),
            Self::Ecdsa(pair) => pair.sign(&SystemRandom::new(), message),
        };
        // With a valid key, AWS-LC fails only if its random generator does.
        Ok(declassified(signature.map_err(|_| SchemeError::Random)?.as_ref()))
    }
}

fn declassified(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    // The callers pass a public key or a signature, and both are public.
    declassify::public_bytes(&mut bytes);
    bytes
}
