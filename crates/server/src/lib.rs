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
//! To read the source, start with `service/pipeline.rs`, which lists the steps of a request.

#![forbid(unsafe_code)]

// A module imports only modules of lower levels. The levels are in docs/internals/architecture.md.
mod api;
mod audit;
mod auth;
mod background;
mod clock;
mod config;
mod custody;
mod error;
mod formats;
#[cfg(feature = "unstable-fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod keyring;
pub mod local;
mod model;
mod net;
mod oidc;
mod operation;
mod outbound;
mod pool;
mod replica;
mod secret_file;
mod server;
mod service;
mod store;
mod telemetry;

pub use audit::{AuditChain, AuditReport};
pub use config::{Config, Custody, DatabaseUrl, OidcIssuer};
pub use error::SetupError as Error;
pub use server::Server;
