//! Arithmetic in Z_q\[x\]/(xⁿ + 1) for a prime q below 2⁶⁰, by signed Montgomery multiplication.

use super::branchless::Branchless;
use crate::secret::Secret;

const MAX_DEGREE: usize = 512;

pub(super) struct Ring {
    pub(super) n: usize,
    pub(super) q: i64,
    /// q⁻¹ mod 2⁶⁴.
    q_inverse: i64,
    /// 2⁶⁴, which undoes the division in a Montgomery reduction.
    radix: Factor,
    /// n⁻¹.
    scale: Factor,
    /// The powers ψ^brv(k), where brv reverses the bits of k.
    twiddles: [Factor; MAX_DEGREE],
}

/// A constant w in Montgomery form. The first field is w·2⁶⁴ mod q, in (−q/2, q/2). The second is
/// the first times q⁻¹ mod 2⁶⁴.
#[derive(Clone, Copy)]
struct Factor(i64, i64);

impl Ring {
    /// `psi` must be a root of xⁿ + 1 mod q. This function divides, so call it only at compile
    /// time.
    pub(super) const fn new(n: usize, q: i64, psi: i64) -> Self {
        // q is its own inverse in the lowest three bits, and each Newton step doubles the number of
        // correct bits.
        let mut q_inverse = q;
        while q.wrapping_mul(q_inverse) != 1 {
            q_inverse = q_inverse.wrapping_mul(2i64.wrapping_sub(q.wrapping_mul(q_inverse)));
        }
        let radix = Factor::new((1 << 64) % q as i128, q, q_inverse);
        let mut twiddles = [radix; MAX_DEGREE];
        let (mut exponent, mut power) = (0, 1);
        while exponent < n {
            let reversed = exponent.reverse_bits() >> (usize::BITS - n.ilog2());
            twiddles[reversed] = Factor::new(power, q, q_inverse);
            (exponent, power) = (exponent + 1, power * psi as i128 % q as i128);
        }
        assert!(power == q as i128 - 1 && (3 * n.ilog2() as i128 * q as i128) < 1 << 65);
        let scale = Factor::new((q - (q - 1) / n as i64) as i128, q, q_inverse);
        Self { n, q, q_inverse, radix, scale, twiddles }
    }

    /// The number of bits in a value mod q.
    pub(super) const fn value_bits(&self) -> usize {
        self.q.ilog2() as usize + 1
    }

    /// Transforms each of the polynomials in `polys`. Entry j of a result is congruent to the
    /// polynomial's value at ψ^(2·brv(j) + 1).
    ///
    /// No value is reduced between layers. Each layer adds at most ¾·q, and `new` checks that this
    /// cannot overflow. So the results' magnitudes are below 7·q plus the input's.
    pub(super) fn transform(&self, polys: &[i32], out: &mut [i64]) {
        out.iter_mut().zip(polys).for_each(|(out, &value)| *out = value.into());
        for poly in out.chunks_mut(self.n) {
            for layer in 0..self.n.ilog2() {
                let half = self.n >> (layer + 1);
                for (block, &twiddle) in self.twiddles[1 << layer..2 << layer].iter().enumerate() {
                    for (u, v) in butterflies(poly, block, half) {
                        let product = self.times(*v, twiddle);
                        (*u, *v) = (u.wrapping_add(product), u.wrapping_sub(product));
                    }
                }
            }
        }
    }

    /// Computes the inverse transform of one polynomial, with results in \[0, q). Each layer can
    /// double a value, so the input must be below 2⁶³/n in magnitude.
    pub(super) fn transform_back(&self, poly: &mut [i64]) {
        for layer in (0..self.n.ilog2()).rev() {
            let half = self.n >> (layer + 1);
            // In reverse order, a layer's twiddles are the negated inverses of those in forward
            // order.
            let twiddles = self.twiddles[1 << layer..2 << layer].iter().rev();
            for (block, &twiddle) in twiddles.enumerate() {
                for (u, v) in butterflies(poly, block, half) {
                    (*u, *v) = (*u + *v, self.times(*v - *u, twiddle));
                }
            }
        }
        let masks = Branchless::new();
        for value in poly {
            *value = masks.add_if_negative(self.times(*value, self.scale), self.q);
        }
    }

    /// Divides entry by entry, and returns whether no divisor was zero. All entries share one
    /// inversion, that of the product of the divisors.
    pub(super) fn divide(&self, values: &mut [i64], divisors: &[i64]) -> bool {
        let masks = Branchless::new();
        let multiply = |a, b| self.reduce(masks, wide(a, b));
        let (mut earlier, mut product) = (Secret::zeroed(divisors.len()), 1);
        for (earlier, &divisor) in earlier.iter_mut().zip(divisors) {
            (*earlier, product) = (product, multiply(product, divisor));
        }
        // By Fermat's little theorem, the inverse is the power q − 2.
        let mut inverse = (0..self.value_bits()).rev().fold(1, |power, bit| {
            let square = multiply(power, power);
            if (self.q - 2) >> bit & 1 == 1 { multiply(square, product) } else { square }
        });
        for i in (0..values.len()).rev() {
            values[i] = multiply(values[i], multiply(inverse, earlier[i]));
            inverse = multiply(inverse, divisors[i]);
        }
        product != 0
    }

    /// Returns `x` mod q, in \[0, q), for `x` below 2¹²⁶ in magnitude.
    #[inline]
    pub(super) fn reduce(&self, masks: Branchless, x: i128) -> i64 {
        let divided = self.montgomery(x, (x as i64).wrapping_mul(self.q_inverse));
        masks.add_if_negative(self.times(divided, self.radix), self.q)
    }

    /// Returns a value that is congruent to `x`·`factor`, and at most ¾·q in magnitude.
    #[inline]
    fn times(&self, x: i64, factor: Factor) -> i64 {
        self.montgomery(wide(x, factor.0), x.wrapping_mul(factor.1))
    }

    /// Returns `x`/2⁶⁴ mod q, given `x`·q⁻¹ mod 2⁶⁴. Its magnitude is at most |`x`|/2⁶⁴ + q/2.
    #[inline]
    fn montgomery(&self, x: i128, multiple: i64) -> i64 {
        ((x >> 64) as i64).wrapping_sub((wide(multiple, self.q) >> 64) as i64)
    }
}

impl Factor {
    /// `value` is in \[0, q).
    const fn new(value: i128, q: i64, q_inverse: i64) -> Self {
        let scaled = ((value << 64) % q as i128) as i64;
        let centered = if scaled > q / 2 { scaled - q } else { scaled };
        Self(centered, centered.wrapping_mul(q_inverse))
    }
}

/// Returns the full 128-bit product.
#[inline]
pub(super) fn wide(a: i64, b: i64) -> i128 {
    i128::from(a).wrapping_mul(b.into())
}

#[inline]
fn butterflies(
    poly: &mut [i64],
    block: usize,
    half: usize,
) -> impl Iterator<Item = (&mut i64, &mut i64)> {
    let (low, high) = poly[2 * half * block..][..2 * half].split_at_mut(half);
    low.iter_mut().zip(high)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This uses the largest modulus, which leaves the least room for unreduced values.
    #[test]
    fn extreme_inputs_transform_to_their_values_at_the_roots() {
        let (q, psi) = ((1 << 60) - 2559, 312_311_433_193_348_612);
        let (ring, masks) = (Ring::new(256, q, psi), Branchless::new());
        let modulo = |x: i128| x.rem_euclid(q.into());
        for pattern in [[i32::MAX; 2], [i32::MIN; 2], [i32::MAX, i32::MIN]] {
            let (poly, mut transformed) = (pattern.repeat(128), [0; 256]);
            ring.transform(&poly, &mut transformed);
            for (j, entry) in (0..=u8::MAX).zip(transformed) {
                let exponent = 2 * u32::from(j.reverse_bits()) + 1;
                let root = (0..exponent).fold(1, |power, _| modulo(power * i128::from(psi)));
                let value = poly
                    .iter()
                    .rfold(0, |sum, &coefficient| modulo(sum * root + i128::from(coefficient)));
                assert_eq!(i128::from(ring.reduce(masks, entry.into())), value);
            }
        }
        for x in [0, 1, -1, q.into(), (1 << 126) - 1, 1 - (1 << 126)] {
            assert_eq!(i128::from(ring.reduce(masks, x)), modulo(x));
        }
    }

    #[test]
    fn division_undoes_multiplication_unless_a_divisor_is_zero_mod_q() {
        let ring = Ring::new(256, 7681, 62);
        let mut divisors: Vec<i64> = (0..256).map(|i| 100 * i - 12_345).collect();
        let mut values: Vec<i64> = (0..).zip(&divisors).map(|(i, divisor)| i * divisor).collect();
        assert!(ring.divide(&mut values, &divisors));
        assert!(values.iter().copied().eq(0..256));

        divisors[77] = -2 * ring.q;
        assert!(!ring.divide(&mut values, &divisors));
    }
}
