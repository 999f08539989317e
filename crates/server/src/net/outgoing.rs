//! Replies, which count against their connection until the socket has taken their last byte.
//! Otherwise hyper would keep any number of them for a client that never reads.

use std::sync::{Arc, Weak, atomic::Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::{mem, pin::Pin};

use bytes::{Buf, Bytes};
use http::HeaderMap;
use hyper::body::{Body as HttpBody, Frame, SizeHint};

use super::account::{Memory, Reservation};
use super::connection::{Connection, InFlight};
use super::handler::Body;
use crate::error::{Error, Result};

/// A client may send this much on one call before the server has read it.
pub(super) const STREAM_WINDOW: u32 = 256 << 10;

pub(super) struct Outgoing {
    body: Body,
    connection: Arc<Connection>,
    /// A stream keeps this. Any other body passes it on to its last piece.
    call: Option<InFlight>,
    is_stream: bool,
    /// Covers a stream's unread input, for as long as any piece of its reply is unread.
    window: Weak<Reservation>,
}

/// Bytes of a reply. hyper drops them once they are written.
pub(super) struct Piece {
    bytes: Bytes,
    connection: Arc<Connection>,
    _in_flight: Option<InFlight>,
    _window: Option<Arc<Reservation>>,
}

impl Outgoing {
    pub(super) fn new(body: Body, call: InFlight) -> Self {
        let (connection, is_stream) =
            (call.connection.clone(), matches!(body, Body::Streamed { .. }));
        connection.activity.open_streams.fetch_add(is_stream.into(), Relaxed);
        if matches!(&body, Body::Whole { bytes, .. } if bytes.is_empty()) {
            // A reply without a body has no bytes by which the watchdog could see progress.
            connection.activity.note_reading();
        }
        Self { body, connection, call: Some(call), is_stream, window: Weak::new() }
    }

    fn piece(&mut self, bytes: Bytes) -> Piece {
        let call = if self.body.len() == 0 { self.call.take() } else { None };
        Piece { bytes, connection: self.connection.clone(), _in_flight: call, _window: None }
    }

    fn piece_of_stream(&mut self, bytes: Bytes, is_bidirectional: bool) -> Result<Piece> {
        let in_flight = InFlight::reserve(&self.connection, bytes.len())?;
        let mut window = self.window.upgrade();
        if is_bidirectional && window.is_none() {
            let account = self.connection.memory_account();
            let reserved = Arc::new(account.reserve(Memory::Calls, STREAM_WINDOW as usize)?);
            (self.window, window) = (Arc::downgrade(&reserved), Some(reserved));
        }
        let connection = self.connection.clone();
        Ok(Piece { bytes, connection, _in_flight: Some(in_flight), _window: window })
    }
}

impl HttpBody for Outgoing {
    type Data = Piece;
    type Error = tonic::Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Piece>, tonic::Status>>> {
        let frame = match &mut self.body {
            Body::Whole { bytes, .. } if !bytes.is_empty() => {
                let bytes = mem::take(bytes);
                Some(Frame::data(self.piece(bytes)))
            }
            Body::Shared { pieces, length: length @ 1.., .. } => {
                let bytes = pieces.next().inspect(|bytes| *length -= bytes.len());
                bytes.map(|bytes| Frame::data(self.piece(bytes)))
            }
            Body::Whole { trailers, .. } | Body::Shared { trailers, .. } => {
                trailers.take().map(Frame::trailers)
            }
            &mut Body::Streamed { ref mut frames, is_bidirectional } => {
                match ready!(Pin::new(frames).poll_frame(context)?).map(Frame::into_data) {
                    Some(Ok(bytes)) => Some(match self.piece_of_stream(bytes, is_bidirectional) {
                        Ok(piece) => Frame::data(piece),
                        Err(error) => {
                            self.connection.port.metrics.count_refusal(&error);
                            self.body = Bytes::new().into();
                            Frame::trailers(grpc_trailers(error))
                        }
                    }),
                    Some(Err(other)) => other.into_trailers().ok().map(Frame::trailers),
                    None => None,
                }
            }
        };
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        match &self.body {
            Body::Whole { trailers, .. } | Body::Shared { trailers, .. } => {
                self.body.len() == 0 && trailers.is_none()
            }
            Body::Streamed { frames, .. } => frames.is_end_stream(),
        }
    }

    /// A gRPC reply, which has trailers, announces no length.
    fn size_hint(&self) -> SizeHint {
        match &self.body {
            Body::Whole { trailers: None, .. } | Body::Shared { trailers: None, .. } => {
                SizeHint::with_exact(self.body.len() as u64)
            }
            _ => SizeHint::default(),
        }
    }
}

impl Drop for Outgoing {
    fn drop(&mut self) {
        self.connection.activity.open_streams.fetch_sub(self.is_stream.into(), Relaxed);
    }
}

impl Buf for Piece {
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
        self.connection.activity.note_reading();
    }
}

pub(crate) fn grpc_trailers(error: Error) -> HeaderMap {
    let mut trailers = HeaderMap::new();
    tonic::Status::from(error).add_header(&mut trailers).expect("the message is percent-encoded");
    trailers
}
