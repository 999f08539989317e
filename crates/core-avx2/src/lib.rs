//! The AVX2 back end: eight 32-bit lanes, and four Keccak states at once.
//!
//! This crate is an internal part of `lattisign-core`, and its API may change in any release.
//!
//! # Safety
//! An intrinsic is sound if the processor has AVX2. Only [`Avx2::detect`] creates the token, and a
//! vector can only be created from a token. So a value of either type proves that AVX2 is present.

#![cfg(target_arch = "x86_64")]
#![allow(unsafe_code)]

mod compress;
mod fields;
mod interleaved;
mod keccak;
mod kyber;
mod macros;
mod simd;
mod vector;

pub use interleaved::Interleave;

/// Proof that the processor has AVX2, BMI1, BMI2 and POPCNT.
#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    /// Returns the token, if this processor has the instructions.
    pub fn detect() -> Option<&'static Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt");
        present.then_some(&Self(()))
    }
}

/// Makes the calling function align its stack frame to a cache line. The compiler chooses the
/// alignment before it knows that it will spill vectors. Without this call, whether the spills
/// straddle cache lines would depend on the caller.
#[inline(always)]
pub fn align_stack() {
    #[repr(align(64))]
    struct Line(#[expect(dead_code, reason = "only its address matters")] u8);
    core::hint::black_box(&core::mem::MaybeUninit::<Line>::uninit());
}
