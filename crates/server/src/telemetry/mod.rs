//! Metrics, spans, and the ids by which a call is found in the logs.

mod metrics;
mod spans;
mod timings;
mod trace;

pub(crate) use metrics::{CoreOperation, Metrics};
pub(crate) use spans::{FinishedCall, Spans};
pub(crate) use timings::Timings;
pub(crate) use trace::Trace;
