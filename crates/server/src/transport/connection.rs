//! The life of a connection, and what its calls hold from their headers until their replies have left.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::{convert::Infallible, net::SocketAddr, pin::pin, time::Duration};

use axum::body::Body;
use futures_util::FutureExt;
use http::{HeaderValue, Request, Response, Version, header::CONNECTION};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

use super::budget::{Budget, Held, Holder};
use super::gather::Gathering;
use super::linger::Lingering;
use super::outgoing::Outgoing;
use super::watchdog::{Activity, LONGEST_IDLE};
use super::{Peer, Routes, body, ops};
use crate::error::{Error, Refusal, Result};
use crate::trace::Trace;

/// What a call counts for: its task and headers, and a body and a reply that are small.
pub(super) const CALL_BYTES: usize = 16 << 10;
/// For the calls and unread replies of all connections that have shown a token.
const BYTES_FOR_CALLS: usize = 256 << 20;
const MAX_CALLS_PER_CONNECTION: u32 = 1024;
/// h2 ends a connection whose unread small frames, at 256 bytes each, come to half of its window.
/// A stream's window is far smaller, so that a sender of short messages is held back first.
const STREAM_WINDOW: u32 = 256 << 10;
const CONNECTION_WINDOW: u32 = 8 << 20;
const MAX_HEADER_BYTES: usize = 16 << 10;
/// Also hyper's own limit for HTTP/1.1.
const MAX_HEADERS: usize = 100;
/// hyper refuses more than this with a bare 431. Up to here, we can say what the limit is.
const MAX_PARSED_HEADER_BYTES: usize = 64 << 10;

const GRPC_PROBE: &str = "/grpc.health.v1.Health/Check";

/// What the connections of one port share.
pub(super) struct Port {
    pub(super) routes: Routes,
    /// Set once the server is shutting down, though it may serve on for a while.
    pub(super) is_leaving: AtomicBool,
    /// For connections that have not shown a token, and for those that have.
    budgets: [Budget; 2],
}

impl Port {
    pub(super) fn new(routes: Routes) -> Self {
        let budget = |total| Budget::new(total, "calls and unread replies", "this connection");
        let budgets = [BYTES_FOR_CALLS / 4, BYTES_FOR_CALLS].map(budget);
        Self { routes, is_leaving: false.into(), budgets }
    }
}

/// What a connection is served, and for how long.
pub(super) struct Terms {
    pub(super) port: Arc<Port>,
    pub(super) closing: CancellationToken,
    pub(super) max_age: Option<Duration>,
    /// Why it gets no more than its probes answered, if it is one too many.
    pub(super) refusal: Option<Error>,
}

pub(super) struct Connection {
    pub(super) address: SocketAddr,
    /// The names in its verified certificate.
    pub(super) sans: Vec<String>,
    pub(super) activity: Activity,
    terms: Terms,
    /// Known from its first call.
    is_http1: OnceLock<bool>,
    is_old: AtomicBool,
}

/// A call's place in one of its port's budgets.
pub(super) struct Seat {
    pub(super) peer: Peer,
    trusted: bool,
}

impl Seat {
    fn of(peer: Peer) -> Held<Self> {
        let trusted = peer.connection.activity.has_shown_token();
        Held::nothing(Self { peer, trusted })
    }

    pub(super) fn is_outdated(&self) -> bool {
        self.trusted != self.peer.connection.activity.has_shown_token()
    }

    /// In the budget that is the connection's by now: this call may have shown its first token.
    pub(super) fn another(&self, bytes: usize) -> Result<Held<Self>> {
        let mut seat = Self::of(self.peer.clone());
        seat.grow_to(bytes).map(|()| seat)
    }
}

impl Holder for Seat {
    fn account(&self) -> (&Budget, &AtomicUsize) {
        let (connection, which) = (&self.peer.connection, usize::from(self.trusted));
        (&connection.terms.port.budgets[which], &connection.activity.held[which])
    }
}

impl Connection {
    pub(super) fn routes(&self) -> &Routes {
        &self.terms.port.routes
    }

    /// Decides from the headers alone whether the call may take any memory.
    fn check(&self, request: &Request<Incoming>) -> Result<()> {
        let is_probe = |path| path == GRPC_PROBE || ops::routes().iter().any(|it| it.path == path);
        match &self.terms.refusal {
            Some(refusal) if !is_probe(request.uri().path()) => Err(refusal.clone()),
            _ => check_headers(request),
        }
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response<Outgoing> {
        let is_http1 = *self.is_http1.get_or_init(|| request.version() < Version::HTTP_2);
        self.activity.note_call();
        let mut seat = Seat::of(Peer { connection: self, trace: Trace::of(request.headers()) });
        let checked = seat.holder().peer.connection.check(&request);
        let admitted = checked.and_then(|()| seat.grow_to(CALL_BYTES));

        let peer = &seat.holder().peer;
        let routes = peer.connection.routes();
        let transport = routes.transport_of(&request);
        let mut response = match admitted {
            Ok(()) => routes.respond(transport, peer, request).await,
            Err(error) => {
                let (parts, unread) = request.into_parts();
                body::discard(&parts.headers, Body::new(unread));
                routes.refuse(transport, error)
            }
        };
        match Outgoing::larger_seat(&response, &seat) {
            Ok(None) => {}
            Ok(Some(larger)) => seat = larger,
            Err(error) => response = routes.refuse(transport, error),
        }

        let peer = &seat.holder().peer;
        peer.trace.echo(response.headers_mut());
        if is_http1 && peer.connection.should_move() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Outgoing::wrap(response, seat)
    }

    /// HTTP/1.1 has no GOAWAY: closing could cross a request, so a reply has to say it in time.
    fn should_move(&self) -> bool {
        self.is_old.load(Relaxed) || self.terms.port.is_leaving.load(Relaxed)
    }

    async fn grow_old(&self) {
        if let Some(age) = self.terms.max_age {
            tokio::time::sleep(age).await;
            self.is_old.store(true, Relaxed);
            if self.is_http1.get() != Some(&true) {
                return;
            }
        }
        std::future::pending().await
    }
}

fn check_headers(request: &Request<Incoming>) -> Result<()> {
    let (headers, target) = (request.headers(), request.uri().path_and_query());
    let fields = headers.iter().map(|(name, value)| name.as_str().len() + value.len());
    let bytes = fields.sum::<usize>() + target.map_or(0, |target| target.as_str().len());
    if bytes <= MAX_HEADER_BYTES && headers.len() <= MAX_HEADERS {
        return Ok(());
    }
    let message = format!(
        "the path and headers are past their limit of {MAX_HEADER_BYTES} bytes and {MAX_HEADERS} \
         headers"
    );
    Err(Error::refused(Refusal::Size, message))
}

/// Speaks HTTP/1.1 or HTTP/2. When it is closing or old, it finishes the calls in progress and ends.
pub(super) async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    address: SocketAddr,
    sans: Vec<String>,
    terms: Terms,
) {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    (builder.http1().timer(TokioTimer::new()))
        .header_read_timeout(LONGEST_IDLE)
        .max_buf_size(MAX_PARSED_HEADER_BYTES);
    (builder.http2().max_concurrent_streams(MAX_CALLS_PER_CONNECTION))
        .max_header_list_size(MAX_PARSED_HEADER_BYTES as u32)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        // h2's default would end the connection of a client that gives up on 21 calls at once.
        .max_pending_accept_reset_streams(MAX_CALLS_PER_CONNECTION as usize)
        .auto_date_header(false);
    let connection = Arc::new(Connection {
        address,
        sans,
        activity: Activity::default(),
        is_http1: OnceLock::new(),
        is_old: terms.refusal.is_some().into(),
        terms,
    });
    let service = service_fn(|request| connection.clone().answer(request).map(Ok::<_, Infallible>));
    // A client of HTTP/1.1 reads in silence, and may not notice for long that we have closed.
    let stream = Lingering::new(stream, {
        let connection = connection.clone();
        move || connection.is_http1.get() == Some(&false)
    });
    let closing = &connection.terms.closing;
    let talk = Gathering::drive(stream, |stream| async {
        let mut protocol = pin!(builder.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            biased;
            outcome = &mut protocol => outcome,
            _ = closing.run_until_cancelled(connection.grow_old()) => {
                protocol.as_mut().graceful_shutdown();
                protocol.await
            }
        }
    });
    let outcome = tokio::select! {
        biased;
        outcome = talk => outcome,
        why = connection.activity.watch(closing) => Err(why.into()),
    };
    if let Err(cause) = outcome {
        tracing::debug!(peer = %address, %cause, "connection failed");
    }
}
