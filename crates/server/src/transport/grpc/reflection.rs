//! Reflection, guarded like the OpenAPI document: a caller's rate pays for what it reads.

use axum::{body::Body, extract::Request, response::Response};
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Frame;
use tonic::Status;
use tower_service::Service as _;

use super::Routes;
use crate::access::Caller;
use crate::operation::{Operation, Transport};
use crate::service::Service;
use crate::transport::outgoing::{Streamed, grpc_trailers};
use crate::transport::{Exchange, Peer};

pub(super) fn serves(path: &str) -> bool {
    path.starts_with("/grpc.reflection.")
}

pub(super) async fn respond(routes: &Routes, peer: &Peer, request: Request) -> Response {
    let service = routes.shared.service.clone();
    let exchange = Exchange::begin(Transport::Grpc, Operation::Reflect, peer);
    let admitted = routes.shared.admit(exchange.operation, peer, request.headers()).await;
    exchange.finish(&service, admitted.as_ref().err());
    let caller = match admitted {
        Ok(call) => call.caller,
        Err(error) => return Status::from(error).into_http(),
    };
    let Ok(mut response) = routes.standard.clone().call(request).await;
    response.extensions_mut().insert(Streamed);
    response.map(|body| Body::new(body.map_frame(move |it| paid_for(&service, &caller, it))))
}

/// The frame, or the end of the stream for a caller who can no longer pay.
fn paid_for(service: &Service, caller: &Caller, frame: Frame<Bytes>) -> Frame<Bytes> {
    let Some(replies) = frame.data_ref() else { return frame };
    if let Err(error) = caller.require_active().and_then(|()| service.gate.require_credit(caller)) {
        service.metrics.count_refusal(&error);
        return Frame::trailers(grpc_trailers(error));
    }
    service.gate.charge(caller, 1);
    service.gate.charge_bytes(caller, replies.len());
    frame
}
