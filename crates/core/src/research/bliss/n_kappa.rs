//! Computes N_κ(S), which bounds ‖S·c‖² for every challenge, in constant time.

use crate::research::branchless::Branchless;
use crate::research::rotations::Rotations;
use crate::secret::Secret;

/// A value below every entry of the Gram matrix, and below every sum of κ entries.
const SENTINEL: i64 = i32::MIN as i64;

/// Takes the Gram matrix of the rotations of `s`, sums the κ largest entries of each row, and
/// returns the sum of the κ largest of those sums.
///
/// With tⱼ = ⟨S, xʲ·S⟩, row i consists of t₀, which is its largest entry, and the runs t₁…tᵢ and
/// t₁…tₙ₋₁₋ᵢ. One pass finds the largest entries of every such run, and each row then merges two
/// runs. That takes n·κ steps, where sorting each row would take n²·κ.
pub(super) fn n_kappa(s: &[i32], n: usize, kappa: usize) -> i64 {
    let (masks, rotations) = (Branchless::new(), Rotations::new(s, n));
    let mut unrotated = Secret::zeroed(s.len());
    rotations.add_to(&mut unrotated, 0, 0);
    let t = |j| i64::from(rotations.dot(&unrotated, j));

    let width = kappa - 1;
    let mut runs = Secret::zeroed(n * width);
    runs[..width].fill(SENTINEL);
    for j in 1..n {
        runs.copy_within((j - 1) * width..j * width, j * width);
        insert(masks, &mut runs[j * width..][..width], t(j));
    }

    let (diagonal, mut rows) = (t(0), Secret::zeroed(kappa));
    rows.fill(SENTINEL);
    for i in 0..n {
        let [before, after] = [i, n - 1 - i].map(|len| &runs[len * width..][..width]);
        // Pairing one sorted list with the other reversed, and taking the larger of each pair,
        // gives the larger half of both lists.
        let pairs = before.iter().zip(after.iter().rev());
        let others: i64 = pairs.map(|(&a, &b)| masks.max_min(a, b).0).sum();
        insert(masks, &mut rows, diagonal + others);
    }
    rows.iter().sum()
}

/// Puts `value` in its place in a descending list, and drops the smallest.
fn insert(masks: Branchless, largest: &mut [i64], mut value: i64) {
    for entry in largest {
        (*entry, value) = masks.max_min(*entry, value);
    }
}

#[cfg(test)]
mod tests {
    use rand_chacha::ChaCha8Rng;
    use rand_core::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn it_equals_the_definition() {
        let rng = &mut ChaCha8Rng::seed_from_u64(1);
        for (n, kappa) in [(16, 2), (16, 7), (64, 12), (128, 39)] {
            let s: Vec<i32> = (0..2 * n).map(|_| (rng.next_u32() % 9) as i32 - 4).collect();
            let entry = |i: usize, k: usize| {
                let (poly, k) = (&s[k / n * n..], k % n);
                i64::from(if k >= i { poly[k - i] } else { -poly[n + k - i] })
            };
            let gram = |i, j| (0..2 * n).map(|k| entry(i, k) * entry(j, k)).sum();
            let top = |mut values: Vec<i64>| {
                values.sort();
                values[n - kappa..].iter().sum()
            };
            let rows = (0..n).map(|i| top((0..n).map(|j| gram(i, j)).collect()));
            assert_eq!(n_kappa(&s, n, kappa), top(rows.collect()));
        }
    }
}
