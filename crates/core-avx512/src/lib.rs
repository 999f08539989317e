//! The AVX-512 back end: sixteen 32-bit lanes, and eight Keccak states at once.
//!
//! This back end needs VBMI2, so it runs from Intel's Ice Lake and AMD's Zen 4 on. Earlier
//! processors with AVX-512 lower their clock speed when they run it, so they get the AVX2 back end.
//!
//! This crate is an internal part of `lattisign-core`, and its API may change in any release.
//!
//! # Safety
//! An intrinsic is sound if the processor has its instruction. Only [`Avx512::detect`] creates the
//! token, and a vector can only be created from a token. So a value of either type proves that the
//! instructions are present.

#![cfg(target_arch = "x86_64")]
#![allow(unsafe_code)]

/// Runs intrinsics that touch no memory. The caller must hold a token or a vector.
macro_rules! intrinsics {
    ($($code:tt)*) => {
        // SAFETY: a token or a vector proves that the processor has AVX-512.
        unsafe { $($code)* }
    };
}

mod fields;
mod keccak;
mod vector;

use core::arch::x86_64::__cpuid;
use std::sync::LazyLock;

use lattisign_core_avx2::{Avx2, Interleave, align_stack};
use lattisign_core_simd::keccak::{Block, Blocks, RowBlock, RowDigest, State};
use lattisign_core_simd::{NttPoly, Poly, Simd, ntt};

/// Proof that the processor has AVX-512 F, BW, VL, VBMI, VBMI2 and VNNI, and all that [`Avx2`] proves.
#[derive(Clone, Copy)]
pub struct Avx512(Avx2);

impl Avx512 {
    /// Returns the token, if this processor has the instructions.
    pub fn detect() -> Option<&'static Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vbmi")
            && is_x86_feature_detected!("avx512vbmi2")
            && is_x86_feature_detected!("avx512vnni");
        // The token has no size, so its box allocates nothing.
        Avx2::detect().filter(|_| present).map(|&avx2| &*Box::leak(Box::new(Self(avx2))))
    }
}

impl Simd for Avx512 {
    type Vector = vector::I32x16;

    const KECCAK_LANES: usize = 8;

    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(
            enable = "avx512f,avx512bw,avx512vl,avx512vbmi,avx512vbmi2,avx512vnni,bmi1,bmi2,popcnt"
        )]
        fn with_features<R>(kernel: impl FnOnce() -> R) -> R {
            align_stack();
            kernel()
        }
        // SAFETY: the token proves these features.
        unsafe { with_features(kernel) }
    }

    /// From Zen 5 on, which is family 0x1a, AMD runs as many 512-bit instructions in a cycle as
    /// 256-bit ones. Zen 4 runs half as many, and Intel's processors two thirds.
    fn has_full_width_units(self) -> bool {
        static FAMILY: LazyLock<u32> = LazyLock::new(|| 0xf + (__cpuid(1).eax >> 20 & 0xff));
        *FAMILY >= 0x1a
    }

    fn keccak(self, states: &mut [&mut State]) {
        match states.len() {
            ..=4 => self.enter(
                #[inline(always)]
                || self.0.permute_states(states),
            ),
            _ => self.enter(
                #[inline(always)]
                || self.permute_states(states),
            ),
        }
    }

    fn keccak_absorb(self, states: &mut [&mut State], inputs: &[&[Block]]) {
        self.enter(
            #[inline(always)]
            || self.absorb_into_states(states, inputs),
        );
    }

    fn keccak_squeeze(self, states: &mut [&mut State], outputs: &mut [&mut Blocks]) {
        self.enter(
            #[inline(always)]
            || self.squeeze_states(states, outputs),
        );
    }

    fn keccak_rows(self, lanes: usize, blocks: &[RowBlock], out: &mut RowDigest) {
        self.enter(
            #[inline(always)]
            || self.hash_in_rows(lanes, blocks, out),
        );
    }

    fn forward(self, poly: &Poly, out: &mut NttPoly) {
        self.enter(
            #[inline(always)]
            || ntt::forward::<Self::Vector>(self, poly, out),
        );
    }

    fn product(self, row: &[NttPoly], column: &[NttPoly], out: &mut Poly) {
        self.enter(
            #[inline(always)]
            || ntt::row_product::<Self::Vector>(self, row, column, out),
        );
    }
}
