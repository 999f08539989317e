//! Domain separation: the byte that tells each use of SHAKE from the others.

pub(super) const SEEDS: u8 = 0;
pub(super) const A: u8 = 1;
pub(super) const S: u8 = 2;
pub(super) const Y: u8 = 3;
pub(super) const CHALLENGE: u8 = 4;
pub(super) const MU: u8 = 5;
pub(super) const MASK_SEED: u8 = 6;
pub(super) const COMMITMENT: u8 = 7;
