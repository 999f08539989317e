//! Callers who come with an outside issuer's JWT.

mod bearer;
pub(crate) mod issuer;
mod logins;
mod outages;
