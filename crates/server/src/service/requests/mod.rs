//! Step 6 of the request path for each kind of request that uses a key.

mod certificates;
mod export;
mod input;
mod jwt;
mod kem;
mod sign;
mod transit;
mod verify;

pub(crate) use transit::{TransitInput, TransitOptions, TransitSign, TransitVerify};
