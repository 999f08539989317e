//! The parameter sets, in the paper's notation.

use crate::Backend;
use crate::research::SEED_BYTES;
use crate::research::ring::Ring;
use crate::research::stream::Hasher;

/// The length in bytes of c̃, the hash that a challenge is drawn from.
pub(super) const COMMITMENT_BYTES: usize = 32;

/// The number of bits in a value of s + 1.
pub(super) const S_BITS: usize = 2;

pub(crate) struct Params {
    label: &'static str,
    pub(super) ring: Ring,
    /// The number of polynomials in a vector.
    pub(super) m: usize,
    /// The weight of a challenge.
    pub(super) h: usize,
    /// B: masks lie in \[−B, B\].
    pub(super) mask_bound: i32,
    /// B − L: responses lie in \[−(B − L), B − L\].
    pub(super) z_bound: i32,
    /// The number of bits in a value mod q.
    pub(super) q_bits: usize,
    /// The number of bits in a value of a mask or a response.
    pub(super) z_bits: usize,
    /// The mean number of stream bytes that sampling a mask takes.
    pub(super) mask_bytes: usize,
}

pub(crate) static II: Params = {
    let ring = Ring::new(256, (1 << 54) - 10751, 11_423_391_321_580_314);
    Params::new("GCKSign-II", ring, 4, 39, 16383, 18)
};

pub(crate) static III: Params = {
    let ring = Ring::new(256, (1 << 60) - 2559, 312_311_433_193_348_612);
    Params::new("GCKSign-III", ring, 4, 45, 16896, 18)
};

/// The paper prints 2⁴⁴ − 7167, but its sizes and its authors' code need 2⁴⁷ − 7167.
pub(crate) static V: Params = {
    let ring = Ring::new(512, (1 << 47) - 7167, 46_236_542_166_801);
    Params::new("GCKSign-V", ring, 3, 44, 32767, 19)
};

impl Params {
    const fn new(label: &'static str, ring: Ring, m: usize, h: usize, b: i32, l: i32) -> Self {
        let (q_bits, z_bits) = (ring.value_bits(), (2 * b).ilog2() as usize + 1);
        let mask_bytes = ((2 * m * ring.n) << z_bits) / (2 * b as usize + 1);
        Self { label, ring, m, h, mask_bound: b, z_bound: b - l, q_bits, z_bits, mask_bytes }
    }

    pub(super) fn hasher(&self, backend: Backend) -> Hasher<'static> {
        Hasher { kernels: backend.kernels(), label: self.label }
    }

    /// The number of values in a vector.
    pub(super) fn vector_len(&self) -> usize {
        self.m * self.ring.n
    }

    /// The length in bytes of a packed polynomial mod q.
    pub(super) fn poly_bytes(&self) -> usize {
        self.ring.n * self.q_bits / 8
    }

    pub(super) fn public_key_bytes(&self) -> usize {
        SEED_BYTES + self.poly_bytes()
    }

    pub(super) fn private_key_bytes(&self) -> usize {
        SEED_BYTES + self.vector_len() * S_BITS / 8
    }

    pub(super) fn signature_bytes(&self) -> usize {
        COMMITMENT_BYTES + self.vector_len() * self.z_bits / 8
    }
}
