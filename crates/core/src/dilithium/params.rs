//! The parameter sets, and the sizes that follow from them.

use lattisign_core_simd::{Encoding, Rounding};

use super::{SEED_BYTES, TR_BYTES};

/// The most rows, and the most columns, of A.
pub(super) const MAX_K: usize = 8;
pub(super) const MAX_L: usize = 7;
/// The most bytes of w₁, once encoded.
pub(super) const MAX_W1_BYTES: usize = 1024;

pub(crate) struct Params {
    pub(super) k: usize,
    pub(super) l: usize,
    pub(super) eta: i32,
    pub(super) tau: usize,
    pub(super) beta: i32,
    pub(super) gamma1: i32,
    pub(super) rounding: Rounding,
    pub(super) omega: usize,
    pub(super) d: u32,
    /// The bytes of c̃.
    pub(super) commitment_bytes: usize,
}

pub(crate) static ML_DSA_44: Params = Params {
    k: 4,
    l: 4,
    eta: 2,
    tau: 39,
    beta: 78,
    gamma1: 1 << 17,
    rounding: Rounding::new(44),
    omega: 80,
    d: 13,
    commitment_bytes: 32,
};

pub(crate) static ML_DSA_65: Params = Params {
    k: 6,
    l: 5,
    eta: 4,
    tau: 49,
    beta: 196,
    gamma1: 1 << 19,
    rounding: Rounding::new(16),
    omega: 55,
    d: 13,
    commitment_bytes: 48,
};

pub(crate) static ML_DSA_87: Params = Params {
    k: 8,
    l: 7,
    eta: 2,
    tau: 60,
    beta: 120,
    gamma1: 1 << 19,
    rounding: Rounding::new(16),
    omega: 75,
    d: 13,
    commitment_bytes: 64,
};

impl Params {
    pub(crate) fn public_key_bytes(&self) -> usize {
        SEED_BYTES + self.k * self.t1().bytes()
    }

    pub(crate) fn private_key_bytes(&self) -> usize {
        2 * SEED_BYTES + TR_BYTES + self.s_bytes() + self.k * self.t0().bytes()
    }

    pub(crate) fn signature_bytes(&self) -> usize {
        self.commitment_bytes + self.l * self.z().bytes() + self.omega + self.k
    }

    /// The bytes of s₁ and s₂ together.
    pub(super) fn s_bytes(&self) -> usize {
        (self.l + self.k) * self.s().bytes()
    }

    pub(super) fn w1_bytes(&self) -> usize {
        self.k * self.w1().bytes()
    }

    pub(super) fn s(&self) -> Encoding {
        Encoding::below(self.eta, bit_length(2 * self.eta))
    }

    pub(super) fn t0(&self) -> Encoding {
        Encoding::below(1 << (self.d - 1), self.d as usize)
    }

    pub(super) fn t1(&self) -> Encoding {
        Encoding::unsigned(23 - self.d as usize)
    }

    /// The encoding of z, which is also how y is read from its stream.
    pub(super) fn z(&self) -> Encoding {
        Encoding::below(self.gamma1, bit_length(2 * self.gamma1 - 1))
    }

    pub(super) fn w1(&self) -> Encoding {
        self.rounding.encoding()
    }
}

fn bit_length(largest: i32) -> usize {
    largest.ilog2() as usize + 1
}
