//! The kinds of classical algorithm, whose keys each have encodings of their own.

#![allow(missing_docs, reason = "these types are hidden")]

use crate::PreHash;

/// A kind of classical algorithm. It is for lattisign's own crates, and may change in any release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Ed25519,
    Ecdsa(Curve),
    /// It holds the length of the modulus in bytes.
    Rsa(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Curve {
    /// The name in JOSE and in Vault, such as `P-256`.
    pub name: &'static str,
    pub jose_algorithm: &'static str,
    /// The hash that goes with the curve by default.
    pub hash: PreHash,
    pub(crate) oid: &'static str,
    /// The length of a private key, and of one coordinate.
    pub(crate) scalar_bytes: usize,
}

pub(crate) const CURVES: [Curve; 3] = [
    Curve {
        name: "P-256",
        jose_algorithm: "ES256",
        hash: PreHash::Sha256,
        oid: "1.2.840.10045.3.1.7",
        scalar_bytes: 32,
    },
    Curve {
        name: "P-384",
        jose_algorithm: "ES384",
        hash: PreHash::Sha384,
        oid: "1.3.132.0.34",
        scalar_bytes: 48,
    },
    Curve {
        name: "P-521",
        jose_algorithm: "ES512",
        hash: PreHash::Sha512,
        oid: "1.3.132.0.35",
        scalar_bytes: 66,
    },
];

#[cfg(feature = "classical")]
pub(crate) const ED25519_OID: &str = "1.3.101.112";
pub(crate) const EC_OID: &str = "1.2.840.10045.2.1";
pub(crate) const RSA_OID: &str = "1.2.840.113549.1.1.1";

/// The first byte of a point that has both coordinates.
pub(crate) const UNCOMPRESSED_POINT: u8 = 4;
