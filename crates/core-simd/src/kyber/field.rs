//! The field of 3329 elements, and the constants of its transform.

use crate::N;

/// The modulus.
pub const Q: i16 = 3329;

/// q⁻¹ modulo 2¹⁶.
pub const Q_INVERSE: i16 = -3327;

/// 2¹⁵/q, rounded. For any 16-bit x, x − q·round(x·`RECIPROCAL`/2¹⁵) is within 0.66·q of zero.
pub const RECIPROCAL: i16 = 10;

/// 2¹⁶/128. In a multiplier it cancels both the Montgomery reduction of a product and the factor
/// that the inverse transform leaves, so neither needs a pass of its own.
pub const SCALE: Factor = Factor::new(512);

/// Cancels the part of [`SCALE`] that is meant for the inverse transform, in a product that stays
/// in the NTT domain.
pub const UNSCALE: Factor = Factor::new(128);

/// Entry 2ˢ + b is the factor of block b in layer s of the forward transform.
pub const FORWARD: [Factor; N / 2] = twiddles(ZETA);

/// The inverses of [`FORWARD`].
pub const INVERSE: [Factor; N / 2] = twiddles(power(ZETA, N - 1));

/// For each pair of entries, whose modulus is X² − g, the factor [`SCALE`]·g.
pub const SCALED_ROOTS: [Factor; N / 2] = {
    let mut factors = [SCALE; N / 2];
    let mut i = 0;
    while i < N / 2 {
        factors[i] = Factor::new(512 * power(ZETA, 2 * reversed(i) + 1) % Q as i32);
        i += 1;
    }
    factors
};

const ZETA: i32 = 17;

/// A constant, ready for Montgomery multiplication.
#[derive(Clone, Copy)]
pub struct Factor {
    /// The constant times 2¹⁶, in (−q/2, q/2).
    pub value: i16,
    /// `value`·q⁻¹ modulo 2¹⁶.
    pub value_times_q_inverse: i16,
}

impl Factor {
    const fn new(constant: i32) -> Self {
        let half = Q as i32 / 2;
        let value = (((constant << 16) + half) % Q as i32 - half) as i16;
        Self { value, value_times_q_inverse: value.wrapping_mul(Q_INVERSE) }
    }

    /// Returns the product modulo q, at most 1665 + |x|/39 in magnitude.
    #[inline(always)]
    pub const fn times(self, x: i16) -> i16 {
        high_product(x, self.value)
            .wrapping_sub(high_product(x.wrapping_mul(self.value_times_q_inverse), Q))
    }
}

/// Returns the upper 16 bits of a product.
#[inline(always)]
pub const fn high_product(a: i16, b: i16) -> i16 {
    ((a as i32).wrapping_mul(b as i32) >> 16) as i16
}

const fn twiddles(root: i32) -> [Factor; N / 2] {
    let mut factors = [SCALE; N / 2];
    let mut i = 0;
    while i < N / 2 {
        factors[i] = Factor::new(power(root, reversed(i)));
        i += 1;
    }
    factors
}

const fn reversed(seven_bits: usize) -> usize {
    (seven_bits as u8).reverse_bits() as usize >> 1
}

const fn power(base: i32, mut exponent: usize) -> i32 {
    let mut result = 1;
    while exponent > 0 {
        (result, exponent) = (result * base % Q as i32, exponent - 1);
    }
    result
}
