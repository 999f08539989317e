//! The accept loop.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;
use std::{net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::connection::Connection;
use super::handler::Handler;
use super::port::Port;
use super::serve::{Stream, serve_connection};
use super::slots::{Slot, Slots};
use super::tls::{Secured, Tls};
use crate::clock::unix_now;
use crate::config::Config;
use crate::error::SetupError;
use crate::telemetry::Metrics;

const GRACE_AFTER_CERTIFICATE_ENDS: Duration = Duration::from_secs(5);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);
/// Only probes and scrapers connect to `--ops-listen`.
const MAX_OPS_CONNECTIONS: usize = 64;
/// An overflow connection is asked to leave after half of this time, and is cut off at its end.
const OVERFLOW_TIMEOUT: Duration = Duration::from_secs(5);

/// TCP finds peers that have vanished. HTTP/2's pings would cost a lock and a clock for every frame.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new()
    .with_time(Duration::from_secs(60))
    .with_interval(Duration::from_secs(10))
    .with_retries(3);

pub(crate) struct Listener {
    socket: TcpListener,
    pub(crate) address: SocketAddr,
    tls: Option<Arc<Tls>>,
    max_age: Option<Duration>,
    port: Arc<Port>,
}

/// Everything that an accepted socket needs in order to be served.
struct Accepted {
    address: SocketAddr,
    port: Arc<Port>,
    slot: Arc<Slot>,
    tls: Option<Arc<Tls>>,
    max_age: Option<Duration>,
    closing: CancellationToken,
}

impl Listener {
    pub(crate) async fn api(
        config: &Config,
        tls: Option<Arc<Tls>>,
        metrics: Arc<Metrics>,
    ) -> Result<Self, SetupError> {
        let slots = Slots::new(config.max_connections.get(), "--max-connections");
        let bound = Self::bind(config.listen, Port::new(slots, config.bytes_in_flight(), metrics));
        Ok(Self { tls, max_age: config.connection_age(), ..bound.await? })
    }

    pub(crate) async fn ops(
        address: SocketAddr,
        metrics: Arc<Metrics>,
    ) -> Result<Self, SetupError> {
        Self::bind(address, Port::new(Slots::new(MAX_OPS_CONNECTIONS, "--ops-listen"), 0, metrics))
            .await
    }

    async fn bind(address: SocketAddr, port: Arc<Port>) -> Result<Self, SetupError> {
        let failed = |error| SetupError(format!("cannot listen on {address}: {error}"));
        let socket = TcpListener::bind(address).await.map_err(failed)?;
        let address = socket.local_addr().map_err(failed)?;
        Ok(Self { address, socket, tls: None, max_age: None, port })
    }

    /// Serves until `draining`, and returns once every connection has ended. Dropping the future
    /// cuts them off. After `shutting_down`, HTTP/1.1 clients are told to close their connections.
    pub(crate) async fn serve(
        self,
        handler: Arc<impl Handler>,
        shutting_down: CancellationToken,
        draining: CancellationToken,
    ) {
        let mut connections = JoinSet::new();
        loop {
            let (stream, address) = tokio::select! {
                accepted = self.accept() => accepted,
                Some(_) = connections.join_next() => continue,
                () = shutting_down.cancelled(), if !self.port.is_shutting_down.load(Relaxed) => {
                    self.port.is_shutting_down.store(true, Relaxed);
                    continue;
                }
                () = draining.cancelled() => break,
            };
            let count_refusal = |error: &_| self.port.metrics.count_refusal(error);
            let Ok(slot) = self.port.slots.add().inspect_err(count_refusal) else { continue };
            let accepted = Accepted {
                address,
                port: self.port.clone(),
                slot: slot.clone(),
                tls: self.tls.clone(),
                max_age: self.max_age.map(jitter),
                // Each connection has its own token. Otherwise all their polls would share one lock.
                closing: draining.child_token(),
            };
            let _ = slot.task.set(connections.spawn(accepted.run(stream, handler.clone())));
            // A connection that was evicted for this one closes its socket only when its task runs.
            tokio::task::yield_now().await;
        }
        drop(self.socket);
        while connections.join_next().await.is_some() {}
    }

    async fn accept(&self) -> (TcpStream, SocketAddr) {
        let mut warned = false;
        loop {
            match self.socket.accept().await {
                Ok((stream, address)) => {
                    // These fail only on a socket that is already closed.
                    let _ = stream.set_nodelay(true);
                    let _ = SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE);
                    return (stream, address);
                }
                Err(cause) => {
                    if !std::mem::replace(&mut warned, true) {
                        tracing::warn!(%cause, "cannot accept a connection");
                    }
                    // The likely cause is a lack of file descriptors, so retrying at once would spin.
                    sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                }
            }
        }
    }
}

/// Returns 80% to 100% of `age`, so that clients who connected together do not leave together.
fn jitter(age: Duration) -> Duration {
    age - age / 5000 * (RandomState::new().hash_one(()) % 1000) as u32
}

impl Accepted {
    async fn run(self, stream: TcpStream, handler: Arc<impl Handler>) {
        tokio::select! {
            biased;
            () = self.handle_connection(stream, handler) => {}
            () = self.overflow_timeout() => {}
        }
    }

    async fn handle_connection(&self, stream: TcpStream, handler: Arc<impl Handler>) {
        let Self { address, port, slot, tls, max_age, closing } = self;
        let (stream, certificate, client_ca_replaced): (Box<dyn Stream>, _, _) = match tls {
            // The handshake is boxed, so that its state is freed when it ends.
            Some(tls) => match closing.run_until_cancelled(Box::pin(tls.accept(stream))).await {
                Some(Ok(Secured { stream, certificate, client_ca_replaced })) => {
                    (stream, certificate, client_ca_replaced)
                }
                Some(Err(cause)) => {
                    return tracing::debug!(peer = %address, %cause, "handshake failed");
                }
                None => return,
            },
            None => (Box::new(stream), None, CancellationToken::new()),
        };
        let expires_at = certificate.as_ref().map(|certificate| certificate.expires_at);
        let connection =
            Connection::new(port.clone(), slot.clone(), *address, certificate, closing.clone());
        let mut serving = pin!(serve_connection(stream, connection, handler, *max_age));
        let Some(expires_at) = expires_at else { return serving.await };
        let lifetime = Duration::from_secs((expires_at + 1 - unix_now()).max(0).unsigned_abs());
        // When the certificate expires or its CA is replaced, the client must present one again.
        let while_trusted = timeout(lifetime, client_ca_replaced.run_until_cancelled(&mut serving));
        if !matches!(while_trusted.await, Ok(Some(()))) {
            closing.cancel();
            let _ = timeout(GRACE_AFTER_CERTIFICATE_ENDS, serving).await;
        }
    }

    /// Returns if the connection is still overflow at the end of [`OVERFLOW_TIMEOUT`].
    async fn overflow_timeout(&self) {
        let remains_overflow = async || {
            sleep(OVERFLOW_TIMEOUT / 2).await;
            self.slot.is_overflow()
        };
        if self.slot.is_overflow() && remains_overflow().await {
            self.closing.cancel();
            if remains_overflow().await {
                return;
            }
        }
        std::future::pending().await
    }
}

impl Drop for Accepted {
    fn drop(&mut self) {
        self.port.slots.remove(&self.slot);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_kernel_probes_a_silent_peer() {
        let listener =
            Listener::ops(([127, 0, 0, 1], 0).into(), crate::net::tests::metrics()).await.unwrap();
        let _client = TcpStream::connect(listener.address).await.unwrap();
        let (stream, _) = listener.accept().await;
        let socket = SockRef::from(&stream);
        assert!(socket.keepalive().unwrap());
        let probing =
            socket.tcp_keepalive_interval().unwrap() * socket.tcp_keepalive_retries().unwrap();
        assert_eq!((socket.tcp_keepalive_time().unwrap() + probing).as_secs(), 90);
    }
}
