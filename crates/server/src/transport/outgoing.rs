//! Replies, counted against their connection until the socket has taken their last byte. hyper
//! would otherwise keep any number of them for a client that never reads.

use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use axum::body::{Body, HttpBody};
use bytes::{Buf, Bytes};
use http::{HeaderMap, Response};
use hyper::body::{Frame, SizeHint};

use super::budget::Held;
use super::connection::{CALL_BYTES, Seat};
use crate::error::{Error, Result};

/// Marks a response whose body may stay open, and come in many pieces.
#[derive(Clone)]
pub(super) struct Streamed;

pub(super) struct Outgoing {
    body: Body,
    /// A stream keeps it. Any other body is one piece, and hands it on to that.
    seat: Option<Held<Seat>>,
    is_stream: bool,
}

impl Outgoing {
    /// What a reply that is known to be long needs in place of its call's seat. So does a stream
    /// that showed the first token, or it would stay among the strangers.
    pub(super) fn larger_seat(
        response: &Response<Body>,
        seat: &Held<Seat>,
    ) -> Result<Option<Held<Seat>>> {
        let length = response.body().size_hint().lower() as usize;
        let is_needed = length > CALL_BYTES || is_stream(response) && seat.holder().is_outdated();
        is_needed.then(|| seat.holder().another(length.max(CALL_BYTES))).transpose()
    }

    pub(super) fn wrap(response: Response<Body>, seat: Held<Seat>) -> Response<Self> {
        let is_stream = is_stream(&response);
        if is_stream {
            seat.holder().peer.connection.activity.open_streams.fetch_add(1, Relaxed);
        }
        response.map(|body| Self { body, seat: Some(seat), is_stream })
    }

    /// Only gRPC's bodies have no length beforehand, so only they can run out of room here.
    fn frame_of(&mut self, bytes: Bytes) -> Frame<Piece> {
        let seat = match &self.seat {
            Some(seat) if self.is_stream || bytes.len() > seat.bytes().max(CALL_BYTES) => {
                match seat.holder().another(bytes.len()) {
                    Ok(seat) => Some(seat),
                    Err(error) => {
                        seat.holder().peer.connection.routes().metrics.count_refusal(&error);
                        self.body = Body::empty();
                        return Frame::trailers(grpc_trailers(error));
                    }
                }
            }
            _ => self.seat.take(),
        };
        Frame::data(Piece { bytes, seat })
    }
}

fn is_stream(response: &Response<Body>) -> bool {
    response.extensions().get::<Streamed>().is_some()
}

pub(super) fn grpc_trailers(error: Error) -> HeaderMap {
    let mut trailers = HeaderMap::new();
    tonic::Status::from(error).add_header(&mut trailers).expect("the message is percent-encoded");
    trailers
}

impl HttpBody for Outgoing {
    type Data = Piece;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Piece>, axum::Error>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context)?);
        Poll::Ready(frame.map(|frame| match frame.into_data() {
            Ok(bytes) => Ok(self.frame_of(bytes)),
            Err(trailers) => Ok(trailers.map_data(|bytes| Piece { bytes, seat: None })),
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Outgoing {
    fn drop(&mut self) {
        if let (true, Some(seat)) = (self.is_stream, &self.seat) {
            seat.holder().peer.connection.activity.open_streams.fetch_sub(1, Relaxed);
        }
    }
}

/// Bytes of a reply. hyper drops them once they are written.
pub(super) struct Piece {
    bytes: Bytes,
    seat: Option<Held<Seat>>,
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
        if let Some(seat) = &self.seat {
            seat.holder().peer.connection.activity.note_reading();
        }
    }
}
