//! The metrics that tell whether keys, store, audit log and certificate are in order.

use parking_lot::Mutex;
use prometheus::{Gauge, IntCounter, IntGauge};

use super::Families;
use crate::replica::Replica;

/// A rotation is overdue once it has been due for this long.
const GRACE_SECONDS: i64 = 60;

pub(crate) struct StateMetrics {
    pub(crate) audit_failures: IntCounter,
    pub(crate) certificate_expiry: IntGauge,
    pub(crate) ready: IntGauge,
    audit_failing: IntGauge,
    rotations_overdue: IntGauge,
    staleness: Gauge,
    /// Locked, or two scrapes could both add what is new.
    rows_refused: Mutex<IntCounter>,
}

impl StateMetrics {
    pub(super) fn new(families: &Families) -> Self {
        Self {
            audit_failures: families.counter(
                "lattisign_audit_failures_total",
                "Calls whose audit record could not be written.",
            ),
            certificate_expiry: families.gauge(
                "lattisign_tls_certificate_expiry_timestamp_seconds",
                "When the served certificate expires, or 0 without TLS.",
            ),
            ready: families.gauge("lattisign_ready", "1 while /readyz succeeds, otherwise 0."),
            audit_failing: families.gauge(
                "lattisign_audit_failing",
                "1 while the audit log cannot be written, otherwise 0.",
            ),
            rotations_overdue: families.gauge(
                "lattisign_rotations_overdue",
                "Keys whose scheduled rotation has been due for over a minute.",
            ),
            staleness: families.register(Gauge::new(
                "lattisign_store_staleness_seconds",
                "Time since the store was last read.",
            )),
            rows_refused: Mutex::new(families.counter(
                "lattisign_store_rows_refused_total",
                "Rows of the store that failed their check while serving.",
            )),
        }
    }

    pub(crate) fn refresh(&self, replica: &Replica, audit_works: bool, now: i64) {
        let limit = now - GRACE_SECONDS;
        let due = replica.keys.due(limit).into_iter().filter_map(|key| key.record.rotation_due());
        self.rotations_overdue.set(due.filter(|at| *at <= limit).count() as i64);
        self.staleness.set(replica.staleness().as_secs_f64());
        self.audit_failing.set((!audit_works).into());
        let rows_refused = self.rows_refused.lock();
        rows_refused.inc_by(replica.rows_refused() - rows_refused.get());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use crate::{Config, keyring::Key, metrics::Metrics, replica::Replica};

    #[tokio::test]
    async fn a_rotation_is_overdue_a_minute_after_it_was_due() {
        let directory = tempfile::tempdir().unwrap();
        let config = Config::new(directory.path().into());
        let (replica, _) = Replica::load(&config).await.unwrap();
        let mut key = Key::clone(&replica.keys.get("default").unwrap());
        key.record.rotation_period_seconds = 100;
        let created = key.record.versions[0].created_at;
        replica.keys.replace("default", Some(Arc::new(key)), |_| true);
        let state = Metrics::new(config.backend, Default::default()).state;
        let overdue = [0, 159, 160].map(|age| {
            state.refresh(&replica, true, created + age);
            state.rotations_overdue.get()
        });
        assert_eq!(overdue, [0, 0, 1]);
    }
}
