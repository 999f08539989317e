//! Step 2 of the request path: choose the transport, and let its adapter name the operation.

use std::{ops::ControlFlow, sync::Arc};

use http::Method;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};

use super::exchange::{self, Endpoint};
use super::state::ApiState;
use super::{grpc, http as rest, kms, transit};
use crate::error::Error;
use crate::net::{Handler, Request, Response};
use crate::operation::{Operation, Transport};
use crate::service::Call;

/// Everything that one port serves.
pub(crate) struct Router {
    state: Arc<ApiState>,
    http: rest::Routes,
    /// The operations port has only HTTP.
    grpc: Option<grpc::Routes>,
}

impl Router {
    pub(crate) async fn api(state: &Arc<ApiState>, with_ops: bool) -> Arc<Self> {
        let (http, grpc) =
            (rest::Routes::new(state, true, with_ops), grpc::Routes::new(state).await);
        Arc::new(Self { state: state.clone(), http, grpc: Some(grpc) })
    }

    pub(crate) fn ops(state: &Arc<ApiState>) -> Arc<Self> {
        Arc::new(Self {
            state: state.clone(),
            http: rest::Routes::new(state, false, true),
            grpc: None,
        })
    }

    fn transport_of(&self, request: &Request) -> Transport {
        match request.head.headers.get(CONTENT_TYPE).map(|value| value.as_bytes()) {
            _ if self.grpc.is_none() => Transport::Http,
            Some(content_type) if grpc::serves(content_type) => Transport::Grpc,
            _ if self.state.mounts.serves(request.head.uri.path()) => Transport::Transit,
            _ if kms::serves(&request.head) => Transport::Kms,
            _ => Transport::Http,
        }
    }

    /// An adapter either names an operation, or has already answered: a probe, or an unknown route.
    async fn respond(
        &self,
        transport: Transport,
        route: ControlFlow<Response, (Operation, impl Endpoint)>,
        request: &mut Request,
    ) -> Response {
        let (operation, endpoint) = match route {
            ControlFlow::Continue(found) => found,
            ControlFlow::Break(response) => return response,
        };
        let mut call =
            Call::new(transport, operation, request.connection.address, request.trace.clone());
        let outcome = exchange::run(&self.state.service, &mut call, request, endpoint).await;
        outcome.unwrap_or_else(|error| error_response(transport, Some(call.operation), error))
    }
}

impl Handler for Router {
    async fn handle(&self, request: &mut Request) -> Response {
        // Routes borrow from the URI while the exchange changes the request.
        let (transport, uri) = (self.transport_of(request), request.head.uri.clone());
        let mut response = match (transport, &self.grpc) {
            (Transport::Grpc, Some(grpc)) => {
                self.respond(transport, grpc.route(request).await, request).await
            }
            (Transport::Transit, _) => {
                self.respond(transport, transit::route(&self.state, &uri, request), request).await
            }
            (Transport::Kms, _) => self.respond(transport, kms::route(request), request).await,
            _ => self.respond(transport, self.http.route(&uri, request).await, request).await,
        };
        if transport == Transport::Kms {
            kms::add_request_id(&mut response, request);
        }
        if request.head.method == Method::HEAD {
            let length = std::mem::replace(response.body_mut(), "".into()).len();
            response.headers_mut().insert(CONTENT_LENGTH, length.into());
        }
        response
    }

    fn refuse(&self, request: &Request, error: Error) -> Response {
        error_response(self.transport_of(request), None, error)
    }
}

fn error_response(transport: Transport, operation: Option<Operation>, error: Error) -> Response {
    match transport {
        Transport::Grpc => grpc::error_response(error),
        Transport::Http => rest::error_response(error),
        Transport::Transit => transit::error_response(operation, &error),
        Transport::Kms => kms::error_response(&error),
    }
}
