//! Certificates and certificate requests: the bytes to sign, and the finished PEM.
//!
//! A caller who manages a key gets these signed without a grant to sign. So the server lays out
//! every byte, and the caller supplies only names, which are bounded and printable.

mod draft;
mod sans;
mod signer;
mod subject;

pub(crate) use draft::{Draft, Profile};
