//! The thin adapters: they decode, call the service, and map its error. They hold no rules.

mod body;
mod budget;
mod connection;
mod gather;
mod grpc;
mod http;
mod jwks;
mod linger;
mod listener;
mod openapi;
mod ops;
mod outgoing;
mod routes;
mod strangers;
#[cfg(test)]
mod tests;
mod transit;
mod watchdog;

use std::{net::SocketAddr, sync::Arc, time::Instant};

use ::http::header::{AUTHORIZATION, CONTENT_TYPE};
use ::http::{HeaderMap, Request};
use axum::response::{IntoResponse, Response};
use axum::{Router, body::Body};
use hyper::body::Incoming;
use tokio_util::sync::CancellationToken;
use tower_service::Service as _;

use crate::access::{Caller, Credentials};
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::metrics::Metrics;
use crate::operation::{Operation, Transport};
use crate::service::{Call, Service};
use crate::tls::Tls;
use crate::trace::Trace;
use body::{Bodies, Received};
use connection::Connection;
pub(crate) use listener::Listener;
use strangers::Strangers;

/// Where a request came from.
#[derive(Clone)]
struct Peer {
    connection: Arc<Connection>,
    /// The request's ids.
    trace: Trace,
}

/// What the adapters share.
pub(crate) struct Shared {
    pub(crate) service: Arc<Service>,
    /// Cancelled when the server is told to shut down. It is not ready, but still serves.
    pub(crate) leaving: CancellationToken,
    /// Cancelled after the drain delay, when it takes no more calls.
    pub(crate) draining: CancellationToken,
    bodies: Arc<Bodies>,
    strangers: Strangers,
    tls: Option<Arc<Tls>>,
}

impl Shared {
    pub(crate) fn new(config: &Config, service: Service, tls: Option<Arc<Tls>>) -> Arc<Self> {
        Arc::new(Self {
            service: Arc::new(service),
            leaving: CancellationToken::new(),
            draining: CancellationToken::new(),
            bodies: Arc::new(Bodies::new(config.bytes_in_flight())),
            strangers: Strangers::new(config),
            tls,
        })
    }

    fn readiness(&self) -> Result<()> {
        match self.leaving.is_cancelled() {
            true => Err(Error::new(Code::Unavailable, "the server is shutting down")),
            false => self.service.readiness(),
        }
    }

    async fn admit(&self, operation: Operation, peer: &Peer, headers: &HeaderMap) -> Result<Call> {
        let credentials = Credentials {
            authorization: headers.get(AUTHORIZATION).map(|value| value.as_bytes()),
            sans: &peer.connection.sans,
            address: peer.connection.address.ip(),
        };
        let call = self.service.admit(operation, credentials, peer.trace.clone()).await?;
        if matches!(call.caller, Caller::Token(_)) {
            peer.connection.activity.note_token();
        }
        Ok(call)
    }

    /// Admits the caller and only then reads the body, so strangers cannot make us buffer.
    async fn receive(
        &self,
        operation: Operation,
        peer: &Peer,
        headers: &HeaderMap,
        mut body: Body,
    ) -> Result<(Call, Received<'_>)> {
        let received = async {
            let call = self.admit(operation, peer, headers).await?;
            let limit = operation.max_body_bytes(self.service.max_message_bytes);
            let anonymous = matches!(call.caller, Caller::Anonymous(_));
            if operation.is_single_signing() {
                self.service.require_room()?;
            }
            let mut received = self.bodies.read(&call.caller, &mut body, limit).await?;
            self.service.gate.require_credit(&call.caller)?;
            self.service.gate.charge_bytes(&call.caller, received.bytes.len());
            if anonymous {
                received.turn = Some(self.strangers.turn(received.bytes.len()).await?);
            }
            Ok((call, received))
        };
        received.await.inspect_err(|_| body::discard(headers, body))
    }
}

/// One request, from its headers to its reply.
#[derive(Clone)]
struct Exchange {
    transport: Transport,
    operation: Operation,
    peer: SocketAddr,
    started: Instant,
    trace: Trace,
}

impl Exchange {
    fn begin(transport: Transport, operation: Operation, peer: &Peer) -> Self {
        let (trace, peer) = (peer.trace.clone(), peer.connection.address);
        Self { transport, operation, peer, started: Instant::now(), trace }
    }

    /// For the next messages of a stream.
    fn again(&self) -> Self {
        Self { started: Instant::now(), ..self.clone() }
    }

    fn finish(&self, service: &Service, error: Option<&Error>) {
        service.metrics.request_finished(self.transport, self.operation, self.started, error);
        error.inspect(|error| service.count_refusal(self.operation, error));
        tracing::debug!(
            transport = self.transport.name(),
            operation = self.operation.name(),
            peer = %self.peer,
            code = error.map_or("OK", |error| error.code.name()),
            microseconds = self.started.elapsed().as_micros() as u64,
            request_id = self.trace.request_id(),
            traceparent = self.trace.traceparent(),
            "request finished"
        );
    }
}

/// Everything that one port serves.
pub(crate) struct Routes {
    http: Router,
    grpc: Option<grpc::Routes>,
    metrics: Arc<Metrics>,
}

impl Routes {
    pub(crate) async fn api(shared: &Arc<Shared>, with_ops: bool) -> Self {
        let ops = if with_ops { ops::routes() } else { Vec::new() };
        let router = routes::router(routes::api().into_iter().chain(ops));
        let router = transit::mount(router);
        Self { grpc: Some(grpc::Routes::new(shared).await), ..Self::of(router, shared) }
    }

    pub(crate) fn ops(shared: &Arc<Shared>) -> Self {
        Self::of(routes::router(ops::routes()), shared)
    }

    fn of(router: Router<Arc<Shared>>, shared: &Arc<Shared>) -> Self {
        let metrics = shared.service.metrics.clone();
        Self { http: http::finish(router, shared), grpc: None, metrics }
    }

    fn transport_of(&self, request: &Request<Incoming>) -> Transport {
        match request.headers().get(CONTENT_TYPE).map(|value| value.as_bytes()) {
            Some(b"application/grpc" | b"application/grpc+proto") => Transport::Grpc,
            _ if transit::serves(request.uri().path()) => Transport::Transit,
            _ => Transport::Http,
        }
    }

    async fn respond(&self, via: Transport, peer: &Peer, request: Request<Incoming>) -> Response {
        let mut request = request.map(Body::new);
        if let (Some(grpc), Transport::Grpc) = (&self.grpc, via) {
            return grpc.respond(peer, request).await;
        }
        request.extensions_mut().insert(peer.clone());
        let Ok(response) = self.http.clone().call(request).await;
        response
    }

    /// For the limits of a connection, which hold whatever the route.
    fn refuse(&self, via: Transport, error: Error) -> Response {
        self.metrics.count_refusal(&error);
        match via {
            Transport::Grpc => tonic::Status::from(error).into_http(),
            Transport::Http => error.into_response(),
            Transport::Transit => transit::refusal(&error),
        }
    }
}
