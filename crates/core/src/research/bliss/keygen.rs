//! Generates and validates key pairs. The private key is sparse f and g, the secret is S = (f, 2·g
//! + 1), and the public key is a = (2·g + 1)/f mod q.

use super::n_kappa::n_kappa;
use super::params::{Params, Set, Variant};
use super::tag;
use crate::declassify;
use crate::research::branchless::{Branchless, negate_if};
use crate::research::packing::{pack, unpack};
use crate::research::stream::{Hasher, Stream256};
use crate::scheme_error::SchemeError;
use crate::secret::Secret;

pub(super) struct KeyPair {
    pub(super) s: Secret<i32>,
    pub(super) private_key: Secret<u8>,
    pub(super) public_key: Box<[u8]>,
}

impl KeyPair {
    pub(super) fn generate(params: &Params, hasher: Hasher, seed: &[u8]) -> Self {
        let (set, mut stream) = (params.set, hasher.stream(tag::KEY, &[seed]));
        let mut f_and_g = Secret::zeroed(2 * set.ring.n);
        loop {
            f_and_g.chunks_mut(set.ring.n).for_each(|poly| sample_sparse(set, &mut stream, poly));
            if let Ok(pair) = Self::checked(params, &f_and_g) {
                return pair;
            }
        }
    }

    /// Accepts only a key that [`Self::generate`] could have made.
    pub(super) fn import(params: &Params, key: &[u8]) -> Result<Self, SchemeError> {
        let (set, f_and_g) = (params.set, unpack_secrets(params.set, key));
        let chunks = f_and_g.chunks(set.ring.n);
        // Whether the key is refused is public.
        if !declassify::public(
            chunks.fold(0, |wrong, poly| wrong | weight_mismatch(set, poly)) == 0,
        ) {
            return Err(SchemeError::malformed(
                "the BLISS private key does not have its set's numbers of zeros, ones and twos",
            ));
        }
        Self::checked(params, &f_and_g).map_err(SchemeError::malformed)
    }

    /// Decodes a key that has already been checked.
    pub(super) fn decode(set: &Set, key: &[u8]) -> Self {
        let f_and_g = unpack_secrets(set, key);
        Self::derive(set, &f_and_g, secret_of(set, &f_and_g)).expect("the key was checked")
    }

    fn checked(params: &Params, f_and_g: &[i32]) -> Result<Self, &'static str> {
        let (set, s) = (params.set, secret_of(params.set, f_and_g));
        // Whether the key is refused is public. Every key that is used passes this check.
        if params.variant == Variant::Original
            && declassify::public(n_kappa(&s, set.ring.n, set.kappa) > params.shift_bound)
        {
            return Err("the private key fails the N_kappa bound of BLISS, so its signatures \
                could leak it; it may be a key for BLISS-B");
        }
        Self::derive(set, f_and_g, s).ok_or("f in the BLISS private key has no inverse")
    }

    /// Computes the public key. Returns `None` if f has no inverse.
    fn derive(set: &Set, f_and_g: &[i32], s: Secret<i32>) -> Option<Self> {
        let ring = set.ring;
        let mut transformed = Secret::zeroed(s.len());
        ring.transform(&s, &mut transformed);
        let (f_hat, a) = transformed.split_at_mut(ring.n);
        // Whether the key is refused is public.
        if !declassify::public(ring.divide(a, f_hat)) {
            return None;
        }
        ring.transform_back(a);

        let mut public_key = vec![0; set.public_key_bytes()];
        pack(a.iter().copied(), ring.value_bits(), &mut public_key);
        // These bytes are the public key.
        declassify::public_bytes(&mut public_key);
        let mut private_key = Secret::zeroed(set.private_key_bytes());
        pack(f_and_g.iter().map(|&value| value.into()), set.secret_bits(), &mut private_key);
        Some(Self { s, private_key, public_key: public_key.into() })
    }
}

fn secret_of(set: &Set, f_and_g: &[i32]) -> Secret<i32> {
    let mut s = Secret::zeroed(f_and_g.len());
    s.copy_from_slice(f_and_g);
    s[set.ring.n..].iter_mut().for_each(|value| *value *= 2);
    s[set.ring.n] += 1;
    s
}

fn unpack_secrets(set: &Set, key: &[u8]) -> Secret<i32> {
    let (mut f_and_g, sign_bit) = (Secret::zeroed(2 * set.ring.n), 1 << (set.secret_bits() - 1));
    for (value, field) in f_and_g.iter_mut().zip(unpack(key, set.secret_bits())) {
        *value = (field as i32 ^ sign_bit) - sign_bit;
    }
    f_and_g
}

/// Returns zero if `poly` has d₁ coefficients ±1, d₂ coefficients ±2, and zeros otherwise.
fn weight_mismatch(set: &Set, poly: &[i32]) -> i64 {
    let masks = Branchless::new();
    let count = |square| {
        let is_equal = |&value: &i32| masks.negative(i64::from((value * value) ^ square) - 1) & 1;
        poly.iter().map(is_equal).sum::<i64>()
    };
    let expected = [(0, set.ring.n - set.ones - set.twos), (1, set.ones), (4, set.twos)];
    expected.iter().fold(0, |wrong, &(square, times)| wrong | (count(square) ^ times as i64))
}

/// Shuffles the magnitudes by sorting random words that carry them in their two lowest bits. The
/// next bit is the sign.
fn sample_sparse(set: &Set, stream: &mut Stream256, poly: &mut [i32]) {
    let (masks, mut words) = (Branchless::new(), Secret::zeroed(poly.len()));
    for (i, word) in words.iter_mut().enumerate() {
        let magnitude = if i < set.ones { 1 } else { 2 * i64::from(i < set.ones + set.twos) };
        *word = stream.word() as i64 & !3 | magnitude;
    }
    sort_unsigned(masks, &mut words);
    for (value, &word) in poly.iter_mut().zip(&*words) {
        *value = negate_if(masks.odd(word >> 2), word & 3) as i32;
    }
}

/// Sorts with Batcher's bitonic network. The length must be a power of two.
fn sort_unsigned(masks: Branchless, words: &mut [i64]) {
    let order = |(low, high): (&mut i64, &mut i64)| {
        let swap = (*low ^ *high) & masks.below(*high as u64, *low as u64);
        (*low, *high) = (*low ^ swap, *high ^ swap);
    };
    for stage in 0..words.len().ilog2() {
        for block in words.chunks_mut(2 << stage) {
            let (low, high) = block.split_at_mut(1 << stage);
            low.iter_mut().zip(high.iter_mut().rev()).for_each(order);
        }
        for step in (0..stage).rev() {
            for block in words.chunks_mut(2 << step) {
                let (low, high) = block.split_at_mut(1 << step);
                low.iter_mut().zip(high).for_each(order);
            }
        }
    }
}
