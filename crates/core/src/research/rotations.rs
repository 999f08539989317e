//! Small secret polynomials, laid out for multiplication by sparse challenges.

use crate::secret::Secret;

/// Stores each polynomial s as −s followed by s, so that every xⁱ·s in Z\[x\]/(xⁿ + 1) is a slice.
pub(super) struct Rotations {
    n: usize,
    doubled: Secret<i16>,
}

impl Rotations {
    /// `polys` holds polynomials of `n` coefficients, one after another.
    pub(super) fn new(polys: &[i32], n: usize) -> Self {
        let mut doubled = Secret::zeroed(2 * polys.len());
        for (index, poly) in polys.chunks(n).enumerate() {
            let (negated, plain) = doubled[2 * n * index..][..2 * n].split_at_mut(n);
            for ((negated, plain), &value) in negated.iter_mut().zip(plain).zip(poly) {
                (*negated, *plain) = (-value as i16, value as i16);
            }
        }
        Self { n, doubled }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        size_of_val(&*self.doubled)
    }

    /// Adds x^`power`·S to `sum`, or subtracts it if the mask `negate` is set. Addresses depend on
    /// `power`, but not on `negate`.
    pub(super) fn add_to(&self, sum: &mut [i16], power: usize, negate: i64) {
        let sign = negate as i16 | 1;
        for (index, sum) in sum.chunks_mut(self.n).enumerate() {
            for (sum, &value) in sum.iter_mut().zip(self.rotated(index, power)) {
                *sum = sum.wrapping_add(value.wrapping_mul(sign));
            }
        }
    }

    /// Returns ⟨`vector`, x^`power`·S⟩, which must fit in 16 bits.
    pub(super) fn dot(&self, vector: &[i16], power: usize) -> i16 {
        vector.chunks(self.n).enumerate().fold(0, |sum, (index, poly)| {
            let pairs = poly.iter().zip(self.rotated(index, power));
            pairs.fold(sum, |sum, (&a, &b)| sum.wrapping_add(a.wrapping_mul(b)))
        })
    }

    /// Returns the polynomial at `index`, times x^`power`.
    fn rotated(&self, index: usize, power: usize) -> &[i16] {
        &self.doubled[(2 * index + 1) * self.n - power..][..self.n]
    }
}
