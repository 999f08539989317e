//! The one way in which a key or token changes. It replaces steps 6 to 9 of the request path:
//! lock the store, read the record, edit it, write the audit line, commit, and update memory.
//!
//! Other replicas see the new row at their next poll of the store, which `replica/` makes four times
//! a second.

use std::{sync::Arc, time::Duration};

use super::call::Call;
use super::state::Service;
use crate::audit;
use crate::clock::unix_now;
use crate::error::{Code, Error, Result};
use crate::model::{KeyRecord, TokenRecord, is_valid_name};
use crate::store::{EditContext, Record, StoreError};

/// With the database down or hanging, a change is refused within five seconds.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(4);

/// Who does what to which key or token.
#[derive(Clone)]
pub(super) struct Change {
    pub(super) by: Author,
    pub(super) action: &'static str,
    pub(super) name: String,
    /// Whether the edit of a key looks at the other keys. That of a token always does.
    pub(super) reads_others: bool,
}

#[derive(Clone)]
pub(super) enum Author {
    Caller(Arc<Call>),
    /// A part of the server, for a change that no caller asked for.
    Server(&'static str),
}

/// What the audit line says about a change, beyond what [`Change`] has.
#[derive(Default)]
pub(super) struct AuditNote {
    /// 0 means that the change concerns no single version.
    pub(super) version: u32,
    pub(super) detail: String,
    /// That of the certificate that is revoked.
    pub(super) serial: String,
}

impl AuditNote {
    pub(super) fn new(version: u32, detail: impl Into<String>) -> Self {
        Self { version, detail: detail.into(), serial: String::new() }
    }
}

/// Turns the stored record, if there is one, into the new record.
type Edit<R> = Box<dyn FnOnce(Option<R>, EditContext<'_>) -> Result<(R, AuditNote)> + Send>;

impl Service {
    /// Runs [`Self::transact`] on a key that must exist.
    pub(super) async fn edit_key(
        self: &Arc<Self>,
        change: Change,
        edit: impl FnOnce(&mut KeyRecord, EditContext<'_>) -> Result<AuditNote> + Send + 'static,
    ) -> Result<KeyRecord> {
        let not_found = |name: &str| Error::KeyNotFound { key: name.into() };
        if !is_valid_name(&change.name) {
            return Err(not_found(&change.name));
        }
        let edit = move |old: Option<KeyRecord>, context: EditContext<'_>| {
            let mut key = old.ok_or_else(|| not_found(context.name))?;
            edit(&mut key, context).map(|note| (key, note))
        };
        self.transact(change, Box::new(edit)).await
    }

    /// Runs `edit` while every other change on every replica waits, and returns the new record. If
    /// the edit changes nothing, nothing is written.
    pub(super) async fn transact<R: Record>(
        self: &Arc<Self>,
        change: Change,
        edit: Edit<R>,
    ) -> Result<R> {
        let service = self.clone();
        // The change has its own task, so that a caller who hangs up cannot leave it half made.
        let task = tokio::spawn(async move {
            let mut is_audited = false;
            let attempt = service.edit_and_commit(&change, edit, &mut is_audited);
            let outcome = (tokio::time::timeout(CHANGE_TIMEOUT, attempt).await)
                .unwrap_or_else(|_| Err(StoreError::Timeout.into()));
            if is_audited && let (Err(error), Some(audit)) = (&outcome, &service.audit) {
                let detail = change.detail::<R>("the store did not confirm it");
                drop(audit.append([change.record::<R>(error.code(), 0, &detail)]));
            }
            outcome
        });
        task.await.map_err(Error::internal)?
    }

    /// The body of [`Self::transact`], without its task and its time-out.
    async fn edit_and_commit<R: Record>(
        &self,
        change: &Change,
        edit: Edit<R>,
        is_audited: &mut bool,
    ) -> Result<R> {
        let Change { action, name, reads_others, .. } = change;
        self.require_audit()?;
        let mut writer = self.replica.writer().await?;
        if (*reads_others || R::KIND == TokenRecord::KIND) && self.replica.is_shared() {
            self.replica.sync_kind::<R>(&mut writer).await?;
        }
        let unlocked = writer.position.unlocked.clone();
        let data_key = &unlocked.data_key;
        let current = self.replica.read::<R>(&mut writer, name).await?;
        let stored = current.record.clone().filter(|_| !current.is_rolled_back);
        let (mut record, note) =
            match edit(current.record, EditContext { name, data_key, now: unix_now() }) {
                Ok((record, note)) if stored.as_ref() != Some(&record) => (record, note),
                unchanged_or_refused => {
                    writer.roll_back().await;
                    return unchanged_or_refused.map(|(record, _)| record);
                }
            };
        record.fit(writer.format);
        let row = match writer.write(name, &record).await {
            Err(refusal @ StoreError::NeedsUpgrade { .. }) => {
                writer.roll_back().await;
                return Err(refusal.into());
            }
            written => written?,
        };
        // The line comes before the commit. So a crash may leave a line for a change that was not
        // made, but never a change without a line.
        *is_audited = true;
        let detail = change.detail::<R>(&note.detail);
        let line = change.record::<R>(Code::Ok, note.version, &detail);
        let lines = [audit::Record { serial: &note.serial, ..line }];
        match &change.by {
            Author::Caller(call) => call.wait_for_audit(self.write_audit(&lines)).await?,
            Author::Server(_) => self.write_audit(&lines).await?,
        }
        // Memory is updated while the writer's lock is still held, so changes reach it in order.
        writer.commit(|| self.replica.apply_committed(&row)).await?;
        let audit::Record { who, request_id, traceparent, .. } =
            change.record::<R>(Code::Ok, 0, "");
        tracing::info!(action, name, who, request_id, traceparent, "changed a {}", R::KIND);
        Ok(record)
    }
}

impl Change {
    pub(super) fn new(call: &Call, name: &str) -> Self {
        let by = Author::Caller(Arc::new(call.duplicate()));
        Self { by, action: call.operation.name(), name: name.into(), reads_others: false }
    }

    /// A change that no caller asked for.
    pub(super) fn by(who: &'static str, action: &'static str, name: &str) -> Self {
        Self { by: Author::Server(who), action, name: name.into(), reads_others: false }
    }

    /// A line has a field for a key's name, but a token's name goes in its detail.
    fn detail<R: Record>(&self, detail: &str) -> String {
        match R::KIND {
            KeyRecord::KIND => detail.into(),
            kind => format!("{kind}={} {detail}", self.name).trim_end().into(),
        }
    }

    fn record<'a, R: Record>(
        &'a self,
        code: Code,
        version: u32,
        detail: &'a str,
    ) -> audit::Record<'a> {
        audit::Record {
            key: if R::KIND == KeyRecord::KIND { &self.name } else { "" },
            version: (version != 0).then_some(version),
            detail,
            ..match &self.by {
                Author::Caller(call) => call.record(code),
                Author::Server(who) => audit::Record::new(who, self.action, code),
            }
        }
    }
}
