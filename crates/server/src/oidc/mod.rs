//! The OpenID Connect issuers that the server trusts: fetching their keys, and checking their JWTs.

mod fetch;
mod issuer;
mod keys;

pub(crate) use issuer::Issuers;
pub(crate) use keys::OutsideJwt;
