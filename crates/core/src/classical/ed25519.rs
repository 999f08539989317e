//! Pure Ed25519 (RFC 8032). The private key is its seed.

use std::sync::Arc;

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair as _, ParsedPublicKey};

use super::{CHECKED, KeyPair, NO_PROVIDED_RANDOMNESS, for_aws_lc, precomputed, wiping_stack};
use crate::family::Family;
use crate::scheme::{KeyMaterial, Precomputed, PrecomputedPublic, Scheme, Sizes};
use crate::scheme_error::SchemeError;
use crate::secret::Secret;
use crate::{Backend, Input, Randomness};

const HEAP_BYTES: usize = 256;

/// The y coordinates of the points of order 8, in little-endian.
const ORDER_EIGHT: [[u128; 2]; 2] = [
    [0xf098eff289f4c345b027b2c28f95e826, 0x05fc536d880238b13933c6d305acdfd5],
    [0x0f67100d760b3cba4fd84d3d706a17c7, 0x7a03ac9277fdc74ec6cc392cfa53202a],
];

pub(crate) struct Ed25519;

impl Scheme for Ed25519 {
    fn sizes(&self) -> Sizes {
        Sizes {
            seed: Some(32),
            public_key: 32,
            private_key: 32,
            signature: Some(64),
            ciphertext: None,
        }
    }

    fn family(&self) -> Option<Family> {
        Some(Family::Ed25519)
    }

    fn raw_key_begins_with_seed(&self) -> bool {
        true
    }

    fn refuses_randomness(&self, randomness: Randomness) -> Option<&'static str> {
        matches!(randomness, Randomness::Provided(_)).then_some(NO_PROVIDED_RANDOMNESS)
    }

    /// AWS-LC accepts a point of small order, under which anyone can sign.
    fn check_public(&self, key: &[u8]) -> Result<(), SchemeError> {
        const TOP: u128 = u128::MAX >> 1;
        let (halves, _) = key.as_chunks();
        let [low, high] = [u128::from_le_bytes(halves[0]), u128::from_le_bytes(halves[1]) & TOP];
        // The others have y = 0, 1 or p − 1. From p = 2²⁵⁵ − 19 on, no encoding is canonical.
        let is_near_zero = (high == 0 && low <= 1) || (high == TOP && low >= u128::MAX - 19);
        if is_near_zero || ORDER_EIGHT.contains(&[low, high]) {
            let fault = "it is a weak Ed25519 key: its point has small order, or is not reduced";
            return Err(SchemeError::malformed(fault));
        }
        Ok(())
    }

    fn check_private(&'static self, _: Backend, _: &[u8]) -> Result<(), SchemeError> {
        Ok(())
    }

    fn expand_seed(&'static self, _: Backend, seed: &[u8]) -> Secret<u8> {
        Secret::copy_of(seed)
    }

    fn precompute(&'static self, backend: Backend, key: KeyMaterial) -> Precomputed {
        let (KeyMaterial::Seed(seed) | KeyMaterial::Expanded(seed)) = key;
        let pair = wiping_stack(|| Ed25519KeyPair::from_seed_unchecked(&for_aws_lc(seed)));
        let pair = pair.expect(CHECKED);
        let public = pair.public_key().clone();
        precomputed(pair, public.as_ref(), |key| self.precompute_public(backend, key))
    }

    fn precompute_public(&'static self, _: Backend, key: &[u8]) -> Arc<dyn PrecomputedPublic> {
        Arc::new(Public(ParsedPublicKey::new(&ED25519, key).expect(CHECKED)))
    }
}

impl KeyPair for Ed25519KeyPair {
    fn heap_bytes(&self) -> usize {
        HEAP_BYTES
    }

    fn sign(&self, input: Input) -> Option<Vec<u8>> {
        Some(self.try_sign(message(input)).ok()?.as_ref().to_vec())
    }
}

struct Public(ParsedPublicKey);

impl PrecomputedPublic for Public {
    fn heap_bytes(&self) -> usize {
        HEAP_BYTES
    }

    fn verify(&self, _: Backend, input: Input, signature: &[u8]) -> bool {
        self.0.verify_sig(message(input), signature).is_ok()
    }
}

fn message(input: Input<'_>) -> &[u8] {
    let Input::Message { message, .. } = input else { unreachable!("the input was checked") };
    message
}
