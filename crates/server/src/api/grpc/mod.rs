//! The API over gRPC, with the standard health and reflection services.
//!
//! Calls do not go through tonic's generated servers, because those read and decode a request
//! before its caller can be refused.

mod frames;
mod gzip;
mod health;
mod reflection;
mod stream;
mod wire;

use std::{ops::ControlFlow, sync::Arc};

use lattisign_proto::v1;

use super::codec::Format;
use super::dispatch::{self, Encoded};
use super::exchange::{Endpoint, Exchange};
use super::state::ApiState;
use crate::error::{Error, Result};
use crate::net::{Request, Response};
use crate::operation::Operation;
use gzip::Gzip;
use health::Health;
use reflection::Reflection;
use wire::Payload;
pub(super) use wire::error_response;

/// Whether this is gRPC with protobuf, in any letter case and with any parameters.
pub(super) fn serves(content_type: &[u8]) -> bool {
    let essence = content_type.split(|byte| *byte == b';').next().unwrap_or_default().trim_ascii();
    essence.eq_ignore_ascii_case(b"application/grpc")
        || essence.eq_ignore_ascii_case(b"application/grpc+proto")
}

pub(super) struct Routes {
    state: Arc<ApiState>,
    health: Health,
    reflection: Reflection,
}

impl Routes {
    pub(super) async fn new(state: &Arc<ApiState>) -> Self {
        Self {
            state: state.clone(),
            health: Health::new(state).await,
            reflection: Reflection::new(),
        }
    }

    pub(super) async fn route(
        &self,
        request: &mut Request,
    ) -> ControlFlow<Response, (Operation, &Self)> {
        let path = request.head.uri.path();
        if let Some(operation) = Operation::from_grpc_path(path) {
            ControlFlow::Continue((operation, self))
        } else if reflection::serves(path) {
            ControlFlow::Continue((Operation::Reflect, self))
        } else if health::serves(path) {
            ControlFlow::Break(self.health.respond(request).await)
        } else {
            ControlFlow::Break(error_response(Error::Unimplemented("no such method".into())))
        }
    }
}

impl Endpoint for &Routes {
    async fn answer(self, exchange: &mut Exchange<'_>) -> Result<Response> {
        let headers = &exchange.request.head.headers;
        exchange.call.deadline = wire::deadline(headers, exchange.call.started)?;
        let gzip = Gzip::for_call(exchange)?;
        let draining = &self.state.draining;
        match exchange.call.operation {
            Operation::SignStream => {
                Ok(stream::open::<v1::SignStreamRequest>(exchange, gzip, draining))
            }
            Operation::VerifyStream => {
                Ok(stream::open::<v1::VerifyStreamRequest>(exchange, gzip, draining))
            }
            Operation::Reflect => Ok(self.reflection.respond(exchange).await),
            _ => {
                let (bytes, _memory) = match wire::only_message(exchange.read_body().await?)? {
                    Payload::Plain(bytes) => (bytes, None),
                    Payload::Compressed(compressed) => {
                        let length = compressed.len();
                        let (bytes, memory) = gzip::decompress(gzip, compressed).await?;
                        exchange.call.count_bytes(bytes.len().saturating_sub(length));
                        (bytes, Some(memory))
                    }
                };
                let input = Encoded { format: Format::Protobuf, bytes, name_in_path: None };
                dispatch::unary(exchange.service, exchange.call, input).await
            }
        }
    }
}
