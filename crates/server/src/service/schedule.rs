//! Scheduled rotations and destructions.
//!
//! Every replica attempts them. Each checks again inside its transaction, so the first replica
//! makes the change and the others find nothing to do.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::import::Import;
use super::state::Service;
use super::transaction::{AuditNote, Change};
use crate::clock::unix_now;
use crate::error::{Code, Result};
use crate::keyring::Key;
use crate::model::KeyRecord;
use crate::store::EditContext;
use crate::store::RowId;

const CHECK_INTERVAL: Duration = Duration::from_millis(250);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);
/// The schedule's share of the worker pool. No caller has this id.
const SCHEDULE_ID: u64 = u64::MAX;

impl Service {
    /// Stops only between steps, because a step writes both to the audit log and to the store.
    pub(crate) async fn run_schedule(self: Arc<Self>, stop: CancellationToken) {
        while stop.run_until_cancelled(sleep(CHECK_INTERVAL)).await.is_some() {
            for cache_id in self.replica.keys.take_retired() {
                self.pool.engine.cache.forget(cache_id);
            }
            self.report_rollback().await;
            self.report_local_changes().await;
            if !self.replica.reaches_store() {
                continue;
            }
            self.repair_if_asked().await;
            for key in self.replica.keys.due(unix_now()) {
                if stop.is_cancelled() {
                    return;
                }
                // Without this, the metrics would count an idle key by its previous version.
                let key = self.with_due_version(key);
                let Err(error) = self.make_due_changes(&key).await else { continue };
                tracing::error!(key = key.name, cause = %error, "a scheduled change failed");
                if error.code() == Code::Unavailable {
                    stop.run_until_cancelled(sleep(PAUSE_AFTER_FAILURE)).await;
                    break;
                }
            }
        }
    }

    async fn make_due_changes(self: &Arc<Self>, key: &Key) -> Result<()> {
        let is_due = |time: Option<i64>, now| time.is_some_and(|time| time <= now);
        let change = |action| Change::by("schedule", action, &key.name);
        // An operator may have brought back an old database in order to save this key.
        if self.replica.is_rolled_back(&RowId::of::<KeyRecord>(&key.name)) {
            return Ok(());
        }
        if is_due(key.record.next_destruction(), unix_now()) {
            let erase = |key: &mut KeyRecord, context: EditContext<'_>| {
                let detail = format!("versions={:?}", key.erase_due_secrets(context.now));
                Ok(AuditNote::new(0, detail))
            };
            self.edit_key(change("erase_key"), erase).await?;
            self.replica.store.truncate_wal().await;
        }
        // A key that is full, or whose algorithm is not enabled, waits and counts as overdue.
        let algorithm = key.record.newest_kind().algorithm;
        if is_due(key.record.next_rotation(), unix_now()) && self.algorithms.includes(algorithm) {
            let secret =
                self.new_secret(SCHEDULE_ID, &None, Import::Nothing, None, algorithm).await?;
            let mut rotation = self.rotation(secret, algorithm);
            let rotate = move |key: &mut KeyRecord, context: EditContext<'_>| {
                if !is_due(key.next_rotation(), context.now) {
                    return Ok(AuditNote::default());
                }
                rotation.notice = key.rotation_notice_seconds;
                rotation.apply(key, context)
            };
            self.edit_key(change("rotate_key"), rotate).await?;
        }
        Ok(())
    }
}
