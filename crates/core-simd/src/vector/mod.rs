//! Kernels that are generic over a vector type.
//!
//! Every function here is `#[inline(always)]`, and is called through [`Simd::enter`]. A function or
//! closure that is not inlined is compiled without the instruction set, and makes a slow call for
//! each intrinsic. Unoptimized builds do not inline the large functions, because they give every
//! inlined temporary its own stack slot, and a transform would need a megabyte of stack.

mod dispatch;
mod halves;
pub mod ntt;
mod packing;
mod rounding;
mod sampling;
mod sparse;

use core::ops::{Add, BitAnd, BitXor, Mul, Sub};

use crate::keccak::{Block, Blocks, RowBlock, RowDigest, State};
use crate::{NttPoly, Poly};

/// Proof that the processor has an instruction set.
pub trait Simd: Copy + Sync {
    /// The set's widest vector.
    type Vector: Vector<Cpu = Self>;

    /// The most states that [`Self::keccak`] takes.
    const KECCAK_LANES: usize;

    /// Runs `kernel`, which must be `#[inline(always)]`, compiled for the instruction set.
    fn enter<R>(self, kernel: impl FnOnce() -> R) -> R;

    /// Implements [`Kernels::idle_lanes_are_free`](crate::Kernels::idle_lanes_are_free).
    fn has_full_width_units(self) -> bool {
        false
    }

    /// Permutes one or more states.
    fn keccak(self, states: &mut [&mut State]);

    /// Implements [`Kernels::absorb`](crate::Kernels::absorb).
    fn keccak_absorb(self, states: &mut [&mut State], inputs: &[&[Block]]);

    /// Implements [`Kernels::squeeze`](crate::Kernels::squeeze).
    fn keccak_squeeze(self, states: &mut [&mut State], outputs: &mut [&mut Blocks]);

    /// Implements [`Kernels::hash_rows`](crate::Kernels::hash_rows).
    fn keccak_rows(self, lanes: usize, blocks: &[RowBlock], out: &mut RowDigest);

    /// Implements [`Kernels::ntt`](crate::Kernels::ntt).
    fn forward(self, poly: &Poly, out: &mut NttPoly);

    /// Implements [`Kernels::row_product`](crate::Kernels::row_product).
    fn product(self, row: &[NttPoly], column: &[NttPoly], out: &mut Poly);
}

/// Eight or sixteen `i32` lanes, with wrapping arithmetic. Only a [`Simd`] token can make one.
///
/// Loads and stores use the start of their slice, and panic if it is too short.
pub trait Vector:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + BitAnd<Output = Self>
    + BitXor<Output = Self>
{
    /// The token of the instruction set.
    type Cpu: Copy;

    /// The number of lanes.
    const LANES: usize;

    /// Puts the same value in every lane.
    fn splat(cpu: Self::Cpu, value: i32) -> Self;
    /// Loads `LANES` values.
    fn load(cpu: Self::Cpu, values: &[i32]) -> Self;
    /// Stores `LANES` values.
    fn store(self, values: &mut [i32]);

    /// Shifts right, keeping the sign.
    fn shift_right(self, bits: u32) -> Self;
    /// Shifts left.
    fn shift_left(self, bits: u32) -> Self;
    /// Returns the absolute value of each lane.
    fn abs(self) -> Self;
    /// Returns the smaller value in each lane, compared as unsigned.
    fn min_unsigned(self, other: Self) -> Self;
    /// Returns the larger value in each lane.
    fn max(self, other: Self) -> Self;
    /// Returns one bit for each lane, set where `self < other`.
    fn less_than(self, other: Self) -> u32;
    /// Moves the lanes whose bit is set in `keep` to the front. A memory address may depend on
    /// `keep`.
    fn compress(self, keep: u32) -> Self;
    /// Writes the nibbles of `bytes` that are below `limit` to `out`, one to a byte, and counts
    /// them. `bytes` is a multiple of 8 long, and `out` has 64 spare bytes. Memory addresses may
    /// depend on which nibbles are dropped.
    fn nibbles_below(cpu: Self::Cpu, bytes: &[u8], limit: u8, out: &mut [u8]) -> usize;

    /// Loads 4·`LANES` bytes as they are.
    fn load_bytes(cpu: Self::Cpu, bytes: &[u8]) -> Self;
    /// Adds 8-bit lanes.
    fn add_bytes(self, other: Self) -> Self;
    /// Subtracts 8-bit lanes.
    fn sub_bytes(self, other: Self) -> Self;
    /// Shifts 16-bit lanes right by four bits, filling with zeros.
    fn drop_nibble(self) -> Self;
    /// Stores 4·`LANES` bytes.
    fn store_bytes(self, bytes: &mut [u8]);
    /// Loads `LANES` bytes, one to a lane.
    fn widen_bytes(cpu: Self::Cpu, bytes: &[u8]) -> Self;

    /// Reads `LANES` little-endian fields of at most 24 bits from byte `at` on. A lane's bits above
    /// its field, and fields past the end of `bytes`, are arbitrary. `bytes` is 16 long at least.
    fn read_fields<const BITS: usize>(cpu: Self::Cpu, bytes: &[u8], at: usize) -> Self;
    /// Writes `LANES` fields of 3 to 20 bits, and nothing past them. Each lane must fit its field.
    fn write_fields<const BITS: usize>(self, bytes: &mut [u8]);
    /// Writes the low four bits of each lane, which is below 256, in 2·`LANES` bytes.
    fn write_nibbles(vectors: [Self; 4], bytes: &mut [u8]);
}

/// What the transforms in [`ntt`] need. These suit x86, which multiplies even and odd lanes apart.
pub trait WideVector: Vector {
    /// Returns `self`, with no instruction. The compiler keeps these calls in their order, so they
    /// stop it from rearranging interleaved dependency chains into one chain after another.
    fn in_order(self) -> Self;

    /// Multiplies the signed 16-bit halves of each lane, and adds the two products.
    fn dot_halves(self, other: Self) -> Self;
    /// Computes `self + a.dot_halves(b)`, which is one instruction on some processors.
    #[inline(always)]
    fn add_dot_halves(self, a: Self, b: Self) -> Self {
        self + a.dot_halves(b)
    }
    /// Returns the signed 64-bit products of the even lanes.
    fn mul_wide(self, other: Self) -> Self;
    /// Adds 64-bit lanes.
    fn add_wide(self, other: Self) -> Self;
    /// Copies each odd lane to the even lane below it.
    fn odd_lanes(self) -> Self;
    /// Returns the high halves of two vectors of 64-bit lanes, interleaved.
    fn high_halves(even: Self, odd: Self) -> Self;
    /// Returns the high halves of the 64-bit lanes of `a`, then those of `b`.
    fn all_high_halves(a: Self, b: Self) -> Self;

    /// Swaps the odd blocks of `a` with the even blocks of `b`. A block is 1, 2, … `LANES`/2 lanes.
    fn swap_blocks<const BLOCK: usize>(a: Self, b: Self) -> (Self, Self);
    /// Interleaves the lanes as a₀ b₀ a₁ b₁ …, across two vectors.
    fn zip(a: Self, b: Self) -> (Self, Self);
}

/// Maps (−q, q) to \[0, q).
#[inline(always)]
fn add_if_negative<V: Vector>(value: V, q: V) -> V {
    value.min_unsigned(value + q)
}

/// Maps \[0, 2q) to \[0, q).
#[inline(always)]
fn conditional_subtract<V: Vector>(value: V, q: V) -> V {
    value.min_unsigned(value - q)
}
