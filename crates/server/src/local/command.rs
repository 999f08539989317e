//! The steps that local commands share.

use std::path::Path;

use crate::config::Config;
use crate::error::SetupError;
use crate::store::{Store, StoreError};

pub(super) async fn with_store<T>(
    config: &Config,
    work: impl AsyncFnOnce(&Store) -> Result<T, StoreError>,
) -> Result<T, SetupError> {
    let store = Store::open_existing(config).await?;
    let outcome = work(&store).await;
    store.close().await;
    outcome.map_err(|error| store.explain(error))
}

pub(super) fn require_absent(path: &Path) -> Result<(), SetupError> {
    match path.symlink_metadata() {
        Ok(_) => Err(SetupError(format!(
            "{} exists, and is not overwritten; choose another name, or remove it",
            path.display()
        ))),
        Err(_) => Ok(()),
    }
}
