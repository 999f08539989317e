//! The limits of connections, at their real values: the tests that wait do so on a paused clock.

mod http2;
mod room;
mod times;

use std::time::Duration;

use axum::extract::{Extension, Path};
use axum::routing::get;
use futures_util::{StreamExt, stream};
use hyper::client::conn::http2::{SendRequest, handshake};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::task::JoinHandle;

use super::connection::{Port, Terms, converse};
use super::outgoing::Streamed;
use super::*;

fn routes() -> Routes {
    // It neither answers nor reads.
    let silent = |request: Request<Body>| {
        let nothing = stream::pending::<std::io::Result<Vec<u8>>>();
        Body::from_stream(nothing.inspect(move |_| _ = &request))
    };
    let flood = || body::tests::body_of(vec![vec![0; 10], vec![0; 32 << 20], vec![0; 10]], true);
    let http = Router::new()
        .route("/healthz", get(async || ()))
        .route("/zeros/{length}", get(async |Path(length): Path<usize>| vec![0u8; length]))
        .route("/flood", get(async move || (Extension(Streamed), flood())))
        .route("/stream", get(async move |request| (Extension(Streamed), silent(request))))
        .route("/token", get(async |peer: Extension<Peer>| peer.connection.activity.note_token()));
    let metrics = Arc::new(Metrics::new(lattisign_core::Backend::portable(), Default::default()));
    Routes { http, grpc: None, metrics }
}

/// The client's end of a pipe that holds `capacity` bytes, and the server's task.
fn connect_to(port: Arc<Port>, capacity: usize) -> (DuplexStream, JoinHandle<()>) {
    let terms = Terms { port, closing: CancellationToken::new(), max_age: None, refusal: None };
    let (client, server) = tokio::io::duplex(capacity);
    (client, tokio::spawn(converse(server, ([127, 0, 0, 1], 1).into(), Vec::new(), terms)))
}

fn connect() -> (DuplexStream, JoinHandle<()>) {
    connect_to(Arc::new(Port::new(routes())), 4096)
}

struct Http2(SendRequest<String>);

impl Http2 {
    async fn over(client: DuplexStream) -> Self {
        let (sender, driver) = handshake(TokioExecutor::new(), TokioIo::new(client)).await.unwrap();
        tokio::spawn(driver);
        Self(sender)
    }

    async fn get(&mut self, path: &str) -> ::http::Response<Incoming> {
        let request = Request::get(format!("http://server{path}")).body(String::new()).unwrap();
        self.0.send_request(request).await.unwrap()
    }
}

/// The whole seconds that `work` takes on the paused clock, and its outcome.
async fn timed<T>(work: impl Future<Output = T>) -> (u64, T) {
    let started = tokio::time::Instant::now();
    let outcome = tokio::time::timeout(Duration::from_secs(86_400), work).await;
    (started.elapsed().as_secs(), outcome.expect("it is still going a day later"))
}
