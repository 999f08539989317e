//! Certificates, certificate requests and CRLs: the bytes to sign, and the finished PEM.
//!
//! A caller gets these signed without a grant to sign. So the server lays out every byte, and the
//! caller supplies only a public key and names, which are bounded and printable.

mod authority;
mod chain;
mod constraints;
mod draft;
mod profile;
mod request;
mod sans;
mod serial;
mod signed;
mod signer;
mod subject;

pub(crate) use authority::{Authority, Order};
pub(crate) use chain::{Chain, chain_pem};
pub(crate) use draft::Draft;
pub(crate) use profile::{Profile, Role};
pub(crate) use request::Request;
pub(crate) use serial::Serial;
