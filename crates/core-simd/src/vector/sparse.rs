//! The product of the sparse challenge and a tiny secret, in 8-bit lanes and with no transform.
//!
//! Each term of the challenge adds one window of the secret. Unaligned loads limit the speed, so a
//! window packs two coefficients into each byte.

use super::Vector;
use crate::{Challenge, N, Poly, SmallPoly};

/// The most groups of terms. With the largest η, 7, a byte holds the sum of 18 terms.
const MAX_GROUPS: usize = Challenge::MAX_TERMS.div_ceil(18);

#[cfg_attr(not(unoptimized), inline(always))]
pub(super) fn add_product<V: Vector>(
    cpu: V::Cpu,
    c: &Challenge,
    s: &SmallPoly,
    eta: i32,
    sum: &mut Poly,
    bound: i32,
) -> bool {
    let terms = c.terms();
    let bias = V::splat(cpu, eta * terms.len() as i32);
    let max_terms = SmallPoly::terms_per_byte(eta);
    // With a constant number of groups, the compiler unrolls the innermost loop.
    let largest = match terms.len() {
        len if len <= max_terms => add_groups::<V, 1>(cpu, terms, s, bias, sum),
        len if len <= 2 * max_terms => add_groups::<V, 2>(cpu, terms, s, bias, sum),
        _ => add_groups::<V, MAX_GROUPS>(cpu, terms, s, bias, sum),
    };
    V::splat(cpu, bound - 1).less_than(largest) != 0
}

/// Adds the terms to `sum` in `GROUPS` groups. Returns the largest magnitude of the result in each
/// lane.
#[cfg_attr(not(unoptimized), inline(always))]
fn add_groups<V: Vector, const GROUPS: usize>(
    cpu: V::Cpu,
    terms: &[u16],
    s: &SmallPoly,
    bias: V,
    sum: &mut Poly,
) -> V {
    let mut groups = [[0; N]; GROUPS];
    for (n, group) in groups.iter_mut().enumerate() {
        let terms = &terms[terms.len() * n / GROUPS..terms.len() * (n + 1) / GROUPS];
        sum_windows::<V>(cpu, terms, s, group);
    }
    let mut largest = V::splat(cpu, 0);
    for (i, sum) in sum.0.chunks_exact_mut(V::LANES).enumerate() {
        let mut total = V::load(cpu, sum) - bias;
        for group in &groups {
            total = total + V::widen_bytes(cpu, &group[i * V::LANES..]);
        }
        total.store(sum);
        largest = largest.max(total.abs());
    }
    largest
}

/// Sums the windows without splitting each byte into its nibbles.
///
/// Let L₀, H₀, L₁, H₁ be the sums of the four nibbles of a 16-bit word, lowest first. Adding the
/// words bytewise gives (L₀ + 16·H₀, L₁ + 16·H₁), and adding them shifted by a nibble gives
/// (H₀ + 16·L₁, H₁), all modulo 256. That yields H₁, L₁, H₀ and L₀ in turn.
#[cfg_attr(not(unoptimized), inline(always))]
fn sum_windows<V: Vector>(cpu: V::Cpu, terms: &[u16], s: &SmallPoly, out: &mut [u8; N]) {
    let width = 4 * V::LANES;
    let mut sums = [(V::splat(cpu, 0), V::splat(cpu, 0)); N / 64];
    let sums = &mut sums[..N / 2 / width];
    for &term in terms {
        let window = s.times(term);
        for (i, (plain, shifted)) in sums.iter_mut().enumerate() {
            let bytes = V::load_bytes(cpu, &window[i * width..]);
            (*plain, *shifted) = (plain.add_bytes(bytes), shifted.add_bytes(bytes.drop_nibble()));
        }
    }
    let (nibbles, second_nibble) = (V::splat(cpu, 0x0f0f_0f0f), V::splat(cpu, 0x00f0_00f0));
    for (i, &mut (plain, shifted)) in sums.iter_mut().enumerate() {
        let odd_lows = plain.sub_bytes((shifted & nibbles).shift_left(4));
        let highs = shifted.sub_bytes(odd_lows.drop_nibble() & second_nibble);
        let lows = plain.sub_bytes((highs & nibbles).shift_left(4));
        lows.store_bytes(&mut out[i * width..]);
        highs.store_bytes(&mut out[N / 2 + i * width..]);
    }
}
