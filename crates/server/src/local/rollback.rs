//! Telling the running servers what to do about a store that has gone back in time.

use super::command::with_store;
use crate::config::Config;
use crate::error::SetupError;
use crate::store::{Mark, wrap_data_key};

/// Asks every running server to write back the changes that the store has lost.
pub async fn repair_store(config: &Config) -> Result<(), SetupError> {
    write_mark(config, Mark::Repair).await
}

/// Asks every running server to forget the changes that the store has lost.
pub async fn accept_store(config: &Config) -> Result<(), SetupError> {
    write_mark(config, Mark::Accept).await
}

async fn write_mark(config: &Config, mark: Mark) -> Result<(), SetupError> {
    with_store(config, async |store| {
        let mut writer = store.writer().await?;
        let master_key_id = writer.connection.header().await?.master_key_id;
        let master = store.master_keys.find(Some(&master_key_id)).await?;
        let data_key = &writer.position.unlocked.data_key;
        mark.write(&mut writer.connection, data_key).await?;
        wrap_data_key(&mut writer.connection, &master, data_key).await?;
        writer.commit(|| ()).await
    })
    .await
}
