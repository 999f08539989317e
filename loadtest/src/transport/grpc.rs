//! gRPC straight on HTTP/2, since a generated client would encode every request anew.

use anyhow::{Result, anyhow};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use h2::client::{ResponseFuture, SendRequest};
use h2::{RecvStream, SendStream};
use http::header::{AUTHORIZATION, CONTENT_TYPE, TE};
use http::{HeaderMap, HeaderValue, Uri, uri::PathAndQuery};
use tokio::sync::Mutex;

use super::Failure;
use crate::target::Target;

/// A flag for compression, and the message's length.
const PREFIX: usize = 5;
/// Wide enough that the generator's flow control never slows the server.
const WINDOW: u32 = 1 << 30;
const LARGEST_FRAME: u32 = 1 << 20;

const CODES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

/// A message as it travels in a gRPC body.
pub(crate) fn frame(message: &impl prost::Message) -> Bytes {
    let length = message.encoded_len();
    let mut framed = Vec::with_capacity(PREFIX + length);
    framed.put_u8(0);
    framed.put_u32(length as u32);
    message.encode(&mut framed).expect("a Vec grows");
    framed.into()
}

/// One HTTP/2 connection.
pub(crate) struct Channel {
    target: Target,
    sender: Mutex<SendRequest<Bytes>>,
}

impl Channel {
    pub(super) async fn open(target: &Target) -> Result<Self> {
        Ok(Self { target: target.clone(), sender: Mutex::new(handshake(target).await?) })
    }

    pub(super) async fn unary(&self, path: &PathAndQuery, body: Bytes) -> Result<Bytes, Failure> {
        let (response, mut sending) = self.begin(path).await.map_err(Failure::before_reply)?;
        // If the server has already ended the call, the response says why.
        let _ = sending.send_data(body, true);
        let mut replies = Replies::of(response).await?;
        match (replies.next().await?, replies.next().await?) {
            (Some(reply), None) => Ok(reply),
            _ => Err(Failure::connection(anyhow!("a unary call did not get exactly one reply"))),
        }
    }

    pub(super) async fn begin(
        &self,
        path: &PathAndQuery,
    ) -> Result<(ResponseFuture, SendStream<Bytes>)> {
        let Target { scheme, authority, authorization, .. } = &self.target;
        let uri = Uri::builder().scheme(scheme.clone()).authority(authority.clone());
        let mut request = http::Request::post(uri.path_and_query(path.clone()).build()?).body(())?;
        let headers = request.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
        headers.insert(TE, HeaderValue::from_static("trailers"));
        headers.extend(authorization.clone().map(|value| (AUTHORIZATION, value)));

        let mut sender = self.sender.lock().await;
        // A fresh handle never waits, so the calls of a burst leave in one write.
        let mut ready = match sender.clone().ready().await {
            Ok(ready) => ready,
            Err(_) => {
                *sender = Box::pin(handshake(&self.target)).await?;
                sender.clone()
            }
        };
        Ok(ready.send_request(request, false)?)
    }
}

async fn handshake(target: &Target) -> Result<SendRequest<Bytes>> {
    let (sender, connection) = h2::client::Builder::new()
        .initial_window_size(WINDOW)
        .initial_connection_window_size(WINDOW)
        .max_frame_size(LARGEST_FRAME)
        // Until the server has named its limit.
        .initial_max_send_streams(100)
        .handshake(target.connect(http::Version::HTTP_2).await?)
        .await?;
    tokio::spawn(connection);
    Ok(sender)
}

/// The messages of a response.
pub(super) struct Replies {
    body: RecvStream,
    unread: Bytes,
}

impl Replies {
    pub(super) async fn of(response: ResponseFuture) -> Result<Self, Failure> {
        let (head, body) = response.await.map_err(Failure::before_reply)?.into_parts();
        if !head.status.is_success() {
            return Err(Failure::status(head.status, b"the reply is not gRPC"));
        }
        status(&head.headers).transpose()?;
        Ok(Self { body, unread: Bytes::new() })
    }

    /// The next message, or `None` if the call has ended well.
    pub(super) async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        if let Some(mut prefix) = self.take(PREFIX).await? {
            prefix.advance(1);
            if let Some(message) = self.take(prefix.get_u32() as usize).await? {
                return Ok(Some(message));
            }
        }
        let trailers = self.body.trailers().await.map_err(Failure::connection)?;
        let missing = || Err(Failure::connection(anyhow!("the reply has no gRPC status")));
        trailers.as_ref().and_then(status).unwrap_or_else(missing).map(|()| None)
    }

    /// The next `length` bytes, which are copied only if they span pieces of the body.
    async fn take(&mut self, length: usize) -> Result<Option<Bytes>, Failure> {
        let mut joined = BytesMut::new();
        while joined.len() + self.unread.len() < length {
            joined.extend_from_slice(&self.unread);
            self.unread.clear();
            let Some(piece) = self.body.data().await else { return Ok(None) };
            self.unread = piece.map_err(Failure::connection)?;
            let window = self.body.flow_control();
            window.release_capacity(self.unread.len()).map_err(Failure::connection)?;
        }
        let rest = self.unread.split_to(length - joined.len());
        if joined.is_empty() {
            return Ok(Some(rest));
        }
        joined.extend_from_slice(&rest);
        Ok(Some(joined.freeze()))
    }
}

fn status(headers: &HeaderMap) -> Option<Result<(), Failure>> {
    if headers.get("grpc-status")? == "0" {
        return Some(Ok(()));
    }
    let status = tonic::Status::from_header_map(headers)?;
    let code = CODES[status.code() as usize].into();
    Some(Err(Failure { code, message: status.message().into() }))
}
