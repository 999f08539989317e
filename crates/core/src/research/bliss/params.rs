//! The parameters of a set, in the papers' notation.

use super::coding::Code;
use super::gaussian::Gaussian;
use crate::Backend;
use crate::research::ring::Ring;
use crate::research::stream::Hasher;

/// One algorithm: a parameter set, and the variant that signs with it.
pub(crate) struct Params {
    pub(super) set: &'static Set,
    pub(super) variant: Variant,
    /// K, which bounds the squared length of the secret shift. A signature takes exp(K/2σ²)
    /// attempts on average.
    pub(super) shift_bound: i64,
    /// The mean number of stream bytes that sampling a mask takes.
    pub(super) mask_bytes: usize,
}

/// The discriminant is hashed into the mask seed, so the two variants never share a mask.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Variant {
    /// BLISS.
    Original = 0,
    /// BLISS-B.
    Greedy = 1,
}

pub(super) struct Set {
    pub(super) label: &'static str,
    pub(super) ring: &'static Ring,
    /// d₁: how many coefficients of f, and of g, are ±1.
    pub(super) ones: usize,
    /// d₂: how many coefficients of f, and of g, are ±2.
    pub(super) twos: usize,
    /// The weight of a challenge.
    pub(super) kappa: usize,
    /// d: the number of low bits of a commitment that are not hashed.
    pub(super) dropped_bits: u32,
    /// B₂: the bound on the Euclidean norm of a signature.
    pub(super) length_bound: i64,
    /// B∞: the bound on each value of a signature.
    pub(super) value_bound: i64,
    pub(super) gaussian: Gaussian,
    pub(super) code: Code,
}

impl Params {
    pub(super) const fn new(set: &'static Set, variant: Variant, shift_bound: i64) -> Self {
        Self { set, variant, shift_bound, mask_bytes: set.gaussian.mean_bytes(2 * set.ring.n) }
    }
}

impl Set {
    pub(super) fn hasher(&self, backend: Backend) -> Hasher<'static> {
        Hasher { kernels: backend.kernels(), label: self.label }
    }

    /// The modulus of a commitment's high bits.
    pub(super) fn p(&self) -> i64 {
        (2 * self.ring.q) >> self.dropped_bits
    }

    /// The number of bits in a coefficient of f or g.
    pub(super) fn secret_bits(&self) -> usize {
        if self.twos == 0 { 2 } else { 3 }
    }

    pub(super) fn public_key_bytes(&self) -> usize {
        self.ring.n * self.ring.value_bits() / 8
    }

    pub(super) fn private_key_bytes(&self) -> usize {
        2 * self.ring.n * self.secret_bits() / 8
    }
}
