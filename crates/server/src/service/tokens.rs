//! Creating, listing and revoking tokens.

use std::{future::ready, sync::Arc};

use lattisign_proto::v1;

use super::call::Call;
use super::page::Page;
use super::state::Service;
use super::transaction::{AuditNote, Change};
use super::wiped::Wiped;
use crate::auth::{Action, Grant};
use crate::clock::unix_now;
use crate::error::{Error, Result};
use crate::formats::san::San;
use crate::model::{Credential, TokenRecord, check_name};
use crate::pool::Cost;
use crate::replica::Consistency;
use crate::store::EditContext;
use crate::store::generate_token;

/// Every request goes through its token's grants one by one.
const MAX_GRANTS: usize = 256;

impl Service {
    pub(crate) async fn create_token(
        self: &Arc<Self>,
        call: &Call,
        request: v1::CreateTokenRequest,
    ) -> Result<Wiped<v1::CreateTokenResponse>> {
        let v1::CreateTokenRequest { name, grants, ttl_seconds, rate, san } = request;
        self.authorize(call, Action::Administer, "").await?;
        check_name(&name)?;
        if !(1..=MAX_GRANTS).contains(&grants.len()) {
            let message = format!("`grants` needs 1 to {MAX_GRANTS}, such as `sign:release-*`");
            return Err(Error::invalid(message));
        }
        grants.iter().try_for_each(|grant| grant.parse::<Grant>().map(drop))?;
        let (text, credential, san_detail) = match san.as_str() {
            "" => {
                let text = generate_token()?;
                let hash = self.replica.store.unlocked().data_key.tokens.hash(text.as_bytes());
                (text, Credential::Hash(hash.into()), String::new())
            }
            san => {
                let san = san.parse::<San>()?.to_string();
                (String::new().into(), Credential::San(san.clone()), format!("san={san} "))
            }
        };
        // The audit log cuts a long detail, so the most important facts come first.
        let (admin, list) = (grants.iter().any(|grant| grant == "admin"), grants.join(","));
        let detail = format!("admin={admin} {san_detail}ttl_seconds={ttl_seconds} grants={list}");
        let service = self.clone();
        let create = move |old: Option<TokenRecord>,
                           EditContext { name, now, .. }: EditContext<'_>| {
            if let Credential::San(san) = &credential {
                service.require_unmapped(san, now)?;
            }
            if old.is_some_and(|old| old.is_active(now)) {
                return Err(Error::TokenExists { name: name.into() });
            }
            let token = TokenRecord {
                credential,
                grants,
                rate,
                created_at: now,
                // The expiry is rounded up, so that the token lasts at least as long as was asked.
                expires_at: (ttl_seconds > 0).then(|| now + 1 + i64::from(ttl_seconds)),
                revoked_at: None,
            };
            Ok((token, AuditNote { version: 0, detail }))
        };
        let created = self.transact(Change::new(call, &name), Box::new(create)).await?;
        let expires_at = created.expires_at.unwrap_or(0);
        Ok(Wiped(v1::CreateTokenResponse { token: text.to_string(), name, expires_at }))
    }

    pub(crate) async fn list_tokens(
        &self,
        call: &Call,
        request: v1::ListTokensRequest,
    ) -> Result<v1::ListTokensResponse> {
        self.authorize(call, Action::Administer, "").await?;
        let page = Page::new(request.page_size, &request.page_token)?;
        self.replica.sync_if_shared().await;
        let (mut tokens, now) = (self.replica.tokens.page(&page.after, page.size + 1), unix_now());
        let grants: usize = tokens.iter().map(|token| token.record.grants.len()).sum();
        self.offload(call, Cost::new(grants / 4, 0), move || v1::ListTokensResponse {
            next_page_token: page.cut(&mut tokens, |token| &token.name),
            tokens: tokens.iter().map(|token| token.record.describe(&token.name, now)).collect(),
        })
        .await
    }

    pub(crate) async fn revoke_token(
        self: &Arc<Self>,
        call: &Call,
        v1::RevokeTokenRequest { name }: v1::RevokeTokenRequest,
    ) -> Result<v1::Token> {
        self.authorize(call, Action::Administer, "").await?;
        // A caller may give the token itself in place of its name. So a name that is not known is
        // never sent to the database.
        let is_known = |_| ready(self.replica.tokens.by_name(&name).is_some());
        match self.replica.retry_after_sync(is_known, |is_known| !is_known).await {
            (true, _) => {}
            (false, Consistency::Confirmed) => return Err(Error::TokenNotFound),
            (false, Consistency::Unconfirmed) => return Err(Error::TokenNotFound.unconfirmed()),
        }
        let revoke = move |old: Option<TokenRecord>, context: EditContext<'_>| {
            let mut token = old.ok_or(Error::TokenNotFound)?;
            token.revoked_at.get_or_insert(context.now);
            Ok((token, AuditNote::default()))
        };
        Ok(self
            .transact(Change::new(call, &name), Box::new(revoke))
            .await?
            .describe(&name, unix_now()))
    }

    /// Call this inside the transaction. Otherwise two requests could both pass it.
    fn require_unmapped(&self, san: &str, now: i64) -> Result<()> {
        match self.replica.tokens.by_sans(&[san.into()]) {
            Some(token) if token.record.is_active(now) => {
                Err(Error::SanInUse { token: token.name.clone() })
            }
            _ => Ok(()),
        }
    }
}
