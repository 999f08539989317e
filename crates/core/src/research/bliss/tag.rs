//! Domain separation: the byte that tells each use of SHAKE from the others.

pub(super) const KEY: u8 = 0;
pub(super) const MU: u8 = 1;
pub(super) const MASK_SEED: u8 = 2;
pub(super) const CHALLENGE: u8 = 3;
pub(super) const ATTEMPT: u8 = 4;
