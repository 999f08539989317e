//! Finding and listing versions by their ids, as the clients of AWS KMS do.

use std::sync::Arc;

use super::call::Call;
use super::state::Service;
use crate::auth::Action;
use crate::error::Result;
use crate::formats::kms::KeySpec;
use crate::keyring::Key;
use crate::model::{KeyId, Purpose, State};

impl Service {
    /// The name of the key that has this id. A key that the caller may not read counts as unknown,
    /// so that no refusal reveals its name.
    pub(crate) async fn name_of(&self, call: &Call, id: KeyId) -> Option<String> {
        let find = || {
            let key = self.replica.keys.by_name_hash(id.name)?;
            (key.record.published || call.principal.may(Action::Read, &key.name))
                .then(|| key.name.clone())
        };
        if let Some(name) = find() {
            return Some(name);
        }
        self.replica.sync_if_shared().await;
        find()
    }

    /// The first `count` versions past `after`, a name and a number, that the caller may read and that
    /// AWS KMS's API can use. They are in order of name and number.
    pub(crate) async fn kms_versions(
        &self,
        call: &Call,
        after: (String, u32),
        count: usize,
        only_current: bool,
    ) -> Result<Vec<(Arc<Key>, u32)>> {
        // The page before may have ended within a key.
        let unfinished =
            self.resolve(&call.principal, Action::Read, &after.0).ok().filter(|_| !only_current);
        let select = move |keys: Vec<Arc<Key>>| {
            let keys =
                unfinished.iter().map(|key| (key, after.1)).chain(keys.iter().map(|key| (key, 0)));
            let versions = keys.flat_map(|(key, skipped)| {
                let numbers = usable_numbers(key).filter(move |number| {
                    *number > skipped && (!only_current || *number == key.current_version)
                });
                numbers.map(move |number| (key.clone(), number))
            });
            versions.take(count).collect()
        };
        self.with_readable_keys(call, after.0, usize::MAX, select).await
    }
}

fn usable_numbers(key: &Key) -> impl Iterator<Item = u32> {
    let record = &key.record;
    let usable = record.versions.iter().filter(|version| {
        record.purpose == Purpose::Sign
            && version.state != State::Destroyed
            && KeySpec::of(record.kind_of(version).algorithm).is_some()
    });
    usable.map(|version| version.version)
}
