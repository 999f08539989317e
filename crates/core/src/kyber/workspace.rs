//! Working memory for one operation.

use lattisign_core_simd::kyber::{MAX_RANK, Multiplier, NttPoly, Poly};

use super::sample::Noise;
use crate::scratch::reusable;
use crate::secret::Zeroable;

/// The secrets of one operation that are too large for the stack.
pub(super) struct Workspace {
    pub(super) noise: [Noise; 2 * MAX_RANK + 1],
    pub(super) poly: Poly,
    pub(super) message: Poly,
    pub(super) transformed: [NttPoly; MAX_RANK],
    pub(super) column: [Multiplier; MAX_RANK],
}

impl Zeroable for Workspace {
    const ZEROED: Self = Self {
        noise: [Noise::ZEROED; _],
        poly: Poly::ZERO,
        message: Poly::ZERO,
        transformed: [NttPoly::ZERO; _],
        column: [Multiplier::ZERO; _],
    };
}

impl Zeroable for NttPoly {
    const ZEROED: Self = Self::ZERO;
}

impl Zeroable for Multiplier {
    const ZEROED: Self = Self::ZERO;
}

reusable!(Workspace, NttPoly, Multiplier);
