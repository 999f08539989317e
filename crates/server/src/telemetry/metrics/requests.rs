//! The durations of requests, by transport, operation and code.
//!
//! There are hundreds of these histograms, and most stay empty. The `prometheus` crate would need a
//! megabyte to hold them and several more for each scrape, so they are plain atomic counters.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::families::SECONDS;
use crate::error::Code;
use crate::operation::{Operation, Transport};

const NAME: &str = "lattisign_request_duration_seconds";
const HELP: &str = "Time from a request's headers, or a stream's message, to its reply.";

/// Displays in Prometheus's text format.
pub(crate) struct RequestDurations(Vec<ByCode>);

type ByCode = [Histogram; Code::ALL.len()];

#[derive(Default)]
struct Histogram {
    /// The counts are not cumulative. The last one counts values above every bound.
    buckets: [AtomicU64; SECONDS.len() + 1],
    /// The bits of an `f64`.
    seconds: AtomicU64,
}

impl RequestDurations {
    pub(super) fn new() -> Self {
        let calls = Transport::ALL.len() * Operation::ALL.len();
        Self((0..calls).map(|_| ByCode::default()).collect())
    }

    pub(crate) fn observe(
        &self,
        transport: Transport,
        operation: Operation,
        code: Code,
        took: Duration,
    ) {
        let (histogram, seconds) = (self.histogram(transport, operation, code), took.as_secs_f64());
        histogram.buckets[SECONDS.partition_point(|bound| *bound < seconds)].fetch_add(1, Relaxed);
        let add = |sum| Some((f64::from_bits(sum) + seconds).to_bits());
        let _always_added = histogram.seconds.fetch_update(Relaxed, Relaxed, add);
    }

    fn histogram(&self, transport: Transport, operation: Operation, code: Code) -> &Histogram {
        &self.0[transport as usize * Operation::ALL.len() + operation as usize][code as usize]
    }

    fn write(
        &self,
        out: &mut fmt::Formatter<'_>,
        transport: Transport,
        operation: Operation,
        code: Code,
    ) -> fmt::Result {
        let histogram = self.histogram(transport, operation, code);
        let counts = histogram.buckets.each_ref().map(|bucket| bucket.load(Relaxed));
        let total: u64 = counts.iter().sum();
        if total == 0 && !operation.can_end_in(transport, code) {
            return Ok(());
        }
        // Buckets would be five sixths of the page, so most appear with the first observation.
        let code_is_ok = code == Code::Ok;
        let has_buckets = total > 0 || (code_is_ok && has_quantiles_watched(operation));
        let (code, operation, transport) = (code.name(), operation.name(), transport.name());
        let labels = format!(r#"code="{code}",operation="{operation}",transport="{transport}""#);
        let mut so_far = 0;
        for (bound, count) in SECONDS.iter().zip(counts).filter(|_| has_buckets) {
            so_far += count;
            writeln!(out, r#"{NAME}_bucket{{{labels},le="{bound}"}} {so_far}"#)?;
        }
        writeln!(out, r#"{NAME}_bucket{{{labels},le="+Inf"}} {total}"#)?;
        // Most failures never happen, and only their counts are watched.
        if total > 0 || code_is_ok {
            let seconds = f64::from_bits(histogram.seconds.load(Relaxed));
            writeln!(out, "{NAME}_sum{{{labels}}} {seconds}")?;
        }
        writeln!(out, "{NAME}_count{{{labels}}} {total}")
    }
}

/// The dashboard and the alerts show these quantiles. `rate` would miss the first observations of a
/// bucket that did not start at 0, and they would all count as slower than every bound.
fn has_quantiles_watched(operation: Operation) -> bool {
    use Operation::*;
    matches!(
        operation,
        Sign | SignStream | SignJwt | Verify | VerifyStream | VerifyJwt | Encapsulate | Decapsulate
    )
}

impl fmt::Display for RequestDurations {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "# HELP {NAME} {HELP}\n# TYPE {NAME} histogram")?;
        for transport in Transport::ALL {
            for &operation in Operation::ALL {
                Code::ALL
                    .iter()
                    .try_for_each(|&code| self.write(out, transport, operation, code))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use prometheus::{HistogramOpts, HistogramVec, TextEncoder, core::Collector};

    use super::*;

    #[test]
    fn the_text_is_what_the_prometheus_crate_would_write() {
        let options = HistogramOpts::new(NAME, HELP).buckets(SECONDS.into());
        let theirs = HistogramVec::new(options, &["transport", "operation", "code"]).unwrap();
        let ours = RequestDurations::new();
        // A code that is not expected is counted all the same.
        assert!(!ours.to_string().contains(r#""ALREADY_EXISTS",operation="sign""#));
        for took in [0, 10, 11, 250, 5_000_000, 9_000_000].map(Duration::from_micros) {
            ours.observe(Transport::Http, Operation::Sign, Code::AlreadyExists, took);
            theirs
                .with_label_values(&["http", "sign", "ALREADY_EXISTS"])
                .observe(took.as_secs_f64());
        }
        let (ours, theirs) =
            (ours.to_string(), TextEncoder::new().encode_to_string(&theirs.collect()));
        for line in theirs.unwrap().split_inclusive('\n') {
            assert!(ours.contains(line), "{line}");
        }
    }
}
