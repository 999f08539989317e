//! The audit log: one JSON line for each use of a private key, each change and each denial.
//!
//! Callers (`log`) encode their records (`record`) and queue them (`queue`). One thread (`writer`)
//! chains all queued records (`line`) and passes them to the kernel in one write (`sink`). Another
//! thread syncs the file. So a sink that hangs blocks those threads, and never the runtime.

mod checkpoints;
#[cfg(feature = "unstable-fuzzing")]
pub(crate) mod fuzzing;
mod line;
mod log;
mod queue;
mod record;
mod report;
mod sink;
#[cfg(test)]
mod tests;
mod verify;
mod writer;

pub(crate) use line::ChainKey;
pub(crate) use log::AuditLog;
pub(crate) use record::{Digest, Record};
pub use report::{AuditChain, AuditReport};
pub(crate) use verify::{Verifier, verify};
