//! Metrics, and the ids by which a call is found in the logs.

mod metrics;
mod trace;

pub(crate) use metrics::{CoreOperation, Metrics};
pub(crate) use trace::Trace;
