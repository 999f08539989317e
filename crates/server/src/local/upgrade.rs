//! Raising the stored format.

use serde::Serialize;

use super::command::with_store;
use crate::config::Config;
use crate::error::SetupError;
use crate::store::schema;

/// The stored format before and after [`upgrade_store`].
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Upgrade {
    /// The format that the store had.
    pub previous_format: usize,
    /// The format that it has now.
    pub format: usize,
}

/// Raises the store to the newest format. Older releases can then no longer open or follow it.
pub async fn upgrade_store(config: &Config) -> Result<Upgrade, SetupError> {
    let previous_format = with_store(config, async |store| store.upgrade().await).await?;
    Ok(Upgrade { previous_format, format: schema::FORMAT })
}
