//! Checking audit logs.

use std::path::PathBuf;

use super::command::with_store;
use crate::audit::{self, AuditReport, ChainKey};
use crate::config::Config;
use crate::error::SetupError;

/// Checks audit logs, given in any order, under the key that the store holds for them.
pub async fn verify_audit(config: &Config, logs: &[PathBuf]) -> Result<AuditReport, SetupError> {
    let unlocked = with_store(config, async |store| Ok(store.unlocked())).await?;
    let key = ChainKey::new(unlocked.data_key.audit_secret());
    audit::verify(&key, logs).map_err(|error| SetupError(error.to_string()))
}
