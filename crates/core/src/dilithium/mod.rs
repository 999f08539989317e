//! ML-DSA, in the notation of FIPS 204, over any back end. Dilithium rounds 3.1 and 2 are
//! variations on it: each difference is a use of `Revision` or `Streams`.
//!
//! Timing may reveal three things: that an attempt was rejected, with the check and the polynomial;
//! which candidates a sampler rejected; and the challenge c. It depends on no other secret.

mod attempt;
mod challenge;
mod hints;
mod keygen;
mod keys;
mod mask;
mod matrix;
mod params;
mod sample;
mod scheme;
mod sets;
mod sign;
#[cfg(test)]
mod tests;
mod verify;

pub(crate) use keys::{Private, Public};
pub(crate) use sets::{
    ML_DSA_44, ML_DSA_65, ML_DSA_87, ROUND_2, ROUND_2_AES, ROUND_3, ROUND_3_AES,
};
pub(crate) use sign::{SignTask, sign};
pub(crate) use verify::{VerifyTask, verify};
