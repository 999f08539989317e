//! The accept loop.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;
use std::{net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use futures_util::FutureExt;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream};
use tokio::{sync::Semaphore, task::JoinSet, time::timeout};
use tokio_util::sync::CancellationToken;

use super::Routes;
use super::connection::{Port, Terms, converse};
use crate::config::Config;
use crate::error::{Error, Refusal};
use crate::tls::{Secured, Tls};

const GRACE_AFTER_NEW_CLIENT_CA: Duration = Duration::from_secs(5);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

/// Only probes and scrapers come to `--ops-listen`.
const MAX_OPS_CONNECTIONS: usize = 64;
/// This many connections past the limit are told why they are refused. Others are just closed.
const SURPLUS_CONNECTIONS: usize = 16;
const LONGEST_SURPLUS: Duration = Duration::from_secs(5);

/// Finds peers that have vanished. HTTP/2's pings would cost a lock and a clock for every frame.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new()
    .with_time(Duration::from_secs(60))
    .with_interval(Duration::from_secs(10))
    .with_retries(3);

pub(crate) struct Listener {
    socket: TcpListener,
    pub(crate) address: SocketAddr,
    tls: Option<Arc<Tls>>,
    max_age: Option<Duration>,
    max_connections: usize,
    /// The flag that a refusal names.
    flag: &'static str,
}

impl Listener {
    pub(crate) async fn api(config: &Config, tls: Option<Arc<Tls>>) -> Result<Self, crate::Error> {
        let bound =
            Self::bind(config.listen, config.max_connections.get(), "--max-connections").await?;
        Ok(Self { tls, max_age: config.connection_age(), ..bound })
    }

    pub(crate) async fn ops(address: SocketAddr) -> Result<Self, crate::Error> {
        Self::bind(address, MAX_OPS_CONNECTIONS, "--ops-listen").await
    }

    async fn bind(
        address: SocketAddr,
        max_connections: usize,
        flag: &'static str,
    ) -> Result<Self, crate::Error> {
        let failed = |error| crate::Error(format!("cannot listen on {address}: {error}"));
        let socket = TcpListener::bind(address).await.map_err(failed)?;
        let address = socket.local_addr().map_err(failed)?;
        Ok(Self { address, socket, tls: None, max_age: None, max_connections, flag })
    }

    /// Serves until `draining`, and returns once every connection has ended. Dropping the future
    /// cuts them off. From `leaving` on, clients of HTTP/1.1 are told not to keep theirs.
    pub(crate) async fn serve(
        self,
        routes: Routes,
        leaving: CancellationToken,
        draining: CancellationToken,
    ) {
        let port = Arc::new(Port::new(routes));
        let [places, surplus] = [self.max_connections, SURPLUS_CONNECTIONS]
            .map(|count| Arc::new(Semaphore::new(count.min(Semaphore::MAX_PERMITS))));
        let mut connections = JoinSet::new();
        loop {
            let (stream, address) = tokio::select! {
                accepted = self.accept() => accepted,
                Some(_) = connections.join_next() => continue,
                () = leaving.cancelled(), if !port.is_leaving.load(Relaxed) => {
                    port.is_leaving.store(true, Relaxed);
                    continue;
                }
                () = draining.cancelled() => break,
            };
            // A token of its own, or every poll of every connection would take one lock.
            let (closing, tls) = (draining.child_token(), self.tls.clone());
            let max_age = self.max_age.map(spread);
            let terms = Terms { port: port.clone(), closing, max_age, refusal: None };
            if let Ok(place) = places.clone().try_acquire_owned() {
                connections.spawn(attend(tls, stream, address, terms).map(|()| drop(place)));
            } else if let Ok(place) = surplus.clone().try_acquire_owned() {
                let (max_age, refusal) = (Some(LONGEST_SURPLUS / 2), Some(self.too_many()));
                let terms = Terms { max_age, refusal, ..terms };
                let visit = timeout(LONGEST_SURPLUS, attend(tls, stream, address, terms));
                connections.spawn(visit.map(|_| drop(place)));
            } else {
                port.routes.metrics.count_refusal(&self.too_many());
            }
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
                    // Most likely out of file descriptors: trying again at once would spin.
                    tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                }
            }
        }
    }

    fn too_many(&self) -> Error {
        let Self { max_connections, flag, .. } = self;
        let message =
            format!("the server is at its limit of {max_connections} connections ({flag})");
        Error::refused(Refusal::Overload, message)
    }
}

/// Between 80% and 100% of `age`, so that clients who came together do not leave together.
fn spread(age: Duration) -> Duration {
    age - age / 5000 * (RandomState::new().hash_one(()) % 1000) as u32
}

async fn attend(tls: Option<Arc<Tls>>, stream: TcpStream, address: SocketAddr, terms: Terms) {
    match tls {
        // Boxed, so that a plain connection's task is not as large.
        Some(tls) => Box::pin(secure(tls, stream, address, terms)).await,
        None => converse(stream, address, Vec::new(), terms).await,
    }
}

async fn secure(tls: Arc<Tls>, stream: TcpStream, address: SocketAddr, terms: Terms) {
    let closing = terms.closing.clone();
    let Secured { stream, names, outdated } =
        match closing.run_until_cancelled(tls.accept(stream)).await {
            Some(Ok(secured)) => secured,
            Some(Err(cause)) => return tracing::debug!(peer = %address, %cause, "handshake failed"),
            None => return,
        };
    let sans = names.iter().map(ToString::to_string).collect();
    let mut conversation = pin!(converse(stream, address, sans, terms));
    if outdated.run_until_cancelled(&mut conversation).await.is_none() {
        // Its certificate may be trusted no longer, so an open stream must not keep it alive.
        closing.cancel();
        let _ = timeout(GRACE_AFTER_NEW_CLIENT_CA, conversation).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_kernel_probes_a_silent_peer() {
        let listener = Listener::ops(([127, 0, 0, 1], 0).into()).await.unwrap();
        let _client = TcpStream::connect(listener.address).await.unwrap();
        let (stream, _) = listener.accept().await;
        let socket = SockRef::from(&stream);
        assert!(socket.keepalive().unwrap());
        let probing =
            socket.tcp_keepalive_interval().unwrap() * socket.tcp_keepalive_retries().unwrap();
        assert_eq!((socket.tcp_keepalive_time().unwrap() + probing).as_secs(), 90);
    }
}
