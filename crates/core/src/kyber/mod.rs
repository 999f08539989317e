//! ML-KEM (FIPS 203), Kyber round 3 and its 90s variants: one scheme with three ways of hashing.
//!
//! Hashing takes most of the time, and the longest hashes are serial. Each of those therefore runs
//! in one Keccak lane while the others sample the matrix.

mod encryption;
mod engine;
mod hash;
mod kem;
mod keygen;
mod params;
mod sample;
mod scheme;
#[cfg(test)]
mod tests;
mod workspace;

pub(crate) use params::*;
