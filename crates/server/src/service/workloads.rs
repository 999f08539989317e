//! Callers who come with an outside issuer's JWT, as their bearer token or at Vault's logins.

use std::{future::ready, io, sync::Arc};

use lattisign_proto::v1;
use serde_json::Value;
use zeroize::Zeroizing;

use super::call::Call;
use super::state::Service;
use crate::auth::{Identity, Principal, Session, Sessions, Token};
use crate::background::Background;
use crate::error::{AuthFailure, Code, Error, Result};
use crate::formats::jwt::parse_claims;
use crate::model::Binding;
use crate::oidc::OutsideJwt;
use crate::pool::Cost;

/// The check of one signature with a key that is not precomputed.
const CHECK_MICROS: usize = 500;
/// A JWT that is too long for a header is refused at a login too.
const MAX_JWT_BYTES: usize = 16 << 10;

/// What Vault's clients learn from a login.
pub(crate) struct NewLogin {
    pub(crate) text: Zeroizing<String>,
    pub(crate) token: v1::Token,
}

impl Service {
    /// A name server or an issuer that hangs then blocks only this thread.
    pub(crate) fn start_following_issuers(self: &Arc<Self>) -> Option<io::Result<Background>> {
        let service = self.clone();
        let follow = async move || service.issuers.follow(|| service.sessions.forget_jwts()).await;
        (!self.issuers.is_empty()).then(|| Background::start("issuers", follow))
    }

    /// Step 3 for a JWT that this process has not checked yet.
    pub(super) async fn identify_jwt(&self, text: &[u8]) -> Result<Principal> {
        let identity = self.check_jwt(text, None).await?;
        self.sessions.remember(&self.replica.tokens, text, identity.clone());
        Ok(identity.into())
    }

    /// Trades a JWT for a login as `role`, and makes that the call's principal.
    pub(crate) async fn log_in(&self, call: &mut Call, role: &str, jwt: &str) -> Result<NewLogin> {
        let identity = self.check_jwt(jwt.trim().as_bytes(), Some(role)).await?;
        call.principal = identity.clone().into();
        self.take_request(call)?;
        let key = self.replica.store.unlocked();
        let (text, expires_at) = Sessions::log_in(&identity, &key.data_key)?;
        self.write_audit(&[call.record(Code::Ok)]).await?;
        Ok(NewLogin { text, token: v1::Token { expires_at, ..self.describe_caller(call)? } })
    }

    pub(super) fn new_binding(&self, wanted: v1::OidcBinding) -> Result<Binding> {
        let v1::OidcBinding { issuer, audience, claims } = wanted;
        if !self.issuers.trusts(&issuer) {
            return Err(Error::Precondition(format!(
                "the issuer `{issuer:.200}` is not one of the server's --oidc-issuer"
            )));
        }
        let claims = parse_claims(if claims.is_empty() { "{}" } else { &claims })
            .map_err(|why| Error::invalid(format!("bad `oidc.claims`: {why}")))?;
        Binding::new(issuer, audience, claims)
    }

    /// Finds the token that a JWT stands for. With a `role`, only the token of that name counts.
    async fn check_jwt(&self, text: &[u8], role: Option<&str>) -> Result<Identity> {
        if text.len() > MAX_JWT_BYTES {
            return Err(AuthFailure::Jwt("it is over 16 KiB").into());
        }
        let jwt = OutsideJwt::parse(text)?;
        let (keys, backend) = (self.issuers.keys_for(&jwt).await?, self.pool.engine.backend);
        // The caller is not known yet, so the work is in the share of anonymous callers.
        let verify = move || jwt.verify(&keys, backend);
        let cost = Cost::new(CHECK_MICROS, text.len());
        let claims = self.pool.offload(Principal::ANONYMOUS_ID, &None, cost, verify).await??;

        // Another replica may just have made the token.
        let find = |_| ready(self.token_for(&claims, role));
        let recheck = |found: &Option<Arc<Token>>| {
            self.recheck_if(found.as_ref().is_none_or(|token| token.require_active().is_err()))
        };
        let token = self.replica.retry_after_sync(find, recheck).await.0;
        let token = token.ok_or(AuthFailure::Jwt(match role {
            Some(_) => "there is no such role, or its audience or claims do not match",
            None => "no token's audience and claims match it",
        }))?;
        let expires_at = claims["exp"].as_f64().unwrap_or_default() as i64;
        let subject = claims["sub"].as_str().unwrap_or_default();
        Ok((token, Arc::new(Session::of_jwt(subject, expires_at))))
    }

    /// The oldest active token that matches. Failing that, an ended one tells the caller why not.
    fn token_for(&self, claims: &Value, role: Option<&str>) -> Option<Arc<Token>> {
        let bound = self.replica.tokens.by_issuer(claims["iss"].as_str()?).into_iter();
        let named = bound.filter(|token| role.is_none_or(|role| token.name == role));
        let ranked = named.filter_map(|token| {
            let order = token.record.binding().filter(|binding| binding.matches(claims))?.order;
            Some(((token.require_active().is_err(), order), token))
        });
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, token)| token)
    }
}
