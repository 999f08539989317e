//! The way in which each algorithm signs in X.509 and CMS.

#![allow(missing_docs, reason = "this type is hidden")]

use spki::der::asn1::AnyRef;
use spki::{AlgorithmIdentifierOwned, ObjectIdentifier};

use super::identifier::identifier_of;
use crate::{Algorithm, ClassicalHash, ClassicalOptions, Family, Input, Padding, PreHash};

/// Each hash, with its identifiers for ECDSA and for RSA.
const HASHES: [(PreHash, &str, &str); 3] = [
    (PreHash::Sha256, "1.2.840.10045.4.3.2", "1.2.840.113549.1.1.11"),
    (PreHash::Sha384, "1.2.840.10045.4.3.3", "1.2.840.113549.1.1.12"),
    (PreHash::Sha512, "1.2.840.10045.4.3.4", "1.2.840.113549.1.1.13"),
];

/// A signature algorithm of X.509. It is for lattisign's own crates, and may change in any release.
#[derive(Clone, Debug)]
pub struct X509Signature {
    pub identifier: AlgorithmIdentifierOwned,
    /// The function with which CMS hashes the content.
    pub hash: PreHash,
    pub options: Option<ClassicalOptions>,
}

impl X509Signature {
    /// The one with which lattisign signs, if the algorithm has an identifier.
    pub fn of(algorithm: Algorithm) -> Option<Self> {
        let mut all = Self::all_of(algorithm).into_iter();
        match algorithm.family() {
            Some(Family::Ecdsa(curve)) => all.find(|scheme| scheme.hash == curve.hash),
            _ => all.next(),
        }
    }

    /// The one that `oid` names, if it goes with keys of this algorithm.
    pub fn named(algorithm: Algorithm, oid: ObjectIdentifier) -> Option<Self> {
        Self::all_of(algorithm).into_iter().find(|scheme| scheme.identifier.oid == oid)
    }

    pub fn all_of(algorithm: Algorithm) -> Vec<Self> {
        let is_rsa = match algorithm.family() {
            Some(Family::Rsa(_)) => true,
            Some(Family::Ecdsa(_)) => false,
            // The others use one identifier for a key and for its signatures.
            Some(Family::Ed25519) | None => {
                let identifier = identifier_of(algorithm);
                let plain = |identifier| Self { identifier, hash: PreHash::Sha512, options: None };
                return identifier.map(plain).into_iter().collect();
            }
        };
        let with_hash = |(hash, ecdsa, rsa)| Self {
            identifier: AlgorithmIdentifierOwned {
                oid: ObjectIdentifier::new_unwrap(if is_rsa { rsa } else { ecdsa }),
                parameters: is_rsa.then(|| AnyRef::NULL.into()),
            },
            hash,
            options: Some(ClassicalOptions {
                hash: Some(ClassicalHash::Function(hash)),
                // Many certificate authorities and verifiers accept no PSS.
                padding: is_rsa.then_some(Padding::Pkcs1v15),
                ..ClassicalOptions::default()
            }),
        };
        HASHES.map(with_hash).into()
    }

    pub fn input<'a>(&self, data: &'a [u8]) -> Input<'a> {
        self.options.map_or(Input::message(data), |options| Input::Classical { data, options })
    }
}
