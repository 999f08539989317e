//! Algorithms, and their properties that do not depend on a key.

mod table;
mod tier;

use std::fmt;

use self::table::{Row, TABLE};
pub use self::tier::Tier;
use crate::family::Family;
use crate::scheme::Scheme;
use crate::{Rejection, StandIn};

/// A scheme with one of its parameter sets. It parses from its name, in any letter case.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Algorithm(u8);

impl Algorithm {
    /// ML-DSA-44, NIST security category 2.
    pub const ML_DSA_44: Self = Self(0);
    /// ML-DSA-65, NIST security category 3. The default.
    pub const ML_DSA_65: Self = Self(1);
    /// ML-DSA-87, NIST security category 5.
    pub const ML_DSA_87: Self = Self(2);
    /// ML-KEM-512, NIST security category 1.
    pub const ML_KEM_512: Self = Self(3);
    /// ML-KEM-768, NIST security category 3.
    pub const ML_KEM_768: Self = Self(4);
    /// ML-KEM-1024, NIST security category 5.
    pub const ML_KEM_1024: Self = Self(5);

    /// Every algorithm. Later releases may add more.
    pub fn all() -> impl ExactSizeIterator<Item = Self> {
        (0..TABLE.len() as u8).map(Self)
    }

    /// Every algorithm, but of SLH-DSA only the two quickest sets, since the others take up to a
    /// second for a signature. It is for lattisign's own tests, which repeat operations.
    #[doc(hidden)]
    pub fn all_quick() -> impl Iterator<Item = Self> {
        Self::all()
            .filter(|algorithm| !algorithm.is_slh_dsa() || algorithm.name().ends_with("128f"))
    }

    /// The position in [`Self::all`], for indexing tables in memory. It differs between builds, so
    /// it must not be stored.
    #[doc(hidden)]
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The name, such as `ML-DSA-65`.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// How far the algorithm is to be trusted.
    pub fn tier(self) -> Tier {
        self.row().tier
    }

    /// The warning to show when a key is created, for algorithms outside the standard tier.
    pub fn warning(self) -> Option<&'static str> {
        self.row().warning
    }

    /// Whether this is plain ML-DSA. No other algorithm has an external μ.
    pub fn is_ml_dsa(self) -> bool {
        matches!(self, Self::ML_DSA_44 | Self::ML_DSA_65 | Self::ML_DSA_87)
    }

    /// Whether this is a set of SLH-DSA. It is for lattisign's own crates.
    #[doc(hidden)]
    pub fn is_slh_dsa(self) -> bool {
        self.name().starts_with("SLH-DSA")
    }

    /// The kind of a classical algorithm. It is for lattisign's own crates.
    #[doc(hidden)]
    pub fn family(self) -> Option<Family> {
        self.scheme().family()
    }

    /// Whether this combines ML-DSA with a classical algorithm. It is for lattisign's own crates.
    #[doc(hidden)]
    pub fn is_hybrid(self) -> bool {
        self.family().is_none() && matches!(self.stand_in(), Some(StandIn::Digest(_)))
    }

    /// Whether keys encapsulate and decapsulate, rather than sign and verify.
    pub fn is_kem(self) -> bool {
        self.ciphertext_len().is_some()
    }

    /// The object identifier in dotted form, if a standard assigns one. The curves of ECDSA share
    /// one, and so do the sizes of RSA.
    pub fn oid(self) -> Option<&'static str> {
        self.row().oid
    }

    /// The length of a seed in bytes. The hybrids, ECDSA and RSA have no seed.
    pub fn seed_len(self) -> Option<usize> {
        self.scheme().sizes().seed
    }

    /// The length of an encoded public key in bytes.
    pub fn public_key_len(self) -> usize {
        self.scheme().sizes().public_key
    }

    /// The length in bytes of a raw private key, as
    /// [`PrivateKey::to_bytes`](crate::PrivateKey::to_bytes) returns it.
    pub fn private_key_len(self) -> usize {
        self.scheme().sizes().private_key
    }

    /// The maximum length of a signature in bytes, or `None` for a KEM. Only BLISS, ECDSA and its
    /// hybrids make shorter signatures too.
    pub fn max_signature_len(self) -> Option<usize> {
        self.scheme().sizes().signature
    }

    /// The length of a ciphertext in bytes, if this is a KEM.
    pub fn ciphertext_len(self) -> Option<usize> {
        self.scheme().sizes().ciphertext
    }

    /// The mean of [`Attempts::total`](crate::Attempts::total) over many signatures, unless this is
    /// a KEM.
    pub fn expected_attempts(self) -> Option<f64> {
        self.row().expected_attempts
    }

    /// The checks that can reject a signing attempt.
    pub fn rejection_reasons(self) -> &'static [Rejection] {
        self.scheme().rejection_reasons()
    }

    /// The short value that can be signed in place of a message, and gives the same signature as
    /// the message would. `None` means that the signer needs the whole message.
    pub fn stand_in(self) -> Option<StandIn> {
        self.scheme().stand_in()
    }

    pub(crate) fn scheme(self) -> &'static dyn Scheme {
        self.row().scheme
    }

    fn row(self) -> &'static Row {
        &TABLE[self.index()]
    }
}

impl Default for Algorithm {
    fn default() -> Self {
        Self::ML_DSA_65
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
