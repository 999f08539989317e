//! Eight 32-bit lanes, in two registers.

use core::arch::aarch64::*;
use core::marker::PhantomData;
use core::ops::{Add, BitAnd, BitXor, Mul, Sub};

use lattisign_core_simd::Vector;

use crate::fields::{self, CHOSEN_LANES, bits_of};
use crate::memory::{Plain, cast, load, store};

/// Eight `i32` lanes, for the back end whose token is `Cpu`.
#[derive(Clone, Copy)]
pub struct I32x8<Cpu>([int32x4_t; 2], PhantomData<Cpu>);

impl<Cpu> I32x8<Cpu> {
    #[inline(always)]
    fn new(bits: impl Plain) -> Self {
        Self(cast(bits), PhantomData)
    }
}

/// Applies an expression to each half of one or two vectors, in whichever type of lane it needs.
macro_rules! halves {
    ($($vector:ident),+ => |$($half:ident),+| $body:expr) => {
        Self::new(neon! {
            [
                { $(let $half = cast($vector.0[0]);)+ $body },
                { $(let $half = cast($vector.0[1]);)+ $body },
            ]
        })
    };
}

macro_rules! binary {
    ($($method:ident: $intrinsic:ident),+) => {$(
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            halves!(self, other => |a, b| $intrinsic(a, b))
        }
    )+};
}

macro_rules! operators {
    ($($operator:ident::$method:ident: $intrinsic:ident),+) => {$(
        impl<Cpu> $operator for I32x8<Cpu> {
            type Output = Self;

            binary!($method: $intrinsic);
        }
    )+};
}

operators!(
    Add::add: vaddq_s32,
    Sub::sub: vsubq_s32,
    Mul::mul: vmulq_s32,
    BitAnd::bitand: vandq_s32,
    BitXor::bitxor: veorq_s32
);

impl<Cpu: Copy> Vector for I32x8<Cpu> {
    type Cpu = Cpu;

    const LANES: usize = 8;

    binary!(min_unsigned: vminq_u32, max: vmaxq_s32, add_bytes: vaddq_u8, sub_bytes: vsubq_u8);

    #[inline(always)]
    fn splat(_: Cpu, value: i32) -> Self {
        Self::new([neon!(vdupq_n_s32(value)); 2])
    }

    #[inline(always)]
    fn load(_: Cpu, values: &[i32]) -> Self {
        Self(load(values), PhantomData)
    }

    #[inline(always)]
    fn store(self, values: &mut [i32]) {
        store(self.0, values);
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        halves!(self => |a| vshlq_s32(a, vdupq_n_s32(-(bits as i32))))
    }

    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        halves!(self => |a| vshlq_s32(a, vdupq_n_s32(bits as i32)))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        halves!(self => |a| vabsq_s32(a))
    }

    #[inline(always)]
    fn less_than(self, other: Self) -> u32 {
        let [low, high] = halves!(self, other => |a, b| vcltq_s32(a, b)).0;
        bits_of(neon!(vuzp1q_u16(cast(low), cast(high)))) as u32
    }

    /// One candidate in a thousand is dropped, so this is rare and need not be fast.
    #[inline(always)]
    fn compress(self, keep: u32) -> Self {
        let lanes: [i32; 8] = cast(self.0);
        Self::new(CHOSEN_LANES[keep as usize % 256].map(|lane| lanes[usize::from(lane) % 8]))
    }

    #[inline(always)]
    fn nibbles_below(_: Cpu, bytes: &[u8], limit: u8, out: &mut [u8]) -> usize {
        let mut count = 0;
        for eight in bytes.as_chunks::<8>().0 {
            neon! {
                let (low, high) = (vand_u8(cast(*eight), vdup_n_u8(15)), vshr_n_u8::<4>(cast(*eight)));
                for nibbles in [vzip1_u8(low, high), vzip2_u8(low, high)] {
                    let keep = bits_of(vcltq_u16(vmovl_u8(nibbles), vdupq_n_u16(limit.into()))) % 256;
                    store(vtbl1_u8(nibbles, cast(CHOSEN_LANES[keep])), &mut out[count..]);
                    count += keep.count_ones() as usize;
                }
            }
        }
        count
    }

    #[inline(always)]
    fn load_bytes(_: Cpu, bytes: &[u8]) -> Self {
        Self(load(bytes), PhantomData)
    }

    #[inline(always)]
    fn drop_nibble(self) -> Self {
        halves!(self => |a| vshrq_n_u16::<4>(a))
    }

    #[inline(always)]
    fn store_bytes(self, bytes: &mut [u8]) {
        store(self.0, bytes);
    }

    #[inline(always)]
    fn widen_bytes(_: Cpu, bytes: &[u8]) -> Self {
        neon! {
            let words = vmovl_u8(load(bytes));
            Self::new([vmovl_u16(vget_low_u16(words)), vmovl_high_u16(words)])
        }
    }

    #[inline(always)]
    fn read_fields<const BITS: usize>(_: Cpu, bytes: &[u8], at: usize) -> Self {
        Self::new(fields::read::<BITS>(bytes, at))
    }

    #[inline(always)]
    fn write_fields<const BITS: usize>(self, bytes: &mut [u8]) {
        fields::write::<BITS>(cast(self.0), bytes);
    }

    #[inline(always)]
    fn write_nibbles(vectors: [Self; 4], bytes: &mut [u8]) {
        neon! {
            let [a, b, c, d] = vectors.map(|Self([low, high], _)| cast(vuzp1q_u16(cast(low), cast(high))));
            let (first, second) = (vuzp1q_u8(a, b), vuzp1q_u8(c, d));
            store(vsliq_n_u8::<4>(vuzp1q_u8(first, second), vuzp2q_u8(first, second)), bytes);
        }
    }
}
