//! The accept loop, and the life of a connection.

use std::{convert::Infallible, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Peer, Routes};
use crate::error::StartError;

/// Longer than the 60 seconds for which proxies commonly keep an idle connection.
const LONGEST_WAIT_FOR_HEADERS: Duration = Duration::from_secs(75);
const MAX_STREAMS_PER_CONNECTION: u32 = 1024;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

pub(crate) struct Listener {
    socket: TcpListener,
    pub(crate) address: SocketAddr,
}

impl Listener {
    pub(crate) async fn bind(address: SocketAddr) -> Result<Self, StartError> {
        let failed = |error| StartError(format!("cannot listen on {address}: {error}"));
        let socket = TcpListener::bind(address).await.map_err(failed)?;
        Ok(Self { address: socket.local_addr().map_err(failed)?, socket })
    }

    /// Serves until `draining`, and returns once every connection has ended. Dropping the future
    /// cuts them off.
    pub(crate) async fn serve(self, routes: Routes, draining: CancellationToken) {
        let routes = Arc::new(routes);
        let mut connections = JoinSet::new();
        loop {
            let accepted = tokio::select! {
                accepted = self.socket.accept() => accepted,
                Some(_) = connections.join_next() => continue,
                () = draining.cancelled() => break,
            };
            match accepted {
                Ok((stream, address)) => {
                    // This fails only on a socket that is already closed.
                    let _ = stream.set_nodelay(true);
                    // A token of its own, or every poll of every connection would take one lock.
                    let closing = draining.child_token();
                    connections.spawn(converse(stream, Peer { address }, routes.clone(), closing));
                }
                Err(cause) => {
                    // Most likely out of file descriptors: trying again at once would spin.
                    tracing::warn!(%cause, "cannot accept a connection");
                    tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                }
            }
        }
        drop(self.socket);
        while connections.join_next().await.is_some() {}
    }
}

/// Speaks HTTP/1.1 or HTTP/2. After `closing`, it finishes the calls in progress and ends.
async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: Peer,
    routes: Arc<Routes>,
    closing: CancellationToken,
) {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(LONGEST_WAIT_FOR_HEADERS);
    builder.http2().max_concurrent_streams(MAX_STREAMS_PER_CONNECTION).auto_date_header(false);
    let service = service_fn(move |request| {
        let routes = routes.clone();
        async move { Ok::<_, Infallible>(routes.respond(peer, request).await) }
    });
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    let outcome = tokio::select! {
        biased;
        outcome = &mut connection => outcome,
        () = closing.cancelled() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(cause) = outcome {
        tracing::debug!(peer = %peer.address, %cause, "connection failed");
    }
}
