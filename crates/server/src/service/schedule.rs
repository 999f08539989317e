//! What happens by itself: rotations and destructions that fall due.
//!
//! Every replica tries. Each checks again within its change, so the first does the work and the
//! others find none.

use std::{sync::Arc, time::Duration};

use super::change::{Change, Moment, Note};
use super::{Service, keys};
use crate::clock::unix_now;
use crate::error::{Code, Result};
use crate::keyring::Key;
use crate::store::KeyRecord;
use crate::trace::Trace;

const PAUSE: Duration = Duration::from_millis(250);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);

impl Service {
    /// Runs until the future is dropped.
    pub(crate) async fn keep_schedule(self: Arc<Self>) {
        loop {
            tokio::time::sleep(PAUSE).await;
            self.pool.forget(&self.replica.keys.take_retired());
            if !self.replica.reaches_store() {
                continue;
            }
            for key in self.replica.keys.due(unix_now()) {
                let Err(error) = self.attend(&key).await else { continue };
                tracing::error!(key = key.name, cause = error.message, "a scheduled change failed");
                if error.code == Code::Unavailable {
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                    break;
                }
            }
        }
    }

    async fn attend(self: &Arc<Self>, key: &Key) -> Result<()> {
        let is_due = |time: Option<i64>, now| time.is_some_and(|time| time <= now);
        let change = |action| Change {
            who: "schedule".into(),
            action,
            name: key.name.clone(),
            trace: Trace::default(),
        };
        if is_due(key.record.next_destruction(), unix_now()) {
            let erase = |key: &mut KeyRecord, at: Moment<'_>| {
                let detail = format!("versions={:?}", key.destroy_what_is_due(at.now));
                Ok(Note { version: 0, detail })
            };
            self.edit_key(change("erase_key"), erase).await?;
            self.replica.store.scrub().await;
        }
        // A key whose algorithm is not offered, or that is full, waits, and is counted as overdue.
        if is_due(key.record.next_rotation(), unix_now()) && self.offer.includes(key.algorithm) {
            let secret = self.generate(key.algorithm).await?;
            let delay = self.activation(None);
            let rotate = move |key: &mut KeyRecord, at: Moment<'_>| match is_due(
                key.next_rotation(),
                at.now,
            ) {
                true => keys::rotate(key, &secret, at, delay),
                false => Ok(Note::default()),
            };
            self.edit_key(change("rotate_key"), rotate).await?;
        }
        Ok(())
    }
}
