//! The one service layer: every rule of the API, whatever the transport.

mod admission;
mod batch;
mod certificates;
mod change;
mod dispatch;
mod doubts;
mod guarded;
mod jwks;
mod jwt;
mod kem;
mod keys;
mod page;
mod recording;
mod schedule;
mod secrets;
mod signing;
#[cfg(test)]
pub(crate) mod tests;
mod tokens;
mod transit;
mod wiped;

use std::sync::Arc;
use std::time::{Duration, Instant};

use lattisign_core::Backend;

use crate::access::{Action, Caller, Gate};
use crate::audit::{AuditLog, ChainKey, Record};
use crate::cache::Cache;
use crate::clock::unix_now;
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::keyring::Key;
use crate::metrics::Metrics;
use crate::offer::Offer;
use crate::operation::Operation;
use crate::pool::{Engine, Pool};
use crate::replica::Replica;
use crate::store::{Purpose, State};
use crate::trace::Trace;
pub(crate) use batch::{Listed, check_batch_len};
pub(crate) use guarded::{Guarded, Reply};
pub(crate) use signing::MU_NEEDS_VERSION;
pub(crate) use transit::{KeySettings, Overview};

pub(crate) struct Service {
    pub(crate) gate: Gate,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) max_message_bytes: usize,
    backend: Backend,
    offer: Offer,
    destruction_delay: Duration,
    jwks_cache_seconds: u32,
    replica: Arc<Replica>,
    audit: Option<AuditLog>,
    pool: Pool,
}

/// What a call brings besides its message.
#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) caller: Caller,
    pub(crate) operation: Operation,
    pub(crate) deadline: Option<Instant>,
    pub(crate) trace: Trace,
}

impl Call {
    /// The beginning of its line in the audit log.
    fn record(&self, outcome: Code) -> Record<'_> {
        Record::new(self.caller.who(), self.operation.name(), outcome).traced(&self.trace)
    }
}

impl Service {
    pub(crate) async fn start(
        config: &Config,
        replica: Arc<Replica>,
    ) -> Result<Self, crate::Error> {
        let chain_key = ChainKey::new(replica.store.unlocked().data_key.audit_secret());
        let audit = match &config.audit_log {
            Some(path) => Some(AuditLog::open(path, chain_key).await?),
            None => None,
        };
        let offer = Offer { research: config.allow_research_algorithms };
        let metrics = Arc::new(Metrics::new(config.backend, offer).with_baselines(config, offer));
        let cache = Cache::new(config.backend, config.precompute_budget, metrics.clone());
        let engine = Engine {
            backend: config.backend,
            cache,
            metrics: metrics.clone(),
            offer,
            verify_after_sign: config.verify_after_sign,
        };
        Ok(Self {
            gate: Gate::new(config),
            metrics,
            max_message_bytes: config.max_message_bytes,
            backend: config.backend,
            offer,
            destruction_delay: config.destruction_delay,
            jwks_cache_seconds: config.jwks_cache_time.as_secs().try_into().unwrap_or(u32::MAX),
            replica,
            audit,
            pool: Pool::start(config, engine)
                .map_err(|error| crate::Error(format!("cannot start the workers: {error}")))?,
        })
    }

    pub(crate) async fn stop(&self) {
        // A database that hangs must not hold up the exit.
        let _ = tokio::time::timeout(Duration::from_secs(1), self.replica.store.close()).await;
        if let Some(audit) = &self.audit {
            audit.close().await;
        }
    }

    /// Fails as signing would.
    pub(crate) fn readiness(&self) -> Result<()> {
        self.replica.require_fresh().and_then(|()| self.require_audit())
    }

    /// Fails if the queue would refuse a single call now.
    pub(crate) fn require_room(&self) -> Result<()> {
        self.pool.require_room()
    }

    pub(crate) fn render_metrics(&self) -> Result<String> {
        self.metrics.keys.set(self.replica.keys.len() as i64);
        self.metrics.queue_depth.set(self.pool.depth() as i64);
        self.metrics.state.refresh(&self.replica, self.require_audit().is_ok(), unix_now());
        self.metrics.render()
    }

    /// The only way from a name to a key, so no call can forget to authorize.
    fn key_for(&self, caller: &Caller, action: Action, name: &str) -> Result<Arc<Key>> {
        if name.is_empty() {
            return Err(Error::invalid("`key` is missing: name the key to use"));
        }
        let key = self.replica.keys.get(name);
        if !(action.is_public() && key.as_ref().is_some_and(|key| key.record.published)) {
            caller.authorize(action, name)?;
        }
        let key = self.up_to_date(key.ok_or_else(|| no_such_key(name))?);
        if key.versions.is_empty() && matches!(action, Action::Sign | Action::Verify) {
            return Err(match key.record.state {
                State::Enabled => Error::new(
                    Code::FailedPrecondition,
                    format!("every version of the key `{name}` is disabled or destroyed"),
                ),
                state => state.obstacle(name, 0),
            });
        }
        Ok(key)
    }

    /// For a call that runs the key's algorithm, and that only keys of one purpose serve.
    fn key_to_use(
        &self,
        caller: &Caller,
        action: Action,
        name: &str,
        purpose: Purpose,
    ) -> Result<Arc<Key>> {
        let key = self.key_for(caller, action, name)?;
        self.offer.require(key.algorithm)?;
        key.require_purpose(purpose)?;
        Ok(key)
    }

    /// Only a key with a version in waiting costs a look at the clock.
    fn up_to_date(&self, key: Arc<Key>) -> Arc<Key> {
        match key.next_activation.map(|at| (at, self.replica.activation_time())) {
            Some((at, now)) if at <= now => self.replica.keys.activate(&key, now),
            _ => key,
        }
    }
}

fn no_such_key(name: &str) -> Error {
    Error::new(Code::NotFound, format!("there is no key named `{name:.128}`"))
}
