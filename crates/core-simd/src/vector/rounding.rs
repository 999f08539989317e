//! Rounding, hints and norms.

use super::{Vector, add_if_negative, subtract_if_reached};
use crate::field::Q;
use crate::{Hints, N, Poly, Rounding};

#[inline(always)]
pub(super) fn center<V: Vector>(cpu: V::Cpu, poly: &mut Poly) {
    let (q, half) = (V::splat(cpu, Q), V::splat(cpu, Q / 2));
    for values in poly.0.chunks_exact_mut(V::LANES) {
        (subtract_if_reached(V::load(cpu, values) + half, q) - half).store(values);
    }
}

#[inline(always)]
pub(super) fn reaches<V: Vector>(cpu: V::Cpu, poly: &Poly, bound: i32) -> bool {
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
        let raised = subtract_if_reached(add_if_negative(sum, q), q) + below_half;
        raised.shift_right(dropped_bits).store(&mut high.0[at..]);
        ((raised & mask) - below_half).store(&mut low.0[at..]);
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
        16 => decompose_into::<V, 16, 4>(cpu, low, high),
        44 => decompose_into::<V, 44, 6>(cpu, low, high),
        _ => unreachable!("Rounding has 16 or 44 steps"),
    }
}

/// [`Rounding::decompose`] in each lane.
#[inline(always)]
fn decompose_into<V: Vector, const STEPS: i32, const BITS: usize>(
    cpu: V::Cpu,
    low: &mut Poly,
    high: &mut [u8],
) {
    let rounding = const { Rounding::new(STEPS) };
    let below_half = V::splat(cpu, rounding.gamma2 - 1);
    let step = V::splat(cpu, 2 * rounding.gamma2);
    let reciprocal = V::splat(cpu, rounding.reciprocal);
    let last = V::splat(cpu, STEPS - 1);
    let groups = high[..N * BITS / 8].chunks_exact_mut(V::LANES * BITS / 8);
    for (low, high) in low.0.chunks_exact_mut(V::LANES).zip(groups) {
        let r = V::load(cpu, low);
        let r1 = ((r + below_half).shift_right(9) * reciprocal).shift_right(25);
        let wraps = (last - r1).shift_right(31);
        (r - r1 * step + wraps).store(low);
        let r1 = if STEPS == 16 { r1 & last } else { r1 ^ (r1 & wraps) };
        r1.write_fields::<BITS>(high);
    }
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
    for i in 0..N / V::LANES {
        let at = i * V::LANES;
        let moved = V::load(cpu, &low.0[at..]) + V::load(cpu, &shift.0[at..]);
        // −γ₂ itself is a low part only when the high part is 0.
        let lowered = moved - V::load(cpu, &high.0[at..]).min_unsigned(one);
        hints[at / 64] |= u64::from(top.less_than(moved) | lowered.less_than(bottom)) << (at % 64);
    }
    hints
}
