//! The rate, concurrency and length of a run.

use std::time::Duration;

/// The load that a run generates.
#[derive(Clone, Debug)]
pub struct Load {
    /// Items a second, for an open loop. With `None`, each caller sends as soon as it is answered.
    pub rate: Option<f64>,
    /// The most calls in flight.
    pub concurrency: usize,
    /// The connections that gRPC calls share. At least 1.
    pub connections: usize,
    /// How long to send load before measuring.
    pub warmup: Duration,
    /// The length of the measurement.
    pub duration: Duration,
    /// Ends the measurement early, after this many calls.
    pub calls: Option<u64>,
    /// How long to wait for the last replies.
    pub drain: Duration,
    /// The most signatures or encapsulations to check.
    pub sample: usize,
}

impl Default for Load {
    fn default() -> Self {
        Self {
            rate: None,
            concurrency: 64,
            connections: 4,
            warmup: Duration::ZERO,
            duration: Duration::from_secs(1),
            calls: None,
            drain: Duration::from_secs(10),
            sample: 1000,
        }
    }
}
