//! Samples the challenge c from a hash, and encodes it for round 2's signatures. c is public.

use arrayvec::ArrayVec;
use lattisign_core_simd::{Challenge, Kernels, N, Poly};

use super::params::Params;
use crate::shake::Shake256;

/// Computes sampleInBall, from a sponge that holds the first block of SHAKE256(c̃).
pub(super) fn sample_in_ball(
    kernels: &dyn Kernels,
    params: &Params,
    sponge: &mut Shake256,
) -> Challenge {
    let signs = u64::from_le_bytes(*sponge.output());
    let first = N - params.tau;

    // The first pass picks the index j for each step i. It has no branch to mispredict: a rejected
    // byte is simply overwritten by the next. Both passes read a word at a time, because a load can
    // stall behind a store whose address is not yet known.
    let mut chosen = [0; N + 8];
    let (mut i, mut skipped) = (first, 8);
    'sampling: loop {
        for &word in sponge.block()[skipped..].as_chunks().0 {
            for j in bytes_of(word) {
                chosen[i] = j;
                i += usize::from(usize::from(j) <= i);
            }
            if i >= N {
                break 'sampling;
            }
        }
        sponge.permute(kernels);
        skipped = 0;
    }

    // Step i puts its term at j, and moves the previous value at j to i. The second pass runs
    // backwards, and `end[p]` is the final position of the value now at p. The last word read also
    // covers indices below the first step, whose results are unused.
    let mut end: [u8; N] = std::array::from_fn(|p| p as u8);
    let mut positions = [0; N];
    for (word, &bytes) in chosen[..N].as_chunks().0.iter().enumerate().skip(first / 8).rev() {
        for (byte, j) in bytes_of(bytes).map(usize::from).enumerate().rev() {
            let i = 8 * word + byte;
            (positions[i], end[j]) = (end[j], end[i]);
        }
    }
    Challenge::new(&positions[first..], signs)
}

fn bytes_of(word: [u8; 8]) -> impl DoubleEndedIterator<Item = u8> + ExactSizeIterator {
    let word = std::hint::black_box(u64::from_le_bytes(word));
    (0..8u32).map(move |n| (word >> (8 * n)) as u8)
}

/// Encodes c for round 2. The first 256 bits mark the non-zero coefficients. Then comes one bit for
/// each of those, in the same order, which is set if it is negative.
pub(super) fn encode(c: &Challenge) -> [u8; 40] {
    let mut poly = Poly::ZERO;
    c.expand(1, &mut poly);
    let mut bytes = [0; 40];
    let (mut signs, mut count) = (0u64, 0);
    for (i, &coefficient) in poly.0.iter().enumerate() {
        bytes[i / 8] |= u8::from(coefficient != 0) << (i % 8);
        signs |= u64::from(coefficient < 0) << count;
        count += coefficient & 1;
    }
    bytes[32..].copy_from_slice(&signs.to_le_bytes());
    bytes
}

/// Reverses [`encode`]. Unused sign bits are not checked here, because the caller compares the
/// encodings.
pub(super) fn decode(params: &Params, bytes: &[u8]) -> Option<Challenge> {
    let (signs, words) = bytes.as_chunks().0.split_last()?;
    let mut positions = ArrayVec::<u8, { Challenge::MAX_TERMS }>::new();
    for (index, mut word) in words.iter().copied().map(u64::from_le_bytes).enumerate() {
        while word != 0 {
            positions.try_push((64 * index) as u8 + word.trailing_zeros() as u8).ok()?;
            word &= word - 1;
        }
    }
    (positions.len() == params.tau).then(|| Challenge::new(&positions, u64::from_le_bytes(*signs)))
}
