//! The one way in which a key or token changes: read, edit, record, commit, take up.

use std::{sync::Arc, time::Duration};

use super::{Call, Service};
use crate::audit;
use crate::clock::unix_now;
use crate::error::{Code, Error, Result};
use crate::store::{DataKey, Fault, KeyRecord, Record, TokenRecord};
use crate::trace::Trace;

/// With the database down or hanging, a change is refused within five seconds.
const LONGEST_CHANGE: Duration = Duration::from_secs(4);

/// Who changes what.
pub(super) struct Change {
    pub(super) who: String,
    pub(super) action: &'static str,
    pub(super) name: String,
    pub(super) trace: Trace,
}

impl Change {
    pub(super) fn new(call: &Call, name: &str) -> Self {
        let (who, action) = (call.caller.who().into(), call.operation.name());
        Self { who, action, name: name.into(), trace: call.trace.clone() }
    }
}

/// What the audit log says of a change, beyond who did what to which.
#[derive(Default)]
pub(super) struct Note {
    /// 0 for none.
    pub(super) version: u32,
    pub(super) detail: String,
}

/// What an edit has to hand.
pub(super) struct Moment<'a> {
    pub(super) name: &'a str,
    pub(super) data_key: &'a DataKey,
    pub(super) now: i64,
}

/// From the stored record, if there is one, to the next.
pub(super) trait Edit<R>:
    FnOnce(Option<R>, Moment<'_>) -> Result<(R, Note)> + Send + 'static
{
}

impl<R, F: FnOnce(Option<R>, Moment<'_>) -> Result<(R, Note)> + Send + 'static> Edit<R> for F {}

impl Service {
    /// `edit` sees the record as it is stored, while every other change on every replica waits.
    /// If it changes nothing, nothing is written.
    pub(super) async fn change<R: Record>(
        self: &Arc<Self>,
        change: Change,
        edit: impl Edit<R>,
    ) -> Result<R> {
        let service = self.clone();
        // A task of its own: a caller who hangs up must not leave a change half made.
        let task = tokio::spawn(async move {
            let mut recorded = false;
            let attempt = service.transact(&change, edit, &mut recorded);
            let outcome = (tokio::time::timeout(LONGEST_CHANGE, attempt).await)
                .unwrap_or_else(|_| Err(Fault::Timeout.into()));
            if let (true, Err(error), Some(audit)) = (recorded, &outcome, &service.audit) {
                let note = Note { version: 0, detail: "the store did not confirm it".into() };
                let detail = change.detail::<R>(&note);
                drop(audit.append([change.record::<R>(error.code, &note, &detail)]));
            }
            outcome
        });
        task.await.map_err(Error::internal)?
    }

    async fn transact<R: Record>(
        &self,
        change: &Change,
        edit: impl Edit<R>,
        recorded: &mut bool,
    ) -> Result<R> {
        let Change { who, action, name, trace } = change;
        self.require_audit().inspect_err(|_| self.metrics.state.audit_failures.inc())?;
        let mut writer = self.replica.writer().await?;
        // The edit of a token looks at the others.
        if R::KIND == TokenRecord::KIND && self.replica.is_shared() {
            self.replica.learn_tokens(&mut writer).await?;
        }
        let unlocked = writer.position.unlocked.clone();
        let data_key = &unlocked.data_key;
        let (old, old_row) = self.replica.read::<R>(&mut writer, name).await?.unzip();
        let (record, note) = match edit(old.clone(), Moment { name, data_key, now: unix_now() }) {
            Ok((record, note)) if old.as_ref() != Some(&record) => (record, note),
            unchanged => {
                old_row.inspect(|row| self.replica.learn(row, data_key));
                writer.abandon().await;
                return unchanged.map(|(record, _)| record);
            }
        };
        let row = writer.write(name, &record).await?;
        // Before the commit: a crash may leave a record of what did not happen, never the reverse.
        *recorded = true;
        self.record([change.record::<R>(Code::Ok, &note, &change.detail::<R>(&note))]).await?;
        writer.commit(|| self.replica.learn(&row, data_key)).await?;
        let (request_id, traceparent) = (trace.request_id(), trace.traceparent());
        tracing::info!(action, name, who, request_id, traceparent, "changed a {}", R::KIND);
        Ok(record)
    }
}

impl Change {
    fn detail<R: Record>(&self, note: &Note) -> String {
        match R::KIND {
            KeyRecord::KIND => note.detail.clone(),
            kind => format!("{kind}={} {}", self.name, note.detail).trim_end().into(),
        }
    }

    fn record<'a, R: Record>(
        &'a self,
        code: Code,
        note: &Note,
        detail: &'a str,
    ) -> audit::Record<'a> {
        audit::Record {
            key: if R::KIND == KeyRecord::KIND { &self.name } else { "" },
            version: (note.version != 0).then_some(note.version),
            detail,
            ..audit::Record::new(&self.who, self.action, code).traced(&self.trace)
        }
    }
}
