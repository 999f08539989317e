//! URLs and replies that do not lead to the server.

use std::convert::Infallible;

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;

use crate::harness::{Home, Server, assert_mentions, expect};

/// Returns the error of `key list` against a listener that gives each connection to `serve`.
fn error_against<F: Future<Output = ()> + Send + 'static>(
    serve: impl Fn(TcpStream) -> F + Send + 'static,
) -> String {
    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let arguments = format!("key list --server http://{}", listener.local_addr().unwrap());
    runtime.spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(serve(socket));
        }
    });
    expect(2, &mut Home::new().lattisign(&arguments))
}

async fn page(status: u16, content_type: &str) -> Result<http::Response<String>, Infallible> {
    let head = http::Response::builder().status(status).header("content-type", content_type);
    Ok(head.body("<html>A proxy's page</html>".into()).unwrap())
}

#[test]
fn a_proxys_page_is_reported_by_its_status() {
    for (status, content_type, cause) in [
        (
            404,
            "text/html",
            "HTTP status 404 (Not Found) and not gRPC; the URL names another service",
        ),
        (502, "text/html", "502 (Bad Gateway) and not gRPC; a proxy cannot reach the server"),
        (503, "application/grpc", "503 (Service Unavailable)"),
        (302, "text/html", "follows no redirect"),
        (403, "application/json", "denies access"),
        (413, "text/plain", "size limit"),
        (200, "text/html", "200 (OK) and not gRPC"),
        (200, "application/grpc", "is not a gRPC message"),
    ] {
        let error = error_against(move |socket| async move {
            let service = service_fn(move |_| page(status, content_type));
            let server = http2::Builder::new(TokioExecutor::new());
            let _ = server.serve_connection(TokioIo::new(socket), service).await;
        });
        assert_mentions(&error, cause);
    }
}

#[test]
fn a_listener_without_http2_is_named() {
    for reply in
        ["HTTP/1.1 404 Not Found\r\n\r\n", "HTTP/1.0 502 Bad Gateway\r\n\r\n", "SSH-2.0-banner\r\n"]
    {
        for waits_for_the_client in [true, false] {
            let error = error_against(move |mut socket| async move {
                let _ = socket.read_u8().await;
                let _ = socket.write_all(reply.as_bytes()).await;
                if waits_for_the_client {
                    let _ = socket.read_to_end(&mut Vec::new()).await;
                }
            });
            assert_mentions(&error, "HTTP/2");
        }
    }
    // hyper closes the connection without a reply.
    let error = error_against(|socket| async move {
        let service = service_fn(|_| page(404, "text/html"));
        let _ = http1::Builder::new().serve_connection(TokioIo::new(socket), service).await;
    });
    assert_mentions(&error, "HTTP/2");
}

#[test]
fn no_part_of_the_url_is_dropped_unsaid() {
    let server = Server::start("");
    let run = |status, url: String| expect(status, server.client("key list --server").arg(url));
    let address = &server.address;
    for url in
        [format!("http://{address}/"), format!("HTTP://{address}"), format!(" http://{address}\r")]
    {
        run(0, url);
    }
    assert_mentions(&run(2, format!("http://{address}/lattisign")), "the path `/lattisign`");
    for url in [format!("http://{address}?token=hunter2"), format!("http://me:hunter2@{address}")] {
        let refusal = run(2, url);
        assert!(refusal.contains("--server must be") && !refusal.contains("hunter2"), "{refusal}");
    }
}
