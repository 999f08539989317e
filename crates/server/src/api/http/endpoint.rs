//! Finds the request message in an HTTP request's path, query and body.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use http::{HeaderMap, Method, StatusCode, Uri};
use percent_encoding::percent_decode_str;

use super::{openapi, web};
use crate::api::codec::Format;
use crate::api::dispatch::{self, Encoded};
use crate::api::exchange::{Endpoint, Exchange};
use crate::error::{Error, Result};
use crate::net::Response;
use crate::operation::{Operation, SHARED_JWKS};

pub(in crate::api) struct HttpEndpoint<'a> {
    pub(super) uri: &'a Uri,
    /// The name of the key or token in the path, still percent-encoded.
    pub(super) name: Option<&'a str>,
}

impl Endpoint for HttpEndpoint<'_> {
    async fn answer(self, exchange: &mut Exchange<'_>) -> Result<Response> {
        let body = exchange.read_body().await?;
        let Exchange { service, call, request, .. } = exchange;
        match call.operation {
            Operation::GetOpenApi => return openapi::respond(service, call).await,
            Operation::GetPage => return web::respond(self.uri.path(), service.max_message_bytes),
            _ => {}
        }
        let input = self.input(call.operation, &request.head.method, body)?;
        let response = dispatch::unary(service, call, input).await?;
        Ok(unless_unchanged(response, &request.head.headers))
    }
}

impl HttpEndpoint<'_> {
    /// Fields that are sent in the wrong place are refused, because they must not be ignored.
    fn input(&self, operation: Operation, method: &Method, body: Bytes) -> Result<Encoded> {
        let mut query = self.uri.query().unwrap_or_default();
        if operation == Operation::GetJwks {
            // Verifiers add a parameter of their own to get past caches.
            query = query.split('&').find(|pair| pair.starts_with("key=")).unwrap_or_default();
        }
        let (format, bytes) = if method == Method::POST {
            if !query.is_empty() {
                return Err(Error::invalid(
                    "this route takes its fields in the body, not in the query",
                ));
            }
            // A call such as `rotate` needs no fields.
            (Format::Json, if body.is_empty() { "{}".into() } else { body })
        } else if !body.is_empty() {
            return Err(Error::invalid("this route takes its fields in the query, not in a body"));
        } else if self.uri.path() == SHARED_JWKS && !query.is_empty() {
            // This set must be the same for every verifier.
            return Err(Error::invalid("bad query: unknown field `key`"));
        } else {
            (Format::Query, Bytes::copy_from_slice(query.as_bytes()))
        };
        let name = self.name.map(|name| percent_decode_str(name).decode_utf8()).transpose();
        let name = name.map_err(|_| Error::invalid("the name in the path is not UTF-8"))?;
        Ok(Encoded { format, bytes, name_in_path: name.map(String::from) })
    }
}

/// Turns the response into a 304 if the client already has its entity tag.
fn unless_unchanged(mut response: Response, request: &HeaderMap) -> Response {
    if let (Some(tag), Some(known)) = (response.headers().get(ETAG), request.get(IF_NONE_MATCH))
        && (known.to_str().unwrap_or_default().split(',').map(str::trim))
            .any(|known| known == "*" || tag == known.trim_start_matches("W/"))
    {
        *response.status_mut() = StatusCode::NOT_MODIFIED;
        *response.body_mut() = "".into();
        response.headers_mut().remove(CONTENT_TYPE);
    }
    response
}
