//! Multiplication by a constant modulo q in 16-bit halves, for the transforms on x86.
//!
//! x86 has no instruction for the high half of a 32-bit product, but one instruction multiplies
//! two pairs of 16-bit halves and adds the results. Three of those replace the four wide
//! multiplications and three shuffles of [`Factor::times`].
//!
//! That instruction reads a low half as signed. Flipping its top bit first makes the two halves
//! stand for the number minus 2¹⁵, so each product is off by a constant. The transforms are linear,
//! so those constants add up to one fixed polynomial: the result for an input of zero.

use crate::field::{self, Factor, Q};
use crate::{N, Poly};

/// The top bit of a low half.
pub(super) const SIGN: i32 = 1 << 15;

/// The weights that multiply a number by 2⁷: that of its high half is 2²³ mod q.
pub(super) const FOLD: i32 = pair(1 << 7, (1 << 23) - Q);

/// A factor w and w·2¹⁶ mod q, for the low and the high half of a number. Each is written as
/// 2⁷·`high` + `low`, where `high` is also its quotient by q, scaled by 2¹⁶.
#[derive(Clone, Copy)]
pub(super) struct SplitFactor {
    pub(super) high: i32,
    pub(super) low: i32,
}

impl SplitFactor {
    const fn new(factor: Factor) -> Self {
        let values = [factor.value, centered((factor.value as i64) << 16)];
        let highs = [scaled_quotient(values[0]), scaled_quotient(values[1])];
        Self {
            high: pair(highs[0], highs[1]),
            low: pair(values[0] - (highs[0] << 7), values[1] - (highs[1] << 7)),
        }
    }

    /// Returns a number that is congruent to (`a` − 2¹⁵)·w − 2²².
    ///
    /// The fold takes the high half of the first product times q from the result, and that half is
    /// the quotient to within 1/4 + |a|/2³³. So the magnitude is below (0.751 + |a|/2³³)·q.
    const fn times(self, a: i32) -> i32 {
        dot(a ^ SIGN, self.low) + dot(dot(a ^ SIGN, self.high) ^ SIGN, FOLD)
    }
}

/// The factors of [`field::FORWARD`].
pub(super) const FORWARD: [SplitFactor; N] = split_all(&field::FORWARD);

/// The factors of [`field::INVERSE`].
pub(super) const INVERSE: [SplitFactor; N] = split_all(&field::INVERSE);

/// What the eight forward layers add to each entry, in (−q/2, q/2).
pub(super) static FORWARD_OFFSETS: Poly = offsets(true);

/// What the first seven inverse layers add to each entry, in (−q/2, q/2).
pub(super) static INVERSE_OFFSETS: Poly = offsets(false);

/// Runs the layers on zero.
const fn offsets(forward: bool) -> Poly {
    let mut v = [0; N];
    let mut step = 0;
    while step < (if forward { 8 } else { 7 }) * N {
        let (layer, i) = (step / N, step % N);
        let span = if forward { N >> (layer + 1) } else { 1 << layer };
        if i & span == 0 {
            let (a, b, block) = (v[i], v[i + span], (N + i) / (2 * span));
            let (first, second) = if forward {
                (a + FORWARD[block].times(b), a - FORWARD[block].times(b))
            } else {
                (a + b, INVERSE[block].times(a - b))
            };
            (v[i], v[i + span]) = (centered(first as i64), centered(second as i64));
        }
        step += 1;
    }
    Poly(v)
}

const fn split_all(factors: &[Factor; N]) -> [SplitFactor; N] {
    let (mut split, mut i) = ([SplitFactor { high: 0, low: 0 }; N], 0);
    while i < N {
        split[i] = SplitFactor::new(factors[i]);
        i += 1;
    }
    split
}

const fn centered(value: i64) -> i32 {
    ((value + Q as i64 / 2).rem_euclid(Q as i64) - Q as i64 / 2) as i32
}

const fn scaled_quotient(value: i32) -> i32 {
    (((value as i64) << 16) + Q as i64 / 2).div_euclid(Q as i64) as i32
}

const fn pair(low: i32, high: i32) -> i32 {
    assert!(low.abs() < SIGN && high.abs() < SIGN);
    high << 16 | low & 0xffff
}

/// Computes one lane of [`WideVector::dot_halves`](super::WideVector::dot_halves).
const fn dot(a: i32, b: i32) -> i32 {
    a as i16 as i32 * (b as i16 as i32) + (a >> 16) * (b >> 16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_factor_keeps_its_bound_and_its_offset() {
        let factors = field::FORWARD.iter().chain(&field::INVERSE);
        for (factor, split) in factors.zip(FORWARD.iter().chain(&INVERSE)) {
            for high in [-32768, -1280, -1, 0, 1279, 32767] {
                for low in (0..=0xffff).step_by(51).chain([0x7fff, 0x8000]) {
                    let (a, q) = (i64::from(high << 16 | low), i64::from(Q));
                    let product = i64::from(split.times(a as i32));
                    let expected = (a - (1 << 15)) * i64::from(factor.value) - (1 << 22);
                    assert_eq!((product - expected) % q, 0);
                    assert!(product.abs() < 751 * q / 1000 + ((a.abs() * q) >> 33));
                }
            }
        }
    }
}
