//! Sixteen 32-bit lanes.

use core::arch::asm;
use core::arch::x86_64::*;
use core::ops::{Add, BitAnd, BitXor, Mul, Sub};

use lattisign_core_avx2::{binary, operators};
use lattisign_core_simd::{Vector, WideVector};

use crate::{Avx512, fields};

/// Sixteen `i32` lanes. A value of this type proves that the processor has AVX-512.
#[derive(Clone, Copy)]
pub struct I32x16(__m512i);

operators!(I32x16:
    Add::add: _mm512_add_epi32,
    Sub::sub: _mm512_sub_epi32,
    Mul::mul: _mm512_mullo_epi32,
    BitAnd::bitand: _mm512_and_si512,
    BitXor::bitxor: _mm512_xor_si512
);

/// Lane i of the result is lane `$source` of `$a` ‖ `$b`, where `$source` is constant given i.
macro_rules! select {
    ($a:ident, $b:ident, |$i:ident| $source:expr) => {{
        let sources = const {
            let (mut sources, mut $i) = ([0; 16], 0);
            while $i < 16 {
                sources[$i] = $source as i32;
                $i += 1;
            }
            sources
        };
        // SAFETY: a vector proves AVX-512, and `sources` has the 64 bytes that are read.
        I32x16(unsafe {
            _mm512_permutex2var_epi32($a.0, _mm512_loadu_epi32(sources.as_ptr()), $b.0)
        })
    }};
}

impl Vector for I32x16 {
    type Cpu = Avx512;

    const LANES: usize = 16;

    binary!(
        min_unsigned: _mm512_min_epu32,
        max: _mm512_max_epi32,
        add_bytes: _mm512_add_epi8,
        sub_bytes: _mm512_sub_epi8
    );

    #[inline(always)]
    fn splat(_: Avx512, value: i32) -> Self {
        Self(intrinsics!(_mm512_set1_epi32(value)))
    }

    #[inline(always)]
    fn load(_: Avx512, values: &[i32]) -> Self {
        // SAFETY: the token proves AVX-512, and the slice is cut to the 64 bytes that are read.
        Self(unsafe { _mm512_loadu_epi32(values[..16].as_ptr()) })
    }

    #[inline(always)]
    fn store(self, values: &mut [i32]) {
        // SAFETY: the vector proves AVX-512, and the slice is cut to the 64 bytes that are written.
        unsafe { _mm512_storeu_epi32(values[..16].as_mut_ptr(), self.0) }
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        Self(intrinsics!(_mm512_srav_epi32(self.0, _mm512_set1_epi32(bits as i32))))
    }

    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        Self(intrinsics!(_mm512_sllv_epi32(self.0, _mm512_set1_epi32(bits as i32))))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self(intrinsics!(_mm512_abs_epi32(self.0)))
    }

    #[inline(always)]
    fn less_than(self, other: Self) -> u32 {
        intrinsics!(_mm512_cmplt_epi32_mask(self.0, other.0)).into()
    }

    #[inline(always)]
    fn compress(self, keep: u32) -> Self {
        // This uses the merging form of the instruction, because the zeroing form has a false
        // dependency on its destination register on Zen 4 and 5.
        Self(intrinsics!(_mm512_mask_compress_epi32(self.0, keep as u16, self.0)))
    }

    #[inline(always)]
    fn nibbles_below(_: Avx512, bytes: &[u8], limit: u8, out: &mut [u8]) -> usize {
        let mut count = 0;
        for chunk in bytes.chunks(32) {
            let present = u64::MAX >> (64 - 2 * chunk.len());
            let target = out[count..count + 64].as_mut_ptr();
            // SAFETY: the token proves AVX-512. The load's mask covers only the chunk, and the
            // target has the 64 bytes that are written.
            unsafe {
                let loaded =
                    _mm256_maskz_loadu_epi8(u32::MAX >> (32 - chunk.len()), chunk.as_ptr().cast());
                let words = _mm512_cvtepu8_epi16(loaded);
                let spread = _mm512_or_si512(words, _mm512_slli_epi16::<4>(words));
                let nibbles = _mm512_and_si512(spread, _mm512_set1_epi8(15));
                let keep =
                    _mm512_mask_cmplt_epu8_mask(present, nibbles, _mm512_set1_epi8(limit as i8));
                _mm512_storeu_epi8(
                    target.cast(),
                    _mm512_mask_compress_epi8(nibbles, keep, nibbles),
                );
                count += keep.count_ones() as usize;
            }
        }
        count
    }

    #[inline(always)]
    fn drop_nibble(self) -> Self {
        Self(intrinsics!(_mm512_srli_epi16::<4>(self.0)))
    }

    #[inline(always)]
    fn load_bytes(_: Avx512, bytes: &[u8]) -> Self {
        // SAFETY: the token proves AVX-512, and the slice is cut to the 64 bytes that are read.
        Self(unsafe { _mm512_loadu_epi8(bytes[..64].as_ptr().cast()) })
    }

    #[inline(always)]
    fn store_bytes(self, bytes: &mut [u8]) {
        // SAFETY: the vector proves AVX-512, and the slice is cut to the 64 bytes that are written.
        unsafe { _mm512_storeu_epi8(bytes[..64].as_mut_ptr().cast(), self.0) }
    }

    #[inline(always)]
    fn widen_bytes(_: Avx512, bytes: &[u8]) -> Self {
        // SAFETY: the token proves AVX-512, and the slice is cut to the 16 bytes that are read.
        Self(unsafe { _mm512_cvtepu8_epi32(_mm_loadu_epi8(bytes[..16].as_ptr().cast())) })
    }

    #[inline(always)]
    fn read_fields<const BITS: usize>(_: Avx512, bytes: &[u8], at: usize) -> Self {
        // SAFETY: the token proves the function's features.
        Self(unsafe { fields::read::<BITS>(bytes, at) })
    }

    #[inline(always)]
    fn write_fields<const BITS: usize>(self, bytes: &mut [u8]) {
        // SAFETY: the vector proves the function's features.
        unsafe { fields::write::<BITS>(self.0, bytes) }
    }

    #[inline(always)]
    fn write_nibbles([a, b, c, d]: [Self; 4], bytes: &mut [u8]) {
        // SAFETY: a vector proves the function's features.
        unsafe { fields::write_nibbles([a.0, b.0, c.0, d.0], bytes) }
    }
}

impl WideVector for I32x16 {
    binary!(dot_halves: _mm512_madd_epi16, mul_wide: _mm512_mul_epi32, add_wide: _mm512_add_epi64);

    #[inline(always)]
    fn add_dot_halves(self, a: Self, b: Self) -> Self {
        Self(intrinsics!(_mm512_dpwssd_epi32(self.0, a.0, b.0)))
    }

    #[inline(always)]
    fn in_order(self) -> Self {
        #[inline]
        #[target_feature(enable = "avx512f")]
        fn barrier(mut vector: __m512i) -> __m512i {
            // SAFETY: the assembly is only a comment.
            unsafe {
                asm!("/* {} */", inout(zmm_reg) vector, options(nomem, nostack, preserves_flags))
            };
            vector
        }
        Self(intrinsics!(barrier(self.0)))
    }

    #[inline(always)]
    fn odd_lanes(self) -> Self {
        Self(intrinsics!(_mm512_shuffle_epi32::<_MM_PERM_DDBB>(self.0)))
    }

    #[inline(always)]
    fn high_halves(even: Self, odd: Self) -> Self {
        Self(intrinsics!(_mm512_mask_shuffle_epi32::<_MM_PERM_DDBB>(odd.0, 0x5555, even.0)))
    }

    #[inline(always)]
    fn all_high_halves(a: Self, b: Self) -> Self {
        select!(a, b, |i| 2 * i + 1)
    }

    #[inline(always)]
    fn swap_blocks<const BLOCK: usize>(a: Self, b: Self) -> (Self, Self) {
        (
            select!(a, b, |i| if i & BLOCK == 0 { i } else { 16 + i - BLOCK }),
            select!(a, b, |i| if i & BLOCK == 0 { i + BLOCK } else { 16 + i }),
        )
    }

    #[inline(always)]
    fn zip(a: Self, b: Self) -> (Self, Self) {
        (select!(a, b, |i| i % 2 * 16 + i / 2), select!(a, b, |i| i % 2 * 16 + i / 2 + 8))
    }
}
