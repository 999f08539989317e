//! Every algorithm, in the order in which lists show them.

use super::tier::Tier;
use crate::dilithium;
use crate::kyber;
use crate::research::{bliss, gcksign};
use crate::scheme::Scheme;
use crate::slh_dsa;
#[cfg(feature = "classical")]
use crate::{classical, family};

pub(super) struct Row {
    pub(super) name: &'static str,
    pub(super) scheme: &'static dyn Scheme,
    pub(super) tier: Tier,
    pub(super) warning: Option<&'static str>,
    pub(super) oid: Option<&'static str>,
    pub(super) expected_attempts: Option<f64>,
}

const DILITHIUM: &str = "Dilithium predates ML-DSA (FIPS 204) and is not compatible with it: \
    use ML-DSA for new keys";
const KYBER: &str =
    "Kyber predates ML-KEM (FIPS 203) and is not compatible with it: use ML-KEM for new keys";
const WEAK_SET: &str = "its authors call this set of Dilithium weak: use it for comparison only";

pub(super) static TABLE: &[Row] = &[
    // These six come first, because `Algorithm`'s constants refer to them by position.
    Row::new("ML-DSA-44", &dilithium::ML_DSA_44).oid("2.16.840.1.101.3.4.3.17").attempts(4.36),
    Row::new("ML-DSA-65", &dilithium::ML_DSA_65).oid("2.16.840.1.101.3.4.3.18").attempts(5.14),
    Row::new("ML-DSA-87", &dilithium::ML_DSA_87).oid("2.16.840.1.101.3.4.3.19").attempts(3.91),
    Row::new("ML-KEM-512", &kyber::ML_KEM_512).oid("2.16.840.1.101.3.4.4.1"),
    Row::new("ML-KEM-768", &kyber::ML_KEM_768).oid("2.16.840.1.101.3.4.4.2"),
    Row::new("ML-KEM-1024", &kyber::ML_KEM_1024).oid("2.16.840.1.101.3.4.4.3"),
    // Hybrids.
    #[cfg(feature = "hybrid")]
    Row::new("MLDSA44-Ed25519-SHA512", &crate::composite::MLDSA44_ED25519)
        .oid("1.3.6.1.5.5.7.6.39")
        .attempts(4.36),
    #[cfg(feature = "hybrid")]
    Row::new("MLDSA65-Ed25519-SHA512", &crate::composite::MLDSA65_ED25519)
        .oid("1.3.6.1.5.5.7.6.48")
        .attempts(5.14),
    #[cfg(feature = "hybrid")]
    Row::new("MLDSA65-ECDSA-P256-SHA512", &crate::composite::MLDSA65_P256)
        .oid("1.3.6.1.5.5.7.6.45")
        .attempts(5.14),
    #[cfg(feature = "hybrid")]
    Row::new("MLDSA87-ECDSA-P384-SHA512", &crate::composite::MLDSA87_P384)
        .oid("1.3.6.1.5.5.7.6.49")
        .attempts(3.91),
    // SLH-DSA.
    Row::new("SLH-DSA-SHA2-128s", &slh_dsa::SETS[0][0])
        .oid("2.16.840.1.101.3.4.3.20")
        .attempts(1.0),
    Row::new("SLH-DSA-SHA2-128f", &slh_dsa::SETS[0][1])
        .oid("2.16.840.1.101.3.4.3.21")
        .attempts(1.0),
    Row::new("SLH-DSA-SHA2-192s", &slh_dsa::SETS[0][2])
        .oid("2.16.840.1.101.3.4.3.22")
        .attempts(1.0),
    Row::new("SLH-DSA-SHA2-192f", &slh_dsa::SETS[0][3])
        .oid("2.16.840.1.101.3.4.3.23")
        .attempts(1.0),
    Row::new("SLH-DSA-SHA2-256s", &slh_dsa::SETS[0][4])
        .oid("2.16.840.1.101.3.4.3.24")
        .attempts(1.0),
    Row::new("SLH-DSA-SHA2-256f", &slh_dsa::SETS[0][5])
        .oid("2.16.840.1.101.3.4.3.25")
        .attempts(1.0),
    Row::new("SLH-DSA-SHAKE-128s", &slh_dsa::SETS[1][0])
        .oid("2.16.840.1.101.3.4.3.26")
        .attempts(1.0),
    Row::new("SLH-DSA-SHAKE-128f", &slh_dsa::SETS[1][1])
        .oid("2.16.840.1.101.3.4.3.27")
        .attempts(1.0),
    Row::new("SLH-DSA-SHAKE-192s", &slh_dsa::SETS[1][2])
        .oid("2.16.840.1.101.3.4.3.28")
        .attempts(1.0),
    Row::new("SLH-DSA-SHAKE-192f", &slh_dsa::SETS[1][3])
        .oid("2.16.840.1.101.3.4.3.29")
        .attempts(1.0),
    Row::new("SLH-DSA-SHAKE-256s", &slh_dsa::SETS[1][4])
        .oid("2.16.840.1.101.3.4.3.30")
        .attempts(1.0),
    Row::new("SLH-DSA-SHAKE-256f", &slh_dsa::SETS[1][5])
        .oid("2.16.840.1.101.3.4.3.31")
        .attempts(1.0),
    // Classical signatures.
    #[cfg(feature = "classical")]
    Row::new("Ed25519", &classical::ed25519::Ed25519).classical(family::ED25519_OID),
    #[cfg(feature = "classical")]
    Row::new("ECDSA-P256", &classical::ecdsa::P256).classical(family::EC_OID),
    #[cfg(feature = "classical")]
    Row::new("ECDSA-P384", &classical::ecdsa::P384).classical(family::EC_OID),
    #[cfg(feature = "classical")]
    Row::new("ECDSA-P521", &classical::ecdsa::P521).classical(family::EC_OID),
    #[cfg(feature = "classical")]
    Row::new("RSA-2048", &classical::rsa::RSA_2048).classical(family::RSA_OID),
    #[cfg(feature = "classical")]
    Row::new("RSA-3072", &classical::rsa::RSA_3072).classical(family::RSA_OID),
    #[cfg(feature = "classical")]
    Row::new("RSA-4096", &classical::rsa::RSA_4096).classical(family::RSA_OID),
    // Dilithium, round 3.1.
    Row::new("Dilithium2", &dilithium::ROUND_3[0]).legacy(DILITHIUM).attempts(4.36),
    Row::new("Dilithium3", &dilithium::ROUND_3[1]).legacy(DILITHIUM).attempts(5.14),
    Row::new("Dilithium5", &dilithium::ROUND_3[2]).legacy(DILITHIUM).attempts(3.91),
    Row::new("Dilithium2-AES", &dilithium::ROUND_3_AES[0]).legacy(DILITHIUM).attempts(4.36),
    Row::new("Dilithium3-AES", &dilithium::ROUND_3_AES[1]).legacy(DILITHIUM).attempts(5.14),
    Row::new("Dilithium5-AES", &dilithium::ROUND_3_AES[2]).legacy(DILITHIUM).attempts(3.91),
    // Dilithium, round 2.
    Row::new("Dilithium-R2-I", &dilithium::ROUND_2[0]).research(WEAK_SET).attempts(4.33),
    Row::new("Dilithium-R2-II", &dilithium::ROUND_2[1]).legacy(DILITHIUM).attempts(5.74),
    Row::new("Dilithium-R2-III", &dilithium::ROUND_2[2]).legacy(DILITHIUM).attempts(6.55),
    Row::new("Dilithium-R2-IV", &dilithium::ROUND_2[3]).legacy(DILITHIUM).attempts(4.28),
    Row::new("Dilithium-R2-I-AES", &dilithium::ROUND_2_AES[0]).research(WEAK_SET).attempts(4.33),
    Row::new("Dilithium-R2-II-AES", &dilithium::ROUND_2_AES[1]).legacy(DILITHIUM).attempts(5.74),
    Row::new("Dilithium-R2-III-AES", &dilithium::ROUND_2_AES[2]).legacy(DILITHIUM).attempts(6.55),
    Row::new("Dilithium-R2-IV-AES", &dilithium::ROUND_2_AES[3]).legacy(DILITHIUM).attempts(4.28),
    // Kyber, round 3.
    Row::new("Kyber512", &kyber::KYBER_512).legacy(KYBER),
    Row::new("Kyber768", &kyber::KYBER_768).legacy(KYBER),
    Row::new("Kyber1024", &kyber::KYBER_1024).legacy(KYBER),
    Row::new("Kyber512-90s", &kyber::KYBER_512_90S).legacy(KYBER),
    Row::new("Kyber768-90s", &kyber::KYBER_768_90S).legacy(KYBER),
    Row::new("Kyber1024-90s", &kyber::KYBER_1024_90S).legacy(KYBER),
    // GCKSign.
    Row::new("GCKSign-II", &gcksign::II).research(gcksign::WARNING).attempts(3.08),
    Row::new("GCKSign-III", &gcksign::III).research(gcksign::WARNING).attempts(2.98),
    Row::new("GCKSign-V", &gcksign::V).research(gcksign::WARNING).attempts(2.44),
    // BLISS.
    Row::new("BLISS-0", &bliss::ORIGINAL[0]).research(bliss::TOY_WARNING).attempts(7.39),
    Row::new("BLISS-I", &bliss::ORIGINAL[1]).research(bliss::WARNING).attempts(1.65),
    Row::new("BLISS-II", &bliss::ORIGINAL[2]).research(bliss::WARNING).attempts(7.39),
    Row::new("BLISS-III", &bliss::ORIGINAL[3]).research(bliss::WARNING).attempts(2.77),
    Row::new("BLISS-IV", &bliss::ORIGINAL[4]).research(bliss::WARNING).attempts(5.22),
    Row::new("BLISS-B-0", &bliss::GREEDY[0]).research(bliss::TOY_WARNING).attempts(2.45),
    Row::new("BLISS-B-I", &bliss::GREEDY[1]).research(bliss::WARNING).attempts(1.21),
    Row::new("BLISS-B-II", &bliss::GREEDY[2]).research(bliss::WARNING).attempts(2.18),
    Row::new("BLISS-B-III", &bliss::GREEDY[3]).research(bliss::WARNING).attempts(1.40),
    Row::new("BLISS-B-IV", &bliss::GREEDY[4]).research(bliss::WARNING).attempts(1.61),
];

impl Row {
    /// Creates a row in the standard tier.
    const fn new(name: &'static str, scheme: &'static dyn Scheme) -> Self {
        let tier = Tier::Standard;
        Self { name, scheme, tier, warning: None, oid: None, expected_attempts: None }
    }

    const fn legacy(self, warning: &'static str) -> Self {
        Self { tier: Tier::Legacy, warning: Some(warning), ..self }
    }

    const fn research(self, warning: &'static str) -> Self {
        Self { tier: Tier::Research, warning: Some(warning), ..self }
    }

    #[cfg(feature = "classical")]
    const fn classical(self, oid: &'static str) -> Self {
        let warning = "this algorithm is not post-quantum: a quantum computer could forge its \
            signatures; rotate the key to ML-DSA or a hybrid once its verifiers can follow";
        Self { tier: Tier::Classical, warning: Some(warning), ..self }.oid(oid).attempts(1.0)
    }

    const fn oid(self, oid: &'static str) -> Self {
        Self { oid: Some(oid), ..self }
    }

    const fn attempts(self, mean: f64) -> Self {
        Self { expected_attempts: Some(mean), ..self }
    }
}
