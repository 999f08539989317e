//! Logging what local commands have done to the store. They have no audit log of their own.

use std::time::{Duration, UNIX_EPOCH};

use super::state::Service;
use crate::audit::Record;
use crate::error::Code;

/// A database that hangs must not hold up the schedule.
const MARK_TIMEOUT: Duration = Duration::from_secs(2);

impl Service {
    /// While the audit log fails, the changes are kept for a later call.
    pub(crate) async fn report_local_changes(&self) {
        let changes = self.replica.unreported_local_changes();
        let Some(&(last, _)) = changes.last() else { return };
        if self.audit.as_ref().is_some_and(|log| log.check().is_err()) {
            return;
        }
        for (micros, change) in changes {
            let time = UNIX_EPOCH + Duration::from_micros(micros.unsigned_abs());
            let (action, at) = (change.name(), humantime::format_rfc3339_micros(time));
            tracing::warn!(action, %at, "a local command changed the store");
            let detail = &format!("at={at}");
            let line = Record { detail, ..Record::new("local", action, Code::Ok) };
            if self.write_audit(&[line]).await.is_err() {
                return;
            }
        }
        let _ = tokio::time::timeout(MARK_TIMEOUT, self.replica.mark_reported(last)).await;
    }
}
