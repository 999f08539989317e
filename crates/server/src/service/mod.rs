//! The one service layer: every rule of the API, whatever the transport.

mod keys;
mod signing;

use std::{sync::Arc, time::Instant};

use crate::access::{Action, Caller, Gate};
use crate::cache::Cache;
use crate::config::Config;
use crate::error::{Code, Error, Result, StartError};
use crate::keyring::{Key, Keyring};
use crate::metrics::Metrics;
use crate::pool::{Engine, Pool};
use crate::store::Store;
pub(crate) use signing::{Item, check_batch_len};

pub(crate) struct Service {
    pub(crate) gate: Gate,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) max_message_bytes: usize,
    keyring: Keyring,
    pool: Pool,
    store: Store,
}

/// What a call brings besides its message.
#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) caller: Caller,
    pub(crate) deadline: Option<Instant>,
}

impl Service {
    pub(crate) async fn start(config: &Config, store: Store) -> Result<Self, StartError> {
        let (keys, tokens) = store.load().await?;
        let metrics = Arc::new(Metrics::new(config.backend));
        let cache = Cache::new(config.backend, config.precompute_budget, metrics.clone());
        let engine = Engine { backend: config.backend, cache, metrics: metrics.clone() };
        Ok(Self {
            gate: Gate::new(store.token_hasher(), tokens, config.anonymous_rate),
            metrics,
            max_message_bytes: config.max_message_bytes,
            keyring: Keyring::new(keys),
            pool: Pool::start(config, engine)
                .map_err(|error| StartError(format!("cannot start the workers: {error}")))?,
            store,
        })
    }

    pub(crate) async fn stop(&self) {
        self.store.close().await;
    }

    pub(crate) fn render_metrics(&self) -> Result<String> {
        self.metrics.keys.set(self.keyring.len() as i64);
        self.metrics.queue_depth.set(self.pool.depth() as i64);
        self.metrics.render()
    }

    /// The only way from a name to a key, so no call can forget to authorize.
    fn key_for(&self, caller: &Caller, action: Action, name: &str) -> Result<Arc<Key>> {
        if name.is_empty() {
            return Err(Error::invalid("`key` is missing: name the key to use"));
        }
        let key = self.keyring.get(name);
        if !(action.is_public() && key.as_ref().is_some_and(|key| key.published)) {
            caller.authorize(action, name)?;
        }
        key.ok_or_else(|| {
            Error::new(Code::NotFound, format!("there is no key named `{name:.128}`"))
        })
    }
}
