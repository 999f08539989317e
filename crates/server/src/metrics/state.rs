//! The metrics that tell whether keys, store, audit log and certificate are in order.

use parking_lot::Mutex;
use prometheus::{Gauge, IntCounter, IntGauge};

use super::Families;
use crate::clock::unix_now;
use crate::replica::Replica;

/// A rotation is overdue once it has been due for this long.
const GRACE_SECONDS: i64 = 60;

pub(crate) struct StateMetrics {
    pub(crate) audit_failures: IntCounter,
    pub(crate) certificate_expiry: IntGauge,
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

    pub(crate) fn refresh(&self, replica: &Replica, audit_works: bool) {
        let limit = unix_now() - GRACE_SECONDS;
        let due = replica.keys.due(limit).into_iter().filter_map(|key| key.record.next_rotation());
        self.rotations_overdue.set(due.filter(|at| *at <= limit).count() as i64);
        self.staleness.set(replica.staleness().as_secs_f64());
        self.audit_failing.set((!audit_works).into());
        let rows_refused = self.rows_refused.lock();
        rows_refused.inc_by(replica.rows_refused() - rows_refused.get());
    }
}
