//! Vault's Transit API, and the status and token calls that its clients make first.

mod describe;
mod fields;
mod keys;
mod reply;
mod route;
mod signing;
mod signing_fields;
mod system;

use std::ops::ControlFlow;

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue, Uri, request::Parts};
use zeroize::Zeroizing;

use super::exchange::{Endpoint, Exchange};
use super::state::ApiState;
use crate::error::{Error, Result};
use crate::net::{Request, Response};
use crate::operation::Operation;
use fields::{NoFields, decode};
use reply::Reply;
pub(super) use reply::error_response;
use route::{Route, TransitEndpoint};
use system::BEARER;

/// Everything under Vault's paths is answered in Vault's format, even what is not supported.
pub(super) fn serves(path: &str) -> bool {
    ["/v1/transit/", "/v1/sys/", "/v1/auth/"].iter().any(|prefix| path.starts_with(prefix))
}

pub(super) fn route<'a>(
    state: &ApiState,
    uri: &'a Uri,
    request: &mut Request,
) -> ControlFlow<Response, (Operation, impl Endpoint + use<'a>)> {
    adopt_vault_token(&mut request.head.headers);
    ControlFlow::Break(match Route::of(&request.head.method, uri) {
        // Every reply has a request id, by which the call must be found in the logs.
        Route::Service(endpoint) => match request.trace.with_request_id() {
            Ok(trace) => {
                request.trace = trace;
                return ControlFlow::Continue((endpoint.operation(), endpoint));
            }
            Err(cause) => error_response(None, &Error::internal(cause)),
        },
        Route::Status(status) => status.respond(state, uri.query().unwrap_or_default()),
        Route::Refused(status, message) => reply::errors(status, &[&message]),
    })
}

impl Endpoint for TransitEndpoint<'_> {
    async fn answer(self, exchange: &mut Exchange<'_>) -> Result<Response> {
        let body = exchange.read_body().await?;
        refuse_unsupported(&exchange.request.head, self.operation())?;
        let reply = match self {
            Self::Sign(path) => signing::sign(exchange, path, decode(exchange, body).await?).await,
            Self::Verify(path) => {
                signing::verify(exchange, path, decode(exchange, body).await?).await
            }
            // The other calls are boxed, so that they do not enlarge the future of signing.
            _ => Box::pin(self.answer_about_keys(exchange, body)).await,
        };
        reply?.encode(exchange).await
    }
}

impl TransitEndpoint<'_> {
    async fn answer_about_keys(self, exchange: &Exchange<'_>, body: Bytes) -> Result<Reply> {
        if !self.has_fields() {
            let NoFields {} = decode(exchange, body.clone()).await?;
        }
        let (service, call) = (exchange.service, &*exchange.call);
        match self {
            Self::Create(name) => {
                keys::create(service, call, name, decode(exchange, body).await?).await
            }
            Self::Read(name) => describe::key(service, call, name).await,
            Self::List => keys::list(service, call).await,
            Self::Rotate(name) => keys::rotate(service, call, name).await,
            Self::Configure(name) => {
                keys::configure(service, call, name, decode(exchange, body).await?).await
            }
            Self::Trim(name) => {
                keys::trim(service, call, name, decode(exchange, body).await?).await
            }
            Self::Delete(name) => service.delete_key(call, name).await.map(|()| Reply::NoContent),
            Self::Export(name, version) => describe::export(service, call, name, version).await,
            Self::LookUpToken => {
                system::look_up_token(service, call, &exchange.request.head.headers)
            }
            Self::Sign(_) | Self::Verify(_) => Err(Error::internal("signing has its own handler")),
        }
    }
}

/// As in Vault, `X-Vault-Token` takes precedence over `Authorization`.
fn adopt_vault_token(headers: &mut HeaderMap) {
    let Some(token) = headers.get("x-vault-token").filter(|token| !token.is_empty()) else {
        return;
    };
    let text = Bytes::from_owner(Zeroizing::new([BEARER.as_bytes(), token.as_bytes()].concat()));
    let mut value = HeaderValue::from_maybe_shared(text).expect("both parts are header text");
    value.set_sensitive(true);
    headers.insert(AUTHORIZATION, value);
}

fn refuse_unsupported(parts: &Parts, operation: Operation) -> Result<()> {
    // Ignoring the first would merge tenants' keys. Ignoring the second would expose a reply that
    // the client wanted wrapped.
    let headers: [(_, &[_]); 2] =
        [("X-Vault-Namespace", &["", "root", "root/"]), ("X-Vault-Wrap-TTL", &["", "0", "0s"])];
    for (name, neutral) in headers {
        if parts
            .headers
            .get_all(name)
            .iter()
            .any(|value| !neutral.iter().any(|neutral| value == neutral))
        {
            return Err(Error::invalid(format!("the header `{name}` is not supported")));
        }
    }
    match parts.uri.query().unwrap_or_default() {
        "" => Ok(()),
        query if operation == Operation::ListKeys && route::asks_for_list(query) => Ok(()),
        query => Err(Error::invalid(format!("the query `{query:.200}` is not supported"))),
    }
}
