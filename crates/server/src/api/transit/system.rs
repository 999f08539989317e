//! What clients ask before they sign: whether the server is up, and whether their token is good.

use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::reply::{Reply, bare, errors, timestamp};
use crate::api::state::ApiState;
use crate::clock::unix_now;
use crate::error::Result;
use crate::net::Response;
use crate::service::{Call, Service};

pub(super) const BEARER: &str = "Bearer ";

/// Clients choose what to send by the version, and 1.19 is the first Vault with ML-DSA.
const VERSION: &str = concat!("1.19.0+lattisign.", env!("CARGO_PKG_VERSION"));
/// Vault Agent and Proxy read their token's file again before this many seconds have passed.
const AUTO_AUTH_TTL: i64 = 300;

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
        let sealed = state.readiness().is_err();
        // Typed clients fail if one of Vault's fields is missing.
        let body = match self {
            Self::Health => json!({
                "initialized": true, "sealed": sealed, "standby": false,
                "performance_standby": false, "server_time_utc": unix_now(), "version": VERSION,
                "replication_performance_mode": "disabled", "replication_dr_mode": "disabled",
                "replication_primary_canary_age_ms": 0, "echo_duration_ms": 0, "clock_skew_ms": 0,
                "enterprise": false, "cluster_name": "lattisign", "cluster_id": "lattisign",
            }),
            Self::Seal => json!({
                "type": "shamir", "initialized": true, "sealed": sealed, "t": 1, "n": 1,
                "progress": 0, "nonce": "", "version": VERSION, "build_date": "",
                "migration": false, "recovery_seal": false, "storage_type": "lattisign",
                "cluster_name": "lattisign", "cluster_id": "lattisign",
            }),
            Self::Init => json!({"initialized": true}),
            Self::Leader => json!({
                "ha_enabled": false, "is_self": false, "active_time": "0001-01-01T00:00:00Z",
                "leader_address": "", "leader_cluster_address": "", "performance_standby": false,
                "performance_standby_last_remote_wal": 0,
            }),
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
    let token = service.describe_caller(call)?;
    // `vault login` saves the text that it finds here, which is the caller's own.
    let text =
        headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.get(BEARER.len()..));
    let end = Some(token.expires_at).filter(|end| *end != 0);
    // To everyone else 0 means that it never expires. Vault Agent and Proxy believe that only of
    // the policy `root`, and would log in again every second.
    let agent = headers.get(USER_AGENT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let endless = if agent.contains("Auto-Auth") { AUTO_AUTH_TTL } else { 0 };
    let lifetime = end.map_or(0, |end| end - token.created_at);
    let data = json!({
        "id": text.unwrap_or_default().trim(),
        "accessor": token.name,
        "display_name": token.name,
        "policies": token.grants,
        "type": "service",
        "path": "auth/token/create",
        "entity_id": "",
        "meta": null,
        "num_uses": 0,
        "orphan": true,
        "renewable": false,
        "creation_time": token.created_at,
        "creation_ttl": lifetime,
        "explicit_max_ttl": lifetime,
        "issue_time": timestamp(token.created_at),
        "expire_time": end.map(timestamp),
        "ttl": end.map_or(endless, |end| (end - unix_now()).max(1)),
    });
    Ok(Reply::new(data, 0))
}
