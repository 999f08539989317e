//! What lattisign's server and clients share of TLS. It is no interface for other programs, and
//! may change in any release.

#![forbid(unsafe_code)]

#[cfg(feature = "client")]
mod client;
mod pem;

use std::sync::Arc;

#[cfg(feature = "client")]
pub use client::{ClientOptions, Connector, explain};
pub use pem::PemFile;
use rustls::crypto::{CryptoProvider, aws_lc_rs};

/// Why TLS cannot be set up. The message names the flag, the file and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The algorithms, with the post-quantum key exchange first.
pub fn provider() -> Arc<CryptoProvider> {
    use aws_lc_rs::kx_group::{SECP256R1, SECP384R1, X25519, X25519MLKEM768};
    let kx_groups = vec![X25519MLKEM768, X25519, SECP256R1, SECP384R1];
    Arc::new(CryptoProvider { kx_groups, ..aws_lc_rs::default_provider() })
}
