//! The limits of connections, at their real values. Tests that wait use a paused clock.

mod connections;
mod http2;
mod memory;
mod timeouts;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::client::conn::http2::{SendRequest, handshake};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::account::Budgets;
use super::connection::Connection;
use super::port::Port;
use super::serve::serve_connection;
use super::slots::Slots;
use super::*;
use crate::config::Config;
use crate::error::Error;
use crate::telemetry::Metrics;

/// Has one token for each digit.
#[derive(Default)]
struct TestHandler([OnceLock<Arc<Account>>; 10]);

impl Handler for TestHandler {
    async fn handle(&self, request: &mut Request) -> Response {
        let path = request.head.uri.path()[1..].to_owned();
        let (route, number) = path.split_once('/').unwrap_or((&path, "0"));
        let number: usize = number.parse().unwrap();
        let streamed = |frames| Body::Streamed { frames, is_bidirectional: false };
        if let "token" | "anonymous" = route
            && let Err(error) =
                request.connection.assign_account((route == "token").then(|| &self.0[number]))
        {
            return self.refuse(request, error);
        }
        request.was_served = route != "refused";
        Response::new(match route {
            "sleeps" => std::future::pending().await,
            "shared" => {
                let pieces =
                    Box::new(std::iter::repeat_n(Bytes::from_static(&[0; 1 << 16]), number));
                Body::Shared { pieces, length: number << 16, trailers: None }
            }
            "zeros" => vec![0; number].into(),
            "flood" => {
                let pieces = [10, 32 << 20, 10].map(|length| vec![0; length]);
                streamed(frames_of(stream::iter(pieces)).boxed_unsync())
            }
            // This stream neither answers nor reads.
            "stream" => {
                let unread = std::mem::take(&mut request.body);
                streamed(frames_of(stream::pending().inspect(move |_| _ = &unread)).boxed_unsync())
            }
            _ => "".into(),
        })
    }

    fn refuse(&self, _: &Request, error: Error) -> Response {
        let mut response = Response::new(error.message().into());
        *response.status_mut() = error.code().http();
        response
    }
}

fn frames_of<E>(
    pieces: impl Stream<Item = Vec<u8>>,
) -> StreamBody<impl Stream<Item = Result<Frame<Bytes>, E>>> {
    StreamBody::new(pieces.map(|piece| Ok(Frame::data(piece.into()))))
}

/// Unless the body `ends`, it falls silent after these pieces.
pub(crate) fn body_of(pieces: Vec<Vec<u8>>, ends: bool) -> RequestBody {
    let silence = stream::pending().take(usize::from(!ends));
    BodyExt::boxed(frames_of(stream::iter(pieces).chain(silence)))
}

pub(crate) fn account_with_room_for(body_bytes: usize) -> Arc<Account> {
    Account::new(&Budgets::for_tokens(body_bytes))
}

pub(super) fn metrics() -> Arc<Metrics> {
    Arc::new(Metrics::new(&Config::new("unused".into())))
}

struct TestServer(Arc<Port>, Arc<TestHandler>);

impl TestServer {
    fn new() -> Self {
        Self(Port::new(Slots::new(usize::MAX, ""), 128 << 20, metrics()), Arc::default())
    }

    /// Returns the client's end of a pipe that holds `capacity` bytes, and the server's task.
    fn connect(&self, capacity: usize) -> (DuplexStream, JoinHandle<()>) {
        let (slot, address) = (self.0.slots.add().unwrap(), ([127, 0, 0, 1], 1).into());
        let connection =
            Connection::new(self.0.clone(), slot, address, None, CancellationToken::new());
        let (client, server) = tokio::io::duplex(capacity);
        (client, tokio::spawn(serve_connection(Box::new(server), connection, self.1.clone(), None)))
    }
}

fn connect() -> (DuplexStream, JoinHandle<()>) {
    TestServer::new().connect(4096)
}

#[derive(Clone)]
struct Http2(SendRequest<String>);

impl Http2 {
    async fn over(client: DuplexStream) -> Self {
        let (sender, driver) = handshake(TokioExecutor::new(), TokioIo::new(client)).await.unwrap();
        tokio::spawn(driver);
        Self(sender)
    }

    async fn get(&self, path: &str) -> http::Response<Incoming> {
        let request = http::Request::get(format!("http://server{path}")).body(String::new());
        self.0.clone().send_request(request.unwrap()).await.unwrap()
    }
}

/// Returns the whole seconds that `work` takes on the paused clock, and its outcome.
async fn timed<T>(work: impl Future<Output = T>) -> (u64, T) {
    let started = tokio::time::Instant::now();
    let outcome = tokio::time::timeout(Duration::from_secs(86_400), work).await;
    (started.elapsed().as_secs(), outcome.expect("it is still going a day later"))
}
