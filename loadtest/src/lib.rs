//! The load generator behind `lattisign-loadtest` and `lattisign-compare`. It is not a stable API.
//!
//! A [`Workload`] is a set of requests, encoded beforehand, with a [`ReplyChecker`] for the replies.
//! [`run`] sends them to a [`Target`] as a [`Load`] says, and returns a [`Report`].

mod calls;
mod checker;
mod client;
mod kem;
mod load;
mod plot;
mod report;
mod request;
mod run;
mod schedule;
mod shape;
mod signing;
mod tally;
mod target;
mod timer;
mod transport;
mod workload;

pub use calls::Calls;
pub use checker::{ParsedReply, ReplyChecker, SampleReport, SampledResult};
pub use client::Client;
pub use load::Load;
pub use plot::latency_against_load;
pub use report::{Latency, Outcomes, Report, duration_text, table};
pub use request::{Operation, Request, is_forged, random_messages};
pub use run::run;
pub use shape::{Mix, Shape};
pub use target::{Target, read_token};
pub use transport::Protocol;
pub use workload::Workload;
