//! The values that kernels work on.

use crate::field::Q;

/// The number of coefficients in a polynomial.
pub const N: usize = 256;

/// A polynomial in Z_q\[X\]/(X²⁵⁶ + 1). Each kernel states the range that it takes and returns.
#[derive(Clone)]
#[repr(align(64))]
pub struct Poly(pub [i32; N]);

impl Poly {
    /// The zero polynomial.
    pub const ZERO: Self = Self([0; N]);
}

/// A transformed polynomial. Every back end keeps its entries in the order of FIPS 204.
#[derive(Clone)]
#[repr(align(64))]
pub struct NttPoly(pub [i32; N]);

impl NttPoly {
    /// The zero polynomial.
    pub const ZERO: Self = Self([0; N]);
}

/// A polynomial s with coefficients in \[−η, η\], for η ≤ 7, laid out so that each product X⁻ᵉ·s is
/// a window of 128 bytes: byte i has coefficient i in its low four bits and coefficient i + 128 in
/// its high four, each with a bias of η added.
#[derive(Clone)]
#[repr(align(64))]
pub struct SmallPoly([u8; 2 * N + N / 2]);

impl SmallPoly {
    /// A value to be overwritten by [`Self::set`].
    pub const ZERO: Self = Self([0; _]);

    /// Stores `sign`·`poly`.
    pub fn set(&mut self, eta: i32, sign: i8, poly: &Poly) {
        // These are the four quarters of the periodic sequence s ‖ −s, with the bias added.
        let mut biased = [[0; N / 2]; 4];
        let (plus, minus) = biased.as_flattened_mut().split_at_mut(N);
        for ((plus, minus), &coefficient) in plus.iter_mut().zip(minus).zip(&poly.0) {
            let value = (coefficient as i8).wrapping_mul(sign) as u8;
            (*plus, *minus) = ((eta as u8).wrapping_add(value), (eta as u8).wrapping_sub(value));
        }
        for (n, bytes) in self.0.as_chunks_mut::<{ N / 2 }>().0.iter_mut().enumerate() {
            for (i, byte) in bytes.iter_mut().enumerate() {
                *byte = biased[n % 4][i] | biased[(n + 1) % 4][i] << 4;
            }
        }
    }

    /// Returns the product with one of [`Challenge::terms`].
    #[inline(always)]
    pub fn times(&self, term: u16) -> &[u8] {
        &self.0[usize::from(term) % (2 * N)..][..N / 2]
    }

    /// Returns how many products can be summed before a biased coefficient overflows a byte.
    #[inline(always)]
    pub fn terms_per_byte(eta: i32) -> usize {
        usize::from([255u8, 127, 63, 42, 31, 25, 21, 18][eta as usize])
    }
}

/// The challenge c: a few terms ±Xᵖ. It is not secret, so memory addresses may depend on it.
#[derive(Clone)]
pub struct Challenge {
    terms: [u16; Self::MAX_TERMS],
    len: usize,
}

impl Challenge {
    /// The most terms that a challenge has.
    pub const MAX_TERMS: usize = 64;

    /// Term n is at `positions[n]`, and is negative if bit n of `signs` is set.
    pub fn new(positions: &[u8], signs: u64) -> Self {
        let mut terms = [0; Self::MAX_TERMS];
        for (n, (term, &position)) in terms.iter_mut().zip(positions).enumerate() {
            *term = (u16::from(position) | ((signs >> n) as u16 & 1) << 8).wrapping_neg() % 512;
        }
        Self { terms, len: positions.len() }
    }

    /// Returns the terms as exponents e < 512, each standing for X⁻ᵉ. Since X²⁵⁶ = −1, the
    /// exponents also encode the signs.
    #[inline(always)]
    pub fn terms(&self) -> &[u16] {
        &self.terms[..self.len]
    }

    /// Writes c·`scale` as a dense polynomial.
    pub fn expand(&self, scale: i32, out: &mut Poly) {
        *out = Poly::ZERO;
        for &term in self.terms() {
            let exponent = term.wrapping_neg() % 512;
            out.0[usize::from(exponent) % N] = (1 - 2 * i32::from(exponent >> 8)) * scale;
        }
    }
}

/// One hint bit for each coefficient of a polynomial, lowest bit first.
pub type Hints = [u64; N / 64];

/// How a polynomial is written as 256 fields of equal width.
#[derive(Clone, Copy)]
pub struct Encoding {
    bits: u32,
    /// The value that each coefficient is subtracted from, or zero if a field is the coefficient
    /// itself.
    top: i32,
}

impl Encoding {
    /// The field widths that the kernels are compiled for.
    pub const WIDTHS: [usize; 9] = [3, 4, 6, 9, 10, 13, 14, 18, 20];

    /// Each field is the coefficient itself.
    pub const fn unsigned(bits: usize) -> Self {
        Self { bits: bits as u32, top: 0 }
    }

    /// Each field is `top`, which is positive, minus the coefficient.
    pub const fn below(top: i32, bits: usize) -> Self {
        Self { bits: bits as u32, top }
    }

    /// The width of a field: one of [`Self::WIDTHS`].
    pub const fn bits(self) -> usize {
        self.bits as usize
    }

    /// The length of one encoded polynomial in bytes.
    pub const fn bytes(self) -> usize {
        self.bits() * N / 8
    }

    /// Maps a coefficient to its field, or a field to its coefficient.
    #[inline(always)]
    pub const fn convert(self, value: i32) -> i32 {
        let (flip, offset) = self.flip_and_offset();
        (value ^ flip).wrapping_add(offset)
    }

    #[inline(always)]
    pub(crate) const fn flip_and_offset(self) -> (i32, i32) {
        if self.top == 0 { (0, 0) } else { (-1, self.top + 1) }
    }
}

/// The constants of Decompose for one γ₂.
#[derive(Clone, Copy)]
pub struct Rounding {
    /// γ₂: low parts lie in \[−γ₂, γ₂\].
    pub gamma2: i32,
    /// m = (q − 1)/2γ₂: high parts lie in \[0, m).
    pub steps: i32,
    /// For x < q + 2γ₂, ⌊x/2γ₂⌋ = ((x >> 9)·reciprocal) >> 25, and the product fits 31 bits.
    pub(crate) reciprocal: i32,
}

impl Rounding {
    /// Computes the constants for m = `steps`, which is 16 or 44.
    pub const fn new(steps: i32) -> Self {
        let gamma2 = (Q - 1) / (2 * steps);
        Self { gamma2, steps, reciprocal: (1 << 25) / ((2 * gamma2) >> 9) + 1 }
    }

    /// The encoding of the high parts.
    pub const fn encoding(&self) -> Encoding {
        Encoding::unsigned((self.steps - 1).ilog2() as usize + 1)
    }

    /// Returns the high and the low part of `r` mod q, for `r` in (−γ₂, q + γ₂ − 1).
    #[inline(always)]
    pub const fn decompose(&self, r: i32) -> (i32, i32) {
        let r1 = (((r + self.gamma2 - 1) >> 9) * self.reciprocal) >> 25;
        // `wraps` is −1 if r rounds up to q − 1, which counts as high part 0.
        let wraps = (self.steps - 1 - r1) >> 31;
        (r1 & !wraps, r - r1 * 2 * self.gamma2 + wraps)
    }
}
