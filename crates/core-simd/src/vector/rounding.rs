//! Rounding, hints and norms.

use super::{Vector, add_if_negative, conditional_subtract};
use crate::field::Q;
use crate::{Hints, N, Poly, Rounding};

#[inline(always)]
pub(super) fn center<V: Vector>(cpu: V::Cpu, poly: &mut Poly) {
    let (q, half) = (V::splat(cpu, Q), V::splat(cpu, Q / 2));
    for values in poly.0.chunks_exact_mut(V::LANES) {
        (conditional_subtract(V::load(cpu, values) + half, q) - half).store(values);
    }
}

#[inline(always)]
pub(super) fn norm_at_least<V: Vector>(cpu: V::Cpu, poly: &Poly, bound: i32) -> bool {
    let mut largest = V::splat(cpu, 0);
    for values in poly.0.chunks_exact(V::LANES) {
        largest = largest.max(V::load(cpu, values).abs());
    }
    V::splat(cpu, bound - 1).less_than(largest) != 0
}

#[inline(always)]
pub(super) fn power2round<V: Vector>(
    cpu: V::Cpu,
    dropped_bits: u32,
    addend: &Poly,
    low: &mut Poly,
    high: &mut Poly,
) {
    let q = V::splat(cpu, Q);
    let below_half = V::splat(cpu, (1 << (dropped_bits - 1)) - 1);
    let mask = V::splat(cpu, (1 << dropped_bits) - 1);
    for i in 0..N / V::LANES {
        let at = i * V::LANES;
        let sum = V::load(cpu, &low.0[at..]) + V::load(cpu, &addend.0[at..]);
        let biased = conditional_subtract(add_if_negative(sum, q), q) + below_half;
        biased.shift_right(dropped_bits).store(&mut high.0[at..]);
        ((biased & mask) - below_half).store(&mut low.0[at..]);
    }
}

#[inline(always)]
pub(super) fn decompose<V: Vector>(
    cpu: V::Cpu,
    rounding: &Rounding,
    low: &mut Poly,
    high: &mut [u8],
) {
    match rounding.steps {
        16 => decompose_16::<V>(cpu, low, high),
        44 => decompose_44::<V>(cpu, low, high),
        _ => unreachable!("Rounding has 16 or 44 steps"),
    }
}

/// Decomposes with 16 steps. A high part of 16 wraps to 0 because packing drops its fifth bit. Four
/// vectors of high parts are packed together.
#[inline(always)]
fn decompose_16<V: Vector>(cpu: V::Cpu, low: &mut Poly, high: &mut [u8]) {
    let groups = high[..N / 2].chunks_exact_mut(2 * V::LANES);
    for (low, high) in low.0.chunks_exact_mut(4 * V::LANES).zip(groups) {
        let mut highs = [V::splat(cpu, 0); 4];
        for (low, high) in low.chunks_exact_mut(V::LANES).zip(&mut highs) {
            let (r1, r0) = split::<V, 16>(cpu, V::load(cpu, low));
            (r0 - r1.shift_right(4)).store(low);
            *high = r1;
        }
        V::write_nibbles(highs, high);
    }
}

#[inline(always)]
fn decompose_44<V: Vector>(cpu: V::Cpu, low: &mut Poly, high: &mut [u8]) {
    let groups = high[..N * 6 / 8].chunks_exact_mut(V::LANES * 6 / 8);
    for (low, high) in low.0.chunks_exact_mut(V::LANES).zip(groups) {
        let (r1, r0) = split::<V, 44>(cpu, V::load(cpu, low));
        let wraps = (V::splat(cpu, 43) - r1).shift_right(31);
        (r0 + wraps).store(low);
        (r1 ^ (r1 & wraps)).write_fields::<6>(high);
    }
}

/// Computes [`Rounding::decompose`] in each lane, except that the caller must wrap a high part of
/// `STEPS` to 0.
#[inline(always)]
fn split<V: Vector, const STEPS: i32>(cpu: V::Cpu, r: V) -> (V, V) {
    let Rounding { gamma2, reciprocal, .. } = const { Rounding::new(STEPS) };
    let biased = (r + V::splat(cpu, gamma2 - 1)).shift_right(9);
    let r1 = (biased * V::splat(cpu, reciprocal)).shift_right(25);
    (r1, r - r1 * V::splat(cpu, 2 * gamma2))
}

#[inline(always)]
pub(super) fn make_hints<V: Vector>(
    cpu: V::Cpu,
    gamma2: i32,
    low: &Poly,
    shift: &Poly,
    high: &Poly,
) -> Hints {
    let (top, bottom, one) = (V::splat(cpu, gamma2), V::splat(cpu, -gamma2), V::splat(cpu, 1));
    let mut hints = Hints::default();
    for (word, hints) in hints.iter_mut().enumerate() {
        for bit in (0..64 / V::LANES).map(|i| i * V::LANES) {
            let at = 64 * word + bit;
            let moved = V::load(cpu, &low.0[at..]) + V::load(cpu, &shift.0[at..]);
            // −γ₂ itself is a low part only when the high part is 0.
            let lowered = moved - V::load(cpu, &high.0[at..]).min_unsigned(one);
            *hints |= u64::from(top.less_than(moved) | lowered.less_than(bottom)) << bit;
        }
    }
    hints
}
