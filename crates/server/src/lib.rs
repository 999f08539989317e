//! The lattisign service: gRPC and HTTP on one port, over one service layer.
//!
//! ```no_run
//! # async fn serve() -> Result<(), lattisign_server::Error> {
//! use lattisign_server::{Config, Server};
//!
//! let server = Server::start(Config::new("/var/lib/lattisign".into())).await?;
//! println!("listening on {}", server.address());
//! server.run_until(std::future::pending()).await;
//! # Ok(())
//! # }
//! ```
//!
//! A request passes from `transport` (decode) through `service` (authorize, validate, find the
//! key) to `pool` (the cryptography). Keys live in `keyring` and tokens in `access`; `store` keeps
//! them in a database, and `replica` keeps the two in step.

#![forbid(unsafe_code)]

mod access;
mod audit;
mod bounds;
mod cache;
mod clock;
mod config;
mod error;
#[cfg(feature = "unstable-fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod jwt;
mod keyring;
mod lifecycle;
mod metrics;
mod offer;
mod operation;
mod outcomes;
mod pool;
mod purpose;
mod replica;
mod server;
mod service;
mod store;
mod tls;
mod trace;
mod transport;
mod x509;

pub use audit::{AuditChain, AuditReport};
pub use config::{Config, DatabaseUrl};
pub use server::Server;
pub use store::local;

/// Why the server did not start, or a [local command](local) failed. The message says what to do
/// about it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);
