//! What clients ask before they sign: whether the server is up, and whether their token is good.

use http::{HeaderMap, StatusCode, header::AUTHORIZATION};
use serde::Deserialize;
use serde_json::json;

use super::reply::{Reply, bare, errors, timestamp};
use crate::api::state::ApiState;
use crate::clock::unix_now;
use crate::error::Result;
use crate::net::Response;
use crate::service::{Call, Service};

pub(super) const BEARER: &str = "Bearer ";

/// A probe. Like `/readyz`, it needs no token and has no rate limit.
#[derive(Clone, Copy)]
pub(super) enum Status {
    Health,
    Seal,
    Init,
    Leader,
}

/// The statuses that a health check asks for. Its other parameters are for states, such as
/// standing by, that no replica is ever in.
#[derive(Deserialize)]
struct HealthCodes {
    activecode: Option<u16>,
    sealedcode: Option<u16>,
}

impl Status {
    pub(super) fn named(name: &str) -> Option<Self> {
        match name {
            "health" => Some(Self::Health),
            "seal-status" => Some(Self::Seal),
            "init" => Some(Self::Init),
            "leader" => Some(Self::Leader),
            _ => None,
        }
    }

    pub(super) fn respond(self, state: &ApiState, query: &str) -> Response {
        // To a client, a server that cannot sign is a sealed one.
        let (sealed, version) = (state.readiness().is_err(), env!("CARGO_PKG_VERSION"));
        let body = match self {
            Self::Health => json!({
                "initialized": true, "sealed": sealed, "standby": false,
                "performance_standby": false, "server_time_utc": unix_now(), "version": version,
            }),
            Self::Seal => json!({
                "type": "shamir", "initialized": true, "sealed": sealed, "t": 1, "n": 1,
                "progress": 0, "nonce": "", "version": version,
            }),
            Self::Init => json!({"initialized": true}),
            Self::Leader => json!({"ha_enabled": false, "is_self": false, "leader_address": ""}),
        };
        let status = match self {
            Self::Health => health_status(query, sealed),
            _ => Some(StatusCode::OK),
        };
        let bad_code = "`activecode` and `sealedcode` must be HTTP statuses from 200 to 599";
        status.map_or_else(
            || errors(StatusCode::BAD_REQUEST, &[bad_code]),
            |status| bare(status, &body),
        )
    }
}

fn health_status(query: &str, sealed: bool) -> Option<StatusCode> {
    let HealthCodes { activecode, sealedcode } = serde_urlencoded::from_str(query).ok()?;
    let code = if sealed { sealedcode.unwrap_or(503) } else { activecode.unwrap_or(200) };
    StatusCode::from_u16(code).ok().filter(|_| (200..600).contains(&code))
}

pub(super) fn look_up_token(service: &Service, call: &Call, headers: &HeaderMap) -> Result<Reply> {
    let token = service.describe_own_token(call)?;
    // `vault login` saves the text that it finds here, which is the caller's own.
    let text =
        headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.get(BEARER.len()..));
    let end = Some(token.expires_at).filter(|end| *end != 0);
    let data = json!({
        "id": text.unwrap_or_default().trim(),
        "accessor": token.name,
        "display_name": token.name,
        "policies": token.grants,
        "type": "service",
        "meta": null,
        "num_uses": 0,
        "orphan": true,
        "renewable": false,
        "creation_time": token.created_at,
        "creation_ttl": end.map_or(0, |end| end - token.created_at),
        "issue_time": timestamp(token.created_at),
        "expire_time": end.map(timestamp),
        // 0 would mean that it never expires.
        "ttl": end.map_or(0, |end| (end - unix_now()).max(1)),
    });
    Ok(Reply::new(data, 0))
}
