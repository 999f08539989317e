//! The contract between ML-KEM or Kyber and a back end: arithmetic modulo 3329 in 16-bit lanes.

pub mod field;

use crate::N;

/// A polynomial in Z_q\[X\]/(X²⁵⁶ + 1). Each kernel states the range that it takes and returns.
#[derive(Clone)]
#[repr(align(64))]
pub struct Poly(pub [i16; N]);

impl Poly {
    /// The zero polynomial.
    pub const ZERO: Self = Self([0; N]);
}

/// A transformed polynomial, in the order of FIPS 203. Its entries are always in \[0, 2¹²).
#[derive(Clone)]
#[repr(align(64))]
pub struct NttPoly(pub [i16; N]);

impl NttPoly {
    /// The zero polynomial.
    pub const ZERO: Self = Self([0; N]);

    /// The length of the encoding in bytes.
    pub const BYTES: usize = 12 * N / 8;
}

/// A transformed polynomial b, laid out so that each entry of a ∘ b is one dot product of pairs.
///
/// Entries carry the factor [`field::SCALE`], and are at most 1769 in magnitude.
#[derive(Clone)]
#[repr(align(64))]
pub struct Multiplier {
    /// The pairs (b₀, g·b₁), which give a product's even entries.
    pub even: [i16; N],
    /// The pairs (b₁, b₀), which give its odd entries.
    pub odd: [i16; N],
}

impl Multiplier {
    /// The zero polynomial.
    pub const ZERO: Self = Self { even: [0; N], odd: [0; N] };
}

/// The most terms in a row of a matrix product.
pub const MAX_RANK: usize = 4;

/// The most bytes that [`Kernels::sample_uniform`] takes at once: a block of SHAKE128.
pub const MAX_UNIFORM_BYTES: usize = 168;

/// The operations that a back end provides.
///
/// Every back end returns the same bits for the same input. No kernel branches on a coefficient,
/// divides one or takes an address from one, except [`Self::sample_uniform`].
pub trait Kernels: Sync {
    /// Computes the forward transform. Takes (−q, q), and returns \[0, q).
    fn ntt(&self, poly: &Poly, out: &mut NttPoly);

    /// Rearranges `poly` into the form that the row products take.
    fn prepare(&self, poly: &NttPoly, out: &mut Multiplier);

    /// Adds NTT⁻¹(Σ `row[j]` ∘ `column[j]`) to `sum`, for at most [`MAX_RANK`] terms. Takes `sum`
    /// in (−q, q), and leaves it in \[0, q).
    fn add_row_product(&self, row: &[NttPoly], column: &[Multiplier], sum: &mut Poly);

    /// Adds the same sum as [`Self::add_row_product`], but stays in the NTT domain.
    fn add_transformed_row_product(
        &self,
        row: &[NttPoly],
        column: &[Multiplier],
        sum: &mut NttPoly,
    );

    /// Writes twelve bits for each entry.
    fn pack(&self, poly: &NttPoly, out: &mut [u8; NttPoly::BYTES]);

    /// Reads twelve bits for each entry, with no reduction.
    fn unpack(&self, bytes: &[u8; NttPoly::BYTES], out: &mut NttPoly);

    /// Rounds coefficients in \[0, q) to 1, 4, 5, 10 or 11 `bits`, and writes 32·`bits` bytes.
    fn compress(&self, bits: usize, poly: &Poly, out: &mut [u8]);

    /// Reads what [`Self::compress`] writes, and returns \[0, q).
    fn decompress(&self, bits: usize, bytes: &[u8], out: &mut Poly);

    /// Appends the 12-bit candidates of `bytes` that are below q to the first `filled` entries of
    /// `out`, and returns the new count, at most 256. Later entries may be overwritten. `bytes` is
    /// a multiple of 24 long, and [`MAX_UNIFORM_BYTES`] at most. Timing shows what was dropped.
    fn sample_uniform(&self, bytes: &[u8], out: &mut NttPoly, filled: usize) -> usize;

    /// Samples the centred binomial distribution on \[−η, η\] from 64·η `bytes`. η is 2 or 3.
    fn sample_noise(&self, eta: usize, bytes: &[u8], out: &mut Poly);
}
