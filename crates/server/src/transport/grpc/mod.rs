//! The API over gRPC, with the standard health and reflection services.
//!
//! Calls are dispatched here and not by tonic's generated servers, which read and decode a request
//! before its caller can be refused. tonic frames the replies.

mod frames;
mod reflection;
mod stream;
mod wire;

use std::{sync::Arc, time::Duration};

use axum::{body::Body, extract::Request, response::Response};
use lattisign_proto::v1::{
    self, access_service_server, kem_service_server, key_service_server, signing_service_server,
};
use tonic::Status;
use tonic_health::ServingStatus;
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::{HealthReporter, HealthService};
use tonic_reflection::server::Builder as Reflection;
use tower_service::Service;

use super::http::aside_if_large;
use super::outgoing::Streamed;
use super::{Exchange, Peer, Shared};
use crate::error::Result;
use crate::operation::{Operation, Transport};
use crate::service::Call;

/// The empty name stands for the whole server.
const SERVICES: [&str; 5] = [
    "",
    access_service_server::SERVICE_NAME,
    kem_service_server::SERVICE_NAME,
    key_service_server::SERVICE_NAME,
    signing_service_server::SERVICE_NAME,
];

/// Requests for health and reflection may come without a token and hold only a name, so they get little room.
const STANDARD_MESSAGE_BYTES: usize = 1024;

pub(super) struct Routes {
    shared: Arc<Shared>,
    /// Health and reflection, as tonic serves them.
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
        let v1 = v1.max_decoding_message_size(STANDARD_MESSAGE_BYTES);
        let v1alpha = v1alpha.max_decoding_message_size(STANDARD_MESSAGE_BYTES);
        let standard = axum::Router::new()
            .route_service(
                "/grpc.health.v1.Health/{method}",
                health(shared).await.max_decoding_message_size(STANDARD_MESSAGE_BYTES),
            )
            .route_service("/grpc.reflection.v1.ServerReflection/{method}", v1)
            .route_service("/grpc.reflection.v1alpha.ServerReflection/{method}", v1alpha)
            .fallback(async || Status::unimplemented("no such method").into_http::<Body>());
        Self { shared: shared.clone(), standard }
    }

    pub(super) async fn respond(&self, peer: &Peer, request: Request) -> Response {
        let begin = |operation| Exchange::begin(Transport::Grpc, operation, peer);
        macro_rules! unary {
            ($operation:ident, $request:ty, $answer:ident) => {{
                let answer = async |call: Call, message: $request| {
                    self.shared.service.$answer(&call, message).await
                };
                // Boxed, so that no call's future is as large as the largest.
                Box::pin(self.unary(begin(Operation::$operation), peer, request, answer)).await
            }};
        }
        match request.uri().path().strip_prefix("/lattisign.v1.").unwrap_or_default() {
            "SigningService/Sign" => unary!(Sign, v1::SignRequest, serve),
            "SigningService/Verify" => unary!(Verify, v1::VerifyRequest, serve),
            "SigningService/SignBatch" => unary!(SignBatch, v1::SignBatchRequest, sign_batch),
            "SigningService/VerifyBatch" => {
                unary!(VerifyBatch, v1::VerifyBatchRequest, verify_batch)
            }
            "SigningService/SignStream" => {
                let exchange = begin(Operation::SignStream);
                let open = stream::respond::<v1::SignStreamRequest>;
                Box::pin(open(&self.shared, exchange, peer, request)).await
            }
            "SigningService/VerifyStream" => {
                let exchange = begin(Operation::VerifyStream);
                let open = stream::respond::<v1::VerifyStreamRequest>;
                Box::pin(open(&self.shared, exchange, peer, request)).await
            }
            "SigningService/SignJwt" => unary!(SignJwt, v1::SignJwtRequest, serve),
            "SigningService/VerifyJwt" => unary!(VerifyJwt, v1::VerifyJwtRequest, serve),
            "KemService/Encapsulate" => unary!(Encapsulate, v1::EncapsulateRequest, serve),
            "KemService/Decapsulate" => unary!(Decapsulate, v1::DecapsulateRequest, serve),
            "KeyService/CreateKey" => unary!(CreateKey, v1::CreateKeyRequest, create_key),
            "KeyService/ListKeys" => unary!(ListKeys, v1::ListKeysRequest, list_keys),
            "KeyService/GetKey" => unary!(GetKey, v1::GetKeyRequest, get_key),
            "KeyService/GetPublicKey" => {
                unary!(GetPublicKey, v1::GetPublicKeyRequest, get_public_key)
            }
            "KeyService/RotateKey" => unary!(RotateKey, v1::RotateKeyRequest, rotate_key),
            "KeyService/UpdateKey" => unary!(UpdateKey, v1::UpdateKeyRequest, update_key),
            "KeyService/DisableKey" => unary!(DisableKey, v1::DisableKeyRequest, disable_key),
            "KeyService/EnableKey" => unary!(EnableKey, v1::EnableKeyRequest, enable_key),
            "KeyService/DestroyKey" => unary!(DestroyKey, v1::DestroyKeyRequest, destroy_key),
            "KeyService/CancelDestruction" => {
                unary!(CancelDestruction, v1::CancelDestructionRequest, cancel_destruction)
            }
            "KeyService/ExportKey" => unary!(ExportKey, v1::ExportKeyRequest, export_key),
            "KeyService/GetJwks" => unary!(GetJwks, v1::GetJwksRequest, get_jwks),
            "KeyService/CreateCsr" => unary!(CreateCsr, v1::CreateCsrRequest, serve),
            "KeyService/CreateCertificate" => {
                unary!(CreateCertificate, v1::CreateCertificateRequest, serve)
            }
            "KeyService/ListAlgorithms" => {
                unary!(ListAlgorithms, v1::ListAlgorithmsRequest, list_algorithms)
            }
            "AccessService/CreateToken" => {
                unary!(CreateToken, v1::CreateTokenRequest, create_token)
            }
            "AccessService/ListTokens" => unary!(ListTokens, v1::ListTokensRequest, list_tokens),
            "AccessService/RevokeToken" => {
                unary!(RevokeToken, v1::RevokeTokenRequest, revoke_token)
            }
            _ if reflection::serves(request.uri().path()) => {
                Box::pin(reflection::respond(self, peer, request)).await
            }
            _ => {
                let Ok(mut response) = Box::pin(self.standard.clone().call(request)).await;
                response.extensions_mut().insert(Streamed);
                response
            }
        }
    }

    async fn unary<M: prost::Message + Default + 'static, R: prost::Message + Default + 'static>(
        &self,
        exchange: Exchange,
        peer: &Peer,
        request: Request,
        answer: impl AsyncFnOnce(Call, M) -> Result<R>,
    ) -> Response {
        let (parts, body) = request.into_parts();
        let operation = exchange.operation;
        let outcome = async {
            let (call, mut received) =
                self.shared.receive(operation, peer, &parts.headers, body).await?;
            let deadline = wire::deadline(&parts.headers, exchange.started)?;
            let frame = wire::only_frame(&parts.headers, std::mem::take(&mut received.bytes))?;
            let message = aside_if_large(frame.len(), move || {
                if matches!(operation, Operation::SignBatch | Operation::VerifyBatch) {
                    wire::check_batch(&frame)?;
                }
                wire::decode(frame)
            });
            answer(Call { deadline, ..call }, message.await??).await
        };
        let outcome = outcome.await;
        exchange.finish(&self.shared.service, outcome.as_ref().err());
        match outcome {
            Ok(reply) => wire::single_response(reply),
            Err(error) => Status::from(error).into_http(),
        }
    }
}

/// Says what `/readyz` says.
async fn health(shared: &Arc<Shared>) -> HealthServer<HealthService> {
    const PAUSE: Duration = Duration::from_millis(250);
    let reporter = HealthReporter::new();
    let server = HealthServer::new(HealthService::from_health_reporter(reporter.clone()));
    let report = async move |ready| {
        let status = if ready { ServingStatus::Serving } else { ServingStatus::NotServing };
        for service in SERVICES {
            reporter.set_service_status(service, status).await;
        }
    };
    let mut reported = true;
    report(reported).await;
    let (draining, shared) = (shared.draining.clone(), Arc::downgrade(shared));
    tokio::spawn(async move {
        while tokio::time::timeout(PAUSE, draining.cancelled()).await.is_err()
            && let Some(ready) = shared.upgrade().map(|shared| shared.readiness().is_ok())
        {
            if std::mem::replace(&mut reported, ready) != ready {
                report(ready).await;
            }
        }
        report(false).await;
    });
    server
}
