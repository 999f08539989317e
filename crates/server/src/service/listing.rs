//! Describing and listing keys.

use std::sync::Arc;

use lattisign_proto::v1;

use super::call::Call;
use super::page::{MAX_PAGE_SIZE, Page};
use super::state::Service;
use crate::auth::{Action, Usage};
use crate::error::Result;
use crate::keyring::Key;
use crate::model::Purpose;
use crate::pool::Cost;

/// This keeps a page of keys with long histories within what gRPC clients accept by default.
const MAX_VERSIONS_IN_A_PAGE: usize = 20_000;
/// About this many keys are scanned, or versions described, in a microsecond.
const ENTRIES_PER_MICRO: usize = 10;

impl Service {
    pub(crate) async fn get_key(&self, call: &Call, request: v1::GetKeyRequest) -> Result<v1::Key> {
        let (key, now) = (self.read_key(call, &request.key).await?, self.replica.activation_time());
        let cost = Cost::new(key.record.versions.len() / ENTRIES_PER_MICRO, 0);
        self.offload(call, cost, move || key.describe(now)).await
    }

    /// Syncs first, because a client that verifies by mu takes the versions to try from here.
    pub(crate) async fn read_key(&self, call: &Call, name: &str) -> Result<Arc<Key>> {
        self.replica.sync_if_shared().await;
        self.find_key(call, Action::Read, name).await
    }

    pub(crate) async fn list_keys(
        &self,
        call: &Call,
        request: v1::ListKeysRequest,
    ) -> Result<v1::ListKeysResponse> {
        let mut page = Page::new(request.page_size, &request.page_token)?;
        let now = self.replica.activation_time();
        self.with_readable_keys(call, page.after.clone(), page.size + 1, move |mut keys| {
            let mut versions = 0;
            let fitting = keys.iter().take_while(|key| {
                versions += key.record.versions.len();
                versions <= MAX_VERSIONS_IN_A_PAGE
            });
            page.size = page.size.min(fitting.count().max(1));
            v1::ListKeysResponse {
                next_page_token: page.cut(&mut keys, |key| &key.name),
                keys: keys.iter().map(|key| key.describe(now)).collect(),
            }
        })
        .await
    }

    /// The first `limit` names past `after`, of keys that the caller may read and that are not deleted.
    pub(crate) async fn key_names(
        &self,
        call: &Call,
        after: String,
        limit: usize,
    ) -> Result<Vec<String>> {
        let names = move |keys: Vec<Arc<Key>>| {
            let kept = keys.iter().filter(|key| !key.record.state.is_deleted());
            kept.take(limit).map(|key| key.name.clone()).collect::<Vec<_>>()
        };
        let names = self.with_readable_keys(call, after, usize::MAX, names).await?;
        // The list costs as much as fetching it page by page would.
        self.charge(call, Usage { requests: names.len() / MAX_PAGE_SIZE, bytes: 0 })?;
        Ok(names)
    }

    /// Gives `use_keys` the first `count` readable keys whose names sort after `after`. For a
    /// narrow grant that takes a scan of all keys, so it runs on a worker.
    pub(super) async fn with_readable_keys<T: Send + 'static>(
        &self,
        call: &Call,
        after: String,
        count: usize,
        use_keys: impl FnOnce(Vec<Arc<Key>>) -> T + Send + 'static,
    ) -> Result<T> {
        self.replica.sync_if_shared().await;
        let (replica, principal) = (self.replica.clone(), call.principal.clone());
        let grants = principal.token().map_or(0, |token| token.record.grants.len());
        let entries =
            replica.keys.counts().stored as usize * (1 + grants / 16) + MAX_VERSIONS_IN_A_PAGE;
        self.offload(call, Cost::new(entries / ENTRIES_PER_MICRO, 0), move || {
            let readable = |key: &Key| {
                key.record.purpose != Purpose::Wrapping
                    && (key.record.published || principal.may(Action::Read, &key.name))
            };
            use_keys(replica.keys.page(&after, count, readable))
        })
        .await
    }
}
