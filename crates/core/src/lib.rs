//! Lattice signatures.
