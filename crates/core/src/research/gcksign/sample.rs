//! Expands seeds into a, s, y and c.

use super::params::Params;
use super::tag;
use crate::research::packing::low_bits;
use crate::research::stream::{Hasher, Stream128, Stream256};
use crate::secret::Secret;

/// Samples the public vector directly in the NTT domain.
pub(super) fn expand_a(params: &Params, hasher: Hasher, rho: &[u8]) -> Box<[i64]> {
    let (stream, len): (Stream128, _) = (hasher.stream(tag::A, &[rho]), params.q_bits.div_ceil(8));
    let mut a_hat = vec![0; params.vector_len()];
    stream.sample(&mut a_hat, |stream| {
        let word = stream.bytes(len).iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        let value = low_bits(word, params.q_bits) as i64;
        [(value, value < params.ring.q)]
    });
    a_hat.into()
}

/// Samples the secret vector, with values in {−1, 0, 1}.
pub(super) fn expand_s(params: &Params, hasher: Hasher, seed: &[u8]) -> Secret<i32> {
    let stream: Stream128 = hasher.stream(tag::S, &[seed]);
    let mut s = Secret::zeroed(params.vector_len());
    stream.sample(&mut s, |stream| {
        let &[byte] = stream.array();
        [0, 2, 4, 6].map(|shift| i32::from(byte >> shift & 3)).map(|value| (value - 1, value < 3))
    });
    s
}

/// Samples a mask, with values in \[−B, B\].
pub(super) fn expand_y(params: &Params, stream: Stream128, y: &mut [i32]) {
    let (bits, bound) = (params.z_bits, params.mask_bound);
    stream.sample(y, |stream| {
        let word = stream.word();
        [0, 16, 32, 48].map(|shift| {
            let value = low_bits(word >> shift, bits) as i32 - bound;
            (value, value <= bound)
        })
    });
}

/// Samples a polynomial with h coefficients ±1. The running time depends on `c_tilde`.
pub(super) fn challenge(params: &Params, hasher: Hasher, c_tilde: &[u8]) -> Vec<i32> {
    let (mut stream, n): (Stream256, _) =
        (hasher.stream(tag::CHALLENGE, &[c_tilde]), params.ring.n);
    let (mut signs, mut c) = (stream.word(), vec![0; n]);
    for i in n - params.h..n {
        let mut j = stream.index(n);
        while j > i {
            j = stream.index(n);
        }
        c[i] = c[j];
        c[j] = 1 - 2 * (signs & 1) as i32;
        signs >>= 1;
    }
    c
}
