//! A key as `x509-cert`'s builders see it.

use der::{Decode, Document};
use lattisign_core::signature::KeypairRef;
use lattisign_core::{ClassicalOptions, PublicKey, X509Signature};
use x509_cert::spki::{self, DynSignatureAlgorithmIdentifier, EncodePublicKey};
use x509_cert::{AlgorithmIdentifier, SubjectPublicKeyInfo};

use crate::error::{Error, Result};

/// The builder's `finalize` and `assemble` ask a signer only for its public key and algorithm.
#[derive(Clone)]
pub(super) struct Signer {
    key: SubjectPublicKeyInfo,
    signature_algorithm: AlgorithmIdentifier,
    pub(super) options: Option<ClassicalOptions>,
}

impl Signer {
    pub(super) fn new(public: &PublicKey) -> Result<Self> {
        let X509Signature { identifier, options, .. } = X509Signature::of(public.algorithm())
            .ok_or_else(|| Error::internal("the key does not sign in X.509"))?;
        Ok(Self { key: key_info(public)?, signature_algorithm: identifier, options })
    }
}

pub(super) fn key_info(key: &PublicKey) -> Result<SubjectPublicKeyInfo> {
    let der = key.to_der().ok_or_else(|| Error::internal("the key has no X.509 form"))?;
    Ok(SubjectPublicKeyInfo::from_der(&der)?)
}

impl KeypairRef for Signer {
    type VerifyingKey = Self;
}

impl AsRef<Self> for Signer {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl EncodePublicKey for Signer {
    fn to_public_key_der(&self) -> spki::Result<Document> {
        Ok(Document::encode_msg(&self.key)?)
    }
}

impl DynSignatureAlgorithmIdentifier for Signer {
    fn signature_algorithm_identifier(&self) -> spki::Result<AlgorithmIdentifier> {
        Ok(self.signature_algorithm.clone())
    }
}
