//! The values that kernels work on.

use crate::field::Q;

/// Coefficients in a polynomial.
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

/// A polynomial s with tiny coefficients, stored as −s ‖ s ‖ −s, so that each product ±Xᵖ·s is a
/// window of 256 bytes.
#[derive(Clone)]
#[repr(align(64))]
pub struct SmallPoly([i8; 3 * N]);

impl SmallPoly {
    /// The zero polynomial.
    pub const ZERO: Self = Self([0; 3 * N]);

    /// Becomes `sign`·`poly`, whose coefficients must fit a byte.
    pub fn set(&mut self, sign: i8, poly: &Poly) {
        for (i, &coefficient) in poly.0.iter().enumerate() {
            let value = (coefficient as i8).wrapping_mul(sign);
            self.0[i] = value.wrapping_neg();
            self.0[N + i] = value;
            self.0[2 * N + i] = value.wrapping_neg();
        }
    }

    /// The product with one of [`Challenge::terms`].
    #[inline(always)]
    pub fn times(&self, term: u16) -> &[i8] {
        &self.0[N - usize::from(term) % N + (usize::from(term) & N)..][..N]
    }
}

/// The challenge c: a few terms ±Xᵖ. It is not secret, so it may choose addresses.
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
            *term = u16::from(position) | ((signs >> n) as u16 & 1) << 8;
        }
        Self { terms, len: positions.len() }
    }

    /// Exponents e < 512, each standing for Xᵉ. As X²⁵⁶ = −1, the upper half is the negative terms.
    #[inline(always)]
    pub fn terms(&self) -> &[u16] {
        &self.terms[..self.len]
    }

    /// Writes c·`scale` out in full.
    pub fn expand(&self, scale: i32, out: &mut Poly) {
        *out = Poly::ZERO;
        for &term in self.terms() {
            out.0[usize::from(term) % N] = (1 - 2 * i32::from(term >> 8)) * scale;
        }
    }
}

/// One hint bit for each coefficient of a polynomial, lowest bit first.
pub type Hints = [u64; N / 64];

/// How a polynomial is written as 256 fields of equal width.
#[derive(Clone, Copy)]
pub struct Encoding {
    /// The width of a field: one of [`Self::WIDTHS`].
    pub bits: usize,
    /// A field is `(coefficient ^ flip) + offset`, and the other way round.
    pub(crate) flip: i32,
    pub(crate) offset: i32,
}

impl Encoding {
    /// The field widths that the kernels are compiled for.
    pub const WIDTHS: [usize; 7] = [3, 4, 6, 10, 13, 18, 20];

    /// Each field is the coefficient itself.
    pub const fn unsigned(bits: usize) -> Self {
        Self { bits, flip: 0, offset: 0 }
    }

    /// Each field is `top` minus the coefficient.
    pub const fn below(top: i32, bits: usize) -> Self {
        Self { bits, flip: -1, offset: top + 1 }
    }

    /// The bytes that one polynomial takes.
    pub const fn bytes(self) -> usize {
        self.bits * N / 8
    }

    /// Maps a coefficient to its field, or a field to its coefficient.
    #[inline(always)]
    pub const fn convert(self, value: i32) -> i32 {
        (value ^ self.flip).wrapping_add(self.offset)
    }
}

/// The constants of Decompose for one γ₂.
#[derive(Clone, Copy)]
pub struct Rounding {
    /// γ₂: low parts lie in \[−γ₂, γ₂\].
    pub gamma2: i32,
    /// m = (q − 1)/2γ₂: high parts lie in \[0, m).
    pub steps: i32,
    /// For x < q + γ₂, ⌊x/2γ₂⌋ = ((x >> 9)·reciprocal) >> 25, and the product fits 31 bits.
    pub reciprocal: i32,
}

impl Rounding {
    /// `steps` is 16 or 44.
    pub const fn new(steps: i32) -> Self {
        let gamma2 = (Q - 1) / (2 * steps);
        Self { gamma2, steps, reciprocal: (1 << 25) / ((2 * gamma2) >> 9) + 1 }
    }
}
