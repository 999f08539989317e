//! The prime field of ML-DSA, and the constants of its number-theoretic transform.

/// The modulus, 2²³ − 2¹³ + 1.
pub const Q: i32 = 8_380_417;

/// q⁻¹ mod 2³², for Montgomery reduction.
pub const Q_INVERSE: i32 = 58_728_449;
const _: () = assert!(Q.wrapping_mul(Q_INVERSE) == 1);

/// The bound on the output of a forward transform. The input is below q, and each of the eight
/// layers adds a product below 1.01·q.
pub const NTT_BOUND: i32 = 10 * Q;

/// How far a row product may lie outside \[0, q). It is less than any γ₂, so Decompose needs no
/// reduction first.
///
/// An entry that was last multiplied in the layer of span 16 or a later one ends below 8.3·q: at
/// worst 1.04·q, doubled three times. By [`Factor::times`], scaling it errs by under 0.009·q.
pub const SLACK: i32 = Q / 100;

/// The number of entries at the start of each half of a row product that [`SLACK`]'s argument does
/// not cover, because they were last multiplied in an earlier layer. They are reduced to \[0, q).
pub const UNBOUNDED_ENTRIES: usize = 16;

/// The root of unity ζ, of order 512.
const ZETA: i64 = 1753;

/// A constant factor with its precomputed quotient, for modular multiplication without a division
/// (Shoup's method).
#[derive(Clone, Copy)]
pub struct Factor {
    /// The factor, in (−q/2, q/2).
    pub value: i32,
    /// value·2³²/q, rounded to the nearest integer.
    pub quotient: i32,
}

impl Factor {
    const fn new(value: i64) -> Self {
        let q = Q as i64;
        let value = (value + q / 2).rem_euclid(q) - q / 2;
        Self { value: value as i32, quotient: ((value << 32) + q / 2).div_euclid(q) as i32 }
    }

    /// Returns the product with any `a`. It lies in (−e, q + e) for e = |a|·q/2³³ + 1, which is
    /// (−q/4, 5q/4) at worst.
    #[inline(always)]
    pub const fn times(self, a: i32) -> i32 {
        let estimate = ((a as i64 * self.quotient as i64) >> 32) as i32;
        a.wrapping_mul(self.value).wrapping_sub(estimate.wrapping_mul(Q))
    }
}

/// `FORWARD[2ˢ + b]` is the factor of block b in layer s.
pub const FORWARD: [Factor; 256] = layer_factors(ZETA);

/// The inverses of [`FORWARD`].
pub const INVERSE: [Factor; 256] = layer_factors(power(ZETA, 511));

/// The factors for the sums and for the differences of the last inverse layer. Both include
/// 2³²/256, which undoes the Montgomery reduction before the transform and the doublings within it.
pub const INVERSE_LAST: [Factor; 2] =
    [Factor::new(1 << 24), Factor::new((INVERSE[1].value as i64) << 24)];

const fn layer_factors(root: i64) -> [Factor; 256] {
    let mut factors = [Factor::new(0); 256];
    let mut i = 0;
    while i < 256 {
        factors[i] = Factor::new(power(root, (i as u8).reverse_bits() as u32));
        i += 1;
    }
    factors
}

const fn power(mut base: i64, mut exponent: u32) -> i64 {
    let mut result = 1;
    while exponent > 0 {
        if exponent % 2 == 1 {
            result = result * base % Q as i64;
        }
        base = base * base % Q as i64;
        exponent /= 2;
    }
    result
}
