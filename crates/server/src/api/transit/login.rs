//! Vault's `jwt` and `kubernetes` logins.

use bytes::Bytes;
use http::StatusCode;
use serde::Deserialize;
use serde_json::json;
use zeroize::Zeroizing;

use super::fields::decode;
use super::reply::{bare, envelope};
use crate::api::exchange::Exchange;
use crate::clock::unix_now;
use crate::error::{Error, Result};
use crate::net::Response;

#[derive(Deserialize)]
struct Fields {
    role: Option<String>,
    jwt: Option<Zeroizing<String>>,
}

pub(super) async fn answer(exchange: &mut Exchange<'_>, body: Bytes) -> Result<Response> {
    let Fields { role, jwt } = decode(exchange, body).await?;
    let role = role.filter(|role| !role.is_empty()).ok_or(Error::invalid("missing role"))?;
    let jwt = jwt.filter(|jwt| !jwt.is_empty()).ok_or(Error::invalid("missing jwt"))?;
    let login = exchange.service.log_in(exchange.call, &role, &jwt).await?;
    let mut reply = envelope(exchange, Vec::new());
    reply["auth"] = json!({
        "client_token": login.text.as_str(),
        "accessor": role,
        "policies": login.token.grants,
        "token_policies": login.token.grants,
        "metadata": {"role": role, "subject": login.token.subject},
        "lease_duration": (login.token.expires_at - unix_now()).max(1),
        "renewable": false,
        "entity_id": "",
        "token_type": "service",
        "orphan": true,
        "mfa_requirement": null,
        "num_uses": 0,
    });
    Ok(bare(StatusCode::OK, &reply))
}
