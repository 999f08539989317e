//! The commands that need the master key, and so have no route. Of a [`Config`](crate::Config),
//! they use only the settings that find the store and its master keys.

mod audit;
mod backup;
mod backup_file;
mod command;
mod credentials;
#[cfg(feature = "unstable-fuzzing")]
pub(crate) mod fuzzing;
mod restore;
mod rollback;
#[cfg(test)]
mod tests;
mod upgrade;

pub use audit::{audit_public_key, verify_audit, verify_audit_checkpoints};
pub use backup::{Inventory, backup};
pub use credentials::{
    generate_master_key, init, init_wrapped, recover_admin, rotate_master_key, wrap_master_key,
};
pub use restore::{Restore, restore};
pub use rollback::{accept_store, repair_store};
pub use upgrade::{Upgrade, upgrade_store};
