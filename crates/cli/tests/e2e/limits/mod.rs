//! Tests each limit at its value and past it, and injects faults. The server runs under a memory
//! cap.

mod compression;
mod faults;
mod files;
mod floods;
mod growth;
mod in_flight;
mod memory;
mod process;
mod reflection;
mod sizes;
mod soak;

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::net::TcpStream;

use crate::api::Failure;
use crate::harness::{BINARY, Home, Server};

const SIGN: &str = "/lattisign.v1.SigningService/Sign";
const REFLECTION: &str = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
const HEALTH: &str = "/grpc.health.v1.Health/Check";
const SIGN_STREAM: &str = "/lattisign.v1.SigningService/SignStream";

const GREETING: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
const HEADERS: u8 = 1;
const CONTINUATION: u8 = 9;
const END_STREAM_AND_HEADERS: u8 = 5;
const END_HEADERS: u8 = 4;

/// Starts a server from a shell, after `preamble`, with its data segment limited to 1.5 GiB.
fn serve_after(home: Home, preamble: &str, flags: &str) -> Server {
    let mut shell = home.command("sh");
    let script = format!("set -e; ulimit -d 1572864; {preamble}\nexec \"$0\" serve {flags}");
    shell.args(["-c", &script, BINARY]);
    shell.envs([("LATTISIGN_LISTEN", "127.0.0.1:0"), ("LATTISIGN_WORKERS", "2")]);
    home.launch(shell)
}

fn capped(flags: &str) -> Server {
    serve_after(Home::new(), "", flags)
}

impl Server {
    fn proc(&self, file: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.id())).unwrap()
    }

    /// Reads a figure of /proc/PID/status: `VmRSS` is the current resident memory, and `VmHWM` the
    /// peak.
    fn mebibytes(&self, field: &str) -> f64 {
        mebibytes_of(self.id(), field).unwrap()
    }
}

/// Returns `None` once the process has exited.
fn mebibytes_of(process: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field))?;
    Some(line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0)
}

type Pieces = BoxStream<'static, Result<Frame<Bytes>, Infallible>>;

/// One HTTP/2 connection, for what tonic's client would not send.
struct Http2 {
    sender: http2::SendRequest<StreamBody<Pieces>>,
    token: Option<String>,
}

impl Http2 {
    async fn connect(server: &Server) -> Self {
        Self::with_window(server, 1 << 20).await
    }

    /// Connects with a flow-control window of `window` bytes for each stream.
    async fn with_window(server: &Server, window: u32) -> Self {
        Self::at(&server.address, server.token.clone(), window).await
    }

    async fn at(address: &str, token: Option<String>, window: u32) -> Self {
        let socket = TcpStream::connect(address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder.initial_stream_window_size(window);
        let (sender, driver) = builder.handshake(TokioIo::new(socket)).await.unwrap();
        tokio::spawn(driver);
        Self { sender, token }
    }

    async fn send(
        &self,
        mut head: http::request::Builder,
        body: impl stream::Stream<Item = Vec<u8>> + Send + 'static,
    ) -> http::Response<Incoming> {
        if let Some(token) = &self.token {
            head = head.header("authorization", format!("Bearer {token}"));
        }
        let body = StreamBody::new(body.map(|piece| Ok(Frame::data(piece.into()))).boxed());
        self.sender.clone().send_request(head.body(body).unwrap()).await.unwrap()
    }

    async fn grpc(&self, path: &str, body: Vec<u8>) -> Result<(), Failure> {
        grpc_outcome(self.send(grpc_head(path), stream::iter([body])).await).await
    }
}

fn grpc_head(path: &str) -> http::request::Builder {
    http::Request::post(format!("http://server{path}")).header("content-type", "application/grpc")
}

async fn grpc_outcome(response: http::Response<Incoming>) -> Result<(), Failure> {
    let (head, body) = response.into_parts();
    let status = match tonic::Status::from_header_map(&head.headers) {
        Some(status) => status,
        None => {
            let body = body.collect().await.unwrap();
            tonic::Status::from_header_map(body.trailers().unwrap()).unwrap()
        }
    };
    if status.code() == tonic::Code::Ok { Ok(()) } else { Err(status.into()) }
}

/// An HTTP/2 frame.
fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

fn framed(message: &[u8]) -> Vec<u8> {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat()
}

fn sign_request(length: usize) -> lattisign_proto::v1::SignRequest {
    let message = Some(vec![1; length].into());
    lattisign_proto::v1::SignRequest { key: "default".into(), message, ..Default::default() }
}

fn sign_frame(length: usize) -> Vec<u8> {
    framed(&sign_request(length).encode_to_vec())
}

fn stream_message(length: usize) -> Vec<u8> {
    let request = Some(sign_request(length));
    lattisign_proto::v1::SignStreamRequest { id: 1, request }.encode_to_vec()
}
