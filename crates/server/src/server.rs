//! Starting, running and draining a server.

use std::{fmt, net::SocketAddr, sync::Arc, time::Duration};

use futures_util::future::{BoxFuture, join};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::api::{ApiState, Mounts, Router};
use crate::background::Background;
use crate::config::Config;
use crate::error::SetupError;
use crate::net::{Listener, Tls, TlsFiles};
use crate::oidc::Issuers;
use crate::replica::Replica;
use crate::service::Service;
use crate::telemetry::{Metrics, Spans};

/// A server whose ports are bound and whose keys are loaded.
pub struct Server {
    state: Arc<ApiState>,
    api: Listener,
    ops: Option<Listener>,
    first_start: bool,
    drain_delay: Duration,
    drain_timeout: Duration,
    /// These follow the store and the issuers' keys.
    threads: Vec<Background>,
    schedule: AbortOnDropHandle<()>,
    /// This follows the TLS files, until it is dropped.
    tls_files: Option<AbortOnDropHandle<()>>,
}

impl Server {
    /// Binds the ports, opens the store (or makes it, on the first start) and starts the workers.
    pub async fn start(config: Config) -> Result<Self, SetupError> {
        let (tls, mounts) = (load_tls(&config)?, Mounts::new(&config.transit_mounts)?);
        let issuers = Issuers::new(&config.oidc_issuers)?;
        let spans = if config.traces_from_env { Spans::from_env()? } else { None };
        let metrics = Arc::new(Metrics::new(&config));
        let api = Listener::api(&config, tls.clone(), metrics.clone()).await?;
        let ops = match config.ops_listen {
            Some(address) => Some(Listener::ops(address, metrics.clone()).await?),
            None => None,
        };
        let replica = load_replica(&config, metrics.clone()).await?;
        let first_start = replica.store.is_new;
        let service = Service::start(&config, replica.clone(), issuers, metrics, spans).await?;
        service.report_local_changes().await;
        let state = ApiState::new(service, tls.clone(), mounts, config.web);

        let threads = [Some(replica.start_following()), state.service.start_following_issuers()];
        let threads = (threads.into_iter().flatten().collect::<Result<_, _>>())
            .map_err(|error| SetupError(format!("cannot start a thread: {error}")))?;
        let schedule = state.service.clone().run_schedule(state.draining.clone());
        let schedule = AbortOnDropHandle::new(tokio::spawn(schedule));
        let tls_files = tls.map(|tls| AbortOnDropHandle::new(tokio::spawn(tls.follow_files())));
        let Config { drain_delay, drain_timeout, .. } = config;
        Ok(Self {
            state,
            api,
            ops,
            first_start,
            drain_delay,
            drain_timeout,
            threads,
            schedule,
            tls_files,
        })
    }

    /// Where gRPC and HTTP are served, with the real port if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.api.address
    }

    /// Where `/metrics`, `/healthz` and `/readyz` are served.
    pub fn ops_address(&self) -> SocketAddr {
        self.ops.as_ref().unwrap_or(&self.api).address
    }

    /// Whether this start made the store, with its admin token and the key `default`.
    #[doc(hidden)]
    pub fn is_first_start(&self) -> bool {
        self.first_start
    }

    /// Returns a function that adds to the count of log lines that the program has dropped.
    #[doc(hidden)]
    pub fn dropped_log_line_counter(&self) -> impl Fn(u64) + Send + Sync + use<> {
        let counter = self.state.service.metrics.log_lines_dropped.clone();
        move |lines| counter.inc_by(lines)
    }

    /// Serves until `shutdown` completes and the drain delay has passed, then lets calls and
    /// scheduled changes in progress finish, within the drain timeout.
    pub async fn run_until(self, shutdown: impl Future<Output = ()>) {
        let Self {
            state, api, ops, drain_delay, drain_timeout, threads, schedule, tls_files, ..
        } = self;
        let router = Router::api(&state, ops.is_none()).await;
        let api = spawn_listener(api, router, &state, state.draining.clone());
        // Probes are answered to the very end.
        let _ops = ops
            .map(|ops| spawn_listener(ops, Router::ops(&state), &state, CancellationToken::new()));

        shutdown.await;
        state.shutting_down.cancel();
        if !drain_delay.is_zero() {
            tracing::info!("no longer ready; serving until the drain delay has passed");
            tokio::time::sleep(drain_delay).await;
        }
        state.draining.cancel();
        tracing::info!("draining");
        if tokio::time::timeout(drain_timeout, join(api, schedule)).await.is_err() {
            tracing::warn!("closing the connections that outlasted the drain timeout");
        }
        drop(tls_files);
        for thread in threads {
            thread.stop().await;
        }
        state.service.stop().await;
        tracing::info!("stopped");
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address()).finish_non_exhaustive()
    }
}

// An `async fn` is compiled in the crate that polls it, with that crate's optimization level. The
// next two functions are neither `async` nor inlined, so that their futures are compiled here.

#[inline(never)]
fn load_replica(
    config: &Config,
    metrics: Arc<Metrics>,
) -> BoxFuture<'_, Result<Arc<Replica>, SetupError>> {
    Box::pin(Replica::load(config, metrics))
}

#[inline(never)]
fn spawn_listener(
    listener: Listener,
    router: Arc<Router>,
    state: &ApiState,
    draining: CancellationToken,
) -> AbortOnDropHandle<()> {
    let serving = listener.serve(router, state.shutting_down.clone(), draining);
    AbortOnDropHandle::new(tokio::spawn(serving))
}

fn load_tls(config: &Config) -> Result<Option<Arc<Tls>>, SetupError> {
    let exposed = !config.listen.ip().to_canonical().is_loopback() && !config.allow_plaintext;
    match (config.tls_cert.clone(), config.tls_key.clone(), config.tls_client_ca.clone()) {
        (Some(certificate), Some(key), client_ca) => {
            Tls::load(TlsFiles { certificate, key, client_ca }).map(Some)
        }
        (None, None, None) if exposed => Err(SetupError(format!(
            "{} is beyond loopback, where tokens would travel unencrypted; pass --tls-cert and \
             --tls-key, or --allow-plaintext if a proxy or the network protects them",
            config.listen
        ))),
        (None, None, None) => Ok(None),
        _ => Err(SetupError("TLS needs both --tls-cert and --tls-key".into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::local::{self, Restore};

    /// The API promises that these futures are `Send`, which no signature shows.
    #[tokio::test]
    async fn an_embedder_can_spawn_the_server_and_the_local_commands() {
        let directory = tempfile::tempdir().unwrap();
        let [backup, token, key] =
            ["backup", "token", "key"].map(|name| directory.path().join(name));
        let mut config = Config::new(directory.path().into());
        config.listen.set_port(0);
        let life = tokio::spawn(async move {
            Server::start(config.clone()).await?.run_until(async {}).await;
            local::backup(&config, &backup).await?;
            let inventory = local::restore(&config, &backup, Restore::DryRun).await?;
            local::recover_admin(&config, &token).await?;
            local::verify_audit(&config, &[]).await?;
            local::generate_master_key(&key)?;
            local::rotate_master_key(&config, &key).await.map(|()| inventory)
        });
        assert_eq!(life.await.unwrap().unwrap().keys[0].name, "default");
    }
}
