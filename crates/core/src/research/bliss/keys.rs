//! Keys in their precomputed form.

use std::sync::Arc;

use super::params::{Params, Set};
use super::tag;
use crate::Backend;
use crate::research::packing::unpack;
use crate::research::rotations::Rotations;
use crate::scheme_error::SchemeError;
use crate::secret::Secret;
use crate::shake::Shake256;

pub(super) struct Public {
    pub(super) set: &'static Set,
    /// The transform of −a.
    pub(super) minus_a_hat: Box<[i64]>,
    /// A sponge that has absorbed everything that precedes the message in μ.
    pub(super) mu_prefix: Shake256,
}

pub(super) struct Private {
    pub(super) params: &'static Params,
    pub(super) public: Arc<Public>,
    pub(super) s: Rotations,
    /// The encoded private key, which masks are derived from.
    pub(super) encoded: Secret<u8>,
}

pub(super) fn check_public(set: &Set, key: &[u8]) -> Result<(), SchemeError> {
    if !unpack(key, set.ring.value_bits()).all(|value| value < set.ring.q) {
        return Err(SchemeError::malformed(
            "a value of the BLISS public key is not below its modulus",
        ));
    }
    Ok(())
}

impl Public {
    pub(super) fn decode(set: &'static Set, backend: Backend, key: &[u8]) -> Self {
        let minus_a: Vec<_> = unpack(key, set.ring.value_bits()).map(|a| -a as i32).collect();
        let mut minus_a_hat = vec![0; set.ring.n].into_boxed_slice();
        set.ring.transform(&minus_a, &mut minus_a_hat);
        Self { set, minus_a_hat, mu_prefix: set.hasher(backend).begin(tag::MU, &[key]) }
    }
}

impl Private {
    pub(super) fn new(
        params: &'static Params,
        public: Arc<Public>,
        s: &[i32],
        encoded: Secret<u8>,
    ) -> Self {
        Self { params, public, s: Rotations::new(s, params.set.ring.n), encoded }
    }
}
