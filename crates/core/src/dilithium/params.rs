//! The parameters of a set, and the sizes that follow from them.

use std::ops::Range;

use lattisign_core_simd::{Encoding, Rounding};

use crate::input::{Input, MU_BYTES};
use crate::shake::{Absorb, Shake256};

pub(super) const SEED_BYTES: usize = 32;
/// The length of tr in ML-DSA. The earlier rounds use a prefix of it.
pub(super) const TR_BYTES: usize = 64;

/// The maximum numbers of rows and of columns of A.
pub(super) const MAX_K: usize = 8;
pub(super) const MAX_L: usize = 7;
/// The maximum length of the encoded w₁ in bytes.
pub(super) const MAX_W1_BYTES: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Revision {
    Fips204,
    Round3,
    Round2,
}

/// The function that expands seeds into A, s and y.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Streams {
    Shake,
    Aes,
}

#[derive(Clone, Copy)]
pub(crate) struct Params {
    pub(super) revision: Revision,
    pub(super) streams: Streams,
    pub(super) k: usize,
    pub(super) l: usize,
    pub(super) eta: i32,
    pub(super) tau: usize,
    pub(super) beta: i32,
    pub(super) gamma1: i32,
    pub(super) rounding: Rounding,
    pub(super) omega: usize,
    pub(super) d: u32,
    /// The length in bytes of c̃ or, in round 2, of the encoded c.
    pub(super) challenge_bytes: usize,
}

impl Params {
    pub(super) fn seed_bytes(&self) -> usize {
        if self.revision == Revision::Round2 { 3 * SEED_BYTES } else { SEED_BYTES }
    }

    pub(super) fn tr_bytes(&self) -> usize {
        match self.revision {
            Revision::Fips204 => TR_BYTES,
            Revision::Round3 => 32,
            Revision::Round2 => 48,
        }
    }

    /// The length in bytes of μ, and of ρ″.
    pub(super) fn mu_bytes(&self) -> usize {
        if self.revision == Revision::Round2 { 48 } else { MU_BYTES }
    }

    /// Returns the job that leaves μ at the start of `sponge`'s output. The input must have been
    /// checked.
    pub(super) fn mu<'a>(
        &self,
        tr: &[u8; TR_BYTES],
        input: Input<'a>,
        sponge: &'a mut Shake256,
    ) -> Absorb<'a> {
        match (self.revision, input) {
            (Revision::Round3 | Revision::Round2, Input::Message { message, .. }) => {
                sponge.start(&[&tr[..self.tr_bytes()]]);
                Absorb::last(sponge, [message, &[], &[]])
            }
            _ => input.mu(tr, sponge),
        }
    }

    /// Returns the positions of the challenge and of the response z ‖ h in a signature.
    pub(super) fn challenge_and_response(&self) -> [Range<usize>; 2] {
        let (challenge, all) = (self.challenge_bytes, self.signature_bytes());
        match self.revision {
            Revision::Round2 => [all - challenge..all, 0..all - challenge],
            _ => [0..challenge, challenge..all],
        }
    }

    pub(crate) fn public_key_bytes(&self) -> usize {
        SEED_BYTES + self.k * self.t1().bytes()
    }

    pub(crate) fn private_key_bytes(&self) -> usize {
        2 * SEED_BYTES + self.tr_bytes() + self.s_bytes() + self.k * self.t0().bytes()
    }

    pub(crate) fn signature_bytes(&self) -> usize {
        self.challenge_bytes + self.l * self.z().bytes() + self.omega + self.k
    }

    /// The length in bytes of s₁ and s₂ together.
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
        let top = self.gamma1 - i32::from(self.revision == Revision::Round2);
        Encoding::below(top, bit_length(2 * self.gamma1 - 1))
    }

    pub(super) fn w1(&self) -> Encoding {
        self.rounding.encoding()
    }
}

fn bit_length(largest: i32) -> usize {
    largest.ilog2() as usize + 1
}
