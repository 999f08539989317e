//! The back end for any processor, and the reference that the SIMD kernels are tested against.

use lattisign_core_simd::field::{FORWARD, INVERSE, INVERSE_LAST, Q, Q_INVERSE, UNBOUNDED_ENTRIES};
use lattisign_core_simd::keccak::{
    Block, Blocks, RowBlock, RowDigest, State, hash_rows, permute_one,
};
use lattisign_core_simd::{
    Challenge, Encoding, Hints, Kernels, N, NttPoly, Poly, Rounding, SmallPoly,
};

use crate::declassify;

pub(super) struct Portable;

impl Kernels for Portable {
    fn lanes(&self) -> usize {
        1
    }

    fn permute(&self, states: &mut [&mut State]) {
        states.iter_mut().for_each(|state| permute_one(state));
    }

    fn absorb(&self, states: &mut [&mut State], inputs: &[&[Block]]) {
        for (state, input) in states.iter_mut().zip(inputs) {
            for block in *input {
                self.permute(&mut [state]);
                state.0.iter_mut().zip(block).for_each(|(state, byte)| *state ^= byte);
            }
        }
    }

    fn squeeze(&self, states: &mut [&mut State], outputs: &mut [&mut Blocks]) {
        for (state, blocks) in states.iter_mut().zip(outputs) {
            for block in blocks.iter_mut() {
                self.permute(&mut [state]);
                block.copy_from_slice(&state.0[..136]);
            }
        }
    }

    fn hash_rows(&self, lanes: usize, blocks: &[RowBlock], out: &mut RowDigest) {
        for lane in 0..lanes {
            let words = hash_rows(blocks, |row| row.0[lane]);
            out.iter_mut().zip(words).for_each(|(row, word)| row.0[lane] = word);
        }
    }

    fn ntt(&self, poly: &Poly, out: &mut NttPoly) {
        out.0 = poly.0;
        for layer in 0..8 {
            for (block, factor) in out.0.chunks_exact_mut(N >> layer).zip(&FORWARD[1 << layer..]) {
                for (u, v) in butterflies(block) {
                    let product = factor.times(*v);
                    (*u, *v) = (*u + product, *u - product);
                }
            }
        }
    }

    fn row_product(&self, row: &[NttPoly], column: &[NttPoly], out: &mut Poly) {
        let mut sums = [0; N];
        for (a, b) in row.iter().zip(column) {
            for (sum, (&a, &b)) in sums.iter_mut().zip(a.0.iter().zip(&b.0)) {
                *sum += i64::from(a) * i64::from(b);
            }
        }
        for (out, &sum) in out.0.iter_mut().zip(&sums) {
            let multiple = i64::from((sum as i32).wrapping_mul(Q_INVERSE)) * i64::from(Q);
            *out = ((sum - multiple) >> 32) as i32;
        }
        // The values are now below q, and each layer at most doubles them, so they fit: 256·q <
        // 2³¹.
        for layer in (1..8).rev() {
            for (block, factor) in out.0.chunks_exact_mut(N >> layer).zip(&INVERSE[1 << layer..]) {
                for (u, v) in butterflies(block) {
                    (*u, *v) = (*u + *v, factor.times(*u - *v));
                }
            }
        }
        for (u, v) in butterflies(&mut out.0) {
            (*u, *v) = (INVERSE_LAST[0].times(*u + *v), INVERSE_LAST[1].times(*u - *v));
        }
        for half in out.0.chunks_exact_mut(N / 2) {
            half[..UNBOUNDED_ENTRIES].iter_mut().for_each(|value| *value = canonical(*value));
        }
    }

    fn add_sparse_product(
        &self,
        c: &Challenge,
        s: &SmallPoly,
        eta: i32,
        sum: &mut Poly,
        bound: i32,
    ) -> bool {
        for terms in c.terms().chunks(SmallPoly::terms_per_byte(eta)) {
            let (mut lows, mut highs) = ([0u8; N / 2], [0u8; N / 2]);
            for &term in terms {
                for ((low, high), byte) in lows.iter_mut().zip(&mut highs).zip(s.times(term)) {
                    (*low, *high) = (low.wrapping_add(byte & 15), high.wrapping_add(byte >> 4));
                }
            }
            for (sum, &biased) in sum.0.iter_mut().zip([lows, highs].as_flattened()) {
                *sum += i32::from(biased) - eta * terms.len() as i32;
            }
        }
        self.norm_at_least(sum, bound)
    }

    fn center(&self, poly: &mut Poly) {
        poly.0.iter_mut().for_each(|value| *value -= Q & negative(Q / 2 - *value));
    }

    fn norm_at_least(&self, poly: &Poly, bound: i32) -> bool {
        poly.0.iter().fold(0, |signs, value| signs | (bound - 1 - value) | (bound - 1 + value)) < 0
    }

    fn power2round(&self, dropped_bits: u32, addend: &Poly, low: &mut Poly, high: &mut Poly) {
        for ((low, high), addend) in low.0.iter_mut().zip(&mut high.0).zip(&addend.0) {
            let t = canonical(*low + addend);
            *high = (t + (1 << (dropped_bits - 1)) - 1) >> dropped_bits;
            *low = t - (*high << dropped_bits);
        }
    }

    fn decompose(&self, rounding: &Rounding, low: &mut Poly, high: &mut [u8]) {
        let mut unpacked = Poly::ZERO;
        for (low, high) in low.0.iter_mut().zip(&mut unpacked.0) {
            (*high, *low) = rounding.decompose(*low);
        }
        self.pack(rounding.encoding(), &unpacked, high);
    }

    fn make_hints(&self, rounding: &Rounding, low: &Poly, shift: &Poly, high: &Poly) -> Hints {
        let mut hints = Hints::default();
        for i in 0..N {
            let moved = low.0[i] + shift.0[i];
            // −γ₂ itself is a low part only when the high part is 0.
            let lowered = moved + negative(-high.0[i]);
            let outside = negative((rounding.gamma2 - moved) | (rounding.gamma2 + lowered));
            hints[i / 64] |= (outside as u64 & 1) << (i % 64);
        }
        hints
    }

    fn pack(&self, encoding: Encoding, poly: &Poly, out: &mut [u8]) {
        let (mut pending, mut count, mut at) = (0u64, 0, 0);
        for &value in &poly.0 {
            pending |= (encoding.convert(value) as u64) << count;
            count += encoding.bits();
            if count >= 32 {
                out[at..at + 4].copy_from_slice(&(pending as u32).to_le_bytes());
                (pending, count, at) = (pending >> 32, count - 32, at + 4);
            }
        }
    }

    fn unpack(&self, encoding: Encoding, bytes: &[u8], out: &mut Poly) {
        let (words, _) = bytes.as_chunks();
        let (mut pending, mut count, mut at) = (0u64, 0, 0);
        for value in &mut out.0 {
            if count < encoding.bits() {
                pending |= u64::from(u32::from_le_bytes(words[at])) << count;
                (count, at) = (count + 32, at + 1);
            }
            *value = encoding.convert((pending & ((1 << encoding.bits()) - 1)) as i32);
            (pending, count) = (pending >> encoding.bits(), count - encoding.bits());
        }
    }

    fn sample_uniform(&self, bytes: &[u8], out: &mut NttPoly, filled: usize) -> usize {
        let (groups, _) = bytes.as_chunks();
        let candidates = groups.iter().map(|&[a, b, c]| i32::from_le_bytes([a, b, c & 0x7f, 0]));
        append(candidates.filter(|&candidate| candidate < Q), &mut out.0, filled)
    }

    fn sample_small(&self, eta: i32, bytes: &[u8], out: &mut Poly, filled: usize) -> usize {
        let range = 2 * eta + 1;
        let limit = 16 / range * range;
        // Multiplying by this reciprocal is exact for four-bit values, and avoids dividing a
        // secret.
        let reciprocal = 256 / range + 1;
        let candidates = bytes.iter().flat_map(|byte| [byte & 15, byte >> 4]).map(i32::from);
        // Which candidates are rejected is public, as it reveals nothing about the accepted ones.
        let kept = candidates.filter(|&candidate| declassify::public(candidate < limit));
        append(kept.map(|v| eta - (v - ((v * reciprocal) >> 8) * range)), &mut out.0, filled)
    }
}

fn butterflies(block: &mut [i32]) -> impl Iterator<Item = (&mut i32, &mut i32)> {
    let (first, second) = block.split_at_mut(block.len() / 2);
    first.iter_mut().zip(second)
}

/// Returns all ones if `value` is negative, else zero.
fn negative(value: i32) -> i32 {
    value >> 31
}

/// Maps (−q, 2q) to \[0, q).
fn canonical(value: i32) -> i32 {
    value + (Q & negative(value)) - (Q & negative(Q - 1 - value))
}

fn append(values: impl Iterator<Item = i32>, out: &mut [i32; N], filled: usize) -> usize {
    filled + out[filled..].iter_mut().zip(values).map(|(out, value)| *out = value).count()
}
