//! gRPC over one HTTP/2 connection, with messages that are already encoded.
//!
//! tonic's channel cannot resend a call after a GOAWAY, and its generic clients compile their
//! whole stack anew for each RPC.

use std::time::Duration;

use bytes::{BufMut, Bytes};
use h2::SendStream;
use h2::client::{ResponseFuture, SendRequest};
use http::header::{AUTHORIZATION, CONTENT_TYPE, TE};
use http::{HeaderValue, Method, Version, uri::PathAndQuery};
use tokio::sync::Mutex;

use crate::credentials::Credentials;
use crate::endpoint::Endpoint;
use crate::error::Error;
use crate::replies::{PREFIX_BYTES, Replies};

/// Replies are read as they arrive, so flow control need never slow the server.
const WINDOW_BYTES: u32 = 1 << 30;
const MAX_FRAME_BYTES: u32 = 1 << 20;
/// The calls that may be open before the server has announced its own limit.
const INITIAL_MAX_CALLS: usize = 100;
/// How often one call is sent if the server never accepts it.
const MAX_SENDS: usize = 8;
/// `grpc-timeout` has at most eight digits.
const MAX_TIMEOUT_MILLISECONDS: u128 = 99_999_999;

/// Encodes a message as it travels in a gRPC body.
pub fn frame(message: &impl prost::Message) -> Vec<u8> {
    let length = message.encoded_len();
    let mut framed = Vec::with_capacity(PREFIX_BYTES + length);
    framed.put_u8(0);
    framed.put_u32(length as u32);
    message.encode_raw(&mut framed);
    framed
}

/// Repeats a call that the server did not accept, as happens to those that begin just as it retires
/// a connection. The server did nothing for such a call, so even a change is safe to repeat.
pub async fn resend_until_accepted<F: Future<Output = Result<Bytes, Error>>>(
    mut send: impl FnMut() -> F,
) -> Result<Bytes, Error> {
    let mut sends = 1;
    loop {
        match send().await {
            Err(Error::NotAccepted { .. }) if sends < MAX_SENDS => sends += 1,
            outcome => return outcome,
        }
    }
}

/// One HTTP/2 connection. After it has closed, the next call opens another.
#[derive(Debug)]
pub struct Channel {
    endpoint: Endpoint,
    credentials: Credentials,
    sender: Mutex<SendRequest<Bytes>>,
}

impl Channel {
    /// Opens the first connection.
    pub async fn open(endpoint: Endpoint, credentials: Credentials) -> Result<Self, Error> {
        let sender = Mutex::new(handshake(&endpoint).await?);
        Ok(Self { endpoint, credentials, sender })
    }

    /// Sends one [`frame`], and returns the reply's message. Refusals are not retried. `timeout` is
    /// passed to the server, and the caller has to enforce it.
    pub async fn unary(
        &self,
        path: &PathAndQuery,
        body: &Bytes,
        timeout: Option<Duration>,
    ) -> Result<Bytes, Error> {
        let reply = resend_until_accepted(|| self.unary_once(path, body.clone(), timeout)).await;
        reply.map_err(|error| self.endpoint.suggest_causes(error))
    }

    /// Sends a call's headers.
    pub async fn begin(
        &self,
        path: &PathAndQuery,
        timeout: Option<Duration>,
    ) -> Result<(ResponseFuture, SendStream<Bytes>), Error> {
        let request = self.request(path, timeout);
        let mut sender = self.sender.lock().await;
        // A fresh clone is never made to wait, so the calls of a burst leave in one write.
        let mut ready = match sender.clone().ready().await {
            Ok(ready) => ready,
            Err(_) => {
                *sender = Box::pin(handshake(&self.endpoint)).await?;
                sender.clone()
            }
        };
        ready.send_request(request, false).map_err(Error::before_sending)
    }

    async fn unary_once(
        &self,
        path: &PathAndQuery,
        body: Bytes,
        timeout: Option<Duration>,
    ) -> Result<Bytes, Error> {
        let (response, mut sending) = self.begin(path, timeout).await?;
        // If the server has already ended the call, the response says why.
        let _ = sending.send_data(body, true);
        let mut replies = Replies::receive(response).await?;
        match (replies.next().await?, replies.next().await?) {
            (Some(reply), None) => Ok(reply),
            _ => Err(Error::protocol("a unary call did not get exactly one reply")),
        }
    }

    fn request(&self, path: &PathAndQuery, timeout: Option<Duration>) -> http::Request<()> {
        let mut request = http::Request::new(());
        *request.method_mut() = Method::POST;
        *request.uri_mut() = self.endpoint.uri(path);
        let headers = request.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
        headers.insert(TE, HeaderValue::from_static("trailers"));
        if let Some(authorization) = self.credentials.authorization() {
            headers.insert(AUTHORIZATION, authorization);
        }
        if let Some(timeout) = timeout {
            let value = format!("{}m", timeout.as_millis().clamp(1, MAX_TIMEOUT_MILLISECONDS));
            headers.insert("grpc-timeout", value.try_into().expect("digits are a valid value"));
        }
        request
    }
}

async fn handshake(endpoint: &Endpoint) -> Result<SendRequest<Bytes>, Error> {
    let (sender, connection) = h2::client::Builder::new()
        .enable_push(false)
        .initial_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .max_frame_size(MAX_FRAME_BYTES)
        .initial_max_send_streams(INITIAL_MAX_CALLS)
        .handshake(endpoint.connect(Version::HTTP_2).await?)
        .await
        .map_err(Error::before_sending)?;
    tokio::spawn(connection);
    Ok(sender)
}
