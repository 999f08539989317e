//! Algorithms, and what can be known of each without a key.

mod table;

use std::fmt;
use std::str::FromStr;

use self::table::{Row, TABLE};
use crate::scheme::Scheme;
use crate::{Error, Input, Randomness, Rejection, StandIn};

/// A scheme with one of its parameter sets. It parses from its name, in any letter case.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Algorithm(u8);

/// How far an algorithm is to be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tier {
    /// Fit for new keys.
    Standard,
    /// Replaced by a standard, and kept for keys that exist.
    Legacy,
    /// Weak or leaky: for comparison only.
    Research,
}

impl Tier {
    /// `standard`, `legacy` or `research`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Legacy => "legacy",
            Self::Research => "research",
        }
    }
}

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

    /// The position in [`Self::all`], for tables in memory. It differs between builds.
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

    /// What to tell someone who makes a key, outside the standard tier.
    pub fn warning(self) -> Option<&'static str> {
        self.row().warning
    }

    /// Whether this is plain ML-DSA, which alone has an external μ and JOSE names.
    pub fn is_ml_dsa(self) -> bool {
        matches!(self, Self::ML_DSA_44 | Self::ML_DSA_65 | Self::ML_DSA_87)
    }

    /// Whether keys encapsulate and decapsulate, rather than sign and verify.
    pub fn is_kem(self) -> bool {
        self.ciphertext_len().is_some()
    }

    /// The object identifier in dotted form, if a standard assigns one.
    pub fn oid(self) -> Option<&'static str> {
        self.row().oid
    }

    /// The bytes that key generation takes. A hybrid has no seed.
    pub fn seed_len(self) -> Option<usize> {
        self.scheme().sizes().seed
    }

    /// The bytes of an encoded public key.
    pub fn public_key_len(self) -> usize {
        self.scheme().sizes().public_key
    }

    /// The bytes of a raw private key, as [`PrivateKey::to_bytes`](crate::PrivateKey::to_bytes) gives it.
    pub fn private_key_len(self) -> usize {
        self.scheme().sizes().private_key
    }

    /// The bytes of the longest signature, unless this is a KEM. Only those of BLISS and of the ECDSA
    /// hybrids can be shorter.
    pub fn max_signature_len(self) -> Option<usize> {
        self.scheme().sizes().signature
    }

    /// The bytes of a ciphertext, if this is a KEM.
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

    /// What can be signed in a message's place, for the very signature that the message would get.
    /// With `None`, the signer needs the whole message.
    pub fn stand_in(self) -> Option<StandIn> {
        self.scheme().stand_in()
    }

    /// Checks, without any cryptography, that the algorithm can sign or verify `input`.
    ///
    /// # Errors
    /// The error that signing or verifying would return for it.
    pub fn check_input(self, input: Input<'_>) -> Result<(), Error> {
        let kem = self.is_kem().then_some("sign or verify: it is a KEM");
        self.refuse(kem.or_else(|| self.scheme().refuses_input(input)))?;
        input.check()
    }

    /// Checks that the algorithm can sign with `randomness`.
    ///
    /// # Errors
    /// The error that signing would return for it.
    pub fn check_randomness(self, randomness: Randomness) -> Result<(), Error> {
        self.refuse(self.scheme().refuses_randomness(randomness))
    }

    pub(crate) fn check_signing(self, input: Input, randomness: Randomness) -> Result<(), Error> {
        self.check_input(input)?;
        self.check_randomness(randomness)
    }

    /// The length of a ciphertext, or the error for a signature scheme.
    pub(crate) fn check_kem(self) -> Result<usize, Error> {
        let what = "encapsulate or decapsulate: it is a signature scheme";
        self.ciphertext_len().ok_or(Error::Unsupported { algorithm: self, what })
    }

    pub(crate) fn scheme(self) -> &'static dyn Scheme {
        self.row().scheme
    }

    fn refuse(self, what: Option<&'static str>) -> Result<(), Error> {
        what.map_or(Ok(()), |what| Err(Error::Unsupported { algorithm: self, what }))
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

impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::all()
            .find(|algorithm| algorithm.name().eq_ignore_ascii_case(name))
            .ok_or_else(|| Error::UnknownAlgorithm(name.to_owned()))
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
