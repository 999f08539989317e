//! The messages of the API as protobuf, JSON and query strings.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, CACHE_CONTROL, CONTENT_TYPE, ETAG,
};
use http::{HeaderMap, HeaderName, HeaderValue};
use lattisign_proto::json;
use prost::Message;
use prost::encoding::{DecodeContext, decode_key, skip_field};
use serde::{Serialize, de::DeserializeOwned};
use zeroize::Zeroizing;

use crate::error::{Error, Result};
use crate::net::{Body, Response};
use crate::pool::Cost;
use crate::service::{Call, HoldsSecret, Jwks, PemFile, Service, Wiped, check_batch_len};

/// A gRPC frame begins with a flag for compression and four bytes of length.
pub(super) const FRAME_HEADER: usize = 5;

pub(super) const PEM: &str = "application/x-pem-file";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Protobuf,
    Json,
    /// The request is a query string, and the reply is JSON.
    Query,
}

/// The expected cost of parsing or writing this much text. Protobuf is mostly copied, and is faster.
pub(super) fn text_cost(bytes: usize) -> Cost {
    Cost::new(bytes / 1000, 0)
}

pub(super) async fn decode<M: Message + DeserializeOwned + Default + 'static>(
    service: &Service,
    call: &Call,
    format: Format,
    bytes: Bytes,
) -> Result<M> {
    let (is_batch, cost) = (call.operation.is_batch(), text_cost(bytes.len()));
    let decode = move || match format {
        Format::Protobuf => {
            if is_batch {
                check_batch(&bytes)?;
            }
            decode_protobuf(bytes)
        }
        Format::Json => json::from_slice(&bytes)
            .map_err(|error| Error::invalid(format!("bad JSON body: {error}"))),
        Format::Query => serde_urlencoded::from_bytes(&bytes).map_err(|error| {
            Error::invalid(format!("bad query `{:.200}`: {error}", String::from_utf8_lossy(&bytes)))
        }),
    };
    service.offload(call, cost, decode).await?
}

pub(super) fn decode_protobuf<M: Message + Default>(bytes: Bytes) -> Result<M> {
    M::decode(bytes).map_err(|error| Error::invalid(error.to_string()))
}

/// Counts a batch's items without building them, because two bytes on the wire decode to hundreds.
fn check_batch(mut message: &[u8]) -> Result<()> {
    const REQUESTS: u32 = 1;
    let mut items = 0;
    // Malformed input is left for the decoder, which names the problem.
    while !message.is_empty()
        && let Ok((field, kind)) = decode_key(&mut message)
        && skip_field(kind, field, &mut message, DecodeContext::default()).is_ok()
    {
        items += usize::from(field == REQUESTS);
        check_batch_len(items)?;
    }
    Ok(())
}

pub(super) async fn encode(
    service: &Service,
    call: &Call,
    format: Format,
    reply: impl Reply,
) -> Result<Response> {
    let (cost, is_secret) = (reply.cost(format), call.operation.rules().secret_reply);
    service.offload(call, cost, move || reply.encode(format, is_secret)).await
}

/// What a handler returns.
pub(super) trait Reply: Send + 'static {
    fn cost(&self, format: Format) -> Cost;

    /// If the reply `is_secret`, its encoding is wiped once it has been sent.
    fn encode(&self, format: Format, is_secret: bool) -> Response;
}

impl<M: Message + Serialize + 'static> Reply for M {
    fn cost(&self, format: Format) -> Cost {
        text_cost(self.encoded_len() / if format == Format::Protobuf { 4 } else { 1 })
    }

    fn encode(&self, format: Format, is_secret: bool) -> Response {
        // The buffer is made large enough at once, because growing it would leave copies behind.
        let length = self.encoded_len();
        let mut buffer;
        if format == Format::Protobuf {
            buffer = Vec::with_capacity(FRAME_HEADER + length);
            buffer.extend(frame_header(length));
            self.encode_raw(&mut buffer);
        } else {
            buffer = Vec::with_capacity(length * 3 / 2 + 128);
            json::append(&mut buffer, self);
        }
        let bytes =
            if is_secret { Bytes::from_owner(Zeroizing::new(buffer)) } else { buffer.into() };
        respond(format, |trailers| Body::Whole { bytes, trailers })
    }
}

impl<M: Reply + HoldsSecret> Reply for Wiped<M> {
    fn cost(&self, format: Format) -> Cost {
        self.0.cost(format)
    }

    fn encode(&self, format: Format, is_secret: bool) -> Response {
        self.0.encode(format, is_secret)
    }
}

impl<M: Reply> Reply for PemFile<M> {
    fn cost(&self, _: Format) -> Cost {
        text_cost(self.pem.len() / 4)
    }

    fn encode(&self, format: Format, is_secret: bool) -> Response {
        if format == Format::Protobuf {
            return (self.message)(self.pem.to_string()).encode(format, is_secret);
        }
        // A cache could go on serving a disabled version, or a CRL that lacks a revocation.
        with_headers(typed_response(PEM, self.pem.to_string()), [(CACHE_CONTROL, "no-cache")])
    }
}

impl Reply for Jwks {
    fn cost(&self, format: Format) -> Cost {
        Cost::new(
            if format == Format::Protobuf { 5 * self.set.keys_without_protobuf() } else { 0 },
            0,
        )
    }

    fn encode(&self, format: Format, _: bool) -> Response {
        let Self { set, max_age_seconds: seconds, is_published } = self;
        if format == Format::Protobuf {
            return shared_response(format, set.protobuf(*seconds));
        }
        let mut response = shared_response(format, set.json(*seconds));
        let control = match seconds {
            0 => "private, no-cache".into(),
            _ => format!("public, max-age={seconds}"),
        };
        let tag = format!("\"{}-{seconds}\"", hex::encode(set.hash_of_kids));
        for (name, value) in [(CACHE_CONTROL, control), (ETAG, tag)] {
            response.headers_mut().insert(name, value.try_into().expect("the value is ASCII"));
        }
        if *is_published {
            let cors =
                [(ACCESS_CONTROL_ALLOW_ORIGIN, "*"), (ACCESS_CONTROL_EXPOSE_HEADERS, "ETag")];
            response = with_headers(response, cors);
        }
        response
    }
}

fn shared_response(format: Format, (shared, end): (Arc<[Bytes]>, Bytes)) -> Response {
    let mut length = shared.iter().map(Bytes::len).sum::<usize>() + end.len();
    let header = (format == Format::Protobuf).then(|| Bytes::from(frame_header(length).to_vec()));
    length += header.as_ref().map_or(0, Bytes::len);
    let shared = (0..shared.len()).map(move |index| shared[index].clone());
    let pieces = Box::new(header.into_iter().chain(shared).chain([end]));
    respond(format, |trailers| Body::Shared { pieces, length, trailers })
}

fn frame_header(length: usize) -> [u8; FRAME_HEADER] {
    let [a, b, c, d] = (length as u32).to_be_bytes();
    [0, a, b, c, d]
}

/// `body` gets the trailers that the format needs.
fn respond(format: Format, body: impl FnOnce(Option<HeaderMap>) -> Body) -> Response {
    if format != Format::Protobuf {
        return json_response(body(None));
    }
    let status = [(tonic::Status::GRPC_STATUS, HeaderValue::from_static("0"))];
    grpc_response(body(Some(HeaderMap::from_iter(status))))
}

pub(super) fn json_response(body: impl Into<Body>) -> Response {
    typed_response("application/json", body)
}

pub(super) fn grpc_response(body: impl Into<Body>) -> Response {
    with_grpc_encodings(typed_response("application/grpc", body))
}

pub(super) fn with_grpc_encodings<B>(response: http::Response<B>) -> http::Response<B> {
    const ACCEPT_ENCODING: HeaderName = HeaderName::from_static("grpc-accept-encoding");
    with_headers(response, [(ACCEPT_ENCODING, "gzip,identity")])
}

pub(super) fn typed_response(media_type: &'static str, body: impl Into<Body>) -> Response {
    with_headers(Response::new(body.into()), [(CONTENT_TYPE, media_type)])
}

pub(super) fn with_headers<B, const N: usize>(
    mut response: http::Response<B>,
    headers: [(HeaderName, &'static str); N],
) -> http::Response<B> {
    for (name, value) in headers {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
