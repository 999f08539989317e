//! Eight 32-bit lanes.

use core::arch::asm;
use core::arch::x86_64::*;
use core::ops::{Add, BitAnd, BitXor, Mul, Sub};

use lattisign_core_simd::{Vector, WideVector};

use crate::macros::intrinsics;
use crate::{Avx2, binary, compress, fields, operators};

/// Eight `i32` lanes. A value of this type proves that the processor has AVX2.
#[derive(Clone, Copy)]
pub struct I32x8(__m256i);

operators!(I32x8:
    Add::add: _mm256_add_epi32,
    Sub::sub: _mm256_sub_epi32,
    Mul::mul: _mm256_mullo_epi32,
    BitAnd::bitand: _mm256_and_si256,
    BitXor::bitxor: _mm256_xor_si256
);

impl Vector for I32x8 {
    type Cpu = Avx2;

    const LANES: usize = 8;

    binary!(
        min_unsigned: _mm256_min_epu32,
        max: _mm256_max_epi32,
        add_bytes: _mm256_add_epi8,
        sub_bytes: _mm256_sub_epi8
    );

    #[inline(always)]
    fn splat(_: Avx2, value: i32) -> Self {
        Self(intrinsics!(_mm256_set1_epi32(value)))
    }

    #[inline(always)]
    fn load(_: Avx2, values: &[i32]) -> Self {
        // SAFETY: the token proves AVX2, and the slice is cut to the 32 bytes that are read.
        Self(unsafe { _mm256_loadu_si256(values[..8].as_ptr().cast()) })
    }

    #[inline(always)]
    fn store(self, values: &mut [i32]) {
        // SAFETY: the vector proves AVX2, and the slice is cut to the 32 bytes that are written.
        unsafe { _mm256_storeu_si256(values[..8].as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        Self(intrinsics!(_mm256_srav_epi32(self.0, _mm256_set1_epi32(bits as i32))))
    }

    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        Self(intrinsics!(_mm256_sllv_epi32(self.0, _mm256_set1_epi32(bits as i32))))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(intrinsics!(_mm256_abs_epi32(self.0)))
    }

    #[inline(always)]
    fn less_than(self, other: Self) -> u32 {
        intrinsics!(_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpgt_epi32(other.0, self.0))))
            as u32
    }

    #[inline(always)]
    fn compress(self, keep: u32) -> Self {
        Self(intrinsics! {
            let lanes = _mm256_cvtepu8_epi32(compress::kept_lanes(keep as u8));
            _mm256_permutevar8x32_epi32(self.0, lanes)
        })
    }

    #[inline(always)]
    fn nibbles_below(_: Avx2, bytes: &[u8], limit: u8, out: &mut [u8]) -> usize {
        // SAFETY: the token proves the function's features.
        unsafe { compress::nibbles_below(bytes, limit, out) }
    }

    #[inline(always)]
    fn drop_nibble(self) -> Self {
        Self(intrinsics!(_mm256_srli_epi16::<4>(self.0)))
    }

    #[inline(always)]
    fn load_bytes(_: Avx2, bytes: &[u8]) -> Self {
        // SAFETY: the token proves AVX2, and the slice is cut to the 32 bytes that are read.
        Self(unsafe { _mm256_loadu_si256(bytes[..32].as_ptr().cast()) })
    }

    #[inline(always)]
    fn store_bytes(self, bytes: &mut [u8]) {
        // SAFETY: the vector proves AVX2, and the slice is cut to the 32 bytes that are written.
        unsafe { _mm256_storeu_si256(bytes[..32].as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    fn widen_bytes(_: Avx2, bytes: &[u8]) -> Self {
        // SAFETY: the token proves AVX2, and the slice is cut to the 8 bytes that are read.
        Self(unsafe { _mm256_cvtepu8_epi32(_mm_loadl_epi64(bytes[..8].as_ptr().cast())) })
    }

    #[inline(always)]
    fn read_fields<const BITS: usize>(_: Avx2, bytes: &[u8], at: usize) -> Self {
        // SAFETY: the token proves AVX2.
        Self(unsafe { fields::read::<BITS>(bytes, at) })
    }

    #[inline(always)]
    fn write_fields<const BITS: usize>(self, bytes: &mut [u8]) {
        // SAFETY: the vector proves AVX2.
        unsafe { fields::write::<BITS>(self.0, bytes) }
    }

    #[inline(always)]
    fn write_nibbles([a, b, c, d]: [Self; 4], bytes: &mut [u8]) {
        // SAFETY: a vector proves AVX2.
        unsafe { fields::write_nibbles([a.0, b.0, c.0, d.0], bytes) }
    }
}

impl WideVector for I32x8 {
    binary!(dot_halves: _mm256_madd_epi16, mul_wide: _mm256_mul_epi32, add_wide: _mm256_add_epi64);

    #[inline(always)]
    fn in_order(self) -> Self {
        #[inline]
        #[target_feature(enable = "avx2")]
        fn barrier(mut vector: __m256i) -> __m256i {
            // SAFETY: the assembly is only a comment.
            unsafe {
                asm!("/* {} */", inout(ymm_reg) vector, options(nomem, nostack, preserves_flags))
            };
            vector
        }
        Self(intrinsics!(barrier(self.0)))
    }

    #[inline(always)]
    fn odd_lanes(self) -> Self {
        Self(intrinsics!(_mm256_shuffle_epi32::<0b11_11_01_01>(self.0)))
    }

    #[inline(always)]
    fn high_halves(even: Self, odd: Self) -> Self {
        Self(intrinsics!(_mm256_blend_epi32::<0xaa>(even.odd_lanes().0, odd.0)))
    }

    #[inline(always)]
    fn all_high_halves(a: Self, b: Self) -> Self {
        Self(intrinsics! {
            let (a, b) = (_mm256_castsi256_ps(a.0), _mm256_castsi256_ps(b.0));
            let by_half = _mm256_castps_si256(_mm256_shuffle_ps::<0b11_01_11_01>(a, b));
            _mm256_permute4x64_epi64::<0b11_01_10_00>(by_half)
        })
    }

    #[inline(always)]
    fn swap_blocks<const BLOCK: usize>(Self(a): Self, Self(b): Self) -> (Self, Self) {
        let (a, b) = intrinsics! {
            match BLOCK {
                4 => (_mm256_permute2x128_si256::<0x20>(a, b), _mm256_permute2x128_si256::<0x31>(a, b)),
                2 => (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)),
                _ => (
                    _mm256_blend_epi32::<0xaa>(a, _mm256_slli_epi64::<32>(b)),
                    _mm256_blend_epi32::<0xaa>(_mm256_srli_epi64::<32>(a), b),
                ),
            }
        };
        (Self(a), Self(b))
    }

    #[inline(always)]
    fn zip(Self(a): Self, Self(b): Self) -> (Self, Self) {
        let (low, high) = intrinsics!((_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)));
        Self::swap_blocks::<4>(Self(low), Self(high))
    }
}
