//! AWS KMS's names for kinds of key and for signing algorithms.

use lattisign_core::{Algorithm, ClassicalHash, ClassicalOptions, Padding, PreHash, SaltLength};

pub(crate) struct KeySpec {
    pub(crate) name: &'static str,
    /// They are in AWS's order, because some clients take the first.
    pub(crate) signing_algorithms: &'static [&'static str],
}

const ML_DSA: &[&str] = &["ML_DSA_SHAKE_256"];
const RSA: &[&str] = &[
    "RSASSA_PKCS1_V1_5_SHA_256",
    "RSASSA_PKCS1_V1_5_SHA_384",
    "RSASSA_PKCS1_V1_5_SHA_512",
    "RSASSA_PSS_SHA_256",
    "RSASSA_PSS_SHA_384",
    "RSASSA_PSS_SHA_512",
];

impl KeySpec {
    /// Returns `None` for an algorithm that AWS KMS lacks, such as a hybrid.
    pub(crate) fn of(algorithm: Algorithm) -> Option<Self> {
        let (name, signing_algorithms): (_, &[_]) = match algorithm.name() {
            "ML-DSA-44" => ("ML_DSA_44", ML_DSA),
            "ML-DSA-65" => ("ML_DSA_65", ML_DSA),
            "ML-DSA-87" => ("ML_DSA_87", ML_DSA),
            "Ed25519" => ("ECC_NIST_EDWARDS25519", &["ED25519_SHA_512"]),
            "ECDSA-P256" => ("ECC_NIST_P256", &["ECDSA_SHA_256"]),
            "ECDSA-P384" => ("ECC_NIST_P384", &["ECDSA_SHA_384"]),
            "ECDSA-P521" => ("ECC_NIST_P521", &["ECDSA_SHA_512"]),
            "RSA-2048" => ("RSA_2048", RSA),
            "RSA-3072" => ("RSA_3072", RSA),
            "RSA-4096" => ("RSA_4096", RSA),
            _ => return None,
        };
        Some(Self { name, signing_algorithms })
    }
}

/// The options that a signing algorithm of ECDSA or RSA stands for. The others have none.
pub(crate) fn classical_options(signing_algorithm: &str) -> Option<ClassicalOptions> {
    let (scheme, bits) = signing_algorithm.split_once("_SHA_")?;
    let mut options = ClassicalOptions::default();
    (options.padding, options.salt_length) = match scheme {
        "ECDSA" => (None, None),
        "RSASSA_PSS" => (Some(Padding::Pss), Some(SaltLength::Hash)),
        "RSASSA_PKCS1_V1_5" => (Some(Padding::Pkcs1v15), None),
        _ => return None,
    };
    options.hash = Some(ClassicalHash::Function(match bits {
        "256" => PreHash::Sha256,
        "384" => PreHash::Sha384,
        _ => PreHash::Sha512,
    }));
    Some(options)
}
