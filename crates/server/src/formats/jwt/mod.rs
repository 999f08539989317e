//! JSON Web Tokens as text: everything about making and checking one except its signature.

mod error;
mod members;
#[cfg(test)]
mod tests;
mod token;

pub(crate) use error::JwtError;
pub(crate) use token::{
    Expectations, Unverified, append_part, has_kid, options_of, parse_claims, payload,
    signature_of, signing_input, subject_and_id,
};
