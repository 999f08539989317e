//! Registers families of metrics with the `prometheus` crate.

use prometheus::core::Collector;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts, Registry,
};

/// The bucket bounds of every histogram of time.
pub(super) const SECONDS: &[f64] = &[
    10e-6, 25e-6, 50e-6, 100e-6, 250e-6, 500e-6, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25,
    1.0, 5.0,
];

pub(super) struct Families(pub(super) Registry);

impl Families {
    pub(super) fn gauge(&self, name: &str, help: &str) -> IntGauge {
        self.register(IntGauge::new(name, help))
    }

    pub(super) fn counter(&self, name: &str, help: &str) -> IntCounter {
        self.register(IntCounter::new(name, help))
    }

    pub(super) fn counters(&self, name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
        self.register(IntCounterVec::new(Opts::new(name, help), labels))
    }

    pub(super) fn histograms(
        &self,
        name: &str,
        help: &str,
        labels: &[&str],
        bounds: &[f64],
    ) -> HistogramVec {
        let options = HistogramOpts::new(name, help).buckets(bounds.into());
        self.register(HistogramVec::new(options, labels))
    }

    pub(super) fn register<C: Collector + Clone + 'static>(
        &self,
        family: prometheus::Result<C>,
    ) -> C {
        let family = family.expect("names and labels are valid");
        self.0.register(Box::new(family.clone())).expect("names are distinct");
        family
    }
}
