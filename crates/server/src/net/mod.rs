//! Listeners, connections, TLS and the memory that callers hold. This module knows nothing about
//! the API: it passes each request to a [`Handler`].
//!
//! - A request comes in through `listener` (with `slots` and `tls`), `serve`, `intake` and `call`.
//! - Its reply goes out through `outgoing`, `coalesce` and `linger`.
//! - `connection`, `account`, `budget` and `input_cost` count what each caller holds and uses.

mod account;
mod body;
mod budget;
mod call;
mod coalesce;
mod connection;
mod handler;
mod input_cost;
mod intake;
mod linger;
mod listener;
mod outgoing;
mod port;
mod serve;
mod slots;
#[cfg(test)]
pub(crate) mod tests;
mod tls;
mod watchdog;

pub(crate) use account::{Account, Memory, Reservation};
pub(crate) use body::{BODY_TIMEOUT, RequestBody, body_timed_out, cut_short, read_body, too_large};
pub(crate) use handler::{Body, Handler, Request, Response};
pub(crate) use listener::Listener;
pub(crate) use outgoing::grpc_trailers;
pub(crate) use tls::{ClientCertificate, Tls, TlsFiles};
