//! The AVX2 back end: eight 32-bit lanes, and four Keccak states at once.
//!
//! This crate is an internal part of `lattisign-core`, and its API may change in any release.
//!
//! # Safety
//! An intrinsic is sound where the processor has AVX2. Only [`Avx2::detect`] makes the token, and
//! only the token makes a vector, so holding either is the proof.

#![cfg(target_arch = "x86_64")]
#![allow(unsafe_code)]

mod compress;
mod fields;
mod interleaved;
mod keccak;
mod kyber;
mod macros;
mod vector;

use lattisign_core_simd::Simd;
use lattisign_core_simd::keccak::{Block, Blocks, State, permute_one};

pub use interleaved::Interleave;

/// Proof that the processor has AVX2, BMI1, BMI2 and POPCNT.
#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    /// The token, if this processor has the instructions.
    pub fn detect() -> Option<&'static Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt");
        present.then_some(&Self(()))
    }
}

/// Makes the calling function align its frame to a cache line. The compiler decides that before it
/// knows that it will spill vectors, so they would straddle lines, or not, by the caller's luck.
#[inline(always)]
pub fn align_stack() {
    #[repr(align(64))]
    struct Line(#[expect(dead_code, reason = "only its address matters")] u8);
    core::hint::black_box(&core::mem::MaybeUninit::<Line>::uninit());
}

impl Simd for Avx2 {
    type Vector = vector::I32x8;

    const KECCAK_LANES: usize = 4;

    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn with_features<R>(kernel: impl FnOnce() -> R) -> R {
            align_stack();
            kernel()
        }
        // SAFETY: the token proves these features.
        unsafe { with_features(kernel) }
    }

    fn keccak(self, states: &mut [&mut State]) {
        match states {
            [state] => self.enter(
                #[inline(always)]
                || permute_one(state),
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
}
