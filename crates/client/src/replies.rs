//! Reads the messages and the status of a gRPC response.

use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use h2::{RecvStream, client::ResponseFuture};
use http::{HeaderMap, header::CONTENT_TYPE};

use crate::error::Error;

/// A message's prefix holds a flag for compression, and its length.
pub(crate) const PREFIX_BYTES: usize = 5;

/// This fits a JWK set of several keys with 10,000 versions each. gRPC's customary limit of 4 MiB
/// would be reached at 1,200 versions.
const MAX_REPLY_BYTES: usize = 256 << 20;

/// The messages of one response.
pub struct Replies {
    body: RecvStream,
    unread: Bytes,
}

impl Replies {
    /// Waits for the response's headers.
    pub async fn receive(response: ResponseFuture) -> Result<Self, Error> {
        let (head, body) = response.await.map_err(Error::before_reply)?.into_parts();
        grpc_status(&head.headers).transpose()?;
        let content_type = head.headers.get(CONTENT_TYPE);
        let is_grpc =
            content_type.is_some_and(|value| value.as_bytes().starts_with(b"application/grpc"));
        if !head.status.is_success() || !is_grpc {
            return Err(Error::Http { status: head.status.as_u16() });
        }
        Ok(Self { body, unread: Bytes::new() })
    }

    /// Returns the next message, or `None` if the call has ended with the status OK.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        if let Some(mut prefix) = self.take(PREFIX_BYTES).await? {
            let (compressed, length) = (prefix.get_u8(), prefix.get_u32() as usize);
            if compressed != 0 {
                return Err(Error::protocol("the reply is compressed, or is not a gRPC message"));
            }
            if length > MAX_REPLY_BYTES {
                return Err(Error::protocol("the reply is larger than 256 MiB"));
            }
            if let Some(message) = self.take(length).await? {
                return Ok(Some(message));
            }
        }
        let trailers = self.body.trailers().await.map_err(Error::during_call)?;
        let status = trailers.as_ref().and_then(grpc_status).ok_or_else(|| {
            Error::protocol("the reply has no gRPC status; a proxy must pass HTTP/2 trailers")
        })?;
        status.map(|()| None)
    }

    /// Returns the next `length` bytes, or `None` if the body ends first. They are copied only if
    /// they span several frames.
    async fn take(&mut self, length: usize) -> Result<Option<Bytes>, Error> {
        let mut joined = BytesMut::new();
        while joined.len() + self.unread.len() < length {
            joined.extend_from_slice(&self.unread);
            self.unread.clear();
            let Some(frame) = self.body.data().await else { return Ok(None) };
            self.unread = frame.map_err(Error::during_call)?;
            let window = self.body.flow_control();
            window.release_capacity(self.unread.len()).map_err(Error::during_call)?;
        }
        let rest = self.unread.split_to(length - joined.len());
        if joined.is_empty() {
            return Ok(Some(rest));
        }
        joined.extend_from_slice(&rest);
        Ok(Some(joined.freeze()))
    }
}

/// Returns the call's outcome, if these headers or trailers have one.
fn grpc_status(headers: &HeaderMap) -> Option<Result<(), Error>> {
    if headers.get("grpc-status")? == "0" {
        return Some(Ok(()));
    }
    let status = tonic::Status::from_header_map(headers)?;
    // gRPC's retry design reads a negative or malformed value as "do not retry".
    let retry_after = headers.get("grpc-retry-pushback-ms").map(|value| {
        let milliseconds = value.to_str().ok().and_then(|text| text.parse().ok());
        milliseconds.map_or(Duration::MAX, Duration::from_millis)
    });
    Some(Err(Error::Status { code: status.code(), message: status.message().into(), retry_after }))
}
