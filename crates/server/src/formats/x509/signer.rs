//! A key as `x509-cert`'s builders see it, and the way in which each algorithm signs in X.509.

use der::asn1::{AnyRef, ObjectIdentifier};
use der::{Decode, Document};
use lattisign_core::signature::KeypairRef;
use lattisign_core::{ClassicalOptions, Family, Padding, PreHash, PublicKey};
use x509_cert::spki::{self, DynSignatureAlgorithmIdentifier, EncodePublicKey};
use x509_cert::{AlgorithmIdentifier, SubjectPublicKeyInfo};

use crate::error::{Error, Result};

const SHA256_WITH_RSA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.11");
const ECDSA_WITH_SHA256: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4.3.2");
const ECDSA_WITH_SHA384: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4.3.3");
const ECDSA_WITH_SHA512: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4.3.4");

/// The builder's `finalize` and `assemble` ask a signer only for its public key and algorithm.
#[derive(Clone)]
pub(super) struct Signer {
    pub(super) key: SubjectPublicKeyInfo,
    signature_algorithm: AlgorithmIdentifier,
    pub(super) options: Option<ClassicalOptions>,
}

impl Signer {
    pub(super) fn new(public: &PublicKey) -> Result<Self> {
        let der = public.to_der().ok_or_else(|| Error::internal("the key has no X.509 form"))?;
        let key = SubjectPublicKeyInfo::from_der(&der).map_err(Error::internal)?;
        let (signature_algorithm, options) = match public.algorithm().family() {
            Some(Family::Ecdsa(curve)) => {
                let oid = match curve.hash {
                    PreHash::Sha256 => ECDSA_WITH_SHA256,
                    PreHash::Sha384 => ECDSA_WITH_SHA384,
                    _ => ECDSA_WITH_SHA512,
                };
                (AlgorithmIdentifier { oid, parameters: None }, None)
            }
            // Many certificate authorities and verifiers accept no PSS.
            Some(Family::Rsa(_)) => {
                let mut options = ClassicalOptions::default();
                options.padding = Some(Padding::Pkcs1v15);
                let parameters = Some(AnyRef::NULL.into());
                (AlgorithmIdentifier { oid: SHA256_WITH_RSA, parameters }, Some(options))
            }
            // The others use one identifier for a key and for its signatures.
            Some(Family::Ed25519) | None => (key.algorithm.clone(), None),
        };
        Ok(Self { key, signature_algorithm, options })
    }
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
