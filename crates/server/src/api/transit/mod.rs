//! Vault's Transit API, and the status and token calls that its clients make first.

mod describe;
mod fields;
mod import;
mod key_type;
mod keys;
mod login;
mod reply;
mod route;
mod signing;
mod signing_fields;
mod system;

use std::{collections::BTreeMap, ops::ControlFlow};

use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue, Uri, request::Parts};
use zeroize::Zeroizing;

use super::exchange::{Endpoint, Exchange};
use super::state::ApiState;
use crate::error::{Error, Result};
use crate::net::{Request, Response};
use crate::operation::Operation;
use fields::{OtherFields, Query, decode};
use reply::Reply;
pub(super) use reply::error_response;
use route::{Route, TransitEndpoint};
use system::BEARER;

pub(super) fn route<'a>(
    state: &ApiState,
    uri: &'a Uri,
    request: &mut Request,
) -> ControlFlow<Response, (Operation, impl Endpoint + use<'a>)> {
    adopt_vault_token(&mut request.head.headers);
    ControlFlow::Break(match Route::of(&state.mounts, &request.head.method, uri) {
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
        refuse_unsupported(&exchange.request.head, self)?;
        let reply = match self {
            Self::Sign(path) => signing::sign(exchange, path, decode(exchange, body).await?).await,
            Self::Verify(path) => {
                signing::verify(exchange, path, decode(exchange, body).await?).await
            }
            Self::LogIn(_) => return Box::pin(login::answer(exchange, body)).await,
            // The other calls are boxed, so that they do not enlarge the future of signing.
            _ => Box::pin(self.answer_about_keys(exchange, body)).await,
        };
        reply?.encode(exchange).await
    }
}

impl TransitEndpoint<'_> {
    /// As in Vault, a field that is not known gets a warning.
    async fn answer_about_keys(self, exchange: &Exchange<'_>, body: Bytes) -> Result<Reply> {
        let (service, call, head) = (exchange.service, &*exchange.call, &exchange.request.head);
        let mut query = Query::of(&head.uri);
        let mut unknown = BTreeMap::new();
        if !self.has_fields() {
            unknown = decode::<OtherFields>(exchange, body.clone()).await?.unknown;
        }
        let reply = match self {
            Self::Create(name) => {
                let mut fields: keys::Creation = decode(exchange, body).await?;
                unknown.append(&mut fields.unknown);
                keys::create(service, call, name, fields).await
            }
            Self::Import(name) | Self::ImportVersion(name) => {
                let mut fields: import::Fields = decode(exchange, body).await?;
                unknown.append(&mut fields.unknown);
                match self {
                    Self::Import(_) => import::key(service, call, name, fields).await,
                    _ => import::version(service, call, name, fields).await,
                }
            }
            Self::WrappingKey => import::wrapping_key(service, call).await,
            Self::Read(name) => describe::key(service, call, name).await,
            Self::List => keys::list(service, call, &mut query).await,
            Self::Rotate(name) => keys::rotate(service, call, name).await,
            Self::Configure(name) => {
                let mut fields: keys::Configuration = decode(exchange, body).await?;
                unknown.append(&mut fields.unknown);
                keys::configure(service, call, name, fields).await
            }
            Self::Trim(name) => {
                let mut fields: keys::Trimming = decode(exchange, body).await?;
                unknown.append(&mut fields.unknown);
                keys::trim(service, call, name, fields).await
            }
            Self::Delete(name) => service.delete_key(call, name).await.map(|()| Reply::NoContent),
            Self::Export(name, version) => {
                describe::export(service, call, name, version, &query.take("format")).await
            }
            Self::LookUpToken => system::look_up_token(service, call, &head.headers),
            Self::RevokeSelf => service.revoke_caller(call).await.map(|()| Reply::NoContent),
            Self::Sign(_) | Self::Verify(_) | Self::LogIn(_) => {
                Err(Error::internal("that call has its own handler"))
            }
        };
        let ignored = Vec::from_iter(unknown.into_keys().chain(query.0.into_keys())).join(" ");
        let warning =
            || format!("Endpoint ignored these unrecognized parameters: [{ignored:.500}]");
        Ok(reply?.warning((!ignored.is_empty()).then(warning)))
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

fn refuse_unsupported(parts: &Parts, endpoint: TransitEndpoint<'_>) -> Result<()> {
    // Ignoring the first would merge tenants' keys. Ignoring the second would expose a reply that
    // the client wanted wrapped.
    let headers: [(_, &[_]); 2] =
        [("X-Vault-Namespace", &["", "root"]), ("X-Vault-Wrap-TTL", &["", "0", "0s"])];
    for (name, neutral) in headers {
        let is_neutral = |value: &HeaderValue| {
            value.to_str().is_ok_and(|value| neutral.contains(&value.trim_matches('/')))
        };
        if !parts.headers.get_all(name).iter().all(is_neutral) {
            return Err(Error::invalid(format!("the header `{name}` is not supported")));
        }
    }
    match (endpoint, parts.uri.query().unwrap_or_default()) {
        (TransitEndpoint::Sign(_) | TransitEndpoint::Verify(_), query) if !query.is_empty() => {
            Err(Error::invalid(format!("the query `{query:.200}` is not supported")))
        }
        _ => Ok(()),
    }
}
