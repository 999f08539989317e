//! The spans that a receiver of OTLP gets.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Attribute;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, Span};
use prost::Message;
use serde_json::json;
use tokio::net::TcpListener;

use crate::api::{Rpc::*, Via::*, base64};
use crate::harness::{Home, Server, assert_mentions, expect, until};

const TRACE: &str = "0123456789abcdef0123456789abcdef";
const PARENT: &str = "00000000000000aa";

#[derive(Clone, Default)]
struct Received(Arc<Mutex<Vec<ResourceSpans>>>);

impl Received {
    fn spans(&self) -> Vec<Span> {
        let resources = self.0.lock().unwrap().clone().into_iter();
        resources.flat_map(|it| it.scope_spans).flat_map(|it| it.spans).collect()
    }
}

async fn receive(listener: TcpListener, received: Received) {
    let mut connection = h2::server::handshake(listener.accept().await.unwrap().0).await.unwrap();
    while let Some(Ok((request, mut respond))) = connection.accept().await {
        let received = received.clone();
        tokio::spawn(async move {
            let (mut body, mut frame) = (request.into_body(), Vec::new());
            while let Some(Ok(data)) = body.data().await {
                body.flow_control().release_capacity(data.len()).unwrap();
                frame.extend(data);
            }
            let export = ExportTraceServiceRequest::decode(&frame[5..]).unwrap();
            received.0.lock().unwrap().extend(export.resource_spans);
            let head = http::Response::builder().header("content-type", "application/grpc");
            let mut reply = respond.send_response(head.body(()).unwrap(), false).unwrap();
            reply.send_data(Bytes::from_static(&[0; 5]), false).unwrap();
            let status = ("grpc-status".parse().unwrap(), 0.into());
            reply.send_trailers([status].into_iter().collect()).unwrap();
        });
    }
}

async fn start(variables: &[(&str, &str)]) -> (Server, TcpListener) {
    let (home, listener) = (Home::new(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let mut serve = home.serve_command("--audit-log audit");
    serve.env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", listener.local_addr().unwrap()));
    serve.env("OTEL_BSP_SCHEDULE_DELAY", "10").envs(variables.iter().copied());
    (home.launch(serve), listener)
}

fn attribute(span: &Span, name: &str) -> Attribute {
    let found = span.attributes.iter().find(|it| it.key == format!("lattisign.{name}"));
    found.unwrap().value.clone().unwrap().value.unwrap()
}

#[tokio::test]
async fn a_call_has_a_span_under_its_callers_with_its_times_and_no_secret() {
    let ((mut server, listener), received) = (start(&[]).await, Received::default());
    tokio::spawn(receive(listener, received.clone()));
    let request = json!({"key": "default", "message": base64("confidential")});
    // The caller has decided not to sample this one.
    server.headers = vec![("traceparent", format!("00-{TRACE}-{PARENT}-00"))];
    server.ok(Grpc, Sign, request.clone()).await;
    server.headers = vec![("traceparent", format!("00-{TRACE}-{PARENT}-01"))];
    server.ok(Grpc, Sign, request.clone()).await;
    server.ok(Http, Sign, request).await;
    server.ok(Http, RotateKey, json!({"key": "default"})).await;
    server.headers.clear();
    server.refused(Http, GetKey, json!({"key": "missing"})).await;
    until("the last span arrives", async || received.spans().iter().any(|it| it.name == "get_key"))
        .await;

    let [grpc, http, rotation, refused] = &received.spans()[..] else { panic!("not four spans") };
    let microseconds = |span, name| match attribute(span, name) {
        Attribute::DoubleValue(time) => time,
        other => panic!("{other:?}"),
    };
    for (span, transport) in [(grpc, "grpc"), (http, "http")] {
        let ids = [hex::encode(&span.trace_id), hex::encode(&span.parent_span_id)];
        assert_eq!((&*span.name, ids), ("sign", [TRACE, PARENT].map(String::from)));
        assert_eq!(attribute(span, "transport"), Attribute::StringValue(transport.into()));
        let times = ["queue_wait_us", "core_us", "audit_wait_us"].map(|it| microseconds(span, it));
        let whole = (span.end_time_unix_nano - span.start_time_unix_nano) as f64 / 1e3;
        assert!(times.iter().all(|time| *time > 0.0) && times.iter().sum::<f64>() <= whole);
        assert_eq!(span.attributes.len(), 5);
    }
    assert!(["core_us", "audit_wait_us"].iter().all(|name| microseconds(rotation, name) > 0.0));
    assert_eq!(attribute(refused, "code"), Attribute::StringValue("NOT_FOUND".into()));
    assert!(refused.parent_span_id.is_empty());
    let everything = format!("{:?}", received.0.lock().unwrap());
    assert_mentions(
        &everything,
        r#"key: "service.name", value: Some(AnyValue { value: Some(StringValue("lattisign"))"#,
    );
    assert!(!everything.contains(server.token.as_ref().unwrap()));
}

#[tokio::test]
async fn a_collector_that_hangs_holds_up_neither_calls_nor_the_exit() {
    let (server, listener) = start(&[("OTEL_BSP_MAX_QUEUE_SIZE", "4")]).await;
    let request = json!({"key": "default", "message": ""});
    server.ok(Http, Sign, request.clone()).await;
    let _never_read = listener.accept().await.unwrap();
    for _ in 0..100 {
        server.ok(Http, Sign, request.clone()).await;
    }
    assert_mentions(&server.stop().log(), "spans were not exported");
}

#[tokio::test]
async fn the_variables_that_turn_it_off_do_so_and_a_wrong_one_is_named() {
    for off in [("OTEL_SDK_DISABLED", "TRUE"), ("OTEL_TRACES_EXPORTER", "none")] {
        let (server, listener) = start(&[off]).await;
        server.ok(Http, Sign, json!({"key": "default", "message": ""})).await;
        // The exit would have sent the span.
        server.stop();
        let refusal = listener.into_std().unwrap().accept().unwrap_err();
        assert_eq!(refusal.kind(), std::io::ErrorKind::WouldBlock);
    }
    let home = Home::new();
    for (endpoint, protocol, cause) in [
        ("http://127.0.0.1:1", "http/protobuf", "only \"grpc\""),
        ("http://not a host", "grpc", "OTEL_EXPORTER_OTLP_ENDPOINT"),
    ] {
        let mut serve = home.lattisign("serve --listen 127.0.0.1:0");
        serve.env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint);
        assert_mentions(&expect(2, serve.env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)), cause);
    }
}
