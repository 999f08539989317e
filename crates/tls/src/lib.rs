//! The TLS code that lattisign's server and clients share. It is not meant for other programs, and
//! may change in any release.

#![forbid(unsafe_code)]

#[cfg(feature = "client")]
mod client;
mod error;
mod pem;
mod provider;

#[cfg(feature = "client")]
pub use client::{ClientOptions, Connector, SettingNames, explain, explain_with};
pub use error::Error;
pub use pem::PemFile;
pub use provider::provider;
