//! Replies and errors in Vault's format.

use std::time::{Duration, UNIX_EPOCH};

use http::header::{CACHE_CONTROL, RETRY_AFTER};
use http::{HeaderValue, StatusCode};
use lattisign_proto::json;
use serde_json::{Value, json};

use crate::api::codec::{json_response, text_cost};
use crate::api::exchange::Exchange;
use crate::error::{Code, Error, Result};
use crate::net::Response;
use crate::operation::Operation;

/// A signature or a public key takes about this much of a reply.
const BYTES_PER_ITEM: usize = 4 << 10;

pub(super) enum Reply {
    Data {
        data: Value,
        warnings: Vec<String>,
        /// About how long `data` is as text.
        bytes: usize,
    },
    NoContent,
}

impl Reply {
    /// `items` counts the signatures or public keys in it.
    pub(super) fn new(data: Value, items: usize) -> Self {
        Self::Data { data, warnings: Vec::new(), bytes: items * BYTES_PER_ITEM }
    }

    pub(super) fn warning(mut self, more: impl IntoIterator<Item = String>) -> Self {
        if let Self::Data { warnings, .. } = &mut self {
            warnings.extend(more);
        }
        self
    }

    pub(super) async fn encode(self, exchange: &Exchange<'_>) -> Result<Response> {
        let Self::Data { data, warnings, bytes } = self else {
            let mut response = Response::new("".into());
            *response.status_mut() = StatusCode::NO_CONTENT;
            return Ok(response);
        };
        let mut envelope = envelope(exchange, warnings);
        envelope["data"] = data;
        exchange
            .service
            .offload(exchange.call, text_cost(bytes), move || bare(StatusCode::OK, &envelope))
            .await
    }
}

/// What surrounds a reply's `data` or `auth`.
pub(super) fn envelope(exchange: &Exchange<'_>, warnings: Vec<String>) -> Value {
    json!({
        "request_id": exchange.call.trace.request_id(),
        "lease_id": "",
        "renewable": false,
        "lease_duration": 0,
        "wrap_info": null,
        "warnings": (!warnings.is_empty()).then_some(warnings),
        "auth": null,
        "data": null,
    })
}

/// A reply without the envelope.
pub(super) fn bare(status: StatusCode, body: &Value) -> Response {
    let mut response = json_response(json::to_vec(body));
    *response.status_mut() = status;
    // A cache does not know that `X-Vault-Token` makes a reply private.
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

pub(super) fn errors(status: StatusCode, messages: &[&str]) -> Response {
    bare(status, &json!({"errors": messages}))
}

pub(in crate::api) fn error_response(operation: Option<Operation>, error: &Error) -> Response {
    let (code, message) = (error.code(), &error.message());
    let reads = matches!(
        operation,
        Some(Operation::GetKey | Operation::ListKeys | Operation::GetPublicKey)
    );
    match code {
        Code::Unauthenticated if operation == Some(Operation::JwtLogin) => {
            errors(StatusCode::BAD_REQUEST, &[message])
        }
        Code::Unauthenticated if operation == Some(Operation::KubernetesLogin) => {
            errors(StatusCode::FORBIDDEN, &["permission denied", message])
        }
        Code::Unauthenticated => errors(StatusCode::FORBIDDEN, &["permission denied"]),
        // Some clients compare the first error with Vault's words.
        Code::PermissionDenied => errors(StatusCode::FORBIDDEN, &["permission denied", message]),
        // Clients tell a missing key from a missing route by the empty list.
        Code::NotFound if reads => errors(StatusCode::NOT_FOUND, &[]),
        Code::NotFound | Code::AlreadyExists => errors(StatusCode::BAD_REQUEST, &[message]),
        Code::ResourceExhausted | Code::Unavailable => {
            let mut response = errors(code.http(), &[message]);
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
            response
        }
        _ => errors(code.http(), &[message]),
    }
}

/// Formats a Unix time as in RFC 3339.
pub(super) fn timestamp(seconds: i64) -> String {
    let time = UNIX_EPOCH + Duration::from_secs(seconds.try_into().unwrap_or(0));
    humantime::format_rfc3339_seconds(time).to_string()
}
