//! Reporting and repairing a store that has gone back in time. `replica/` finds what it has lost.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use super::state::Service;
use super::transaction::{AuditNote, Change};
use crate::audit;
use crate::error::{Code, Error, Result};
use crate::model::{KeyRecord, TokenRecord};
use crate::store::{EditContext, Record, RowId};

/// The audit log names every row.
const MAX_NAMES_IN_LOG: usize = 20;
const LINES_PER_WRITE: usize = 256;

impl Service {
    pub(super) async fn report_rollback(&self) {
        let rows = self.replica.take_unreported();
        if !rows.is_empty() {
            let names = rows.iter().take(MAX_NAMES_IN_LOG).map(describe);
            tracing::error!(
                count = rows.len(),
                first = names.collect::<Vec<_>>().join(" "),
                "the store went back in time, and this server keeps the changes that it lost; \
                 before any restart, run `lattisign store repair` or `lattisign store accept`"
            );
        }
        for rows in rows.chunks(LINES_PER_WRITE) {
            let details: Vec<_> = rows.iter().map(describe).collect();
            let lines = rows.iter().zip(&details).map(|(row, detail)| {
                let line = audit::Record::new("server", "store.rollback", Code::FailedPrecondition);
                if row.is_key() {
                    audit::Record { key: &row.name, ..line }
                } else {
                    audit::Record { detail, ..line }
                }
            });
            // A failing audit log has its own metric and alert.
            let _ = self.write_audit(&lines.collect::<Vec<_>>()).await;
        }
        let count = self.replica.accepted_rows.swap(0, SeqCst);
        if count > 0 {
            tracing::warn!(count, "gave up the changes that the store lost, as an operator asked");
            let line = audit::Record::new("server", "store.accept", Code::Ok);
            let _ = self.write_audit(&[audit::Record { count: Some(count), ..line }]).await;
        }
    }

    pub(super) async fn repair_if_asked(self: &Arc<Self>) {
        if !self.replica.repair_wanted.swap(false, SeqCst) {
            return;
        }
        for row in self.replica.rolled_back() {
            let written = if row.is_key() {
                self.write_back::<KeyRecord>(&row.name).await
            } else {
                self.write_back::<TokenRecord>(&row.name).await
            };
            let Err(error) = written else { continue };
            tracing::error!(row = describe(&row), cause = %error, "cannot repair the store");
            if error.code() == Code::Unavailable {
                return self.replica.repair_wanted.store(true, SeqCst);
            }
        }
    }

    /// Every change starts from what memory has kept, so an edit that does nothing writes it back.
    async fn write_back<R: Record>(self: &Arc<Self>, name: &str) -> Result<()> {
        let keep = |record: Option<R>, _: EditContext<'_>| {
            Ok((record.ok_or_else(|| Error::internal("the row is gone"))?, AuditNote::default()))
        };
        self.transact(Change::by("server", "store.repair", name), Box::new(keep)).await.map(drop)
    }
}

fn describe(row: &RowId) -> String {
    format!("{}={}", row.kind, row.name)
}
