//! Step 6 of the request path for each kind of request that uses a key.

mod certificates;
mod export;
mod input;
mod issue;
mod jwt;
mod kem;
mod kms;
mod sign;
mod transit;
mod verify;

pub(super) use certificates::work_of;
pub(crate) use kms::{KmsInput, KmsSign, KmsVerify, MessageType, key_spec};
pub(crate) use transit::{TransitInput, TransitOptions, TransitSign, TransitVerify};
