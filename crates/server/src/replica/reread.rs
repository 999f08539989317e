//! Reading the whole store again, when it may have a history other than the one in memory.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::atomic::Ordering::SeqCst;

use super::state::Replica;
use crate::model::{KeyRecord, TokenRecord};
use crate::store::{Mark, Marks, Position, Reader, Row, RowId, StoreError};

/// How the store differs from memory.
struct Differences {
    changed: Vec<Row>,
    missing: HashSet<RowId>,
}

impl Replica {
    /// Memory is updated only once the whole store has been read, so a failure changes nothing.
    pub(super) async fn reread(
        &self,
        reader: &mut Reader<'_>,
        rows_read: &Cell<u64>,
    ) -> Result<(), StoreError> {
        let _paused = self.store.pause_changes().await;
        let position = reader.snapshot().await?;
        let data_key = &position.unlocked.data_key;
        let marks = Marks::read(reader.connection(), data_key).await?;
        self.read_local_changes(reader, data_key).await?;
        let mut differences = Differences { changed: Vec::new(), missing: self.known_rows() };
        let compare = |row: Row| {
            rows_read.update(|count| count + 1);
            let id = row.id();
            differences.missing.remove(&id);
            if self.stamp(&id) != Some(row.stamp()) || !row.is_authentic(data_key) {
                differences.changed.push(row);
            }
            Ok(())
        };
        reader.finish(None, compare).await?;

        let [accept, repair] =
            [Mark::Accept, Mark::Repair].map(|mark| self.marks.lock().take_if_new(mark, marks));
        if accept {
            self.accept(differences, &position);
        } else {
            self.reconcile(differences, &position);
        }
        let state = &mut self.update().state;
        (state.highest_revision, state.followed) = (position.revision, position);
        self.repair_wanted.fetch_or(repair, SeqCst);
        Ok(())
    }

    fn known_rows(&self) -> HashSet<RowId> {
        let keys = self.keys.page("", usize::MAX, |_| true).into_iter();
        let tokens = self.tokens.page("", usize::MAX, |_| true).into_iter();
        let refused: Vec<_> = self.update().state.refused.keys().cloned().collect();
        (keys.map(|key| RowId::of::<KeyRecord>(&key.name)))
            .chain(tokens.map(|token| RowId::of::<TokenRecord>(&token.name)))
            .chain(refused)
            .collect()
    }

    /// Makes memory what a restart would make it, but for the refusal of damaged rows.
    fn accept(&self, Differences { changed, missing }: Differences, position: &Position) {
        self.accepted_rows.fetch_add(self.update().state.rolled_back.len() as u64, SeqCst);
        for row in changed {
            let mut update = self.update();
            if let Err(error) = update.replace(&row, &position.unlocked) {
                // What memory held before must not count against the row once it is mended.
                update.remove(&row.id());
                update.refuse(row.id(), &error);
            }
        }
        missing.iter().for_each(|id| self.update().remove(id));
    }

    fn reconcile(&self, differences: Differences, position: &Position) {
        let went_back = self.went_back(&differences, position);
        for row in differences.changed {
            self.update().reconcile(row.id(), Some(&row), &position.unlocked, went_back);
        }
        for id in differences.missing {
            self.update().reconcile(id, None, &position.unlocked, went_back);
        }
    }

    /// Ordinary changes only raise the revision, remove no row, and write no row in the past.
    fn went_back(&self, differences: &Differences, position: &Position) -> bool {
        let is_news = |id: &RowId| {
            let state = &self.update().state;
            !state.rolled_back.contains_key(id) && !state.refused.contains_key(id)
        };
        let followed = self.followed_revision();
        let is_in_the_past = |row: &Row| {
            row.revision <= followed
                && is_news(&row.id())
                && row.is_authentic(&position.unlocked.data_key)
        };
        position.revision < self.highest_position().revision
            || differences.missing.iter().any(is_news)
            || differences.changed.iter().any(is_in_the_past)
    }
}
