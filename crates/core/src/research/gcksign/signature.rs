//! Signing and verification. A signature is c̃ ‖ z + (B − L), packed.

use super::keys::{Private, Public, packed_product};
use super::params::{COMMITMENT_BYTES, Params};
use super::sample::{challenge, expand_y};
use super::tag;
use crate::research::packing::{pack, unpack};
use crate::research::stream::{Hasher, Stream128};
use crate::research::{MU_BYTES, NO_RANDOMNESS, first_accepted, message_of};
use crate::scheme::{PrecomputedPrivate, PrecomputedPublic};
use crate::scheme_error::SchemeError;
use crate::secret::Secret;
use crate::{Backend, Input, Rejection, Signed, declassify};

impl PrecomputedPrivate for Private {
    fn heap_bytes(&self) -> usize {
        self.s.heap_bytes() + self.encoded.len()
    }

    fn sign(
        &self,
        backend: Backend,
        input: Input,
        rnd: Option<&[u8; 32]>,
    ) -> Result<Signed, SchemeError> {
        let (params, rnd) = (self.public.params, rnd.unwrap_or(NO_RANDOMNESS));
        let hasher = params.hasher(backend);
        let mu = hasher.hash(tag::MU, &[message_of(input)]);
        let mask_seed: [u8; 32] = hasher.hash(tag::MASK_SEED, &[&self.encoded, rnd, &mu]);

        first_accepted(hasher.attempts(tag::Y, &mask_seed, params.mask_bytes).map(|stream| {
            let (c_tilde, z) = self.respond(hasher, &mu, stream);
            // Whether the attempt is rejected is public, but not which value caused it. L does not
            // always bound c·s, so rejection depends slightly on the key. So do the signatures,
            // which is a flaw of the scheme.
            if declassify::public(in_range(params, &z)) {
                Ok(encode(params, &c_tilde, &z))
            } else {
                Err(Rejection::ZNorm)
            }
        }))
    }
}

impl Private {
    /// Returns c̃ and z = y + c·s, for the mask y that `stream` gives.
    fn respond(
        &self,
        hasher: Hasher,
        mu: &[u8; MU_BYTES],
        stream: Stream128,
    ) -> ([u8; COMMITMENT_BYTES], Secret<i32>) {
        let params = self.public.params;
        let mut z = Secret::zeroed(params.vector_len());
        expand_y(params, stream, &mut z);
        // c̃ is public: it is a hash of a commitment, and the commitment of a rejected attempt is
        // never revealed.
        let c_tilde = declassify::public(self.public.commit(hasher, mu, &z));

        let mut product = Secret::zeroed(z.len());
        for (power, &sign) in challenge(params, hasher, &c_tilde).iter().enumerate() {
            if sign != 0 {
                self.s.add_to(&mut product, power, (sign >> 1).into());
            }
        }
        z.iter_mut().zip(&*product).for_each(|(z, &term)| *z += i32::from(term));
        (c_tilde, z)
    }
}

impl PrecomputedPublic for Public {
    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.row)
    }

    fn verify(&self, backend: Backend, input: Input, signature: &[u8]) -> bool {
        let (params, hasher) = (self.params, self.params.hasher(backend));
        if signature.len() != params.signature_bytes() {
            return false;
        }
        let (c_tilde, packed_z) = signature.split_at(COMMITMENT_BYTES);
        let mut column = Vec::with_capacity(self.row.len());
        column.extend(unpack(packed_z, params.z_bits).map(|value| value as i32 - params.z_bound));
        if !in_range(params, &column) {
            return false;
        }
        column.extend(challenge(params, hasher, c_tilde).iter().map(|value| -value));
        self.commit(hasher, &hasher.hash(tag::MU, &[message_of(input)]), &column) == c_tilde
    }
}

impl Public {
    /// Computes c̃, from the signer's y or from the verifier's (z, −c).
    fn commit(
        &self,
        hasher: Hasher,
        mu: &[u8; MU_BYTES],
        column: &[i32],
    ) -> [u8; COMMITMENT_BYTES] {
        let mut v_hat = Secret::zeroed(self.params.poly_bytes());
        packed_product(self.params, &self.row, column, &mut v_hat);
        hasher.hash(tag::COMMITMENT, &[mu, &v_hat])
    }
}

/// Checks the bound on every value, with no early exit.
fn in_range(params: &Params, z: &[i32]) -> bool {
    let bound = params.z_bound;
    z.iter().fold(0, |signs, &value| signs | (bound - value) | (bound + value)) >= 0
}

fn encode(params: &Params, c_tilde: &[u8], z: &[i32]) -> Vec<u8> {
    let mut signature = vec![0; params.signature_bytes()];
    let (head, packed_z) = signature.split_at_mut(COMMITMENT_BYTES);
    head.copy_from_slice(c_tilde);
    pack(z.iter().map(|&value| i64::from(value + params.z_bound)), params.z_bits, packed_z);
    // These bytes are the signature.
    declassify::public_bytes(&mut signature);
    signature
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::research::gcksign::{II, III, V, keys};

    /// These responses satisfy the equation, so only the range check can refuse them.
    #[test]
    fn a_response_is_valid_at_its_bound_and_invalid_one_past_it() {
        for params in [&II, &III, &V] {
            let (backend, input) = (Backend::detect(), Input::message(b""));
            let hasher = params.hasher(backend);
            let (key, _) =
                Private::decode(params, hasher, keys::generate(params, hasher, &[1; 32]));
            let mu = hasher.hash(tag::MU, &[]);

            for (largest, valid) in [(params.z_bound, true), (params.z_bound + 1, false)] {
                let (c_tilde, z) = hasher
                    .attempts(tag::Y, b"", params.mask_bytes)
                    .map(|stream| key.respond(hasher, &mu, stream))
                    .filter(|(_, z)| z.iter().all(|&value| value >= -params.z_bound))
                    .find(|(_, z)| z.iter().max() == Some(&largest))
                    .unwrap();
                let signature = encode(params, &c_tilde, &z);
                assert_eq!(key.public.verify(backend, input, &signature), valid);
            }
        }
    }
}
