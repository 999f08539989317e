//! Revoking a token, its descendants, or a login.

use std::{future::ready, sync::Arc};

use lattisign_proto::v1;

use super::call::Call;
use super::state::Service;
use super::transaction::{AuditNote, Change};
use crate::audit::Record;
use crate::auth::Token;
use crate::clock::unix_now;
use crate::error::{AuthFailure, Code, Error, Result};
use crate::model::TokenRecord;
use crate::replica::Consistency;
use crate::store::EditContext;

impl Service {
    pub(crate) async fn revoke_token(
        self: &Arc<Self>,
        call: &Call,
        v1::RevokeTokenRequest { name, descendants }: v1::RevokeTokenRequest,
    ) -> Result<v1::Token> {
        // A JWT does not own its token, which all the callers that match it share.
        let own = call.principal.token().filter(|_| call.principal.session().is_none());
        let token = match own.filter(|own| own.name == name) {
            Some(own) => own.clone(),
            None => self.managed_token(call, &name).await?,
        };
        let (service, change) = (self.clone(), Change::new(call, &name));
        // The task outlives a caller who hangs up, and who may have no token left to try again.
        let task = tokio::spawn(async move {
            let record = service.revoke(change.clone(), &token).await?;
            let revoked_descendants =
                if descendants { service.revoke_descendants(&change, &token).await? } else { 0 };
            Ok(v1::Token { revoked_descendants, ..record.describe(&name, unix_now()) })
        });
        task.await.map_err(Error::internal)?
    }

    /// Ends the caller's login if it has one, and otherwise its token.
    pub(crate) async fn revoke_caller(self: &Arc<Self>, call: &Call) -> Result<()> {
        let token = call.principal.token().ok_or(AuthFailure::TokenNeeded)?;
        let Some(session) = call.principal.session() else {
            return self.revoke(Change::new(call, &token.name), token).await.map(drop);
        };
        self.sessions.end(session)?;
        self.write_audit(&[Record { detail: "login", ..call.record(Code::Ok) }]).await
    }

    async fn revoke(self: &Arc<Self>, change: Change, token: &Token) -> Result<TokenRecord> {
        let id = token.id.clone();
        let revoke = move |old: Option<TokenRecord>, context: EditContext<'_>| {
            // The name may have gone to another token since the caller was authorized.
            let mut token =
                old.filter(|old| old.id(context.name) == id).ok_or(Error::TokenNotFound)?;
            token.revoked_at.get_or_insert(context.now);
            Ok((token, AuditNote::new(0, format!("id={id}"))))
        };
        self.transact(change, Box::new(revoke)).await
    }

    /// Each revocation brings memory up to date, so a later round finds what was made meanwhile.
    async fn revoke_descendants(self: &Arc<Self>, change: &Change, of: &Token) -> Result<u32> {
        let is_left = |token: &Token| token.descends_from(&of.id) && token.require_active().is_ok();
        let mut count = 0;
        loop {
            let left = self.replica.tokens.page("", usize::MAX, is_left);
            if left.is_empty() {
                return Ok(count);
            }
            for token in left {
                self.revoke(Change { name: token.name.clone(), ..change.clone() }, &token).await?;
                count += 1;
            }
        }
    }

    /// A caller may give the token itself in place of its name. So a name that is not known is never
    /// sent to the database, or put in an error or a log.
    async fn managed_token(&self, call: &Call, name: &str) -> Result<Arc<Token>> {
        let caller = self.token_admin(call).await?;
        let find = |_| {
            let found = self.replica.tokens.by_name(name).map(|(_, token)| token);
            ready(found.filter(|token| caller.manages(token)))
        };
        // Another replica may just have made the token, or given its name to a new one.
        let is_stale = |found: &Option<_>| found.is_none() || self.replica.is_shared();
        match self.replica.retry_after_sync(find, is_stale).await {
            (Some(token), _) => Ok(token),
            (None, Consistency::Confirmed) => Err(Error::TokenNotFound),
            (None, Consistency::Unconfirmed) => Err(Error::TokenNotFound.unconfirmed()),
        }
    }
}
