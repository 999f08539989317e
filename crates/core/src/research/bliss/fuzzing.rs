//! Exposes BLISS's entropy coder to the fuzzers. Through `verify` they could not see its result,
//! which is only hashed.

use super::coding::Signature;
use super::params::Set;
use super::sets::GREEDY;

/// z₁, z† and c.
pub type BlissValues = (Vec<i32>, Vec<i32>, Vec<bool>);

/// The coder of one parameter set.
#[derive(Clone, Copy)]
pub struct BlissCode(&'static Set);

impl BlissCode {
    /// Returns the coders of sets 0 to IV.
    pub fn all() -> impl Iterator<Item = Self> {
        GREEDY.iter().map(|params| Self(params.set))
    }

    /// The largest magnitudes of z₁ and of z† that a signer encodes.
    pub fn bounds(self) -> [i64; 2] {
        [self.0.value_bound, self.0.value_bound >> self.0.dropped_bits]
    }

    /// Encodes the values, or returns `None` if the result is too long.
    pub fn encode(self, (z1, dagger, c): BlissValues) -> Option<Vec<u8>> {
        self.0.code.encode(&Signature { z1, dagger, c })
    }

    /// Decodes the values, without checking them against the bounds.
    pub fn decode(self, bytes: &[u8]) -> Option<BlissValues> {
        self.0
            .code
            .decode(self.0.ring.n, bytes)
            .map(|decoded| (decoded.z1, decoded.dagger, decoded.c))
    }
}
