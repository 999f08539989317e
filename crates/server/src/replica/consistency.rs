//! Reading from memory without missing a change that another process has just made.

use super::state::Replica;

/// Whether a result is known to reflect every change that was committed before it was asked for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Consistency {
    /// The result needed no sync with the store, or the sync succeeded.
    Confirmed,
    /// The result needed a sync, and the store could not be reached.
    Unconfirmed,
}

/// Whether a result may be stale, and how soon the store must then be read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Recheck {
    No,
    Now,
    AfterNextPoll,
}

impl From<bool> for Recheck {
    fn from(may_be_stale: bool) -> Self {
        if may_be_stale { Self::Now } else { Self::No }
    }
}

impl Replica {
    /// Runs `read`. If its result `may_be_stale`, syncs with the store, and runs `read` once more
    /// if that changed memory. The second run gets the first result, so that a batch can repeat
    /// only some of its items.
    pub(crate) async fn retry_after_sync<T, F: Future<Output = T>, R: Into<Recheck>>(
        &self,
        read: impl Fn(Option<T>) -> F,
        may_be_stale: impl FnOnce(&T) -> R,
    ) -> (T, Consistency) {
        let updates_before = self.updates();
        let first = read(None).await;
        let recheck = may_be_stale(&first).into();
        if recheck == Recheck::No {
            return (first, Consistency::Confirmed);
        }
        // The rare path is boxed, so that it does not enlarge every call's future.
        Box::pin(async {
            let consistency = self.sync(recheck).await;
            let is_unchanged = self.updates() == updates_before;
            (if is_unchanged { first } else { read(Some(first)).await }, consistency)
        })
        .await
    }

    /// Syncs before a read whose result would not show that it is stale, such as a list.
    pub(crate) async fn sync_if_shared(&self) -> Consistency {
        if self.is_shared() { self.sync(Recheck::Now).await } else { Consistency::Confirmed }
    }

    async fn sync(&self, when: Recheck) -> Consistency {
        let caught_up =
            if when == Recheck::Now { self.catch_up().await } else { self.next_poll().await };
        if caught_up { Consistency::Confirmed } else { Consistency::Unconfirmed }
    }
}
