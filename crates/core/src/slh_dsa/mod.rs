//! SLH-DSA (FIPS 205), in its twelve parameter sets.
//!
//! Nearly all of its work is short hashes that do not depend on each other, so every step hashes
//! eight at once. They stay interleaved word by word from a secret seed to a tree's leaves.
//!
//! Indices and digits come from the message's digest and from trees' roots, which a verifier
//! computes too. So they are public, and only the values that are hashed are secret.

mod address;
mod fors;
mod hasher;
mod lanes;
mod message;
mod params;
mod scheme;
mod sha2_lanes;
mod signature;
#[cfg(test)]
mod tests;
mod tree;
mod wots;

pub(crate) use params::SETS;
