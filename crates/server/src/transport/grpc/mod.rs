//! The API over gRPC, with the standard health and reflection services.
//!
//! Calls are dispatched here and not by tonic's generated servers, which read and decode a request
//! before its caller can be refused. tonic does the framing.

mod stream;
mod wire;

use std::sync::Arc;

use axum::{body::Body, extract::Request, response::Response};
use http_body_util::Full;
use lattisign_proto::v1::{self, key_service_server, signing_service_server};
use tonic::Status;
use tonic_health::ServingStatus;
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::{HealthReporter, HealthService};
use tonic_reflection::server::Builder as Reflection;
use tower_service::Service;

use super::{Exchange, Peer, Shared};
use crate::error::{Error, Result};
use crate::operation::{Operation, Transport};
use crate::service::Call;

/// The empty name stands for the whole server.
const SERVICES: [&str; 3] =
    ["", key_service_server::SERVICE_NAME, signing_service_server::SERVICE_NAME];

pub(super) struct Routes {
    shared: Arc<Shared>,
    /// Health and reflection, which need no token.
    standard: axum::Router,
}

impl Routes {
    pub(super) async fn new(shared: &Arc<Shared>) -> Self {
        let reflection = || {
            Reflection::configure()
                .register_encoded_file_descriptor_set(lattisign_proto::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let v1 = reflection().build_v1().expect("the descriptors are valid");
        let v1alpha = reflection().build_v1alpha().expect("the descriptors are valid");
        let standard = axum::Router::new()
            .route_service("/grpc.health.v1.Health/{method}", health(shared).await)
            .route_service("/grpc.reflection.v1.ServerReflection/{method}", v1)
            .route_service("/grpc.reflection.v1alpha.ServerReflection/{method}", v1alpha)
            .fallback(async || Status::unimplemented("no such method").into_http::<Body>());
        Self { shared: shared.clone(), standard }
    }

    pub(super) async fn respond(&self, peer: Peer, request: Request) -> Response {
        let begin = |operation| Exchange::begin(Transport::Grpc, operation, peer);
        macro_rules! unary {
            ($operation:ident, $request:ty, $answer:ident) => {{
                let answer = async |call: Call, message: $request| {
                    self.shared.service.$answer(&call, message).await
                };
                // Boxed, so that no call's future is as large as the largest.
                Box::pin(self.unary(begin(Operation::$operation), request, answer)).await
            }};
        }
        match request.uri().path().strip_prefix("/lattisign.v1.").unwrap_or_default() {
            "SigningService/Sign" => unary!(Sign, v1::SignRequest, answer),
            "SigningService/Verify" => unary!(Verify, v1::VerifyRequest, answer),
            "SigningService/SignBatch" => unary!(SignBatch, v1::SignBatchRequest, sign_batch),
            "SigningService/VerifyBatch" => {
                unary!(VerifyBatch, v1::VerifyBatchRequest, verify_batch)
            }
            "SigningService/SignStream" => {
                let exchange = begin(Operation::SignStream);
                stream::respond::<v1::SignStreamRequest>(&self.shared, exchange, request)
            }
            "SigningService/VerifyStream" => {
                let exchange = begin(Operation::VerifyStream);
                stream::respond::<v1::VerifyStreamRequest>(&self.shared, exchange, request)
            }
            "KeyService/CreateKey" => unary!(CreateKey, v1::CreateKeyRequest, create_key),
            "KeyService/ListKeys" => unary!(ListKeys, v1::ListKeysRequest, list_keys),
            "KeyService/GetKey" => unary!(GetKey, v1::GetKeyRequest, get_key),
            "KeyService/GetPublicKey" => {
                unary!(GetPublicKey, v1::GetPublicKeyRequest, get_public_key)
            }
            _ => {
                let Ok(response) = Box::pin(self.standard.clone().call(request)).await;
                response
            }
        }
    }

    async fn unary<M: prost::Message + Default, R: prost::Message + Default + 'static>(
        &self,
        exchange: Exchange,
        request: Request,
        answer: impl AsyncFnOnce(Call, M) -> Result<R>,
    ) -> Response {
        let (parts, body) = request.into_parts();
        let operation = exchange.operation;
        let outcome = async {
            let (call, mut received) = self.shared.receive(operation, &parts.headers, body).await?;
            let deadline = wire::deadline(&parts.headers, exchange.started)?;
            let body = std::mem::take(&mut received.bytes);
            let mut frames = wire::frames(&parts.headers, Full::new(body), usize::MAX)?;
            let mut next = async || frames.message().await.map_err(wire::framing_error);
            let (Some(frame), None) = (next().await?, next().await?) else {
                return Err(Error::invalid("this call takes exactly one message"));
            };
            if matches!(operation, Operation::SignBatch | Operation::VerifyBatch) {
                wire::check_batch(&frame)?;
            }
            answer(Call { deadline, ..call }, wire::decode(frame)?).await
        };
        let outcome = outcome.await;
        exchange.finish(&self.shared.service, outcome.as_ref().err());
        match outcome {
            Ok(reply) => wire::single_response(reply),
            Err(error) => Status::from(error).into_http(),
        }
    }
}

async fn health(shared: &Shared) -> HealthServer<HealthService> {
    let reporter = HealthReporter::new();
    let server = HealthServer::new(HealthService::from_health_reporter(reporter.clone()));
    for service in SERVICES {
        reporter.set_service_status(service, ServingStatus::Serving).await;
    }
    let draining = shared.draining.clone();
    tokio::spawn(async move {
        draining.cancelled().await;
        for service in SERVICES {
            reporter.set_service_status(service, ServingStatus::NotServing).await;
        }
    });
    server
}
