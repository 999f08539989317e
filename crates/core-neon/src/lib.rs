//! The NEON back ends: pairs of four 32-bit lanes, and two Keccak states at once.
//!
//! This crate is an internal part of `lattisign-core`, and its API may change in any release.
//!
//! # Safety
//! An intrinsic is sound if the processor has its instruction. The crate is built only for targets
//! that always have NEON. Only [`Neon::detect`] creates the token that allows the SHA-3 instructions.

#![cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
#![allow(unsafe_code)]

/// Runs intrinsics of NEON that touch no memory.
macro_rules! neon {
    ($($code:tt)*) => {
        // SAFETY: every processor of this target has NEON.
        unsafe { $($code)* }
    };
}

mod fields;
mod keccak;
mod kyber;
mod memory;
mod ntt;
mod transform;
mod vector;

use lattisign_core_simd::keccak::{Block, Blocks, RowBlock, RowDigest, State, permute_one};
use lattisign_core_simd::{NttPoly, Poly, Simd};

pub use kyber::Kyber;

/// With `SHA3`, proof that the processor has the SHA-3 instructions.
#[derive(Clone, Copy)]
pub struct Neon<const SHA3: bool>(());

impl<const SHA3: bool> Neon<SHA3> {
    /// Returns the token, if this processor has the instructions.
    pub fn detect() -> Option<&'static Self> {
        (!SHA3 || std::arch::is_aarch64_feature_detected!("sha3")).then_some(&Self(()))
    }
}

impl<const SHA3: bool> Simd for Neon<SHA3> {
    type Vector = vector::I32x8<Self>;

    const KECCAK_LANES: usize = 2;

    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    fn keccak(self, states: &mut [&mut State]) {
        match states {
            // Without the SHA-3 instructions, half a vector is slower than a general register.
            [state] if !SHA3 => permute_one(state),
            _ => self.permute_states(states),
        }
    }

    fn keccak_absorb(self, states: &mut [&mut State], inputs: &[&[Block]]) {
        self.absorb_into_states(states, inputs);
    }

    fn keccak_squeeze(self, states: &mut [&mut State], outputs: &mut [&mut Blocks]) {
        self.squeeze_states(states, outputs);
    }

    fn keccak_rows(self, lanes: usize, blocks: &[RowBlock], out: &mut RowDigest) {
        self.hash_in_rows(lanes, blocks, out);
    }

    fn forward(self, poly: &Poly, out: &mut NttPoly) {
        ntt::forward(poly, out);
    }

    fn product(self, row: &[NttPoly], column: &[NttPoly], out: &mut Poly) {
        ntt::row_product(row, column, out);
    }
}
