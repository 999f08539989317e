//! Streams of requests to sign or verify. The messages that have arrived go through the pipeline as
//! one batch, and their results leave in order.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{sync::Arc, vec};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesOrdered, Stream, StreamExt};
use lattisign_proto::v1;
use prost::Message;
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};
use tonic::Status;

use super::frames::Frames;
use super::gzip::{self, Decompressing, Gzip};
use super::wire::{self, Payload};
use crate::api::codec::decode_protobuf;
use crate::api::exchange::Exchange;
use crate::error::{Error, Result};
use crate::net::{Account, Memory, RequestBody, Reservation, Response};
use crate::service::{BatchItem, Call, Service};

/// Past this much unanswered work a stream is not read, and flow control slows its sender.
const WINDOW_ITEMS: usize = 256;
const WINDOW_BYTES: usize = 2 << 20;
/// A group is answered whole, so several must fit in the window to keep the workers busy.
const GROUP_ITEMS: usize = 64;
/// An item of up to this many bytes counts against a rate only once, as a single call does.
const SMALL_ITEM_BYTES: usize = 16 << 10;
/// What an item counts for in memory besides its message: its task, and the longest signature.
const ITEM_BYTES: usize = 6 << 10;
/// This many failed items cost the network thread about as much as one refused call.
const ITEMS_PER_REFUSAL: usize = 8;

/// A message of a request stream.
pub(super) trait StreamMessage: Message + Default + 'static {
    type Item: BatchItem;
    type Reply: Message + Default + Unpin + 'static;

    fn split(self) -> (u64, Self::Item);

    fn reply(id: u64, result: <Self::Item as BatchItem>::ItemResult) -> Self::Reply;
}

macro_rules! stream_message {
    ($message:ident, $item:ident, $reply:ident) => {
        impl StreamMessage for v1::$message {
            type Item = v1::$item;
            type Reply = v1::$reply;

            fn split(self) -> (u64, v1::$item) {
                (self.id, self.request.unwrap_or_default())
            }

            fn reply(id: u64, result: <v1::$item as BatchItem>::ItemResult) -> v1::$reply {
                v1::$reply { id, result: Some(result) }
            }
        }
    };
}

stream_message!(SignStreamRequest, SignRequest, SignStreamResponse);
stream_message!(VerifyStreamRequest, VerifyRequest, VerifyStreamResponse);

pub(super) fn open<M: StreamMessage>(
    exchange: &mut Exchange<'_>,
    gzip: Option<Arc<Gzip>>,
    draining: &CancellationToken,
) -> Response {
    let body = std::mem::take(&mut exchange.request.body);
    let (service, account) = (exchange.service.clone(), exchange.account.clone());
    wire::stream_response(Replies::<M>::new(service, exchange.call, account, body, gzip, draining))
}

struct Replies<M: StreamMessage> {
    service: Arc<Service>,
    call: Call,
    account: Arc<Account>,
    /// `None` once no more requests will be read.
    frames: Option<Frames>,
    gzip: Option<Arc<Gzip>>,
    decompressing: Option<Decompressing>,
    draining: Pin<Box<WaitForCancellationFutureOwned>>,
    /// This error ends the stream, after the replies to everything that was read.
    failure: Option<Error>,
    groups: FuturesOrdered<BoxFuture<'static, Answered<M::Reply>>>,
    unanswered_items: usize,
    unanswered_bytes: usize,
    ready: Option<Answered<M::Reply>>,
}

/// The replies to a group, which count against their sender until the last has been taken.
struct Answered<R> {
    replies: vec::IntoIter<R>,
    request_bytes: usize,
    _memory: Option<Reservation>,
}

impl<M: StreamMessage> Replies<M> {
    fn new(
        service: Arc<Service>,
        call: &Call,
        account: Arc<Account>,
        body: RequestBody,
        gzip: Option<Arc<Gzip>>,
        draining: &CancellationToken,
    ) -> Self {
        let limit = call.operation.max_body_bytes(service.max_message_bytes);
        Self {
            service,
            call: call.duplicate(),
            frames: Some(Frames::new(body, account.clone(), limit)),
            gzip,
            decompressing: None,
            account,
            draining: Box::pin(draining.child_token().cancelled_owned()),
            failure: None,
            groups: FuturesOrdered::new(),
            unanswered_items: 0,
            unanswered_bytes: 0,
            ready: None,
        }
    }

    /// The next message, not yet decoded. It is pending for ever once reading has stopped.
    fn poll_message(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Bytes>>> {
        let Some(frames) = &mut self.frames else { return Poll::Pending };
        loop {
            if let Some(decompressing) = &mut self.decompressing {
                let outcome = ready!(decompressing.poll_unpin(context));
                self.decompressing = None;
                // From here on, the message's group reserves its memory.
                return Poll::Ready(outcome.map(|(message, _memory)| Some(message)));
            }
            self.decompressing = match ready!(frames.poll_next(context))? {
                Some(Payload::Compressed(bytes)) => {
                    Some(gzip::decompress(self.gzip.clone(), bytes))
                }
                Some(Payload::Plain(message)) => return Poll::Ready(Ok(Some(message))),
                None => return Poll::Ready(Ok(None)),
            };
        }
    }

    /// Takes the requests that have arrived, up to a group. Returns whether there were any.
    fn start_group(&mut self, context: &mut Context<'_>) -> bool {
        let (mut ids, mut items, bytes_before) = (Vec::new(), Vec::new(), self.unanswered_bytes);
        while items.len() < GROUP_ITEMS
            && self.unanswered_items < WINDOW_ITEMS
            && self.unanswered_bytes < WINDOW_BYTES
            && let Poll::Ready(frame) = self.poll_message(context)
        {
            let decode = |frame: Bytes| Ok((frame.len(), decode_protobuf::<M>(frame)?.split()));
            match frame.transpose().map(|frame| frame.and_then(decode)) {
                Some(Ok((bytes, (id, item)))) => {
                    self.unanswered_items += 1;
                    self.unanswered_bytes += bytes;
                    ids.push(id);
                    items.push(item);
                }
                end => (self.frames, self.failure) = (None, end.and_then(Result::err)),
            }
        }
        if items.is_empty() {
            return false;
        }
        let bytes = self.unanswered_bytes - bytes_before;
        let (service, account) = (self.service.clone(), self.account.clone());
        let mut call = self.call.duplicate();
        call.timings = call.timings.map(|_| Default::default());
        call.count_bytes(bytes.saturating_sub(items.len() * SMALL_ITEM_BYTES));
        let memory = account.reserve(Memory::Bodies, bytes + items.len() * ITEM_BYTES);
        self.groups.push_back(Box::pin(async move {
            let run = async {
                memory.as_ref().map_err(Error::clone)?;
                service.take_request(&call)?;
                service.run_batch(&call, &items).await
            };
            let all_fail = |error: Error| items.iter().map(|_| Err(error.clone())).collect();
            let outcomes = run.await.unwrap_or_else(all_fail);
            let failures = outcomes.iter().filter(|outcome| outcome.is_err()).count();
            let replies = ids.into_iter().zip(outcomes).map(|(id, outcome)| {
                service.finish(&call, outcome.as_ref().err());
                M::reply(id, M::Item::item_result(outcome))
            });
            let replies = replies.collect::<Vec<_>>().into_iter();
            drop(items);
            if failures > 0
                && let delay = account.refusal_delay(failures.div_ceil(ITEMS_PER_REFUSAL))
                && !delay.is_zero()
            {
                tokio::time::sleep(delay).await;
            }
            Answered { replies, request_bytes: bytes, _memory: memory.ok() }
        }));
        true
    }
}

/// A stream whose client hung up before it was answered counts as one cancelled call.
impl<M: StreamMessage> Drop for Replies<M> {
    fn drop(&mut self) {
        if self.unanswered_items > 0 {
            self.service.finish(&self.call.duplicate(), Some(&Error::Cancelled));
        }
    }
}

impl<M: StreamMessage> Stream for Replies<M> {
    type Item = Result<M::Reply, Status>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        loop {
            if let Some(reply) = this.ready.as_mut().and_then(|group| group.replies.next()) {
                return Poll::Ready(Some(Ok(reply)));
            }
            this.ready = None;
            if this.frames.is_some() && this.draining.poll_unpin(context).is_ready() {
                (this.frames, this.failure) = (None, Some(Error::StreamDrained));
            }
            while this.start_group(context) {}
            match this.groups.poll_next_unpin(context) {
                Poll::Ready(Some(group)) => {
                    this.unanswered_items -= group.replies.len();
                    this.unanswered_bytes -= group.request_bytes;
                    this.ready = Some(group);
                    if let (Some(_), Err(ended)) =
                        (&this.frames, this.call.principal.require_active())
                    {
                        (this.frames, this.failure) = (None, Some(ended));
                    }
                }
                Poll::Ready(None) if this.frames.is_none() => {
                    return Poll::Ready(this.failure.take().map(|error| {
                        this.service.finish(&this.call.duplicate(), Some(&error));
                        Err(error.into())
                    }));
                }
                _ => return Poll::Pending,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use super::*;
    use crate::net::tests::{account_with_room_for, body_of};
    use crate::operation::Operation;
    use crate::service::tests::start;

    /// A frame whose message has `length` bytes.
    fn frame(length: usize) -> Vec<u8> {
        let encode = |padding| {
            let request = v1::SignRequest { key: "k".repeat(padding), ..Default::default() };
            v1::SignStreamRequest { id: 0, request: Some(request) }.encode_to_vec()
        };
        let message =
            (0..length).rev().take(16).map(encode).find(|message| message.len() == length).unwrap();
        [&[0][..], &(length as u32).to_be_bytes(), &message].concat()
    }

    #[tokio::test]
    async fn reading_stops_at_256_unanswered_requests_or_2_mebibytes() {
        let (_directory, service, mut call) = start().await;
        call.operation = Operation::SignStream;
        for (first, read) in [(10, 256), (2 << 20, 1), ((2 << 20) - 1, 2)] {
            let body = body_of(vec![frame(first), frame(10).repeat(300)], false);
            let (account, draining) = (account_with_room_for(128 << 20), CancellationToken::new());
            let mut replies = Replies::<v1::SignStreamRequest>::new(
                service.clone(),
                &call,
                account,
                body,
                None,
                &draining,
            );
            while replies.start_group(&mut Context::from_waker(Waker::noop())) {}
            assert_eq!(replies.unanswered_items, read, "after one of {first} bytes");
        }
    }
}
