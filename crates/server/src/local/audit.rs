//! Checking audit logs.

use std::path::PathBuf;

use lattisign_core::PublicKey;

use super::command::with_store;
use crate::audit::{self, AuditReport, ChainKey, Verifier};
use crate::config::Config;
use crate::error::SetupError;

/// Checks audit logs, given in any order, under the key that the store holds for them.
pub async fn verify_audit(config: &Config, logs: &[PathBuf]) -> Result<AuditReport, SetupError> {
    check(Verifier::new(&chain_key(config).await?), logs)
}

/// Checks audit logs, given in any order, by their signed checkpoints. It needs no store.
pub fn verify_audit_checkpoints(
    key: &PublicKey,
    logs: &[PathBuf],
) -> Result<AuditReport, SetupError> {
    check(Verifier::public(key), logs)
}

/// The key that verifies the checkpoints of every server of this store. It never changes.
pub async fn audit_public_key(config: &Config) -> Result<PublicKey, SetupError> {
    Ok(chain_key(config).await?.public_key())
}

async fn chain_key(config: &Config) -> Result<ChainKey, SetupError> {
    let unlocked = with_store(config, async |store| Ok(store.unlocked())).await?;
    Ok(ChainKey::new(unlocked.data_key.audit_secret()))
}

fn check(verifier: Verifier<'_>, logs: &[PathBuf]) -> Result<AuditReport, SetupError> {
    audit::verify(verifier, logs).map_err(|error| SetupError(error.to_string()))
}
