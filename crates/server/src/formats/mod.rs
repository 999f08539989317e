//! Signed formats and certificate names, as pure functions. Nothing here holds a private key.

pub(crate) mod jwks;
pub(crate) mod jwt;
pub(crate) mod kms;
pub(crate) mod san;
pub(crate) mod x509;
