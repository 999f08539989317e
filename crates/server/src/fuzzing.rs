//! Private parsers, for the fuzzers of this repository. **Unstable**: all of it may change or go in
//! any release. Nothing here judges a result; the targets do.

use http::HeaderMap;
use lattisign_core::{Algorithm, PublicKey};

pub use crate::audit::fuzzing::{check_audit, write_audit};
use crate::auth::{Grant, SignedRequest};
use crate::error::Code;
use crate::formats::jwt::{self, Expectations, JwtError, Unverified};
use crate::formats::san::{self, San};
use crate::formats::x509::{Authority, Chain, Order, Profile, Request, Role, Serial};
pub use crate::local::fuzzing::{open_backup, seal_backup};
use crate::model::Certificates;
use crate::telemetry::Trace;

/// A token of ML-DSA-44 with an empty signature.
pub fn issue_jwt(claims: &str, ttl_seconds: u32, now: i64) -> Option<String> {
    let payload = jwt::payload(claims, ttl_seconds, now).ok()?;
    let mut token = jwt::signing_input(Algorithm::ML_DSA_44.name(), "kid", "", &payload).ok()?;
    jwt::append_part(&mut token, &[]);
    Some(token)
}

/// The claims of a token of ML-DSA-44, or why it is not valid, as if its signature were valid. `party` is the
/// issuer and the audience to expect.
pub fn judge_jwt(token: &str, party: Option<&str>, now: f64) -> Result<String, &'static str> {
    let party = party.map(String::from);
    let expected = Expectations { issuer: party.clone(), audience: party, leeway_seconds: 0 };
    let token = Unverified::parse(token, |alg| alg == Algorithm::ML_DSA_44.name())
        .map_err(JwtError::name)?;
    token.claims(&expected, now).map(String::from).map_err(JwtError::name)
}

/// A grant, spelled out from what was understood.
pub fn grant(text: &str) -> Option<String> {
    let (action, pattern) = match text.parse().ok()? {
        Grant::Admin => return Some("admin".into()),
        Grant::Key(action, name) => (action, name),
        Grant::Prefix(action, prefix) => (action, prefix + "*"),
    };
    Some(format!("{}:{pattern}", action.name()))
}

/// A token's `san`, as it is stored.
pub fn san(text: &str) -> Option<String> {
    text.parse().ok().as_ref().map(San::to_string)
}

/// The names in a client's certificate.
pub fn client_names(certificate: &[u8]) -> Option<Vec<String>> {
    Some(san::from_certificate(certificate).ok()?.iter().map(San::to_string).collect())
}

/// A certificate in PEM with an empty signature, or `None` if the names are refused.
///
/// # Panics
/// If the names are taken and then cannot be encoded.
pub fn certificate(key: &PublicKey, subject: &str, sans: &[String]) -> Option<String> {
    let draft = Profile::new("key", subject, sans, false)
        .and_then(|profile| profile.self_signed(key, 0, 60));
    let pem = draft.and_then(|draft| draft.into_pem(&[]));
    pem.inspect_err(|error| assert_ne!(error.code(), Code::Internal)).ok()
}

/// What an authority with this key and chain issues at the time 0, with an empty signature.
///
/// # Panics
/// If the input is taken and then cannot be encoded.
pub fn issue(
    key: &PublicKey,
    chain: &str,
    request: &str,
    constraints: &[String],
) -> Option<String> {
    let issued = || {
        let (chain, request) = (Chain::read(chain, key, true, 0)?, Request::read(request)?);
        let expires_at = chain.expires_at();
        let certificates = &Certificates { chain: chain.encoded, expires_at, ..Default::default() };
        let order = Order {
            role: if constraints.is_empty() { Role::Server } else { Role::Ca },
            ttl_seconds: 0,
            path_length: 0,
            permitted_names: constraints,
            excluded_names: &[],
        };
        let authority = Authority { name: "key", version: 1, key, certificates };
        authority.crl(0)?;
        authority.issue(&request, &order, 0)?.0.into_pem(&[])
    };
    issued().inspect_err(|error| assert_ne!(error.code(), Code::Internal)).ok()
}

/// A certificate's serial number, as it is stored.
pub fn serial(text: &str) -> Option<String> {
    Serial::parse(text).ok().map(|serial| serial.to_string())
}

/// The region of a request with AWS's Signature Version 4, if its headers are well formed.
pub fn signed_region(head: &http::request::Parts, now: i64) -> Option<String> {
    Some(SignedRequest::read(head, b"{}", now).ok()??.region)
}

/// The request id and the `traceparent` that would be logged.
pub fn trace(headers: &HeaderMap) -> [Option<String>; 2] {
    let trace = Trace::of(headers);
    [trace.request_id(), trace.traceparent()].map(|id| id.map(String::from))
}
