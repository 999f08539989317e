//! The hint section of a signature: ω positions, then k running totals.

use lattisign_core_simd::{Hints, Poly, Rounding};

use super::params::Params;

/// Encodes at most ω hints into zeroed bytes. They belong to an accepted attempt, so they are
/// public.
pub(super) fn encode(params: &Params, hints: &[Hints], out: &mut [u8]) {
    let (positions, totals) = out.split_at_mut(params.omega);
    let mut count = 0;
    for (words, total) in hints.iter().zip(totals) {
        for (index, mut word) in words.iter().copied().enumerate() {
            while word != 0 {
                positions[count] = (64 * index) as u8 + word.trailing_zeros() as u8;
                count += 1;
                word &= word - 1;
            }
        }
        *total = count as u8;
    }
}

/// A hint section that has been checked to be canonically encoded.
pub(super) struct Decoded<'a> {
    positions: &'a [u8],
    totals: &'a [u8],
}

impl<'a> Decoded<'a> {
    pub(super) fn new(params: &Params, bytes: &'a [u8]) -> Option<Self> {
        let (positions, totals) = bytes.split_at(params.omega);
        let mut start = 0;
        for end in totals.iter().copied().map(usize::from) {
            if !positions.get(start..end)?.is_sorted_by(|a, b| a < b) {
                return None;
            }
            start = end;
        }
        positions[start..].iter().all(|&padding| padding == 0).then_some(Self { positions, totals })
    }

    /// Moves each hinted coefficient of a row of w, so that its high part is UseHint's result.
    pub(super) fn apply(&self, params: &Params, row: usize, w: &mut Poly) {
        let start = row.checked_sub(1).map_or(0, |previous| self.totals[previous]);
        let Rounding { gamma2, steps, .. } = params.rounding;
        for &position in &self.positions[start.into()..self.totals[row].into()] {
            let r = &mut w.0[usize::from(position)];
            let (high, low) = params.rounding.decompose(*r);
            // This uses arithmetic, because a branch on the sign would be mispredicted half the
            // time.
            let moved = high + 2 * i32::from(low > 0) - 1;
            *r = 2 * gamma2 * (moved + steps * (i32::from(moved < 0) - i32::from(moved == steps)));
        }
    }
}
