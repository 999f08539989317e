//! The hint section of a signature: ω positions, then k running totals.

use lattisign_core_simd::{Hints, Poly};

use super::params::Params;

/// Encodes at most ω hints into zeroed bytes. They belong to an accepted attempt, so are public.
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

/// A hint section in its one valid encoding.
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

    /// UseHint on a row that has been decomposed into `low` and `high`.
    pub(super) fn apply(&self, params: &Params, row: usize, low: &Poly, high: &mut Poly) {
        let start = row.checked_sub(1).map_or(0, |previous| self.totals[previous]);
        let steps = params.rounding.steps;
        for &position in &self.positions[start.into()..self.totals[row].into()] {
            let i = usize::from(position);
            let moved = high.0[i] + if low.0[i] > 0 { 1 } else { steps - 1 };
            high.0[i] = if moved < steps { moved } else { moved - steps };
        }
    }
}
