//! The calls that only Vault's clients make.

use std::sync::Arc;

use lattisign_core::Algorithm;
use lattisign_proto::{MAX_BATCH_ITEMS, v1};

use super::batch::{Places, check_batch_len};
use super::change::{Change, Moment, Note};
use super::doubts::rotation_unknown;
use super::{Call, Guarded, Reply, Service};
use crate::access::{Action, Caller};
use crate::clock::unix_now;
use crate::error::{Code, Error, Result};
use crate::keyring::Key;
use crate::operation::Operation;
use crate::pool::Errand;
use crate::store::{KeyRecord, State};

/// So few that a key with a long history takes no more of the queue than a small batch.
const PUBLIC_KEYS_AT_ONCE: usize = 8;

/// Settings to change together. Those left out stay as they are.
pub(crate) struct KeySettings {
    pub(crate) oldest_verifying: Option<u32>,
    pub(crate) oldest_signing: Option<u32>,
    pub(crate) deletion_allowed: Option<bool>,
    /// It may only repeat what the key was created with.
    pub(crate) exportable: Option<bool>,
    pub(crate) rotation_period_seconds: Option<u32>,
}

/// A key at one moment, with what Vault's clients are told beyond its description.
pub(crate) struct Overview {
    pub(crate) description: v1::Key,
    pub(crate) algorithm: Algorithm,
    pub(crate) oldest_kept: u32,
    pub(crate) oldest_verifying: u32,
    pub(crate) deletion_allowed: bool,
    pub(crate) imported: bool,
    /// It is destroyed, or waiting to be.
    pub(crate) is_deleted: bool,
    /// Why it cannot be used, unless it is enabled.
    pub(crate) obstacle: Option<String>,
    pub(crate) usable_versions: usize,
    pub(crate) next_activation: Option<i64>,
    key: Arc<Key>,
}

impl Service {
    /// The description of the caller's own token.
    pub(crate) fn own_token(&self, call: &Call) -> Result<v1::Token> {
        match &call.caller {
            Caller::Token(token) => Ok(token.record.describe(&token.name, unix_now())),
            Caller::Anonymous(_) => Err(Error::internal("the gate let in a caller with no token")),
        }
    }

    /// Answers requests for one key, of which some could not be read, and keeps every outcome in
    /// its place. Only the body shows a call to be a `batch`, which needs a token.
    pub(crate) async fn serve_readable<R: Guarded>(
        &self,
        call: &mut Call,
        name: &str,
        batch: Option<Operation>,
        requests: Vec<Result<R>>,
    ) -> Result<Vec<Result<Reply<R>>>> {
        call.operation = batch.unwrap_or(call.operation);
        if batch.is_some() && matches!(call.caller, Caller::Anonymous(_)) {
            self.pass_gate(call)?;
        }
        check_batch_len(requests.len())?;
        let (mut readable, places) = Places::sift(requests.into_iter());
        let outcomes = if readable.is_empty() {
            // The call as a whole is still judged, and a denial recorded.
            let action = if R::USES_PRIVATE_KEY { Action::Sign } else { Action::Verify };
            Box::pin(self.find(call, action, name, Ok)).await.map(|_| Vec::new())?
        } else if batch.is_some() {
            self.serve_all(call, readable).await?
        } else {
            vec![self.serve(call, readable.remove(0)).await]
        };
        Ok(places.fill(outcomes))
    }

    pub(crate) async fn overview(&self, call: &Call, name: &str) -> Result<Overview> {
        self.catch_up_if_shared().await;
        let key = self.find(call, Action::Read, name, Ok).await?;
        let KeyRecord { state, bounds, .. } = &key.record;
        Ok(Overview {
            description: v1::Key {
                current_version: key.current_version,
                ..self.describe(name, &key.record)
            },
            algorithm: key.algorithm,
            oldest_kept: key.record.oldest_kept(),
            oldest_verifying: key.record.oldest_verifying(),
            deletion_allowed: bounds.deletion_allowed,
            imported: key.record.imported,
            is_deleted: !state.is_kept(),
            obstacle: (*state != State::Enabled).then(|| state.obstacle(name, 0).message),
            usable_versions: key.versions.len(),
            next_activation: key.next_activation,
            key,
        })
    }

    /// The oldest version that verifies and the oldest that signs, if the caller may read the key.
    /// It is for wording an error, and leaves no audit record.
    pub(crate) fn oldest_versions(&self, call: &Call, name: &str) -> Option<(u32, u32)> {
        let key = self.key_for(&call.caller, Action::Read, name).ok()?;
        Some((key.record.oldest_verifying(), key.record.bounds.oldest_signing))
    }

    /// Whether the caller may sign with the key, and it has never had a second version.
    pub(crate) async fn has_one_version(&self, call: &Call, name: &str) -> Result<bool> {
        let has_one = || {
            let key = self.key_for(&call.caller, Action::Sign, name);
            key.ok().map(|key| key.record.versions.len() == 1)
        };
        if has_one() == Some(false) {
            return Ok(false);
        }
        // Another replica may just have rotated it.
        match (self.catch_up_if_shared().await, has_one() == Some(true)) {
            (false, true) => Err(rotation_unknown("key_version")),
            (_, has_one) => Ok(has_one),
        }
    }

    /// Of all the keys that the caller may read and that are not deleted.
    pub(crate) async fn key_names(&self, call: &Call) -> Result<Vec<String>> {
        let (mut names, mut page_token) = (Vec::new(), String::new());
        loop {
            let request = v1::ListKeysRequest { page_size: u32::MAX, page_token };
            let page = self.list_keys(call, request).await?;
            let undeleted = |key: &v1::Key| matches!(&*key.state, "enabled" | "disabled");
            names.extend(page.keys.into_iter().filter(undeleted).map(|key| key.name));
            page_token = page.next_page_token;
            if page_token.is_empty() {
                return Ok(names);
            }
            // Each page costs what it would as a call of its own.
            self.gate.charge(&call.caller, 1);
            tokio::task::yield_now().await;
        }
    }

    /// The public keys of the newest usable versions, as many as a batch holds. Each counts
    /// against the caller's rate.
    pub(crate) async fn public_keys(
        &self,
        call: &Call,
        Overview { key, .. }: &Overview,
    ) -> Result<Vec<v1::GetPublicKeyResponse>> {
        let newest = &key.versions[key.versions.len().saturating_sub(MAX_BATCH_ITEMS)..];
        self.gate.charge(&call.caller, newest.len().saturating_sub(1));
        let mut public_keys = Vec::with_capacity(newest.len());
        for versions in newest.chunks(PUBLIC_KEYS_AT_ONCE) {
            let tasks = versions.iter().cloned().map(Errand::public_key).collect();
            public_keys.extend(self.pool.run_all(tasks, call.deadline).await?);
        }
        public_keys.into_iter().collect()
    }

    pub(crate) async fn configure_key(
        self: &Arc<Self>,
        call: &Call,
        name: &str,
        wanted: KeySettings,
    ) -> Result<()> {
        self.manage(call, name, move |key, Moment { name, now, .. }| {
            key.require_changeable(name)?;
            if wanted.exportable.is_some_and(|exportable| exportable != key.exportable) {
                let message = "`exportable` is chosen when a key is created, and never changes";
                return Err(Error::new(Code::FailedPrecondition, message));
            }
            key.set_bounds(name, wanted.oldest_verifying, wanted.oldest_signing, now)?;
            key.bounds.deletion_allowed =
                wanted.deletion_allowed.unwrap_or(key.bounds.deletion_allowed);
            key.rotation_period_seconds =
                wanted.rotation_period_seconds.unwrap_or(key.rotation_period_seconds);
            Ok(format!(
                "min_decryption_version={} min_encryption_version={} deletion_allowed={} \
                 rotation_period_seconds={}",
                key.oldest_verifying(),
                key.bounds.oldest_signing,
                key.bounds.deletion_allowed,
                key.rotation_period_seconds
            ))
        })
        .await
    }

    /// Starts the waiting period of the versions before `oldest`.
    pub(crate) async fn trim_key(
        self: &Arc<Self>,
        call: &Call,
        name: &str,
        oldest: u32,
    ) -> Result<()> {
        let destruction = self.destruction();
        self.manage(call, name, move |key, Moment { name, now, .. }| {
            key.require_changeable(name)?;
            key.trim(name, oldest, destruction, now)?;
            Ok(format!("min_available_version={oldest}"))
        })
        .await
    }

    /// Starts the waiting period of a key that was configured to allow it.
    pub(crate) async fn delete_key(self: &Arc<Self>, call: &Call, name: &str) -> Result<()> {
        let destruction = self.destruction();
        self.manage(call, name, move |key, Moment { name, now, .. }| {
            if !key.bounds.deletion_allowed {
                let message = "deletion is not allowed for this key; set `deletion_allowed` first";
                return Err(Error::new(Code::FailedPrecondition, message));
            }
            key.apply(name, 0, destruction, now).map(|()| String::new())
        })
        .await
    }

    /// `edit` returns the detail of the audit record.
    async fn manage(
        self: &Arc<Self>,
        call: &Call,
        name: &str,
        edit: impl FnOnce(&mut KeyRecord, Moment<'_>) -> Result<String> + Send + 'static,
    ) -> Result<()> {
        self.authorize(call, Action::Manage, name).await?;
        let noted = |key: &mut KeyRecord, at: Moment<'_>| {
            edit(key, at).map(|detail| Note { version: 0, detail })
        };
        self.edit_key(Change::new(call, name), noted).await.map(drop)
    }
}
