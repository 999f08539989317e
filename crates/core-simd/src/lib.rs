//! The contract between lattisign's schemes and its back ends, and the vector kernels that the
//! SIMD back ends share.
//!
//! A scheme sees only [`Kernels`]. An instruction set implements [`Simd`] and [`Vector`], and a
//! blanket implementation then provides `Kernels`.
//!
//! This crate is an internal part of `lattisign-core`, and its API may change in any release.

#![no_std]

pub mod declassify;
pub mod field;
pub mod keccak;
mod kernels;
pub mod kyber;
mod poly;
mod vector;

pub use kernels::{Kernels, MAX_LANES};
pub use poly::{Challenge, Encoding, Hints, N, NttPoly, Poly, Rounding, SmallPoly};
pub use vector::{Simd, Vector, WideVector, ntt};

/// Whether the kernels were built without optimization, and so take far more stack.
pub const UNOPTIMIZED: bool = cfg!(unoptimized);
