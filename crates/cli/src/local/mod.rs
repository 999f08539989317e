//! The commands that work on the store and its files directly, without a server.

mod audit;
mod audit_search;
mod backup;
mod common;
mod init;
mod master_key;
mod recover_admin;
mod restore;
mod store;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write a master key and an admin token, for replicas on PostgreSQL
    Init(init::Args),
    /// Write all keys and tokens to a file sealed under the master key. The server may be running
    Backup(backup::Args),
    /// Make a store from a backup, in either database
    Restore(restore::Args),
    /// Make or wrap a master key, or seal the store under another
    #[command(subcommand)]
    MasterKey(master_key::Command),
    /// Replace the token `admin` with a new one, if it is lost or leaked
    RecoverAdmin(recover_admin::Args),
    /// Upgrade the stored format, or settle a database that was rolled back
    #[command(subcommand)]
    Store(store::Command),
    /// Check and search audit logs
    #[command(subcommand)]
    Audit(audit::Command),
}

/// Returns `false` if an audit log is not intact, or a search finds nothing.
pub(crate) async fn run(command: Command) -> Result<bool> {
    match command {
        Command::Init(args) => init::run(args).await?,
        Command::Backup(args) => backup::run(args).await?,
        Command::Restore(args) => restore::run(args).await?,
        Command::MasterKey(command) => master_key::run(command).await?,
        Command::RecoverAdmin(args) => recover_admin::run(args).await?,
        Command::Store(command) => store::run(command).await?,
        Command::Audit(command) => return audit::run(command).await,
    }
    Ok(true)
}
