//! The table of algorithms.

use std::fmt;
use std::str::FromStr;

use spki::ObjectIdentifier;

use crate::dilithium::{self, Params};
use crate::{Error, Input, Rejection};

/// A scheme with one of its parameter sets. It parses from its name, in any letter case.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Algorithm(u8);

struct Row {
    name: &'static str,
    oid: Option<ObjectIdentifier>,
    params: &'static Params,
    expected_attempts: f64,
}

static TABLE: [Row; 3] = [
    Row {
        name: "ML-DSA-44",
        oid: Some(ObjectIdentifier::new_unwrap("2.16.840.1.101.3.4.3.17")),
        params: &dilithium::ML_DSA_44,
        expected_attempts: 4.36,
    },
    Row {
        name: "ML-DSA-65",
        oid: Some(ObjectIdentifier::new_unwrap("2.16.840.1.101.3.4.3.18")),
        params: &dilithium::ML_DSA_65,
        expected_attempts: 5.14,
    },
    Row {
        name: "ML-DSA-87",
        oid: Some(ObjectIdentifier::new_unwrap("2.16.840.1.101.3.4.3.19")),
        params: &dilithium::ML_DSA_87,
        expected_attempts: 3.91,
    },
];

impl Algorithm {
    /// ML-DSA-44, NIST security category 2.
    pub const ML_DSA_44: Self = Self(0);
    /// ML-DSA-65, NIST security category 3. The default.
    pub const ML_DSA_65: Self = Self(1);
    /// ML-DSA-87, NIST security category 5.
    pub const ML_DSA_87: Self = Self(2);

    /// Every algorithm. Later releases may add more.
    pub fn all() -> impl ExactSizeIterator<Item = Self> {
        (0..TABLE.len() as u8).map(Self)
    }

    /// The position in [`Self::all`], for tables in memory. Store the name, never this.
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The name, such as `ML-DSA-65`.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// The bytes that key generation takes.
    pub fn seed_len(self) -> usize {
        dilithium::SEED_BYTES
    }

    /// The bytes of an encoded public key.
    pub fn public_key_len(self) -> usize {
        self.params().public_key_bytes()
    }

    /// The bytes of a signature.
    pub fn signature_len(self) -> usize {
        self.params().signature_bytes()
    }

    /// The mean of [`Attempts::total`](crate::Attempts::total) over many signatures.
    pub fn expected_attempts(self) -> f64 {
        self.row().expected_attempts
    }

    /// The checks that can reject a signing attempt.
    pub fn rejection_reasons(self) -> &'static [Rejection] {
        &Rejection::ALL
    }

    /// Checks, without any cryptography, that the algorithm can sign or verify `input`.
    ///
    /// # Errors
    /// The error that signing or verifying would return for it.
    pub fn check_input(self, input: Input<'_>) -> Result<(), Error> {
        input.check()
    }

    pub(crate) fn params(self) -> &'static Params {
        self.row().params
    }

    pub(crate) fn oid(self) -> Option<ObjectIdentifier> {
        self.row().oid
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
