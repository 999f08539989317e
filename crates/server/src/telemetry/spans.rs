//! Exports a span for each call over OTLP. The SDK queues spans for a thread of its own, and drops
//! those that do not fit, so no call waits for the collector.

use std::time::{Duration, SystemTime};

use opentelemetry::trace::{
    Span, SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags, TraceId, TraceState,
    Tracer, TracerProvider,
};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::{SpanExporter, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use tonic::transport::ClientTlsConfig;

use super::timings::Timings;
use super::trace::Trace;
use crate::error::{Code, SetupError};
use crate::operation::{Operation, Transport};

/// A collector that hangs must not hold up the exit.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Spans {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

pub(crate) struct FinishedCall<'a> {
    pub(crate) transport: Transport,
    pub(crate) operation: Operation,
    pub(crate) code: Code,
    pub(crate) took: Duration,
    pub(crate) trace: &'a Trace,
    pub(crate) timings: &'a Timings,
}

impl Spans {
    /// Returns `None` unless a collector is named. By itself the SDK would send to localhost, and
    /// would ignore the two variables that turn it off.
    pub(crate) fn from_env() -> Result<Option<Self>, SetupError> {
        let is = |name, value| variable(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
        let Some(endpoint) = exporter_variable("ENDPOINT") else { return Ok(None) };
        if is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
            return Ok(None);
        }
        let failure = |cause: String| SetupError(format!("cannot export traces: {cause}"));
        if let Some(protocol) = exporter_variable("PROTOCOL").filter(|name| name != "grpc") {
            return Err(failure(format!(
                "OTEL_EXPORTER_OTLP_PROTOCOL is {protocol:?}, and only \"grpc\" is supported"
            )));
        }
        let mut exporter = SpanExporter::builder().with_tonic();
        if !endpoint.to_ascii_lowercase().starts_with("http://") {
            exporter = exporter.with_tls_config(ClientTlsConfig::new().with_native_roots());
        }
        let exporter = exporter.build().map_err(|error| failure(error.to_string()))?;
        let provider = SdkTracerProvider::builder()
            .with_resource(resource())
            .with_batch_exporter(exporter)
            .build();
        Ok(Some(Self { tracer: provider.tracer("lattisign"), provider }))
    }

    /// The span is made once its call has ended, so a call that is not sampled costs only this.
    pub(crate) fn export(&self, call: FinishedCall<'_>) {
        let FinishedCall { transport, operation, code, took, trace, timings } = call;
        let end = SystemTime::now();
        let parent = trace.traceparent().and_then(remote_parent).unwrap_or_default();
        let mut span = (self.tracer.span_builder(operation.name()))
            .with_kind(SpanKind::Server)
            .with_start_time(end - took)
            .start_with_context(&self.tracer, &parent);
        if !span.is_recording() {
            return;
        }
        span.set_attributes([
            KeyValue::new("lattisign.transport", transport.name()),
            KeyValue::new("lattisign.code", code.name()),
            KeyValue::new("lattisign.queue_wait_us", timings.queue.microseconds()),
            KeyValue::new("lattisign.core_us", timings.core.microseconds()),
            KeyValue::new("lattisign.audit_wait_us", timings.audit.microseconds()),
        ]);
        if let Some(id) = trace.request_id() {
            span.set_attribute(KeyValue::new("lattisign.request_id", id.to_owned()));
        }
        // By OpenTelemetry's conventions, a caller's mistake is no error of the server's span.
        if code.http().is_server_error() {
            span.set_status(Status::error(code.name()));
        }
        span.end_with_timestamp(end);
    }

    /// Sends the spans that are still queued.
    pub(crate) async fn stop(&self) {
        let provider = self.provider.clone();
        let flush = move || provider.shutdown_with_timeout(FLUSH_TIMEOUT);
        if let Ok(Err(cause)) = tokio::task::spawn_blocking(flush).await {
            tracing::warn!(%cause, "the last spans were not exported");
        }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn exporter_variable(suffix: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{suffix}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{suffix}")))
}

fn resource() -> Resource {
    let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
    let resource = Resource::builder().with_attribute(version);
    let name = Resource::builder().build().get(&"service.name".into());
    match name {
        Some(name) if !name.as_str().starts_with("unknown_service") => resource.build(),
        _ => resource.with_service_name("lattisign").build(),
    }
}

fn remote_parent(traceparent: &str) -> Option<Context> {
    let mut fields = traceparent.split('-').skip(1);
    let trace = TraceId::from_hex(fields.next()?).ok()?;
    let parent = SpanId::from_hex(fields.next()?).ok()?;
    let flags = TraceFlags::new(u8::from_str_radix(fields.next()?, 16).ok()?) & TraceFlags::SAMPLED;
    let context = SpanContext::new(trace, parent, flags, true, TraceState::NONE);
    Some(Context::new().with_remote_span_context(context))
}
