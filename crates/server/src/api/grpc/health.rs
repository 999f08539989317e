//! The standard health service. It reports what `/readyz` does, and needs no token.

use std::{sync::Arc, time::Duration};

use futures_util::stream::{self, BoxStream, StreamExt};
use lattisign_proto::v1::{
    access_service_server, kem_service_server, key_service_server, signing_service_server,
};
use tonic::{Code, Status, codec::CompressionEncoding::Gzip};
use tonic_health::ServingStatus;
use tonic_health::pb::health_check_response::ServingStatus::ServiceUnknown;
use tonic_health::pb::health_server::{self, HealthServer};
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};
use tonic_health::server::{HealthReporter, HealthService};

use super::wire::{MAX_STANDARD_MESSAGE_BYTES, call_tonic, streamed};
use crate::api::state::ApiState;
use crate::net::{Request, Response};

/// The empty name stands for the whole server.
const SERVICES: [&str; 5] = [
    "",
    access_service_server::SERVICE_NAME,
    kem_service_server::SERVICE_NAME,
    key_service_server::SERVICE_NAME,
    signing_service_server::SERVICE_NAME,
];

const CHECK_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Health(HealthServer<Statuses>);

pub(super) fn serves(path: &str) -> bool {
    path.starts_with("/grpc.health.v1.Health/")
}

impl Health {
    pub(super) async fn new(state: &Arc<ApiState>) -> Self {
        let reporter = HealthReporter::new();
        let server =
            HealthServer::new(Statuses(HealthService::from_health_reporter(reporter.clone())));
        let report = async move |ready| {
            let status = if ready { ServingStatus::Serving } else { ServingStatus::NotServing };
            for service in SERVICES {
                reporter.set_service_status(service, status).await;
            }
        };
        let mut reported = true;
        report(reported).await;
        let (draining, state) = (state.draining.clone(), Arc::downgrade(state));
        tokio::spawn(async move {
            while tokio::time::timeout(CHECK_INTERVAL, draining.cancelled()).await.is_err()
                && let Some(ready) = state.upgrade().map(|state| state.readiness().is_ok())
            {
                if std::mem::replace(&mut reported, ready) != ready {
                    report(ready).await;
                }
            }
            report(false).await;
        });
        Self(server.accept_compressed(Gzip).max_decoding_message_size(MAX_STANDARD_MESSAGE_BYTES))
    }

    pub(super) async fn respond(&self, request: &mut Request) -> Response {
        let response = call_tonic(self.0.clone(), request).await;
        response.map(|body| streamed(body, false))
    }
}

/// tonic's service ends a `Watch` of an unknown service with an error. The protocol asks for
/// `SERVICE_UNKNOWN` on a stream that stays open.
struct Statuses(HealthService);

#[tonic::async_trait]
impl health_server::Health for Statuses {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(
        &self,
        request: tonic::Request<HealthCheckRequest>,
    ) -> Result<tonic::Response<HealthCheckResponse>, Status> {
        self.0.check(request).await
    }

    async fn watch(
        &self,
        request: tonic::Request<HealthCheckRequest>,
    ) -> Result<tonic::Response<Self::WatchStream>, Status> {
        match self.0.watch(request).await {
            Err(status) if status.code() == Code::NotFound => {
                let unknown = HealthCheckResponse { status: ServiceUnknown.into() };
                Ok(stream::iter([Ok(unknown)]).chain(stream::pending()).boxed().into())
            }
            known => Ok(known?.map(StreamExt::boxed)),
        }
    }
}
