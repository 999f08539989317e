//! Streams. Whatever has arrived goes to the pool as one group, and results leave in order.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::{sync::Arc, vec};

use axum::{body::Body, extract::Request, response::Response};
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesOrdered, Stream, StreamExt};
use http::HeaderMap;
use lattisign_proto::v1;
use prost::Message;
use tokio_util::sync::WaitForCancellationFutureOwned;
use tonic::Status;

use super::{frames::Frames, wire};
use crate::error::{Code, Error, Result};
use crate::service::{Call, Guarded, Listed, Service};
use crate::transport::body::Sender;
use crate::transport::budget::Held;
use crate::transport::{Exchange, Peer, Shared};

/// Past this much unanswered work a stream is not read, and flow control slows its sender.
const WINDOW_ITEMS: usize = 256;
const WINDOW_BYTES: usize = 2 << 20;
/// A group is answered whole, so several must fit in the window to keep the workers busy.
const GROUP_ITEMS: usize = 64;
/// An item of up to this many bytes counts against a rate only once, as a single call does.
const SMALL_ITEM: usize = 16 << 10;
/// What an item counts for in memory besides its message: its task, and the longest signature.
const ITEM_BYTES: usize = 6 << 10;

/// A message of a request stream.
pub(super) trait Numbered: Message + Default + 'static {
    type Item: Guarded + Listed;
    type Reply: Message + Default + Unpin + 'static;

    fn split(self) -> (u64, Self::Item);

    fn reply(id: u64, entry: <Self::Item as Listed>::Entry) -> Self::Reply;
}

macro_rules! numbered {
    ($message:ident, $item:ident, $reply:ident) => {
        impl Numbered for v1::$message {
            type Item = v1::$item;
            type Reply = v1::$reply;

            fn split(self) -> (u64, v1::$item) {
                (self.id, self.request.unwrap_or_default())
            }

            fn reply(id: u64, entry: <v1::$item as Listed>::Entry) -> v1::$reply {
                v1::$reply { id, result: Some(entry) }
            }
        }
    };
}

numbered!(SignStreamRequest, SignRequest, SignStreamResponse);
numbered!(VerifyStreamRequest, VerifyRequest, VerifyStreamResponse);

pub(super) async fn respond<M: Numbered>(
    shared: &Shared,
    exchange: Exchange,
    peer: &Peer,
    request: Request,
) -> Response {
    let (parts, body) = request.into_parts();
    let admitted = shared.admit(exchange.operation, peer, &parts.headers).await;
    match admitted
        .and_then(|call| Replies::<M>::open(shared, &exchange, call, &parts.headers, body))
    {
        Ok(replies) => wire::stream_response(replies),
        Err(error) => {
            exchange.finish(&shared.service, Some(&error));
            Status::from(error).into_http()
        }
    }
}

struct Replies<M: Numbered> {
    service: Arc<Service>,
    exchange: Exchange,
    call: Call,
    sender: Sender,
    /// `None` once no more requests will be read.
    frames: Option<Frames>,
    draining: Pin<Box<WaitForCancellationFutureOwned>>,
    /// Ends the stream, after the replies to all that was read.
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
    _held: Option<Held<Sender>>,
}

impl<M: Numbered> Replies<M> {
    fn open(
        shared: &Shared,
        exchange: &Exchange,
        call: Call,
        headers: &HeaderMap,
        body: Body,
    ) -> Result<Self> {
        let limit = exchange.operation.max_body_bytes(shared.service.max_message_bytes);
        wire::require_uncompressed(headers)?;
        let sender = shared.bodies.sender(&call.caller);
        Ok(Self {
            service: shared.service.clone(),
            exchange: exchange.clone(),
            call: Call { deadline: wire::deadline(headers, exchange.started)?, ..call },
            frames: Some(Frames::new(body, sender.clone(), limit)),
            sender,
            draining: Box::pin(shared.draining.child_token().cancelled_owned()),
            failure: None,
            groups: FuturesOrdered::new(),
            unanswered_items: 0,
            unanswered_bytes: 0,
            ready: None,
        })
    }

    /// Takes the requests that have arrived, up to a group. Returns whether there were any.
    fn start_group(&mut self, context: &mut Context<'_>) -> bool {
        let (mut ids, mut items, bytes_before) = (Vec::new(), Vec::new(), self.unanswered_bytes);
        while items.len() < GROUP_ITEMS
            && self.unanswered_items < WINDOW_ITEMS
            && self.unanswered_bytes < WINDOW_BYTES
            && let Some(frames) = &mut self.frames
            && let Poll::Ready(frame) = frames.poll_next(context)
        {
            let decode = |frame: Bytes| Ok((frame.len(), wire::decode::<M>(frame)?.split()));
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
        let (service, call) = (self.service.clone(), self.call.clone());
        let exchange = self.exchange.again();
        let (held, items) = match Held::take(self.sender.clone(), bytes + ids.len() * ITEM_BYTES) {
            Ok(held) => (Some(held), Ok(items)),
            Err(no_room) => (None, Err(no_room)),
        };
        self.groups.push_back(Box::pin(async move {
            let outcomes = match async { service.serve_all(&call, items?).await }.await {
                Ok(outcomes) => {
                    let beyond_small = bytes.saturating_sub(ids.len() * SMALL_ITEM);
                    service.gate.charge_bytes(&call.caller, beyond_small);
                    outcomes
                }
                Err(error) => ids.iter().map(|_| Err(error.clone())).collect(),
            };
            let replies = ids.into_iter().zip(outcomes).map(|(id, outcome)| {
                exchange.finish(&service, outcome.as_ref().err());
                M::reply(id, M::Item::entry(outcome))
            });
            let replies = replies.collect::<Vec<_>>().into_iter();
            Answered { replies, request_bytes: bytes, _held: held }
        }));
        true
    }
}

impl<M: Numbered> Stream for Replies<M> {
    type Item = Result<M::Reply, Status>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        loop {
            if let Some(reply) = this.ready.as_mut().and_then(|group| group.replies.next()) {
                return Poll::Ready(Some(Ok(reply)));
            }
            this.ready = None;
            if this.frames.is_some() && this.draining.poll_unpin(context).is_ready() {
                let message = "the server is shutting down; send the unanswered requests again";
                (this.frames, this.failure) = (None, Some(Error::new(Code::Unavailable, message)));
            }
            while this.start_group(context) {}
            match this.groups.poll_next_unpin(context) {
                Poll::Ready(Some(group)) => {
                    this.unanswered_items -= group.replies.len();
                    this.unanswered_bytes -= group.request_bytes;
                    this.ready = Some(group);
                    if let (Some(_), Err(ended)) = (&this.frames, this.call.caller.require_active())
                    {
                        (this.frames, this.failure) = (None, Some(ended));
                    }
                }
                Poll::Ready(None) if this.frames.is_none() => {
                    return Poll::Ready(this.failure.take().map(|error| {
                        this.exchange.again().finish(&this.service, Some(&error));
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
    use std::{task::Waker, time::Instant};

    use super::*;
    use crate::config::Config;
    use crate::operation::{Operation, Transport};
    use crate::service::tests::start;
    use crate::transport::body::tests::body_of;

    /// A frame whose message has `length` bytes.
    fn frame(length: usize) -> Vec<u8> {
        let encode = |padding| {
            let request = v1::SignRequest { key: "k".repeat(padding), ..Default::default() };
            v1::SignStreamRequest { id: 0, request: Some(request) }.encode_to_vec()
        };
        let message = (0..length).rev().take(16).map(encode).find(|it| it.len() == length).unwrap();
        [&[0][..], &(length as u32).to_be_bytes(), &message].concat()
    }

    #[tokio::test]
    async fn reading_stops_at_256_unanswered_requests_or_2_mebibytes() {
        let (directory, service, call) = start().await;
        let config = Config::new(directory.path().into());
        let shared = Shared::new(&config, Arc::into_inner(service).unwrap(), None);
        let exchange = Exchange {
            transport: Transport::Grpc,
            operation: Operation::SignStream,
            peer: ([127, 0, 0, 1], 1).into(),
            started: Instant::now(),
            trace: Default::default(),
        };
        for (first, read) in [(10, 256), (2 << 20, 1), ((2 << 20) - 1, 2)] {
            let body = body_of(vec![frame(first), frame(10).repeat(300)], false);
            let open = Replies::<v1::SignStreamRequest>::open;
            let mut replies =
                open(&shared, &exchange, call.clone(), &HeaderMap::new(), body).unwrap();
            while replies.start_group(&mut Context::from_waker(Waker::noop())) {}
            assert_eq!(replies.unanswered_items, read, "after one of {first} bytes");
        }
    }
}
