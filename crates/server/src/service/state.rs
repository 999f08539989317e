//! The parts of the service, and their start, stop and health.

use std::{sync::Arc, time::Duration};

use super::call::Call;
use crate::audit::{AuditLog, ChainKey};
use crate::auth::{RateLimiter, Sessions};
use crate::clock::unix_now;
use crate::config::{Config, EnabledAlgorithms};
use crate::error::{Result, SetupError};
use crate::oidc::Issuers;
use crate::pool::{Cost, Engine, Pool};
use crate::replica::Replica;
use crate::telemetry::{Metrics, Spans};

/// A rotation counts as overdue once it has been due for this long.
const OVERDUE_AFTER_SECONDS: i64 = 60;
/// A database that hangs must not hold up the exit.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// The other files of this module add its methods.
pub(crate) struct Service {
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) max_message_bytes: usize,
    pub(super) algorithms: EnabledAlgorithms,
    pub(super) destruction_delay: Duration,
    pub(super) jwks_cache_seconds: u32,
    pub(super) rates: RateLimiter,
    /// The keys and tokens in memory, and the store that they come from.
    pub(super) replica: Arc<Replica>,
    pub(super) issuers: Issuers,
    pub(super) sessions: Sessions,
    pub(super) audit: Option<AuditLog>,
    pub(super) pool: Pool,
    pub(super) spans: Option<Spans>,
    /// Held while the wrapping key is made, so that callers who ask at once make only one.
    pub(super) making_wrapping_key: tokio::sync::Mutex<()>,
}

impl Service {
    pub(crate) async fn start(
        config: &Config,
        replica: Arc<Replica>,
        issuers: Issuers,
        metrics: Arc<Metrics>,
        spans: Option<Spans>,
    ) -> Result<Arc<Self>, SetupError> {
        let chain_key = ChainKey::new(replica.store.unlocked().data_key.audit_secret());
        let audit = match &config.audit_log {
            Some(path) => Some(AuditLog::open(path, chain_key).await?),
            None => None,
        };
        let pool = Pool::start(config, Engine::new(config, metrics.clone()))
            .map_err(|error| SetupError(format!("cannot start the workers: {error}")))?;
        Ok(Arc::new(Self {
            metrics,
            max_message_bytes: config.max_message_bytes,
            algorithms: config.enabled_algorithms(),
            destruction_delay: config.destruction_delay,
            jwks_cache_seconds: config.jwks_cache_time.as_secs().try_into().unwrap_or(u32::MAX),
            rates: RateLimiter::new(config),
            replica,
            issuers,
            sessions: Sessions::default(),
            audit,
            pool,
            spans,
            making_wrapping_key: Default::default(),
        }))
    }

    pub(crate) async fn stop(&self) {
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, self.replica.store.close()).await;
        if let Some(audit) = &self.audit {
            audit.close().await;
        }
        if let Some(spans) = &self.spans {
            spans.stop().await;
        }
    }

    /// Fails with the error that a call to sign would get now.
    pub(crate) fn readiness(&self) -> Result<()> {
        self.replica.require_fresh()?;
        self.audit.as_ref().map_or(Ok(()), AuditLog::check)
    }

    /// Keeps long parsing, encoding or listing off the network threads, which other callers need.
    pub(crate) async fn offload<T: Send + 'static>(
        &self,
        call: &Call,
        cost: Cost,
        compute: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        self.pool.offload(call.principal.id(), &call.timings, cost, compute).await
    }

    pub(crate) fn render_metrics(&self) -> Result<String> {
        let Self { metrics, replica, .. } = self;
        let (counts, migration) = (replica.keys.counts(), &metrics.migration);
        metrics.keys.set(counts.stored);
        migration
            .keys_by_stage
            .iter()
            .zip(counts.by_stage)
            .for_each(|(gauge, keys)| gauge.set(keys));
        migration.keys_with_classical_version.set(counts.with_classical_version);
        metrics.issuers_failing.set(self.issuers.failing() as i64);
        metrics.queue_depth.set(self.pool.depth() as i64);
        metrics.rotations_overdue.set(self.overdue_rotations(unix_now()) as i64);
        metrics.staleness.set(replica.staleness().as_secs_f64());
        metrics
            .audit_failing
            .set(self.audit.as_ref().is_some_and(|log| log.check().is_err()).into());
        metrics.render()
    }

    pub(super) fn overdue_rotations(&self, now: i64) -> usize {
        let limit = now - OVERDUE_AFTER_SECONDS;
        let due = self.replica.keys.due(limit).into_iter();
        due.filter(|key| key.record.rotation_due().is_some_and(|at| at <= limit)).count()
    }
}
