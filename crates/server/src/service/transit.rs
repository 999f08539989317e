//! The calls that only Vault's clients make.

use std::{future::ready, sync::Arc};

use super::call::Call;
use super::key_request::KeyRequest;
use super::pipeline::{Outcomes, check_batch_len};
use super::state::Service;
use super::transaction::{AuditNote, Change};
use crate::auth::Action;
use crate::error::{AuthFailure, Error, Result};
use crate::model::KeyRecord;
use crate::replica::Consistency;
use crate::store::EditContext;

impl Service {
    /// Runs requests for the key `name`, some of which could not be decoded. Those keep their
    /// errors, in their places.
    pub(crate) async fn run_decoded<R: KeyRequest>(
        &self,
        call: &Call,
        name: &str,
        requests: Vec<Result<R>>,
    ) -> Outcomes<R> {
        // Transit has one path for single calls and batches, so admission could not tell them apart.
        if call.principal.token().is_none() && !call.operation.rules().anonymous {
            return Err(AuthFailure::TokenNeeded.into());
        }
        check_batch_len(requests.len())?;
        let mut decoded = Vec::with_capacity(requests.len());
        let slots: Vec<_> = requests
            .into_iter()
            .map(|request| request.map(|request| decoded.push(request)))
            .collect();
        if decoded.is_empty() {
            // The call must still be authorized, and a denial must be audited.
            Box::pin(self.find_key(call, R::ACTION, name)).await?;
        }
        let mut outcomes = self.run_batch(call, &decoded).await?.into_iter();
        let mut next = |()| outcomes.next().expect("every request has an outcome");
        Ok(slots.into_iter().map(|slot| slot.and_then(&mut next)).collect())
    }

    /// Whether the caller may sign with the key, and the key has never had a second version.
    pub(crate) async fn has_one_version(&self, call: &Call, name: &str) -> Result<bool> {
        let count = |_| {
            let key = self.resolve(&call.principal, Action::Sign, name);
            ready(key.ok().map(|key| key.record.versions.len()))
        };
        // Another replica may just have created or rotated the key.
        let is_stale = |count: &Option<_>| self.replica.is_shared() && count.is_none_or(|n| n == 1);
        match self.replica.retry_after_sync(count, is_stale).await {
            (Some(1), Consistency::Unconfirmed) => {
                Err(Error::RotationUnknown { field: "key_version" })
            }
            (count, _) => Ok(count == Some(1)),
        }
    }

    /// A key that was not created as exportable cannot become so.
    pub(crate) async fn require_exportable(&self, call: &Call, name: &str) -> Result<()> {
        if !self.find_key(call, Action::Manage, name).await?.record.exportable {
            let message = "`exportable` is chosen when a key is created, and never changes";
            return Err(Error::precondition(message));
        }
        Ok(())
    }

    /// Starts the destruction of the versions below `minimum`.
    pub(crate) async fn trim_key(
        self: &Arc<Self>,
        call: &Call,
        name: &str,
        minimum: u32,
    ) -> Result<()> {
        let destruction = self.destruction();
        self.manage(call, name, move |key, EditContext { name, now, .. }| {
            key.require_not_deleted(name)?;
            key.trim(name, minimum, destruction, now)?;
            Ok(format!("min_available_version={minimum}"))
        })
        .await
    }

    /// Starts the destruction of a key whose policy allows that.
    pub(crate) async fn delete_key(self: &Arc<Self>, call: &Call, name: &str) -> Result<()> {
        let destruction = self.destruction();
        self.manage(call, name, move |key, EditContext { name, now, .. }| {
            if !key.policy.deletion_allowed {
                let message = "deletion is not allowed for this key; set `deletion_allowed` first";
                return Err(Error::precondition(message));
            }
            key.apply(name, 0, destruction, now).map(|()| String::new())
        })
        .await
    }

    /// Authorizes and makes a change. `edit` returns the detail of its audit line.
    async fn manage(
        self: &Arc<Self>,
        call: &Call,
        name: &str,
        edit: impl FnOnce(&mut KeyRecord, EditContext<'_>) -> Result<String> + Send + 'static,
    ) -> Result<()> {
        self.authorize(call, Action::Manage, name).await?;
        let with_note = |key: &mut KeyRecord, context: EditContext<'_>| {
            edit(key, context).map(|detail| AuditNote::new(0, detail))
        };
        self.edit_key(Change::new(call, name), with_note).await.map(drop)
    }
}
