//! Resending and retrying, against an HTTP/2 server that follows a script.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{HeaderMap, Response};
use lattisign_client::{Builder, Client, Code, Error, v1};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use Step::*;

/// What the server does with one call.
#[derive(Clone, Copy)]
enum Step {
    Succeed,
    /// Replies with this status, and with this `grpc-retry-pushback-ms` unless it is empty.
    Refuse(Code, &'static str),
    ReplyHttp(u16),
    RefuseStream,
    Disconnect,
    Hang,
}

/// The steps that no call has used yet.
#[derive(Clone, Default)]
struct Script(Arc<Mutex<VecDeque<Step>>>);

impl Script {
    fn add(&self, steps: &[Step]) {
        self.0.lock().unwrap().extend(steps);
    }

    fn take_unused(&self) -> usize {
        std::mem::take(&mut *self.0.lock().unwrap()).len()
    }
}

async fn serve(socket: TcpStream, script: Script) {
    let mut connection = h2::server::handshake(socket).await.unwrap();
    let mut hanging = Vec::new();
    while let Some(Ok((_request, mut respond))) = connection.accept().await {
        let grpc = Response::builder().header("content-type", "application/grpc");
        let step = script.0.lock().unwrap().pop_front().expect("a call too many");
        match step {
            Succeed => {
                let mut body = respond.send_response(grpc.body(()).unwrap(), false).unwrap();
                body.send_data(Bytes::from_static(&[0; 5]), false).unwrap();
                let status = ("grpc-status".parse().unwrap(), 0.into());
                body.send_trailers(HeaderMap::from_iter([status])).unwrap();
            }
            Refuse(code, pushback) => {
                let mut head = grpc.header("grpc-status", code as u16);
                if !pushback.is_empty() {
                    head = head.header("grpc-retry-pushback-ms", pushback);
                }
                respond.send_response(head.body(()).unwrap(), true).unwrap();
            }
            ReplyHttp(status) => {
                let head = Response::builder().status(status).header("content-type", "text/html");
                let mut body = respond.send_response(head.body(()).unwrap(), false).unwrap();
                body.send_data("<html>".into(), true).unwrap();
            }
            RefuseStream => respond.send_reset(h2::Reason::REFUSED_STREAM),
            Disconnect => return,
            Hang => hanging.push(respond),
        }
    }
}

async fn listen() -> (TcpListener, Builder) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let builder = Client::builder(&format!("http://{}", listener.local_addr().unwrap()));
    (listener, builder)
}

async fn connect(adjust: impl FnOnce(Builder) -> Builder) -> (Client, Script) {
    let ((listener, builder), script) = (listen().await, Script::default());
    let shared = script.clone();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            socket.set_nodelay(true).unwrap();
            tokio::spawn(serve(socket, shared.clone()));
        }
    });
    (adjust(builder).connect().await.unwrap(), script)
}

async fn sign(client: &Client) -> Result<(), Error> {
    client.call(v1::SignRequest::default()).await.map(drop)
}

async fn rotate(client: &Client) -> Result<(), Error> {
    client.call(v1::RotateKeyRequest::default()).await.map(drop)
}

const BUSY: Step = Refuse(Code::Unavailable, "0");

#[tokio::test]
async fn a_passing_failure_is_retried_unless_the_call_is_a_change() {
    let (client, script) = connect(|builder| builder).await;
    for failure in [BUSY, Refuse(Code::ResourceExhausted, ""), ReplyHttp(502), Disconnect] {
        script.add(&[failure, Succeed]);
        assert_eq!((sign(&client).await, script.take_unused()), (Ok(()), 0));
        script.add(&[failure, Succeed]);
        assert_eq!((rotate(&client).await.is_err(), script.take_unused()), (true, 1));
    }
}

#[tokio::test]
async fn a_final_failure_is_not_retried() {
    let (client, script) = connect(|builder| builder).await;
    for failure in [
        Refuse(Code::PermissionDenied, "0"),
        Refuse(Code::Internal, ""),
        Refuse(Code::Unavailable, "-1"),
        Refuse(Code::Unavailable, "soon"),
        // This wait would outlast the timeout.
        Refuse(Code::Unavailable, "60000"),
        ReplyHttp(404),
        ReplyHttp(200),
    ] {
        script.add(&[failure, Succeed]);
        assert_eq!((sign(&client).await.is_err(), script.take_unused()), (true, 1));
    }
}

#[tokio::test]
async fn a_retry_waits_for_the_servers_pushback() {
    let (client, script) = connect(|builder| builder.max_retries(1)).await;
    script.add(&[Refuse(Code::Unavailable, "300"), Refuse(Code::ResourceExhausted, "7")]);
    let started = Instant::now();
    let Err(Error::Status { code, retry_after, .. }) = sign(&client).await else { panic!() };
    assert!(started.elapsed() >= Duration::from_millis(300));
    assert_eq!((code, retry_after), (Code::ResourceExhausted, Some(Duration::from_millis(7))));
}

#[tokio::test]
async fn the_budget_allows_ten_retries_and_then_one_for_ten_successes() {
    let (client, script) = connect(|builder| builder).await;
    let retries_of_a_refused_call = async || {
        script.add(&[BUSY; 10]);
        sign(&client.clone()).await.unwrap_err();
        9 - script.take_unused()
    };
    for retries in [3, 3, 3, 1, 0] {
        assert_eq!(retries_of_a_refused_call().await, retries);
    }
    script.add(&[Succeed; 10]);
    for _ in 0..10 {
        sign(&client).await.unwrap();
    }
    assert_eq!(retries_of_a_refused_call().await, 1);
}

#[tokio::test]
async fn even_a_change_is_resent_after_a_refused_stream() {
    let (client, script) = connect(|builder| builder.max_retries(0)).await;
    script.add(&[RefuseStream, RefuseStream, Succeed]);
    assert_eq!(rotate(&client).await, Ok(()));
    script.add(&[RefuseStream; 9]);
    assert!(matches!(rotate(&client).await, Err(Error::NotAccepted { .. })));
    assert_eq!(script.take_unused(), 1);
}

#[tokio::test]
async fn a_change_is_resent_only_if_a_goaway_excludes_it() {
    const HEADERS: u8 = 1;
    for (last_accepted_stream, is_resent) in [(0, true), (1, false)] {
        let ((listener, builder), script) = (listen().await, Script::default());
        script.add(&[Succeed]);
        let shared = script.clone();
        tokio::spawn(async move {
            // The frames are written by hand, so that the GOAWAY follows the call's headers.
            let (mut socket, _) = listener.accept().await.unwrap();
            socket.read_exact(&mut [0; 24]).await.unwrap();
            let mut head = [0; 9];
            while head[3] != HEADERS {
                socket.read_exact(&mut head).await.unwrap();
                socket.read_exact(&mut vec![0; head[2].into()]).await.unwrap();
            }
            let settings = [0, 0, 0, 4, 0, 0, 0, 0, 0];
            let goaway = [0, 0, 8, 7, 0, 0, 0, 0, 0, 0, 0, 0, last_accepted_stream, 0, 0, 0, 0];
            socket.write_all(&[&settings[..], &goaway].concat()).await.unwrap();
            socket.shutdown().await.unwrap();
            serve(listener.accept().await.unwrap().0, shared).await;
        });
        let outcome = rotate(&builder.connect().await.unwrap()).await;
        assert_eq!(outcome.is_ok(), is_resent, "{outcome:?}");
        assert_eq!(script.take_unused(), usize::from(!is_resent));
    }
}

#[tokio::test]
async fn a_call_ends_at_its_timeout() {
    let (client, script) = connect(|builder| builder.timeout(Duration::from_millis(50))).await;
    script.add(&[Hang]);
    assert!(matches!(sign(&client).await, Err(Error::Timeout { .. })));
}
