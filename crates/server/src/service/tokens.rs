//! Creating and describing tokens.

use std::sync::Arc;

use lattisign_proto::v1;
use zeroize::Zeroizing;

use super::call::Call;
use super::page::Page;
use super::state::Service;
use super::transaction::{AuditNote, Change};
use super::wiped::{HoldsSecret, Wiped};
use crate::auth::{Action, Token};
use crate::clock::unix_now;
use crate::error::{AuthFailure, Error, Result};
use crate::formats::san::San;
use crate::model::{AccessKey, Credential, TokenRecord, check_name};
use crate::pool::Cost;
use crate::store::{DataKey, EditContext, generate_token};

/// Every request goes through its token's grants one by one.
const MAX_GRANTS: usize = 256;

impl Service {
    pub(crate) async fn create_token(
        self: &Arc<Self>,
        call: &Call,
        request: v1::CreateTokenRequest,
    ) -> Result<Wiped<v1::CreateTokenResponse>> {
        let v1::CreateTokenRequest { name, grants, ttl_seconds, rate, san, oidc, max_keys, aws } =
            request;
        let maker = self.token_admin(call).await?.clone();
        check_name(&name)?;
        if !(1..=MAX_GRANTS).contains(&grants.len()) {
            let message = format!("`grants` needs 1 to {MAX_GRANTS}, such as `sign:release-*`");
            return Err(Error::invalid(message));
        }
        let unlocked = self.replica.store.unlocked();
        let (text, credential) = self.new_credential(&unlocked.data_key, &san, oidc, aws)?;
        let (detail, now) = (describe_new(&credential, &grants, ttl_seconds), unix_now());
        let wanted = TokenRecord {
            rate,
            max_keys,
            // The expiry is rounded up, so that the token lasts at least as long as was asked.
            expires_at: (ttl_seconds > 0).then(|| now + 1 + i64::from(ttl_seconds)),
            ..TokenRecord::new(credential, grants, now)
        };
        let made = maker.make(&Token::new(&name, wanted)?, self.rates.default_token_rate());
        let mut token = self.audit_if_denied(call, "", made).await?;
        let service = self.clone();
        let create =
            move |old: Option<TokenRecord>,
                  EditContext { name, now, data_key }: EditContext<'_>| {
                // Otherwise a token could be made just after its maker's descendants were revoked.
                maker.require_active()?;
                // The master key may have been rotated since the secret was sealed.
                token.reseal(name, &unlocked.data_key, data_key)?;
                service.claim_credential(&maker, &mut token.credential, now)?;
                if old.as_ref().is_some_and(|old| old.is_active(now)) {
                    return Err(Error::TokenExists { name: name.into() });
                }
                // The time is part of the id, which must differ from that of the name's last token.
                token.created_at = old.map_or(0, |old| old.created_at + 1).max(token.created_at);
                let detail = format!("id={} {detail}", token.id(name));
                Ok((token, AuditNote::new(0, detail)))
            };
        let created = self.transact(Change::new(call, &name), Box::new(create)).await?;
        let expires_at = created.expires_at.unwrap_or(0);
        let mut reply = Wiped(v1::CreateTokenResponse { name, expires_at, ..Default::default() });
        reply.0.access_key_id.extend(created.access_key().map(|key| key.id.as_str()));
        reply.0.secret().push_str(&text);
        Ok(reply)
    }

    pub(crate) async fn list_tokens(
        &self,
        call: &Call,
        request: v1::ListTokensRequest,
    ) -> Result<v1::ListTokensResponse> {
        let caller = self.token_admin(call).await?.clone();
        let page = Page::new(request.page_size, &request.page_token)?;
        self.replica.sync_if_shared().await;
        let (replica, now) = (self.replica.clone(), unix_now());
        let count = replica.tokens.count();
        let micros = count * (1 + caller.record.grants.len()) / 10 + 10 * count.min(page.size);
        self.offload(call, Cost::new(micros, 0), move || {
            let mut tokens =
                replica.tokens.page(&page.after, page.size + 1, |token| caller.manages(token));
            let describe = |token: &Arc<Token>| token.record.describe(&token.name, now);
            v1::ListTokensResponse {
                next_page_token: page.cut(&mut tokens, |token| &token.name),
                tokens: tokens.iter().map(describe).collect(),
            }
        })
        .await
    }

    pub(crate) async fn who_am_i(&self, call: &Call, _: v1::WhoAmIRequest) -> Result<v1::Token> {
        self.describe_caller(call)
    }

    /// The expiry is the earlier of the token's and that of the caller's JWT or login.
    pub(crate) fn describe_caller(&self, call: &Call) -> Result<v1::Token> {
        let token = call.principal.token().ok_or(AuthFailure::TokenNeeded)?;
        let ends = [token.record.expires_at, call.principal.session().map(|its| its.expires_at)];
        Ok(v1::Token {
            subject: call.principal.subject().into(),
            expires_at: ends.into_iter().flatten().min().unwrap_or(0),
            ..token.record.describe(&token.name, unix_now())
        })
    }

    /// The caller's token, if that may manage any tokens.
    pub(super) async fn token_admin<'a>(&self, call: &'a Call) -> Result<&'a Arc<Token>> {
        let allowed = call.principal.authorize_on_any_key(Action::Administer);
        self.audit_if_denied(call, "", allowed).await?;
        call.principal.token().ok_or(AuthFailure::TokenNeeded.into())
    }

    /// Returns the text of a bearer token or the secret of an access key. The others have none.
    fn new_credential(
        &self,
        data_key: &DataKey,
        san: &str,
        oidc: Option<v1::OidcBinding>,
        aws: bool,
    ) -> Result<(Zeroizing<String>, Credential)> {
        let credential = match (san, oidc, aws) {
            ("", None, true) => {
                let (key, secret) = AccessKey::generate(data_key)?;
                return Ok((secret, Credential::Aws(key)));
            }
            ("", None, false) => {
                let text = generate_token()?;
                let hash = data_key.tokens.hash(text.as_bytes());
                return Ok((text, Credential::Hash(hash.into())));
            }
            ("", Some(oidc), false) => Credential::Oidc(self.new_binding(oidc)?.into()),
            (san, None, false) => Credential::San(san.parse::<San>()?.to_string()),
            _ => return Err(Error::invalid("give at most one of `san`, `oidc` and `aws`")),
        };
        Ok((Zeroizing::default(), credential))
    }

    /// Call this inside the transaction, where memory has every token.
    fn claim_credential(&self, maker: &Token, credential: &mut Credential, now: i64) -> Result<()> {
        let tokens = &self.replica.tokens;
        match credential {
            Credential::Hash(_) | Credential::Aws(_) => {}
            Credential::San(san) => {
                let holder = tokens.by_sans(std::slice::from_ref(san));
                match holder.filter(|token| token.record.is_active(now)) {
                    Some(token) if maker.manages(&token) => {
                        return Err(Error::SanInUse { token: token.name.clone() });
                    }
                    Some(_) => return Err(Error::SanInUseElsewhere),
                    None => {}
                }
            }
            Credential::Oidc(binding) => {
                let others = tokens.by_issuer(&binding.issuer);
                let orders = others.iter().filter_map(|token| Some(token.record.binding()?.order));
                binding.order = orders.max().unwrap_or(0) + 1;
            }
        }
        Ok(())
    }
}

/// The audit log cuts a long detail, so the most important facts come first.
fn describe_new(credential: &Credential, grants: &[String], ttl_seconds: u32) -> String {
    let bound_to = match credential {
        Credential::Hash(_) => String::new(),
        Credential::Aws(key) => format!("access_key_id={} ", key.id),
        Credential::San(san) => format!("san={san} "),
        Credential::Oidc(binding) => {
            let v1::OidcBinding { issuer, audience, claims } = binding.describe();
            format!("issuer={issuer} claims={claims} audience={audience:?} ")
        }
    };
    let (admin, list) = (grants.iter().any(|grant| grant == "admin"), grants.join(","));
    format!("admin={admin} {bound_to}ttl_seconds={ttl_seconds} grants={list}")
}
