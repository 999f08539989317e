//! The interface between connections and the API.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, request::Parts};
use http_body_util::combinators::UnsyncBoxBody;

use super::account::Memory;
use super::body::{CALL_BYTES, RequestBody, read_body};
use super::connection::Connection;
use crate::error::{Error, Result};
use crate::telemetry::Trace;

pub(crate) trait Handler: Send + Sync + 'static {
    fn handle(&self, request: &mut Request) -> impl Future<Output = Response> + Send;

    /// Writes an error of the connection's own limits in the format that the client expects.
    fn refuse(&self, request: &Request, error: Error) -> Response;
}

pub(crate) struct Request {
    pub(crate) head: Parts,
    /// What the handler leaves of the body is read and discarded.
    pub(crate) body: RequestBody,
    pub(crate) connection: Arc<Connection>,
    pub(crate) trace: Trace,
    /// The handler sets this when a call has succeeded within its caller's rate. Every other reply
    /// counts as a refusal, and is delayed if the caller causes too many.
    pub(crate) was_served: bool,
}

impl Request {
    /// Reads a body that the call's own memory covers, so that its caller need not be known yet.
    pub(crate) async fn read_small_body(&mut self) -> Result<Bytes> {
        let mut memory = self.connection.memory_account().empty_reservation(Memory::Bodies);
        read_body(&mut self.body, CALL_BYTES, &mut memory).await
    }
}

pub(crate) type Response = http::Response<Body>;

pub(crate) enum Body {
    Whole {
        bytes: Bytes,
        trailers: Option<HeaderMap>,
    },
    /// Pieces that other replies share, and that therefore need no reservation.
    Shared {
        pieces: Box<dyn Iterator<Item = Bytes> + Send>,
        length: usize,
        trailers: Option<HeaderMap>,
    },
    /// A gRPC body that may stay open and silent.
    Streamed {
        frames: UnsyncBoxBody<Bytes, tonic::Status>,
        /// Whether the client may go on sending. Its input then piles up while it does not read.
        is_bidirectional: bool,
    },
}

impl Body {
    /// The bytes that are still to be sent, as far as they are known.
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Whole { bytes, .. } => bytes.len(),
            Self::Shared { length, .. } => *length,
            Self::Streamed { .. } => 0,
        }
    }
}

impl<T: Into<Bytes>> From<T> for Body {
    fn from(bytes: T) -> Self {
        Self::Whole { bytes: bytes.into(), trailers: None }
    }
}
