//! The signing actions of AWS KMS's API. Each is `POST /`, and a header names the action.

mod keys;
mod names;
mod reply;
mod signing;

use std::ops::ControlFlow;

use bytes::Bytes;
use http::{Method, request::Parts};
use lattisign_proto::json;
use serde::de::DeserializeOwned;

use super::exchange::{Endpoint, Exchange};
use crate::auth::SignedRequest;
use crate::clock::unix_now;
use crate::error::{Error, Result};
use crate::net::{Request, Response};
use crate::operation::Operation;
use names::Context;
pub(super) use reply::{add_request_id, error_response};

const TARGET: &str = "x-amz-target";
/// The region in the ARNs for a caller who has not signed for one.
const DEFAULT_REGION: &str = "us-east-1";

#[derive(Clone, Copy)]
enum Action {
    Sign,
    Verify,
    GetPublicKey,
    DescribeKey,
    ListKeys,
    ListAliases,
}

struct KmsEndpoint {
    action: Action,
    body: Bytes,
    signature: Option<SignedRequest>,
}

pub(super) fn serves(head: &Parts) -> bool {
    head.method == Method::POST && head.uri.path() == "/" && head.headers.contains_key(TARGET)
}

pub(super) fn route(
    request: &mut Request,
) -> ControlFlow<Response, (Operation, impl Endpoint + use<>)> {
    // Every reply has a request id, by which the call must be found in the logs.
    match request.trace.with_request_id() {
        Ok(trace) => request.trace = trace,
        Err(error) => return ControlFlow::Break(error_response(&Error::internal(error))),
    }
    let target = request.head.headers.get(TARGET).and_then(|value| value.to_str().ok());
    let name = target.and_then(|target| target.strip_prefix("TrentService."));
    let (action, operation) = match name.unwrap_or_default() {
        "Sign" => (Action::Sign, Operation::Sign),
        "Verify" => (Action::Verify, Operation::Verify),
        "GetPublicKey" => (Action::GetPublicKey, Operation::GetPublicKey),
        "DescribeKey" => (Action::DescribeKey, Operation::GetKey),
        "ListKeys" => (Action::ListKeys, Operation::ListKeys),
        "ListAliases" => (Action::ListAliases, Operation::ListKeys),
        other => return ControlFlow::Break(reply::unsupported(other)),
    };
    ControlFlow::Continue((operation, KmsEndpoint { action, body: Bytes::new(), signature: None }))
}

impl Endpoint for KmsEndpoint {
    async fn read_signature(&mut self, request: &mut Request) -> Result<Option<&SignedRequest>> {
        if request.head.uri.query().is_some_and(|query| !query.is_empty()) {
            return Err(Error::invalid("an action takes its fields in the body, not in the query"));
        }
        self.body = request.read_small_body().await?;
        self.signature = SignedRequest::read(&request.head, &self.body, unix_now())?;
        Ok(self.signature.as_ref())
    }

    async fn answer(self, exchange: &mut Exchange<'_>) -> Result<Response> {
        exchange.call.count_bytes(self.body.len());
        let region = self.signature.as_ref().map_or(DEFAULT_REGION, |signed| &signed.region);
        let context = Context { service: exchange.service, call: exchange.call, region };
        match self.action {
            Action::Sign => signing::sign(context, self.fields()?).await,
            Action::Verify => signing::verify(context, self.fields()?).await,
            // The other calls are boxed, so that they do not enlarge the future of signing.
            Action::GetPublicKey => Box::pin(keys::public_key(context, self.fields()?)).await,
            Action::DescribeKey => Box::pin(keys::describe(context, self.fields()?)).await,
            Action::ListKeys => Box::pin(keys::list(context, self.fields()?)).await,
            Action::ListAliases => Box::pin(keys::list_aliases(context, self.fields()?)).await,
        }
    }
}

impl KmsEndpoint {
    fn fields<T: DeserializeOwned>(&self) -> Result<T> {
        let body = if self.body.is_empty() { b"{}" } else { &self.body[..] };
        json::from_slice(body).map_err(|error| Error::invalid(format!("bad JSON body: {error}")))
    }
}
