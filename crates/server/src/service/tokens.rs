//! Creating, listing and revoking tokens.

use std::sync::Arc;

use lattisign_proto::v1;

use super::change::{Change, Moment, Note};
use super::page::{Page, check_name};
use super::wiped::Wiped;
use super::{Call, Service};
use crate::access::{Action, Grant};
use crate::clock::unix_now;
use crate::error::{Code, Error, Result};
use crate::store::{Credential, TokenRecord, generate_token};
use crate::tls::San;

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
        let (text, credential, of_whom) = match san.as_str() {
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
        // A long detail is cut, so what matters most stands first.
        let (admin, list) = (grants.iter().any(|grant| grant == "admin"), grants.join(","));
        let detail = format!("admin={admin} {of_whom}ttl_seconds={ttl_seconds} grants={list}");
        let service = self.clone();
        let create = move |old: Option<TokenRecord>, Moment { name, now, .. }: Moment<'_>| {
            if let Credential::San(san) = &credential {
                service.require_unmapped(san, now)?;
            }
            if old.is_some_and(|old| old.is_active(now)) {
                let message = format!("a token named `{name}` is active; revoke it first");
                return Err(Error::new(Code::AlreadyExists, message));
            }
            let token = TokenRecord {
                credential,
                grants,
                rate,
                created_at: now,
                // Rounded up, so that it lasts no less than was asked.
                expires_at: (ttl_seconds > 0).then(|| now + 1 + i64::from(ttl_seconds)),
                revoked_at: None,
            };
            Ok((token, Note { version: 0, detail }))
        };
        let created = self.change(Change::new(call, &name), create).await?;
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
        self.catch_up_if_shared().await;
        let (mut tokens, now) = (self.replica.tokens.page(&page.after, page.size + 1), unix_now());
        Ok(v1::ListTokensResponse {
            next_page_token: page.cut(&mut tokens, |token| &token.name),
            tokens: tokens.iter().map(|token| token.record.describe(&token.name, now)).collect(),
        })
    }

    pub(crate) async fn revoke_token(
        self: &Arc<Self>,
        call: &Call,
        v1::RevokeTokenRequest { name }: v1::RevokeTokenRequest,
    ) -> Result<v1::Token> {
        self.authorize(call, Action::Administer, "").await?;
        // It may be the token itself, given in place of its name. So a name that is not known is
        // neither quoted nor sent to the database.
        let missing = || Error::new(Code::NotFound, "no token has that name");
        let unknown = || self.replica.tokens.revision_of(&name).is_none();
        if unknown() {
            match (self.replica.catch_up().await, unknown()) {
                (true, true) => return Err(missing()),
                (false, true) => return Err(missing().unconfirmed()),
                (_, false) => {}
            }
        }
        let revoke = move |old: Option<TokenRecord>, at: Moment<'_>| {
            let mut token = old.ok_or_else(missing)?;
            token.revoked_at.get_or_insert(at.now);
            Ok((token, Note::default()))
        };
        Ok(self.change(Change::new(call, &name), revoke).await?.describe(&name, unix_now()))
    }

    /// Call it within the change, or two could pass at once.
    fn require_unmapped(&self, san: &str, now: i64) -> Result<()> {
        match self.replica.tokens.by_sans(&[san.into()]) {
            Some(token) if token.record.is_active(now) => Err(Error::new(
                Code::AlreadyExists,
                format!("the token `{}` is active for this `san`; revoke it first", token.name),
            )),
            _ => Ok(()),
        }
    }
}
