//! Converts between algorithms and X.509 algorithm identifiers.

use spki::der::asn1::AnyRef;
use spki::{AlgorithmIdentifierOwned, AlgorithmIdentifierRef, ObjectIdentifier};

use crate::family::{CURVES, Curve, EC_OID, Family, RSA_OID};
use crate::{Algorithm, Error};

/// What an identifier says about its key.
pub(super) enum Identified {
    Algorithm(Algorithm),
    Ecdsa(Curve),
    /// Only the key itself has the size.
    Rsa,
}

/// If the algorithm is not supported, the error names it.
pub(super) fn identify(identifier: AlgorithmIdentifierRef) -> Result<Identified, Error> {
    let oid = identifier.oid.to_string();
    match (oid.as_str(), with_oid(identifier.oid)) {
        (RSA_OID, _) => Ok(Identified::Rsa),
        (EC_OID, _) => curve_of(identifier.parameters_oid().ok()).map(Identified::Ecdsa),
        (_, Some(algorithm)) if identifier.parameters.is_none() => {
            Ok(Identified::Algorithm(algorithm))
        }
        (_, Some(algorithm)) => {
            Err(Error::malformed(format!("{algorithm} takes no algorithm parameters")))
        }
        (_, None) => {
            Err(Error::malformed(format!("it is {} ({oid}), which is not supported", by_oid(&oid))))
        }
    }
}

pub(super) fn curve_of(oid: Option<ObjectIdentifier>) -> Result<Curve, Error> {
    let oid = oid.map(|oid| oid.to_string()).ok_or_else(|| {
        Error::malformed(
            "it is an elliptic-curve key that does not name its curve; \
             `openssl ec -param_enc named_curve` converts it",
        )
    })?;
    CURVES.into_iter().find(|curve| curve.oid == oid).ok_or_else(|| {
        let curve = match oid.as_str() {
            "1.2.840.10045.3.1.1" => "P-192, which is too weak",
            "1.3.132.0.33" => "P-224, which is too weak",
            "1.3.132.0.10" => "secp256k1, which is not supported",
            _ => &format!("the curve {oid}, which is not supported"),
        };
        Error::malformed(format!("it is a key on {curve}; the curves are P-256, P-384 and P-521"))
    })
}

pub(super) fn with_oid(oid: ObjectIdentifier) -> Option<Algorithm> {
    let oid = oid.to_string();
    Algorithm::all().find(|algorithm| algorithm.oid() == Some(&oid))
}

pub(super) fn with_family(family: Family) -> Result<Algorithm, Error> {
    Algorithm::all().find(|algorithm| algorithm.family() == Some(family)).ok_or_else(|| {
        Error::malformed("it is a classical key, and this build lacks the feature `classical`")
    })
}

pub(super) fn identifier_of(algorithm: Algorithm) -> Option<AlgorithmIdentifierOwned> {
    let parse = |oid| ObjectIdentifier::new(oid).expect("the table holds valid identifiers");
    let parameters = match algorithm.family() {
        Some(Family::Ecdsa(curve)) => Some(parse(curve.oid).into()),
        Some(Family::Rsa(_)) => Some(AnyRef::NULL.into()),
        Some(Family::Ed25519) | None => None,
    };
    Some(AlgorithmIdentifierOwned { oid: parse(algorithm.oid()?), parameters })
}

fn by_oid(oid: &str) -> &'static str {
    let (branch, leaf) = oid.rsplit_once('.').unwrap_or_default();
    match (branch, leaf.parse().unwrap_or(0)) {
        ("1.2.840.113549.1.1", _) => "an RSA key that is restricted to one padding",
        ("1.2.840.10040.4", 1) => "a DSA key",
        ("1.3.101", 110) => "an X25519 key",
        ("1.3.101", 111) => "an X448 key",
        ("1.3.101", 112) => "an Ed25519 key",
        ("1.3.101", 113) => "an Ed448 key",
        ("2.16.840.1.101.3.4.3", 35..=46) => "a key for HashSLH-DSA alone",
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
