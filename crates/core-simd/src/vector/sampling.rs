//! Rejection sampling.

use super::{Vector, subtract_if_reached};
use crate::field::Q;
use crate::{N, NttPoly, Poly};

#[inline(always)]
pub(super) fn uniform<V: Vector>(
    cpu: V::Cpu,
    bytes: &[u8],
    out: &mut NttPoly,
    mut filled: usize,
) -> usize {
    let (mask, q) = (V::splat(cpu, (1 << 23) - 1), V::splat(cpu, Q));
    // Only one candidate in a thousand is dropped, so first try keeping them all.
    let wanted = (bytes.len() / 3).min(N - filled);
    if let Some(out) = out.0[filled..].get_mut(..wanted.next_multiple_of(V::LANES)) {
        let mut largest = V::splat(cpu, 0);
        for (i, out) in out.chunks_exact_mut(V::LANES).enumerate() {
            let candidates = V::read_fields::<24>(cpu, bytes, 3 * i * V::LANES) & mask;
            candidates.store(out);
            largest = largest.max(candidates);
        }
        if largest.less_than(q) == (1 << V::LANES) - 1 {
            return filled + wanted;
        }
    }
    let mut at = 0;
    while at < bytes.len() && filled < N {
        let candidates = V::read_fields::<24>(cpu, bytes, at) & mask;
        let present = if at + 3 * V::LANES <= bytes.len() { u32::MAX } else { 0xff };
        filled = append(candidates, candidates.less_than(q) & present, &mut out.0, filled);
        at += 3 * V::LANES;
    }
    filled
}

#[inline(always)]
pub(super) fn small<V: Vector>(
    cpu: V::Cpu,
    eta: i32,
    bytes: &[u8],
    out: &mut Poly,
    mut filled: usize,
) -> usize {
    let range = 2 * eta + 1;
    let (mask, limit) = (V::splat(cpu, 15), V::splat(cpu, 16 / range * range));
    let (eta, range) = (V::splat(cpu, eta), V::splat(cpu, range));
    let mut at = 0;
    while at < bytes.len() && filled < N {
        let candidates = V::read_fields::<4>(cpu, bytes, at) & mask;
        let reduced = subtract_if_reached(subtract_if_reached(candidates, range), range);
        filled = append(eta - reduced, candidates.less_than(limit), &mut out.0, filled);
        at += V::LANES / 2;
    }
    filled
}

/// Appends the lanes marked in `keep`, as far as there is room.
#[inline(always)]
fn append<V: Vector>(values: V, keep: u32, out: &mut [i32; N], filled: usize) -> usize {
    let kept = values.compress(keep);
    if filled + V::LANES <= N {
        kept.store(&mut out[filled..]);
    } else {
        let mut last = [0; 16];
        kept.store(&mut last);
        out[filled..].copy_from_slice(&last[..N - filled]);
    }
    N.min(filled + keep.count_ones() as usize)
}
