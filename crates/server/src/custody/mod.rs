//! Where a master key is kept other than in a plain file: wrapped by a KMS or an HSM, or behind a
//! command. Everything here may block, so it runs on a thread of its own.

mod aws;
mod command;
mod keeper;
mod pkcs11;
mod vault;
mod wrapped;

pub(crate) use command::run_command;
pub(crate) use keeper::Keeper;
pub(crate) use wrapped::WrappedKey;
