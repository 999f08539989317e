//! The standard reflection service. As with the OpenAPI document, a caller's rate pays for what it
//! reads.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body_util::BodyExt;
use hyper::body::Frame;
use tonic::codec::CompressionEncoding::Gzip;
use tonic_reflection::server::Builder;

use super::wire::{MAX_STANDARD_MESSAGE_BYTES, call_tonic, streamed};
use crate::api::exchange::Exchange;
use crate::net::{Request, Response, grpc_trailers};

type Server =
    dyn Fn(&mut Request) -> BoxFuture<'static, http::Response<tonic::body::Body>> + Send + Sync;

pub(super) struct Reflection {
    v1: Box<Server>,
    v1alpha: Box<Server>,
}

pub(super) fn serves(path: &str) -> bool {
    path.starts_with("/grpc.reflection.")
}

impl Reflection {
    pub(super) fn new() -> Self {
        let builder = || {
            Builder::configure()
                .register_encoded_file_descriptor_set(lattisign_proto::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let v1 = builder().build_v1().expect("the descriptors are valid");
        let v1alpha = builder().build_v1alpha().expect("the descriptors are valid");
        let v1 = v1.accept_compressed(Gzip).max_decoding_message_size(MAX_STANDARD_MESSAGE_BYTES);
        let v1alpha =
            v1alpha.accept_compressed(Gzip).max_decoding_message_size(MAX_STANDARD_MESSAGE_BYTES);
        Self {
            v1: Box::new(move |request| call_tonic(v1.clone(), request)),
            v1alpha: Box::new(move |request| call_tonic(v1alpha.clone(), request)),
        }
    }

    pub(super) async fn respond(&self, exchange: &mut Exchange<'_>) -> Response {
        let is_v1 = exchange.request.head.uri.path().starts_with("/grpc.reflection.v1.");
        let response = (if is_v1 { &self.v1 } else { &self.v1alpha })(exchange.request).await;
        let (service, call) = (exchange.service.clone(), exchange.call.duplicate());
        let charge = move |frame: Frame<Bytes>| match frame
            .data_ref()
            .map(|replies| service.charge_for_reply(&call, replies.len()))
        {
            Some(Err(error)) => Frame::trailers(grpc_trailers(error)),
            _ => frame,
        };
        response.map(|body| streamed(body.map_frame(charge), true))
    }
}
