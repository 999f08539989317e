//! A server inside this process, with a store of its own, and a connection to it over loopback.

use std::{fs, future, net::Ipv4Addr, net::SocketAddr, num::NonZeroUsize};

use base64_simd::STANDARD;
use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http2::{SendRequest, handshake};
use hyper_util::rt::{TokioExecutor, TokioIo};
use lattisign_server::{Config, Server};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{net::TcpStream, runtime::Runtime};

/// The seed of the keys `k`, `jwt` and `scratch`, which are of ML-DSA-44.
pub(crate) const SEED: [u8; 32] = [1; 32];

pub(crate) struct Live {
    pub(crate) config: Config,
    pub(crate) runtime: Runtime,
    pub(crate) address: SocketAddr,
    connection: Option<SendRequest<Full<Bytes>>>,
    _directory: TempDir,
}

impl Live {
    pub(crate) fn start() -> Self {
        let directory = TempDir::with_prefix("lattisign-fuzz-").unwrap();
        let mut config = Config::new(directory.path().join("data"));
        config.listen = (Ipv4Addr::LOCALHOST, 0).into();
        config.workers = NonZeroUsize::MIN;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let server = runtime.block_on(Server::start(config.clone())).unwrap();
        let address = server.address();
        runtime.spawn(server.run_until(future::pending()));

        let mut live = Self { config, runtime, address, connection: None, _directory: directory };
        let seed = STANDARD.encode_to_string(SEED);
        for (name, purpose) in [("k", "sign"), ("jwt", "jwt"), ("scratch", "sign")] {
            let key =
                json!({"name": name, "purpose": purpose, "algorithm": "ML-DSA-44", "seed": seed});
            live.administer("/v1/keys", &key.to_string());
        }
        live.administer("/v1/keys", r#"{"name":"kem","algorithm":"ML-KEM-512"}"#);
        live
    }

    /// Posts as the admin, and expects success.
    pub(crate) fn administer(&mut self, path: &str, body: &str) -> Value {
        let token = fs::read_to_string(&self.config.admin_token_file).unwrap();
        let request = Request::post(format!("http://localhost{path}"))
            .header(AUTHORIZATION, format!("Bearer {}", token.trim()));
        let reply = self.send(&request.body(body.to_owned().into()).unwrap());
        assert!(reply.status().is_success(), "{reply:?}");
        serde_json::from_slice(reply.body()).unwrap()
    }

    /// The reply, with its trailers among its headers.
    pub(crate) fn send(&mut self, request: &Request<Bytes>) -> Response<Bytes> {
        // The server may close a connection that is idle or old, but not a fresh one.
        self.exchange(request).or_else(|_| self.exchange(request)).expect("there was no reply")
    }

    fn exchange(&mut self, request: &Request<Bytes>) -> hyper::Result<Response<Bytes>> {
        self.runtime.block_on(async {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => connect(self.address).await?,
            };
            let reply = connection.send_request(request.clone().map(Full::new)).await?;
            let (mut parts, body) = reply.into_parts();
            let body = body.collect().await?;
            parts.headers.extend(body.trailers().cloned().unwrap_or_default());
            self.connection = Some(connection);
            Ok(Response::from_parts(parts, body.to_bytes()))
        })
    }
}

async fn connect(address: SocketAddr) -> hyper::Result<SendRequest<Full<Bytes>>> {
    let stream = TcpStream::connect(address).await.unwrap();
    stream.set_nodelay(true).unwrap();
    let (sender, connection) = handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender)
}
