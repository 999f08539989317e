//! Every metric. Each series is made at the start, so a request never looks up a label.

mod algorithms;
mod families;
mod migration;
mod requests;

use prometheus::{
    Gauge, Histogram, IntCounter, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder, proto,
};

use crate::config::Config;
use crate::error::{Error, Refusal, Result};
use algorithms::AlgorithmMetrics;
pub(crate) use algorithms::CoreOperation;
use families::{Families, SECONDS};
use migration::MigrationMetrics;
use requests::RequestDurations;

pub(crate) struct Metrics {
    registry: Registry,
    refusals: [IntCounter; Refusal::NAMES.len()],
    pub(crate) requests: RequestDurations,
    pub(crate) algorithms: AlgorithmMetrics,
    pub(crate) migration: MigrationMetrics,
    pub(crate) queue_wait: Histogram,
    pub(crate) precompute_bytes: IntGauge,
    pub(crate) precompute_hits: IntCounter,
    pub(crate) precompute_misses: IntCounter,
    pub(crate) signature_faults: IntCounter,
    pub(crate) worker_panics: IntCounter,
    pub(crate) audit_failures: IntCounter,
    pub(crate) log_lines_dropped: IntCounter,
    pub(crate) rows_refused: IntCounter,
    pub(crate) rows_rolled_back: IntGauge,
    // The gauges below are set at each scrape.
    pub(crate) queue_depth: IntGauge,
    pub(crate) keys: IntGauge,
    pub(crate) rotations_overdue: IntGauge,
    pub(crate) staleness: Gauge,
    pub(crate) audit_failing: IntGauge,
    pub(crate) issuers_failing: IntGauge,
    pub(crate) certificate_expiry: IntGauge,
    pub(crate) ready: IntGauge,
}

impl Metrics {
    pub(crate) fn new(config: &Config) -> Self {
        let families = Families(Registry::new());
        register_constants(&families, config);
        let refusals = families.counters(
            "lattisign_requests_refused_total",
            "Requests turned away before any work was done for them.",
            &["reason"],
        );
        let lookups = families.counters(
            "lattisign_precompute_lookups_total",
            "Keys that were found precomputed (hit) or had to be expanded (miss).",
            &["result"],
        );
        let queue_wait = families.histograms(
            "lattisign_queue_wait_seconds",
            "Time that a call, or a chunk of a batch or stream, waited for a worker.",
            &[],
            SECONDS,
        );
        Self {
            refusals: Refusal::NAMES.map(|reason| refusals.with_label_values(&[reason])),
            requests: RequestDurations::new(),
            algorithms: AlgorithmMetrics::new(&families, config.enabled_algorithms()),
            migration: MigrationMetrics::new(&families),
            queue_wait: queue_wait.with_label_values::<&str>(&[]),
            precompute_bytes: families
                .gauge("lattisign_precompute_bytes", "Memory taken by precomputed keys."),
            precompute_hits: lookups.with_label_values(&["hit"]),
            precompute_misses: lookups.with_label_values(&["miss"]),
            signature_faults: families.counter(
                "lattisign_signature_faults_total",
                "Signatures that failed the check before leaving.",
            ),
            worker_panics: families.counter(
                "lattisign_worker_panics_total",
                "Panics in a worker. Each failed the requests that it was computing.",
            ),
            audit_failures: families.counter(
                "lattisign_audit_failures_total",
                "Calls whose audit record could not be written.",
            ),
            log_lines_dropped: families.counter(
                "lattisign_log_lines_dropped_total",
                "Log lines that were dropped because standard error was not read in time.",
            ),
            rows_refused: families.counter(
                "lattisign_store_rows_refused_total",
                "Rows of the store that failed their check while serving.",
            ),
            rows_rolled_back: families.gauge(
                "lattisign_store_rows_rolled_back",
                "Keys and tokens with a change that the store has lost and this server keeps.",
            ),
            queue_depth: families.gauge("lattisign_queue_depth", "Items waiting for a worker."),
            keys: families.gauge("lattisign_keys", "Stored keys."),
            rotations_overdue: families.gauge(
                "lattisign_rotations_overdue",
                "Keys whose scheduled rotation has been due for over a minute.",
            ),
            staleness: families.register(Gauge::new(
                "lattisign_store_staleness_seconds",
                "Time since the store was last read.",
            )),
            audit_failing: families.gauge(
                "lattisign_audit_failing",
                "1 while the audit log cannot be written, otherwise 0.",
            ),
            issuers_failing: families.gauge(
                "lattisign_oidc_issuers_failing",
                "OpenID Connect issuers whose keys could not be fetched at the last try.",
            ),
            certificate_expiry: families.gauge(
                "lattisign_tls_certificate_expiry_timestamp_seconds",
                "When the served certificate expires, or 0 without TLS.",
            ),
            ready: families.gauge("lattisign_ready", "1 while /readyz succeeds, otherwise 0."),
            registry: families.0,
        }
    }

    /// Does nothing for an error that is not a refusal.
    pub(crate) fn count_refusal(&self, error: &Error) {
        if let Some(refusal) = error.refusal() {
            self.refusals[refusal as usize].inc();
        }
    }

    /// Returns every series in Prometheus's text format.
    pub(crate) fn render(&self) -> Result<String> {
        let mut page = self.requests.to_string();
        let mut families = self.registry.gather();
        for series in families.iter_mut().flat_map(|family| family.mut_metric()) {
            // A histogram with labels has many series, so its buckets appear with its first observation.
            let histogram = series.get_histogram();
            let is_unused = histogram.get_sample_count() == 0 && !histogram.get_bucket().is_empty();
            if is_unused && !series.get_label().is_empty() {
                series.set_histogram(proto::Histogram::default());
            }
        }
        TextEncoder::new().encode_utf8(&families, &mut page).map_err(Error::internal)?;
        Ok(page)
    }
}

/// Exports the settings against which other metrics are judged, so that alerts need not repeat them.
fn register_constants(families: &Families, config: &Config) {
    #[cfg(target_os = "linux")]
    (families.0)
        .register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))
        .expect("the registry is empty");
    let build = Opts::new("lattisign_build_info", "The version and the SIMD back end in use.");
    families
        .register(IntGaugeVec::new(build, &["version", "backend"]))
        .with_label_values(&[env!("CARGO_PKG_VERSION"), config.backend.name()])
        .set(1);
    for (name, help, value) in [
        ("lattisign_workers", "The size of the worker pool.", config.workers.get()),
        ("lattisign_queue_capacity", "Items that each queue may hold.", config.queue_items()),
        (
            "lattisign_precompute_budget_bytes",
            "Memory that precomputed keys may take.",
            config.precompute_budget,
        ),
    ] {
        families.gauge(name, help).set(value.try_into().unwrap_or(i64::MAX));
    }
}
