//! The look-ups of the request path: from credentials to a principal (step 3), and from a key's name
//! to the key, if the caller is authorized (step 5).

use std::{future::ready, sync::Arc};

use super::call::Call;
use super::key_request::{error_may_be_stale, missing_key};
use super::state::Service;
use crate::auth::{Action, Credentials, Directory, Principal};
use crate::error::{AuthFailure, Error, Result};
use crate::keyring::{Key, Version};
use crate::model::Purpose;
use crate::oidc::OutsideJwt;
use crate::replica::{Consistency, Recheck};

impl Service {
    /// Returns `None` for an anonymous caller.
    pub(super) async fn identify(&self, credentials: Credentials<'_>) -> Result<Option<Principal>> {
        let (tokens, store) = (&self.replica.tokens, &self.replica.store);
        let directory = Directory { tokens, sessions: &self.sessions, store };
        let identify = || self.require_trusted_issuer(credentials.identify(directory)?);
        let found = identify();
        if !credentials.may_match_a_new_token(&found) {
            return found;
        }
        // The rare paths are boxed, so that they do not enlarge every call's future.
        if let Some(jwt) = credentials.bearer_token().filter(|text| OutsideJwt::is_likely(text))
            && !self.issuers.is_empty()
        {
            return Box::pin(self.identify_jwt(jwt)).await.map(Some);
        }
        // Another replica or a local command may just have made the token.
        let recheck = |found: &_| self.recheck_if(credentials.may_match_a_new_token(found));
        Box::pin(self.replica.retry_after_sync(|_| ready(identify()), recheck)).await.0
    }

    /// A login outlasts a restart, which may have taken its issuer out of the settings.
    fn require_trusted_issuer(&self, principal: Option<Principal>) -> Result<Option<Principal>> {
        let binding = principal.as_ref().and_then(|caller| caller.token()?.record.binding());
        if binding.is_some_and(|binding| !self.issuers.trusts(&binding.issuer)) {
            return Err(AuthFailure::Jwt("its issuer is no longer an --oidc-issuer").into());
        }
        Ok(principal)
    }

    /// Anyone can send unknown credentials, so most wait for a regular poll and do not force one.
    pub(super) fn recheck_if(&self, is_unknown: bool) -> Recheck {
        match is_unknown {
            false => Recheck::No,
            true if self.rates.may_force_poll() => Recheck::Now,
            true => Recheck::AfterNextPoll,
        }
    }

    /// This is the only way from a name to a key, so no call can forget to authorize.
    pub(super) fn resolve(
        &self,
        principal: &Principal,
        action: Action,
        name: &str,
    ) -> Result<Arc<Key>> {
        if name.is_empty() {
            return Err(missing_key());
        }
        let key = self.replica.keys.get(name).filter(|key| key.record.purpose != Purpose::Wrapping);
        if !(action.is_public() && key.as_ref().is_some_and(|key| key.record.published)) {
            principal.authorize(action, name)?;
        }
        let key =
            self.with_due_version(key.ok_or_else(|| Error::KeyNotFound { key: name.into() })?);
        if key.versions.is_empty() && matches!(action, Action::Sign | Action::Verify) {
            return Err(key.why_unusable());
        }
        Ok(key)
    }

    /// All of step 5, for a call that gives the pool no work: it also retries, and audits a denial.
    pub(super) async fn find_key(
        &self,
        call: &Call,
        action: Action,
        name: &str,
    ) -> Result<Arc<Key>> {
        let resolve = |_| ready(self.resolve(&call.principal, action, name));
        let is_stale = |found: &Result<_>| {
            self.replica.is_shared()
                && found.as_ref().is_err_and(|error| error_may_be_stale(error, action))
        };
        let found = match self.replica.retry_after_sync(resolve, is_stale).await {
            (found, Consistency::Confirmed) => found,
            (found, Consistency::Unconfirmed) => found.map_err(Error::unconfirmed),
        };
        self.audit_if_denied(call, name, found).await
    }

    /// Step 5 for a change, which reads its record from the store and not from memory.
    pub(super) async fn authorize(&self, call: &Call, action: Action, key: &str) -> Result<()> {
        self.audit_if_denied(call, key, call.principal.authorize(action, key)).await
    }

    /// Finds a version of a key that must have this purpose. The version's algorithm must be enabled.
    pub(super) fn version_for(
        &self,
        purpose: Purpose,
        key: &Key,
        find: impl FnOnce(&Key) -> Result<&Arc<Version>>,
    ) -> Result<Arc<Version>> {
        key.record.purpose.require(purpose, &key.name)?;
        let version = find(key)?;
        self.algorithms.require(version.algorithm()).map(|()| version.clone())
    }

    /// Activates a version whose time has come. It reads the clock only if one is waiting.
    pub(super) fn with_due_version(&self, key: Arc<Key>) -> Arc<Key> {
        match key.next_activation.map(|at| (at, self.replica.activation_time())) {
            Some((at, now)) if at <= now => self.replica.keys.activate(&key, now),
            _ => key,
        }
    }
}
