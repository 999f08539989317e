//! An error as an HTTP response.

use http::HeaderValue;
use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use lattisign_proto::{json, v1};
use serde::Serialize;

use crate::api::codec::json_response;
use crate::error::{Code, Error};
use crate::net::Response;

pub(in crate::api) fn error_response(error: Error) -> Response {
    #[derive(Serialize)]
    struct Failure {
        error: v1::Error,
    }

    let code = error.code();
    let mut response = json_response(json::to_vec(&Failure { error: error.into() }));
    *response.status_mut() = code.http();
    let (name, value) = match code {
        Code::ResourceExhausted | Code::Unavailable => (RETRY_AFTER, "1"),
        Code::Unauthenticated => (WWW_AUTHENTICATE, "Bearer"),
        _ => return response,
    };
    response.headers_mut().insert(name, HeaderValue::from_static(value));
    response
}
