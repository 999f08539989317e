//! The service layer, which holds every rule of the API for every transport.
//!
//! Start with `pipeline.rs`, the path of a request. `requests/` has the calls that use a key, and
//! `keys.rs`, `rotation.rs` and `tokens.rs` have the calls that manage keys and tokens.

mod algorithms;
mod audit;
mod authority;
mod batch;
mod bundle;
mod call;
mod crl;
mod import;
mod jwks;
mod key_ids;
mod key_request;
mod keys;
mod listing;
mod local_changes;
mod page;
mod pipeline;
mod requests;
mod resolve;
mod revocation;
mod rollback;
mod rotation;
mod schedule;
mod state;
#[cfg(test)]
pub(crate) mod tests;
mod tokens;
mod transaction;
mod transit;
mod wiped;
mod workloads;
mod wrapping;

pub(crate) use batch::BatchItem;
pub(crate) use bundle::PemFile;
pub(crate) use call::Call;
pub(crate) use import::Import;
pub(crate) use jwks::Jwks;
pub(crate) use key_request::KeyRequest;
pub(crate) use pipeline::check_batch_len;
pub(crate) use requests::{
    KmsInput, KmsSign, KmsVerify, MessageType, TransitInput, TransitOptions, TransitSign,
    TransitVerify, key_spec,
};
pub(crate) use state::Service;
pub(crate) use wiped::{HoldsSecret, Wiped};
pub(crate) use wrapping::WrappedKey;
