//! Converts between algorithms and X.509 algorithm identifiers.

use spki::{AlgorithmIdentifierRef, ObjectIdentifier};

use crate::{Algorithm, Error};

/// Returns the algorithm with this identifier. If it is not supported, the error names it.
pub(super) fn algorithm_of(identifier: AlgorithmIdentifierRef) -> Result<Algorithm, Error> {
    let oid = identifier.oid.to_string();
    match with_oid(identifier.oid) {
        Some(algorithm) if identifier.parameters.is_none() => Ok(algorithm),
        Some(algorithm) => {
            Err(Error::malformed(format!("{algorithm} takes no algorithm parameters")))
        }
        None => Err(Error::malformed(format!(
            "it is {} ({oid}), not one of ML-DSA, ML-KEM or a supported hybrid",
            by_oid(&oid)
        ))),
    }
}

pub(super) fn with_oid(oid: ObjectIdentifier) -> Option<Algorithm> {
    let oid = oid.to_string();
    Algorithm::all().find(|algorithm| algorithm.oid() == Some(&oid))
}

pub(super) fn identifier_of(algorithm: Algorithm) -> Option<AlgorithmIdentifierRef<'static>> {
    let oid = ObjectIdentifier::new(algorithm.oid()?).expect("the table holds valid identifiers");
    Some(AlgorithmIdentifierRef { oid, parameters: None })
}

fn by_oid(oid: &str) -> &'static str {
    let (branch, leaf) = oid.rsplit_once('.').unwrap_or_default();
    match (branch, leaf.parse().unwrap_or(0)) {
        ("1.2.840.113549.1.1", _) => "an RSA key",
        ("1.2.840.10045.2", 1) => "an elliptic-curve (EC) key",
        ("1.2.840.10040.4", 1) => "a DSA key",
        ("1.3.101", 110) => "an X25519 key",
        ("1.3.101", 111) => "an X448 key",
        ("1.3.101", 112) => "an Ed25519 key",
        ("1.3.101", 113) => "an Ed448 key",
        ("2.16.840.1.101.3.4.3", 20..=31 | 35..=46) => "an SLH-DSA key",
        ("2.16.840.1.101.3.4.3", 32..=34) => "a key for HashML-DSA alone",
        ("1.3.6.1.5.5.7.6", 37..) => "a composite key",
        _ if oid.starts_with("1.3.6.1.4.1.2.267.") => {
            "a pre-standard Dilithium key, which is read as raw bytes only"
        }
        _ if oid.starts_with("1.3.6.1.4.1.22554.5.6.") => {
            "a pre-standard Kyber key, which is read as raw bytes only"
        }
        _ if oid.starts_with("2.16.840.1.114027.80.") => "a composite key of an earlier draft",
        _ => "a key of an unknown algorithm",
    }
}
