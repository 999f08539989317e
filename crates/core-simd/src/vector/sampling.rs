//! Rejection sampling.

use super::{Vector, conditional_subtract};
use crate::field::Q;
use crate::{N, NttPoly, Poly};

#[inline(always)]
pub(super) fn uniform<V: Vector>(
    cpu: V::Cpu,
    bytes: &[u8],
    out: &mut NttPoly,
    mut filled: usize,
) -> usize {
    // Only one candidate in a thousand is rejected, so this first tries to keep them all. With the
    // sizes of a SHAKE128 block as constants, that takes a few instructions and no loop.
    let wanted = (bytes.len() / 3).min(N - filled);
    let rest = &mut out.0[filled..];
    let kept_all = match (bytes.len(), wanted) {
        (168, 56) => keep_all::<V>(cpu, &bytes[..168], 56, rest),
        (168, 32) => keep_all::<V>(cpu, &bytes[..168], 32, rest),
        _ => keep_all::<V>(cpu, bytes, wanted, rest),
    };
    if kept_all {
        return filled + wanted;
    }
    let (mask, q) = (V::splat(cpu, (1 << 23) - 1), V::splat(cpu, Q));
    let mut at = 0;
    while at < bytes.len() && filled < N {
        let candidates = V::read_fields::<24>(cpu, bytes, at) & mask;
        let present = if at + 3 * V::LANES <= bytes.len() { u32::MAX } else { 0xff };
        let keep = candidates.less_than(q) & present;
        store_what_fits(candidates.compress(keep), &mut out.0[filled..]);
        filled = N.min(filled + keep.count_ones() as usize);
        at += 3 * V::LANES;
    }
    filled
}

/// Copies the first `count` candidates to `out`. Returns `false` if `out` has no room for them in
/// whole vectors, or if one is not below q.
#[inline(always)]
fn keep_all<V: Vector>(cpu: V::Cpu, bytes: &[u8], count: usize, out: &mut [i32]) -> bool {
    let Some(out) = out.get_mut(..count.next_multiple_of(V::LANES)) else { return false };
    let (mask, mut largest) = (V::splat(cpu, (1 << 23) - 1), V::splat(cpu, 0));
    for (i, out) in out.chunks_exact_mut(V::LANES).enumerate() {
        let candidates = V::read_fields::<24>(cpu, bytes, 3 * i * V::LANES) & mask;
        candidates.store(out);
        largest = largest.max(candidates);
    }
    largest.less_than(V::splat(cpu, Q)) == (1 << V::LANES) - 1
}

#[inline(always)]
pub(super) fn small<V: Vector>(
    cpu: V::Cpu,
    eta: i32,
    bytes: &[u8],
    out: &mut Poly,
    filled: usize,
) -> usize {
    let range = 2 * eta + 1;
    let mut kept = [0; 2 * 168 + 64];
    let count = V::nibbles_below(cpu, bytes, (16 / range * range) as u8, &mut kept).min(N - filled);
    let (eta, range) = (V::splat(cpu, eta), V::splat(cpu, range));
    for i in 0..count.div_ceil(V::LANES) {
        let candidates = V::widen_bytes(cpu, &kept[i * V::LANES..]);
        let reduced = conditional_subtract(conditional_subtract(candidates, range), range);
        store_what_fits(eta - reduced, &mut out.0[filled + i * V::LANES..]);
    }
    filled + count
}

#[inline(always)]
fn store_what_fits<V: Vector>(values: V, out: &mut [i32]) {
    if out.len() >= V::LANES {
        values.store(out);
    } else {
        let mut all = [0; 16];
        values.store(&mut all);
        out.copy_from_slice(&all[..out.len()]);
    }
}
