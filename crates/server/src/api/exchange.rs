//! The one envelope around every call of every transport: admit the caller, let the adapter answer,
//! and count the outcome.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::request::Parts;

use crate::auth::{Credentials, SignedRequest};
use crate::error::{Error, Result};
use crate::net::{Account, Memory, Request, Reservation, Response, read_body};
use crate::service::{Call, Service};

/// An admitted call, as its adapter sees it.
pub(super) struct Exchange<'a> {
    pub(super) service: &'a Arc<Service>,
    pub(super) call: &'a mut Call,
    pub(super) request: &'a mut Request,
    /// The account that pays for the call's body.
    pub(super) account: Arc<Account>,
    body_memory: Reservation,
}

/// A route that has named its operation, and that can answer it once the caller is admitted.
pub(super) trait Endpoint: Send {
    /// Reads credentials that cover the request's body. Most transports have none.
    fn read_signature(
        &mut self,
        _: &mut Request,
    ) -> impl Future<Output = Result<Option<&SignedRequest>>> + Send {
        std::future::ready(Ok(None))
    }

    fn answer(self, exchange: &mut Exchange<'_>) -> impl Future<Output = Result<Response>> + Send;
}

/// Takes a call through steps 3 to 10 of the request path.
pub(super) async fn run(
    service: &Arc<Service>,
    call: &mut Call,
    request: &mut Request,
    mut endpoint: impl Endpoint,
) -> Result<Response> {
    let mut guard = HangUpGuard { service, call, is_finished: false };
    let call = &mut *guard.call;
    let outcome = match Exchange::begin(service, call, request, &mut endpoint).await {
        Ok(mut exchange) => endpoint.answer(&mut exchange).await,
        Err(error) => Err(error),
    };
    let rules = call.operation.rules();
    match &outcome {
        Ok(_) if rules.stream => {}
        Ok(response) => {
            call.count_bytes(if rules.charges_reply { response.body().len() } else { 0 });
            service.finish(call, None);
        }
        Err(error) => service.finish(call, Some(error)),
    }
    guard.is_finished = true;
    request.was_served = outcome.is_ok();
    outcome
}

/// Counts a call whose future is dropped because its client hung up.
struct HangUpGuard<'a> {
    service: &'a Service,
    call: &'a mut Call,
    is_finished: bool,
}

impl Drop for HangUpGuard<'_> {
    fn drop(&mut self) {
        if !self.is_finished {
            self.service.finish(self.call, Some(&Error::Cancelled));
        }
    }
}

impl<'a> Exchange<'a> {
    async fn begin(
        service: &'a Arc<Service>,
        call: &'a mut Call,
        request: &'a mut Request,
        endpoint: &mut impl Endpoint,
    ) -> Result<Self> {
        let signed_request = endpoint.read_signature(request).await?;
        let certificate = request.connection.certificate.as_ref();
        let credentials = Credentials {
            authorization: request.head.headers.get(AUTHORIZATION).map(|value| value.as_bytes()),
            signed_request,
            certificate,
            is_cross_origin: certificate.is_some() && is_cross_origin(&request.head),
        };
        let read_ahead_limit = request.connection.limit_read_ahead();
        let admitted = service.admit(call, credentials).await;
        drop(read_ahead_limit);
        // A token's refusals count against its own account, and not against anonymous callers.
        let token = call.principal.token().filter(|_| call.principal.require_active().is_ok());
        let account = request.connection.assign_account(token.map(|token| &token.account));
        let account = admitted.and(account)?;
        let body_memory = account.empty_reservation(Memory::Bodies);
        Ok(Self { service, call, request, account, body_memory })
    }

    pub(super) fn max_body_bytes(&self) -> usize {
        self.call.operation.max_body_bytes(self.service.max_message_bytes)
    }

    pub(super) async fn read_body(&mut self) -> Result<Bytes> {
        let limit = self.max_body_bytes();
        let body = read_body(&mut self.request.body, limit, &mut self.body_memory).await?;
        self.call.count_bytes(body.len());
        Ok(body)
    }
}

/// Current browsers send `Sec-Fetch-Site`, and older ones only `Origin`. Other clients send neither.
/// Only TLS has client certificates, so the server's own origin is an `https` one.
fn is_cross_origin(Parts { headers, uri, .. }: &Parts) -> bool {
    let own_host = match uri.authority() {
        Some(authority) => Some(authority.as_str().as_bytes()),
        None => headers.get(HOST).map(|host| host.as_bytes()),
    };
    let is_own = |origin: &[u8]| {
        origin
            .strip_prefix(b"https://")
            .zip(own_host)
            .is_some_and(|(host, own)| host.eq_ignore_ascii_case(own))
    };
    headers.get_all("sec-fetch-site").iter().any(|site| site != "same-origin" && site != "none")
        || headers.get_all(ORIGIN).iter().any(|origin| !is_own(origin.as_bytes()))
}
