//! The discrete Gaussian and the bimodal rejection test, in constant time and without floating
//! point. The structure is that of GALACTICS (Barthe and others).

#[cfg(test)]
mod tests;

use crate::research::branchless::{Branchless, negate_if};
use crate::research::stream::Stream256;

/// Probabilities are multiples of 1/`ONE`.
const ONE: u64 = 1 << 63;

/// A trial reads 16 bytes for x, one for y, and eight for its sign and its coin.
const TRIAL_BYTES: usize = 25;

/// The number of trials that are computed together, to hide the latency of their chains of
/// multiplications.
const TRIALS: usize = 4;

/// The distribution on Z with weights exp(−z²/2σ²).
#[derive(Clone, Copy)]
pub(super) struct Gaussian {
    pub(super) sigma: usize,
    /// k, a power of two. A magnitude is k·x + y, with y below k.
    pub(super) step: usize,
    /// The table of ⌊2⁶³·exp(−2ⁱ/2σ²)⌋, up to its last non-zero entry.
    pub(super) exp: &'static [u64],
    /// ⌊2¹²⁸·Pr\[x > j\]⌋, for an x ≥ 0 with weights exp(−(k·x)²/2σ²).
    pub(super) tail: &'static [u128],
}

impl Gaussian {
    /// Fills `out` with independent samples.
    ///
    /// x comes from a scan of the whole table, and y is uniform. The pair is then accepted with
    /// probability exp(−y·(y + 2·k·x)/2σ²), which corrects its weight to the Gaussian's.
    pub(super) fn fill(&self, stream: Stream256, out: &mut [i32]) {
        let masks = Branchless::new();
        stream.sample(out, |stream| {
            let (trials, _) = stream.array::<{ TRIALS * TRIAL_BYTES }>().as_chunks();
            let trials: [_; TRIALS] = std::array::from_fn(|i| self.trial(&trials[i]));
            let odds = self.exp(masks, trials.each_ref().map(|trial| trial.exponent));
            std::array::from_fn::<_, TRIALS, _>(|i| {
                let Trial { magnitude, coins, .. } = trials[i];
                let negative = masks.odd(coins as i64);
                // Zero would otherwise come up twice as often as it should.
                let minus_zero = negative & masks.negative(magnitude - 1);
                let keep = (coins >> 1).wrapping_sub(odds[i]) as i64 & !minus_zero;
                (negate_if(negative, magnitude) as i32, keep < 0)
            })
        });
    }

    /// Returns the mean number of bytes that `samples` samples take. Each needs 1 + k/(σ·√(2π))
    /// trials.
    pub(super) const fn mean_bytes(&self, samples: usize) -> usize {
        let trials = 1.0 + self.step as f64 / (self.sigma as f64 * 2.5066);
        ((samples * TRIAL_BYTES) as f64 * trials) as usize
    }

    /// Runs the bimodal test, which makes z = y ± v independent of v. `coin` is uniform below 2⁶³,
    /// `slack` is K − ‖v‖², and `dot` is |⟨z, v⟩|.
    ///
    /// The test passes with probability exp(−slack/2σ²)/cosh(dot/σ²), rearranged so that no
    /// exponent is positive and nothing is divided. Neither side exceeds 2¹²⁷.
    pub(super) fn accepts(&self, coin: u64, slack: i64, dot: i64) -> bool {
        let [numerator, cosh_term] = self.exp(Branchless::new(), [slack + 2 * dot, 4 * dot]);
        u128::from(coin) * (u128::from(ONE) + u128::from(cosh_term)) < u128::from(numerator) << 64
    }

    #[inline(always)]
    fn trial(&self, bytes: &[u8; TRIAL_BYTES]) -> Trial {
        let position = u128::from_le_bytes(*bytes.first_chunk().expect("a trial is longer"));
        let coins = u64::from_le_bytes(*bytes.last_chunk().expect("a trial is longer"));
        let x = self.tail.iter().fold(0i64, |x, &entry| x.wrapping_add((entry > position).into()));
        let (coarse, y) = (self.step as i64 * x, i64::from(bytes[16]) & (self.step as i64 - 1));
        Trial { magnitude: coarse + y, exponent: y * (y + 2 * coarse), coins }
    }

    /// Computes 2⁶³·exp(−x/2σ²) for each x ≥ 0, to within 2⁶. Every product is computed, and a mask
    /// keeps those of the bits that are set.
    #[inline(always)]
    fn exp<const COUNT: usize>(&self, masks: Branchless, mut xs: [i64; COUNT]) -> [u64; COUNT] {
        let mut results = xs.map(|x| ONE & masks.negative(x - (1 << self.exp.len())) as u64);
        for &factor in self.exp {
            for (result, x) in results.iter_mut().zip(&mut xs) {
                *x = x.rotate_right(1);
                let product = (u128::from(*result).wrapping_mul((factor << 1).into()) >> 64) as u64;
                *result ^= (*result ^ product) & masks.negative(*x) as u64;
            }
        }
        results
    }
}

#[derive(Clone, Copy)]
struct Trial {
    magnitude: i64,
    /// The candidate is kept with probability exp(−`exponent`/2σ²).
    exponent: i64,
    /// The lowest bit is the sign, and the others decide whether it is kept.
    coins: u64,
}
