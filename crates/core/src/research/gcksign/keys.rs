//! The packed keys, pk = ρ ‖ t̂ and sk = ρ ‖ s + 1, and their precomputed forms.

use std::sync::Arc;

use super::params::{Params, S_BITS};
use super::sample::{expand_a, expand_s};
use super::tag;
use crate::declassify;
use crate::research::SEED_BYTES;
use crate::research::branchless::Branchless;
use crate::research::packing::{pack, unpack};
use crate::research::ring::wide;
use crate::research::rotations::Rotations;
use crate::research::stream::Hasher;
use crate::scheme_error::SchemeError;
use crate::secret::Secret;

pub(super) struct Public {
    pub(super) params: &'static Params,
    /// â, and then t̂. Its product with (z, −c) is the commitment.
    pub(super) row: Box<[i64]>,
}

pub(super) struct Private {
    pub(super) public: Arc<Public>,
    pub(super) s: Rotations,
    /// The encoded private key, which masks are derived from.
    pub(super) encoded: Secret<u8>,
}

/// Returns the encoded private key for `seed`.
pub(super) fn generate(params: &Params, hasher: Hasher, seed: &[u8]) -> Secret<u8> {
    let seeds: [u8; 2 * SEED_BYTES] = hasher.hash(tag::SEEDS, &[seed]);
    let (rho, secret_seed) = seeds.split_at(SEED_BYTES);
    let s = expand_s(params, hasher, secret_seed);

    let mut key = Secret::zeroed(params.private_key_bytes());
    key[..SEED_BYTES].copy_from_slice(rho);
    pack(s.iter().map(|&value| i64::from(value + 1)), S_BITS, &mut key[SEED_BYTES..]);
    key
}

pub(super) fn check_public(params: &Params, key: &[u8]) -> Result<(), SchemeError> {
    if !unpack(&key[SEED_BYTES..], params.q_bits).all(|value| value < params.ring.q) {
        return Err(SchemeError::malformed(
            "a value of the GCKSign public key is not below its modulus",
        ));
    }
    Ok(())
}

/// Any ρ is valid with any s, so the only possible error is a two-bit field with both bits set.
pub(super) fn check_private(key: &[u8]) -> Result<(), SchemeError> {
    let threes = key[SEED_BYTES..].iter().fold(0, |threes, byte| threes | (byte & byte >> 1));
    // Whether the key is refused is public.
    if !declassify::public(threes & 0x55 == 0) {
        return Err(SchemeError::malformed("a value of the GCKSign private key is not -1, 0 or 1"));
    }
    Ok(())
}

impl Public {
    pub(super) fn decode(params: &'static Params, hasher: Hasher, key: &[u8]) -> Self {
        let (rho, t_hat) = key.split_at(SEED_BYTES);
        Self::new(params, &expand_a(params, hasher, rho), t_hat)
    }

    fn new(params: &'static Params, a_hat: &[i64], packed_t_hat: &[u8]) -> Self {
        let row = a_hat.iter().copied().chain(unpack(packed_t_hat, params.q_bits)).collect();
        Self { params, row }
    }
}

impl Private {
    /// Precomputes a private key. Also returns the encoded public key.
    pub(super) fn decode(
        params: &'static Params,
        hasher: Hasher,
        encoded: Secret<u8>,
    ) -> (Self, Box<[u8]>) {
        let (rho, packed_s) = encoded.split_at(SEED_BYTES);
        let mut s = Secret::zeroed(params.vector_len());
        s.iter_mut().zip(unpack(packed_s, S_BITS)).for_each(|(s, value)| *s = value as i32 - 1);

        let mut public_key = vec![0; params.public_key_bytes()];
        let (public_rho, t_hat) = public_key.split_at_mut(SEED_BYTES);
        public_rho.copy_from_slice(rho);
        // ρ is part of the public key.
        declassify::public_bytes(public_rho);
        let a_hat = expand_a(params, hasher, public_rho);
        packed_product(params, &a_hat, &s, t_hat);
        // t̂ is part of the public key.
        declassify::public_bytes(t_hat);

        let public = Arc::new(Public::new(params, &a_hat, t_hat));
        (Self { public, s: Rotations::new(&s, params.ring.n), encoded }, public_key.into())
    }
}

/// Packs Σ `row`ᵢ ∘ NTT(`column`ᵢ) mod q, over the polynomials that `column` has.
pub(super) fn packed_product(params: &Params, row: &[i64], column: &[i32], out: &mut [u8]) {
    let (ring, masks) = (&params.ring, Branchless::new());
    let mut transformed = Secret::zeroed(column.len());
    ring.transform(column, &mut transformed);
    let entries = (0..ring.n).map(|mut index| {
        // The sum has at most five terms, each below 2⁶⁰·2⁶³, so it fits.
        let mut sum = 0;
        while let Some(&value) = transformed.get(index) {
            sum += wide(row[index], value);
            index += ring.n;
        }
        ring.reduce(masks, sum)
    });
    pack(entries, params.q_bits, out);
}
