//! The running counts and latencies of a run.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use crate::checker::SampledResult;
use crate::report::Latency;
use crate::request::Operation;

/// A histogram of durations, to three significant digits.
pub(crate) struct Latencies(Histogram<u64>);

impl Default for Latencies {
    fn default() -> Self {
        const TWO_DAYS: u64 = 2 * 86_400 * 1_000_000_000;
        Self(Histogram::new_with_max(TWO_DAYS, 3).expect("the bounds are valid"))
    }
}

impl Latencies {
    pub(crate) fn record(&mut self, time: Duration) {
        self.0.saturating_record(time.as_nanos() as u64);
    }

    pub(crate) fn latency(&self) -> Option<Latency> {
        let at = |quantile| self.0.value_at_quantile(quantile) as f64 / 1e3;
        let [p50, p90, p99, p99_9, max] = [0.5, 0.9, 0.99, 0.999, 1.0].map(at);
        (!self.0.is_empty()).then_some(Latency { p50, p90, p99, p99_9, max })
    }
}

/// Items, and the latencies of the calls that carried them.
#[derive(Default)]
pub(crate) struct Counted {
    pub(crate) items: u64,
    pub(crate) times: Latencies,
}

impl Counted {
    pub(crate) fn add(&mut self, items: u64, time: Duration) {
        if items > 0 {
            self.items += items;
            self.times.record(time);
        }
    }
}

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) sent: u64,
    pub(crate) answered: u64,
    pub(crate) last_sent: Option<Instant>,
    pub(crate) last_answered: Option<Instant>,
    pub(crate) send_delay: Latencies,
    pub(crate) good: Counted,
    /// The good items, by operation.
    pub(crate) operations: [Counted; Operation::ALL.len()],
    pub(crate) failed: Counted,
    /// For each error code, the number of items and the first message.
    pub(crate) failures: BTreeMap<String, (u64, String)>,
    /// Wrong replies, by what was wrong. They are counted during the warm-up too.
    pub(crate) wrong: BTreeMap<String, u64>,
    pub(crate) sample: Sample,
}

/// A bounded sample of results from the whole of a run of unknown length. It is checked afterwards,
/// so that checking does not slow the run.
#[derive(Default)]
pub(crate) struct Sample {
    pub(crate) limit: usize,
    pub(crate) kept: Vec<SampledResult>,
    calls: u64,
    thinnings: u32,
}

impl Sample {
    pub(crate) fn of_at_most(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// Whether to keep a result from the next call and, if so, a number to choose its item by.
    pub(crate) fn wants(&mut self) -> Option<usize> {
        self.calls += 1;
        // The stride is a power of 3, which has no factor in common with the usual cycle of 256
        // messages.
        let wanted =
            self.limit > 0 && self.calls.is_multiple_of(3u64.saturating_pow(self.thinnings));
        wanted.then_some(self.calls as usize)
    }

    pub(crate) fn keep(&mut self, item: usize, result: Vec<u8>) {
        self.kept.push((item, result));
        if self.kept.len() > self.limit {
            self.kept = std::mem::take(&mut self.kept).into_iter().step_by(3).collect();
            self.thinnings += 1;
        }
    }
}

#[test]
fn a_sample_stays_small_and_covers_the_whole_run() {
    let mut sample = Sample::of_at_most(30);
    for call in 0..100_000 {
        if sample.wants().is_some() {
            sample.keep(call, Vec::new());
        }
    }
    assert!((10..=30).contains(&sample.kept.len()));
    for quarter in 0..4 {
        assert!(sample.kept.iter().any(|(call, _)| call / 25_000 == quarter));
    }
}
