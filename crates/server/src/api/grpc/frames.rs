//! Reads the messages of a request stream. tonic's reader would allocate a message's whole length
//! as soon as it is announced, outside any budget, and would wait for the rest for ever.

use std::task::{Context, Poll, ready};
use std::{pin::Pin, sync::Arc};

use bytes::{Bytes, BytesMut};
use hyper::body::Body as _;
use tokio::time::{Sleep, sleep};

use super::wire::{Payload, announced_length};
use crate::api::codec::FRAME_HEADER;
use crate::error::Result;
use crate::net::{
    Account, BODY_TIMEOUT, Memory, RequestBody, Reservation, body_timed_out, cut_short, too_large,
};

pub(super) struct Frames {
    body: RequestBody,
    account: Arc<Account>,
    limit: usize,
    /// The rest of the body's last piece.
    unread: Bytes,
    partial: Option<Partial>,
}

/// A frame that spans pieces of the body.
struct Partial {
    bytes: BytesMut,
    memory: Reservation,
    /// The timer starts when the reader first has to wait for the rest.
    deadline: Option<Pin<Box<Sleep>>>,
}

impl Frames {
    pub(super) fn new(body: RequestBody, account: Arc<Account>, limit: usize) -> Self {
        Self { body, account, limit, unread: Bytes::new(), partial: None }
    }

    /// The next message, not yet decoded, or `None` at the stream's end.
    pub(super) fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Payload>>> {
        loop {
            if let Some(frame) = self.cut_frame()? {
                return Poll::Ready(Ok(Some(Payload::of(frame))));
            }
            match (Pin::new(&mut self.body).poll_frame(context), &mut self.partial) {
                (Poll::Ready(Some(Ok(piece))), _) => {
                    self.unread = piece.into_data().unwrap_or_default();
                }
                (Poll::Ready(None), None) => return Poll::Ready(Ok(None)),
                (Poll::Ready(Some(Err(error))), _) => return Poll::Ready(Err(error)),
                (Poll::Ready(None), _) => return Poll::Ready(Err(cut_short())),
                (Poll::Pending, None) => return Poll::Pending,
                (Poll::Pending, Some(Partial { deadline, .. })) => {
                    let start = || Box::pin(sleep(BODY_TIMEOUT));
                    ready!(deadline.get_or_insert_with(start).as_mut().poll(context));
                    return Poll::Ready(Err(body_timed_out()));
                }
            }
        }
    }

    /// Returns a whole frame, or `None` once all that has arrived is in `partial`.
    fn cut_frame(&mut self) -> Result<Option<Bytes>> {
        // Most frames lie within one piece, and are not copied.
        if self.partial.is_none()
            && let length = frame_length(&self.unread, self.limit)?
            && length <= self.unread.len()
        {
            return Ok(Some(self.unread.split_to(length)));
        }
        while !self.unread.is_empty() {
            let Partial { bytes, memory, .. } = self.partial.get_or_insert_with(|| Partial {
                bytes: BytesMut::new(),
                memory: self.account.empty_reservation(Memory::Bodies),
                deadline: None,
            });
            let more = (frame_length(bytes, self.limit)? - bytes.len()).min(self.unread.len());
            memory.grow_to(bytes.len() + more)?;
            bytes.extend_from_slice(&self.unread.split_to(more));
            if frame_length(bytes, self.limit)? == bytes.len() {
                return Ok(self.partial.take().map(|whole| whole.bytes.freeze()));
            }
        }
        Ok(None)
    }
}

/// The length of the frame that begins with `start`. Until its header is complete, this is the
/// header's length.
fn frame_length(start: &[u8], limit: usize) -> Result<usize> {
    match start.first_chunk().map(announced_length).transpose()? {
        Some(length) if length > limit => Err(too_large(limit)),
        length => Ok(FRAME_HEADER + length.unwrap_or(0)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Code;
    use crate::net::tests::{account_with_room_for, body_of};

    /// The messages, and how the stream ended. They may have 20 bytes, and take 16 while arriving.
    async fn read(pieces: Vec<Vec<u8>>, ends: bool) -> (Vec<Bytes>, Code) {
        let mut frames = Frames::new(body_of(pieces, ends), account_with_room_for(16), 20);
        let mut messages = Vec::new();
        loop {
            match std::future::poll_fn(|context| frames.poll_next(context)).await {
                Ok(Some(Payload::Plain(message) | Payload::Compressed(message))) => {
                    messages.push(message)
                }
                Ok(None) => return (messages, Code::Ok),
                Err(error) => return (messages, error.code()),
            }
        }
    }

    #[tokio::test]
    async fn messages_are_the_same_however_the_body_is_cut() {
        let body = b"\0\0\0\0\x03one\0\0\0\0\0\0\0\0\0\x0bhello world\0\0\0\0\0";
        for size in 1..=body.len() {
            let pieces = body.chunks(size).flat_map(|piece| [piece.to_vec(), Vec::new()]);
            let (messages, end) = read(pieces.collect(), true).await;
            assert_eq!(messages, ["one", "", "hello world", ""]);
            assert_eq!(end, Code::Ok);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_message_is_bounded_in_size_time_and_its_share_of_memory() {
        let frame = |length: u8, sent| [vec![0, 0, 0, 0, length], vec![7; sent]].concat();
        for (piece, ends, messages, end) in [
            (frame(20, 20), true, 1, Code::Ok),
            (frame(21, 0), false, 0, Code::OutOfRange),
            (frame(20, 11), false, 0, Code::DeadlineExceeded),
            (frame(20, 12), false, 0, Code::Unavailable),
            (frame(20, 11), true, 0, Code::InvalidArgument),
            (frame(1, 2), true, 1, Code::InvalidArgument),
            (vec![2, 0, 0, 0, 0], true, 0, Code::InvalidArgument),
        ] {
            let (read, ended) = read(vec![piece.clone()], ends).await;
            assert_eq!((read.len(), ended), (messages, end), "{piece:?}");
        }
    }
}
